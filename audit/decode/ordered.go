package decode

import (
	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/jsonview"
)

// ordered reads an event whose members are in the order in which an apiserver writes them. That is nearly all
// input, and wire.decode is behind it for the rest. Both fill in a wire, and must agree.
type ordered struct {
	// wire's fields point into the input, or into spare, so it must never be decoded into.
	wire
	spare []byte
	// views has the event's bodies. Each has a room of its own, and the other values share one.
	views                     audit.Views
	request, response, others jsonview.Room
}

// read gives the length of the event with which data begins, or zero if it cannot read that.
func (o *ordered) read(data []byte) int {
	w, c := &o.wire, jsonview.NewCursor(data)
	o.spare = o.spare[:0]
	text := func(name string) chars { return chars{c.Text(name, &o.spare)} }
	raw := func(name string) []byte { return c.Value(name, &o.others).Raw() }
	opens := func(name string) bool { return c.Member(name) && c.Open() }

	if !c.Take(`{"kind":"Event","apiVersion":"audit.k8s.io/v1"`) && !c.Open() {
		return 0
	}
	w.Level, w.AuditID, w.Stage = text(`"level":`), text(`"auditID":`), text(`"stage":`)
	w.RequestURI, w.Verb = text(`"requestURI":`), text(`"verb":`)
	if !opens(`"user":`) {
		return 0
	}
	w.User.Username, _ = text(`"username":`), text(`"uid":`)
	w.User.Groups, w.User.Extra = raw(`"groups":`), raw(`"extra":`)
	c.Close()
	w.Impersonated, w.ObjectRef, w.Status = nil, nil, nil
	if opens(`"impersonatedUser":`) {
		w.Impersonated, w.impersonated.Username = &w.impersonated, text(`"username":`)
		_, _, _ = text(`"uid":`), raw(`"groups":`), raw(`"extra":`)
		c.Close()
	}
	raw(`"authenticationMetadata":`)
	w.SourceIPs, w.UserAgent = raw(`"sourceIPs":`), text(`"userAgent":`)
	if ref := &w.ref; opens(`"objectRef":`) {
		ref.Resource, ref.Namespace, ref.Name, _ = text(`"resource":`), text(`"namespace":`), text(`"name":`), text(`"uid":`)
		ref.Group, _, _ = text(`"apiGroup":`), text(`"apiVersion":`), text(`"resourceVersion":`)
		w.ObjectRef, ref.Subresource = ref, text(`"subresource":`)
		c.Close()
	}
	if status := &w.status; opens(`"responseStatus":`) {
		w.Status, status.Details, status.Code = status, nil, 0
		_, _, _, _ = text(`"kind":`), text(`"apiVersion":`), raw(`"metadata":`), text(`"status":`)
		status.Message, _ = raw(`"message":`), text(`"reason":`)
		if details := &w.details; opens(`"details":`) {
			_, _, _ = text(`"name":`), text(`"group":`), text(`"kind":`)
			status.Details, details.UID, details.Causes = details, text(`"uid":`), raw(`"causes":`)
			raw(`"retryAfterSeconds":`)
			c.Close()
		}
		if code := raw(`"code":`); code != nil && status.Code.UnmarshalJSON(code) != nil {
			return 0
		}
		c.Close()
	}
	request, response := c.Value(`"requestObject":`, &o.request), c.Value(`"responseObject":`, &o.response)
	w.Request, w.Response = request.Raw(), response.Raw()
	o.views = audit.Views{Request: audit.View{Of: request.Raw(), Value: request}, Response: audit.View{Of: response.Raw(), Value: response}}
	w.Received, w.Time = text(`"requestReceivedTimestamp":`), text(`"stageTimestamp":`)
	w.Annotations = raw(`"annotations":`)
	c.Close()
	return c.End()
}
