package decode

import (
	"slices"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
)

// fieldNames are the members of an event that are read.
var fieldNames = []string{
	"level", "k8s_audit_level", "auditID", "stage", "requestURI", "verb", "user", "impersonatedUser", "sourceIPs",
	"userAgent", "objectRef", "responseStatus", "requestObject", "responseObject", "annotations",
	"requestReceivedTimestamp", "stageTimestamp", "timestamp",
}

// IsField reports whether name is one of the members of an event that are read.
func IsField(name string) bool { return slices.Contains(fieldNames, name) }

// Bodies are those of a large event. They are kept apart so that a long list is not copied.
type Bodies struct {
	Request, Response audit.Body
	Shrunk            bool
}

// Fields gathers an event member by member, where it is too large to take whole or was cut short.
type Fields struct {
	Bodies
	HasVerb, HasUser bool

	object  []byte // the other members, as an object without its closing brace
	maxBody int
}

// NewFields starts to gather an event.
func (d *Decoder) NewFields() *Fields {
	return &Fields{object: []byte("{"), maxBody: d.options.MaxBody}
}

// Object returns the gathered members, but for the bodies, as a JSON object.
func (f *Fields) Object() []byte { return append(f.object, '}') }

// Keep reads the value of the named member, and keeps as much of it as the limits allow.
func (f *Fields) Keep(walk *jsonwalk.Decoder, name string) error {
	switch name {
	case "requestObject":
		return f.keepBody(walk, &f.Request)
	case "responseObject":
		return f.keepBody(walk, &f.Response)
	}
	value, _, err := shrink(walk, jsonwalk.MaxWhole)
	f.Add(name, value)
	return err
}

func (f *Fields) keepBody(walk *jsonwalk.Decoder, body *audit.Body) error {
	value, whole, err := shrink(walk, f.maxBody)
	*body = bodyOf(value)
	f.Shrunk = f.Shrunk || !whole || string(value) == aksPlaceholder
	return err
}

// Add keeps a member that is no body, if there is room for it. When large members have used up
// the room, small ones still get as much again, since the timestamps come last.
func (f *Fields) Add(name string, value []byte) {
	fits := len(f.object)+len(value) <= jsonwalk.MaxWhole
	fitsAsSmall := len(value) <= maxKeptMember && len(f.object) <= 2*jsonwalk.MaxWhole
	if value == nil || !fits && !fitsAsSmall {
		return
	}
	f.object = append(jsonwalk.AppendName(f.object, name), value...)
	f.HasVerb = f.HasVerb || name == "verb"
	f.HasUser = f.HasUser || name == "user"
}
