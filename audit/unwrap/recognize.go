package unwrap

import (
	"bytes"
	"errors"
	"strings"

	"github.com/goccy/go-json/jsontext"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
)

// marks are the members that tell an event, in any of its forms, from a wrapper, and those that
// name a cluster.
type marks struct {
	AuditID    jsontext.Value `json:"auditID"`
	Verb       jsontext.Value `json:"verb"`
	RequestURI jsontext.Value `json:"requestURI"`
	User       jsontext.Value `json:"user"`
	GKE        jsontext.Value `json:"protoPayload"`
	AKS        jsontext.Value `json:"AuditId"`
	envelope
}

func marksOf(object []byte) *marks {
	var m marks
	jsonwalk.UnmarshalLenient(object, &m)
	return &m
}

// takeIfEvent reports whether a valid JSON object is meant to be an event. If so, it has delivered
// the event or counted it as skipped.
func (r *Reader) takeIfEvent(object []byte, m *marks, apart decode.Bodies, at path) bool {
	switch {
	case m.Verb != nil:
	case m.GKE != nil:
		// An entry from another of Google's services is neither an event nor a wrapper.
		r.takeGKE(object, apart, at.from(m.managedCluster()))
		return true
	case m.AKS != nil:
		r.take(fromAKS(object), apart, at.from(m.managedCluster()))
		return true
	}
	// Log stores copy an event's plain fields into labels. Only the event has a user object as well.
	if at.depth > 0 && !bytes.HasPrefix(m.User, []byte("{")) {
		return false
	}
	e, err := r.events.Decode(object, apart)
	if m.AuditID == nil && m.RequestURI == nil && err != nil {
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
	identity := strings.Join([]string{e.AuditID, e.Stage, e.Verb, e.RequestURI, e.Time.String()}, " ")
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
