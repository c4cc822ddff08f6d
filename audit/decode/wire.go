package decode

import (
	"cmp"
	"errors"
	"fmt"
	"unsafe"

	"github.com/goccy/go-json/jsontext"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
	"github.com/kubewitness/kubewitness/internal/jsonview"
)

// wire is an event as JSON has it. Its fields keep their memory from one event to the next, so
// that an event that the filter drops allocates nothing.
type wire struct {
	Level      chars `json:"level"`
	AuditID    chars `json:"auditID"`
	Stage      chars `json:"stage"`
	RequestURI chars `json:"requestURI"`
	Verb       chars `json:"verb"`
	User       struct {
		Username chars          `json:"username"`
		Groups   jsontext.Value `json:"groups"`
		Extra    jsontext.Value `json:"extra"`
	} `json:"user"`
	Impersonated *wireUser      `json:"impersonatedUser"`
	SourceIPs    jsontext.Value `json:"sourceIPs"`
	UserAgent    chars          `json:"userAgent"`
	ObjectRef    *wireRef       `json:"objectRef"`
	Status       *wireStatus    `json:"responseStatus"`
	Request      jsontext.Value `json:"requestObject"`
	Response     jsontext.Value `json:"responseObject"`
	Received     chars          `json:"requestReceivedTimestamp"`
	Time         chars          `json:"stageTimestamp"`
	Annotations  jsontext.Value `json:"annotations"`

	Timestamp jsontext.Value `json:"timestamp"`       // v1beta1's, or a collector's in any form
	TrueLevel chars          `json:"k8s_audit_level"` // OpenShift's collector overwrites level

	// What the pointers start out at. They are pointers so that a null clears them, as in the codec.
	impersonated wireUser
	ref          wireRef
	status       wireStatus
	details      wireDetails

	clock clock
}

type wireUser struct {
	Username chars `json:"username"`
}

type wireRef struct {
	Group       chars `json:"apiGroup"`
	Resource    chars `json:"resource"`
	Subresource chars `json:"subresource"`
	Namespace   chars `json:"namespace"`
	Name        chars `json:"name"`
}

type wireStatus struct {
	Code    Code           `json:"code"`
	Message jsontext.Value `json:"message"`
	Details *wireDetails   `json:"details"`
}

type wireDetails struct {
	UID    chars          `json:"uid"`
	Causes jsontext.Value `json:"causes"`
}

// Code is an HTTP or gRPC status. Log stores and data tools also write 200 as "200" or 200.0.
type Code int

// UnmarshalJSON implements json.Unmarshaler.
func (c *Code) UnmarshalJSON(raw []byte) error {
	if raw[0] == 'n' {
		return nil
	}
	n, ok := jsonview.WholeNumber(raw)
	if !ok {
		return jsonwalk.ErrNotWhole
	}
	*c = Code(n)
	return nil
}

// chars is a string in memory that the next event overwrites.
type chars struct{ b []byte }

func (c *chars) UnmarshalText(b []byte) error {
	c.b = append(c.b[:0], b...)
	return nil
}

func (c *chars) String() string { return unsafe.String(unsafe.SliceData(c.b), len(c.b)) }

// decode replaces w with the JSON object in raw, all of which it validates.
func (w *wire) decode(raw []byte) error {
	for _, c := range [...]*chars{
		&w.Level, &w.AuditID, &w.Stage, &w.RequestURI, &w.Verb, &w.User.Username, &w.UserAgent, &w.Received, &w.Time,
		&w.TrueLevel, &w.impersonated.Username, &w.details.UID,
		&w.ref.Group, &w.ref.Resource, &w.ref.Subresource, &w.ref.Namespace, &w.ref.Name,
	} {
		c.b = c.b[:0]
	}
	for _, v := range [...]*jsontext.Value{
		&w.User.Groups, &w.User.Extra, &w.SourceIPs, &w.Request, &w.Response, &w.Annotations, &w.Timestamp,
		&w.status.Message, &w.details.Causes,
	} {
		*v = (*v)[:0]
	}
	w.status.Code, w.status.Details = 0, &w.details
	w.Impersonated, w.ObjectRef, w.Status = &w.impersonated, &w.ref, &w.status
	return jsonwalk.Unmarshal(raw, w)
}

// isEvent asks for no more than the oldest and barest logs have.
func (w *wire) isEvent() bool {
	return len(w.Verb.b) > 0 && len(w.AuditID.b)+len(w.RequestURI.b)+len(w.Stage.b)+len(w.ref.Resource.b) > 0
}

// fill sets all of e but the fields that lazyFields sets.
func (w *wire) fill(e *audit.Event) error {
	if !opens(w.User.Groups, '[') || !opens(w.User.Extra, '{') || !opens(w.SourceIPs, '[') {
		return errors.New("user.groups, user.extra or sourceIPs has a value of the wrong type")
	}
	*e = audit.Event{
		Head:        audit.Head{Stage: cmp.Or(w.Stage.String(), audit.StageResponseComplete), Verb: w.Verb.String(), Username: w.User.Username.String()},
		Level:       cmp.Or(w.TrueLevel.String(), w.Level.String()),
		AuditID:     w.AuditID.String(),
		RequestURI:  w.RequestURI.String(),
		UserAgent:   w.UserAgent.String(),
		Annotations: BodyOf(w.Annotations),
		Request:     BodyOf(w.Request),
		Response:    BodyOf(w.Response),
		Shrunk:      string(w.Request) == aksPlaceholder || string(w.Response) == aksPlaceholder,
	}
	if w.Impersonated != nil {
		e.Impersonated = w.Impersonated.Username.String()
	}
	if ref := w.ObjectRef; ref != nil && len(ref.Resource.b) > 0 {
		e.Group, e.Resource, e.Subresource = ref.Group.String(), ref.Resource.String(), ref.Subresource.String()
		e.Namespace, e.Name = ref.Namespace.String(), ref.Name.String()
	} else {
		audit.SetTargetFromURI(e)
	}
	if w.Status != nil {
		e.Code = int(w.Status.Code)
		if w.Status.Details != nil {
			e.StatusUID = w.Status.Details.UID.String()
		}
	}
	return w.fillTimes(e)
}

func (w *wire) fillTimes(e *audit.Event) error {
	var ok bool
	if e.Time, ok = w.clock.parse(w.Time.String()); !ok {
		return fmt.Errorf("stageTimestamp %q is not a time", w.Time.b)
	}
	if e.Received, ok = w.clock.parse(w.Received.String()); !ok {
		return fmt.Errorf("requestReceivedTimestamp %q is not a time", w.Received.b)
	}
	switch {
	case !e.Time.IsZero():
	case !e.Received.IsZero():
		e.Time = e.Received
	default:
		e.Time = LooseTime(w.Timestamp)
	}
	return nil
}

// opens reports whether raw is absent, null, or begins with the given bracket.
func opens(raw []byte, bracket byte) bool { return len(raw) == 0 || raw[0] == 'n' || raw[0] == bracket }

// aksPlaceholder is what AKS writes in place of a large body.
const aksPlaceholder = `"skipped-too-big-size-object"`

// BodyOf returns nil for a value that stands for no body.
func BodyOf(raw []byte) audit.Body {
	if len(raw) == 0 || raw[0] == 'n' || string(raw) == aksPlaceholder {
		return nil
	}
	return raw
}
