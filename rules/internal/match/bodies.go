package match

import (
	"bytes"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/jsonview"
)

// fullestBody is a write's response, which holds the whole object, or else its request.
func fullestBody(e *audit.Event) jsonview.Value {
	if len(e.Response) > 0 {
		return e.View(e.Response)
	}
	return e.View(e.Request)
}

// wholeObject gives the body that holds all of a request's object, if the log has one. The request
// of a patch does not.
func wholeObject(e *audit.Event) jsonview.Value {
	if e.Verb == "update" || e.Verb == "create" {
		return fullestBody(e)
	}
	return e.View(e.Response)
}

// isUncut reports whether one of an event's bodies is an object that has all its fields. One that was cut
// would be taken for one that is empty.
func isUncut(e *audit.Event, body jsonview.Value) bool {
	return body.IsObject() && !e.Shrunk && !e.Split
}

// isDifference reports whether a request is a patch that the log shows to hold only what it changes.
func isDifference(e *audit.Event) bool {
	return e.Verb == "patch" && len(e.Request) > 0 && !audit.IsApply(e.View(e.Request))
}

// mentions reports whether a body holds some text anywhere.
func mentions(body audit.Body, text string) bool { return bytes.Contains(body, []byte(text)) }
