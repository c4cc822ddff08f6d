package audit

import "github.com/kubewitness/kubewitness/internal/jsonview"

// Views holds the parsed forms of an event's request and response.
type Views struct{ Request, Response View }

// View is a body with its parsed form.
type View struct {
	Of    Body
	Value jsonview.Value
}

// View gives one of the event's bodies for reading. The result is valid for as long as the event.
func (e *Event) View(body Body) jsonview.Value {
	if len(body) == 0 {
		return jsonview.Value{}
	}
	if e.Views == nil {
		return jsonview.Parse(body)
	}
	known := &e.Views.Request
	if body.is(e.Response) {
		known = &e.Views.Response
	}
	if !body.is(known.Of) {
		*known = View{body, jsonview.Parse(body)}
	}
	return known.Value
}

// is reports whether two bodies are the same memory. The first must not be empty.
func (b Body) is(other Body) bool { return len(b) == len(other) && &b[0] == &other[0] }

// Object reads the body as a Kubernetes object, and reports whether it is a JSON object. The result
// shares no memory with the body.
func (b Body) Object() (Object, bool) {
	v := jsonview.Parse(b)
	return objectReader{inDetail: true, copies: true}.object(v), v.IsObject()
}

// Outline is Body.Object without labels, annotations and conditions, which take most of the memory.
func (b Body) Outline() Object { return objectReader{copies: true}.object(jsonview.Parse(b)) }

// IsApply reports whether a patch is a server-side apply. That holds the whole object, with its
// kind, where any other patch holds only differences.
func IsApply(patch jsonview.Value) bool { return patch.At("kind").Text() != "" }
