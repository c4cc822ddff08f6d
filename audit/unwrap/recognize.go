package unwrap

import (
	"errors"
	"strconv"
	"strings"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
	"github.com/kubewitness/kubewitness/internal/jsonview"
)

// marks are what an object's members show of it: whether it may be an event, in any of its forms, and which cluster it names.
type marks struct {
	hasVerb, hasID, hasUser, isGKE, isAKS bool
	envelope
}

func marksOf(object jsonview.Value) (m marks) {
	for name, member := range object.Members() {
		switch name {
		case "verb":
			m.hasVerb = true
		case "auditID", "requestURI":
			m.hasID = true
		case "user":
			m.hasUser = member.IsObject()
		case "protoPayload":
			m.isGKE = true
		case "AuditId":
			m.isAKS = true
		default:
			m.set(name, member)
		}
	}
	return m
}

// takeIfEvent reports whether a valid JSON object is meant to be an event. If so, it has delivered
// the event or counted it as skipped.
func (r *Reader) takeIfEvent(object jsonview.Value, m *marks, apart decode.Bodies, at path) bool {
	switch {
	case m.hasVerb:
	case m.isGKE:
		// An entry from another of Google's services is neither an event nor a wrapper.
		r.takeGKE(object, apart, at.from(m.managedCluster()))
		return true
	case m.isAKS:
		r.take(fromAKS(object), apart, at.from(m.managedCluster()))
		return true
	}
	if !m.hasVerb && !m.hasID {
		return false
	}
	// Log stores copy an event's plain fields into labels. Only the event has a user object as well.
	if at.depth > 0 && !m.hasUser {
		return false
	}
	e, err := r.events.Decode(object.Raw(), apart)
	if !m.hasID && err != nil {
		return false
	}
	r.deliverOrSkip(e, err, at)
	return true
}

// take delivers an object that is meant to be an event, or counts it as skipped.
func (r *Reader) take(object []byte, apart decode.Bodies, at path) {
	e, err := r.events.Decode(object, apart)
	r.deliverOrSkip(e, err, at)
}

// deliverOrSkip deals with the outcome of decoding. It gives the event what its wrappers know of it.
func (r *Reader) deliverOrSkip(e *audit.Event, err error, at path) {
	if errors.Is(err, decode.ErrNoEvent) {
		r.events.Skip("an event without a verb")
		return
	}
	if err != nil {
		r.events.Skip(jsonwalk.Reason(err))
		return
	}
	// A record may hold its event twice: parsed, and as the line that it was parsed from.
	identity := strings.Join([]string{e.AuditID, e.Stage, e.Verb, e.RequestURI, strconv.FormatInt(e.Time.UnixNano(), 36)}, " ")
	if identity == r.lastInRecord {
		return
	}
	r.lastInRecord = identity
	if e.Time.IsZero() {
		e.Time = at.wrapperTime()
	}
	if at.managed != nil {
		e.ManagedCluster = *at.managed
	}
	r.events.Deliver(e)
}
