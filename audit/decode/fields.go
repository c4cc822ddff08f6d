package decode

import (
	"bytes"
	"io"
	"slices"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
)

// maxObject is the largest body that is kept whole, unless it is a list. An apiserver
// accepts 3 MiB, and may log each of those bytes as an escape of six. So no client can hide a field
// from a rule by making the object around it large.
const maxObject = 20 << 20

// largeObject is the size from which Options.BeforeLarge is called.
const largeObject = 512 << 10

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

	object      []byte // the other members, as an object without its closing brace
	maxBody     int
	beforeLarge func()
}

// NewFields starts to gather an event.
func (d *Decoder) NewFields() *Fields {
	return &Fields{object: []byte("{"), maxBody: d.options.MaxBody, beforeLarge: d.options.BeforeLarge}
}

// Object returns the gathered members, but for the bodies, as a JSON object.
func (f *Fields) Object() []byte { return append(f.object, '}') }

// Keep reads the value of the named member, and keeps as much of it as the limits allow.
func (f *Fields) Keep(walk *jsonwalk.Decoder, name string) error {
	switch name {
	case "requestObject":
		return f.keepObject(walk, &f.Request)
	case "responseObject":
		if isList(walk.Ahead()) {
			return f.keepBody(walk, &f.Response, f.maxBody)
		}
		return f.keepObject(walk, &f.Response)
	}
	value, _, err := shrink(walk, jsonwalk.MaxWhole)
	f.Add(name, value)
	return err
}

// isList reports whether the beginning of a response shows it to be a list, whose size has no limit.
func isList(beginning []byte) (found bool) {
	walk := jsonwalk.Over(beginning)
	if walk.Kind() != '{' {
		return false
	}
	_ = walk.Members(func(name string) error { // It ends in an error where the beginning does.
		if found = name == "items"; found {
			return io.EOF
		}
		return walk.Skip()
	})
	return found
}

func (f *Fields) keepObject(walk *jsonwalk.Decoder, body *audit.Body) error {
	if f.beforeLarge != nil && walk.Kind() == '{' {
		raw, err := walk.WholeUpTo(largeObject)
		if raw != nil || err != nil {
			*body = bytes.Clone(raw)
			return err
		}
		f.beforeLarge()
	}
	return f.keepBody(walk, body, max(f.maxBody, maxObject))
}

func (f *Fields) keepBody(walk *jsonwalk.Decoder, body *audit.Body, maxWhole int) error {
	value, whole, err := shrink(walk, maxWhole)
	*body = BodyOf(value)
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
