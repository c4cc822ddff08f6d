package lang

import (
	"bytes"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/kube"
)

// jsonObject is a JSON object whose shape only a rule's author knows.
type jsonObject = map[string]any

// Bodies gives expressions the parts of an event that are slow to read. Each part is decoded when
// an expression first asks for it, and only once, however many rules and loops read it.
//
// The bodies of Secrets and tokens always read as empty, even if the audit policy logs them.
type Bodies struct {
	Event *audit.Event

	// Each of these is nil until it has been asked for.
	requestObject, responseObject jsonObject
	containerList                 []any
	queryValues                   map[string][]string
	annotationValues              map[string]string
}

// Has reports which bodies an expression would see.
func (b *Bodies) Has() (request, response bool) {
	if kube.HoldsCredentials(b.Event.Resource, b.Event.Subresource) {
		return false, false
	}
	return len(b.Event.Request) > 0, len(b.Event.Response) > 0
}

// ordinarySize is the most that an event's bodies hold unless they are large.
const ordinarySize = 256 << 10

func (b *Bodies) size() int { return len(b.Event.Request) + len(b.Event.Response) }

// AreLarge reports whether the bodies take much memory to decode.
func (b *Bodies) AreLarge() bool { return b.size() > ordinarySize }

func (b *Bodies) request() jsonObject {
	if b.requestObject == nil {
		b.requestObject = b.decode(b.Event.Request)
	}
	return b.requestObject
}

func (b *Bodies) response() jsonObject {
	if b.responseObject == nil {
		b.responseObject = b.decode(b.Event.Response)
	}
	return b.responseObject
}

// decode never gives nil. A JSON patch is a list, so it is put under the key "patch".
func (b *Bodies) decode(body audit.Body) jsonObject {
	var value any
	if kube.HoldsCredentials(b.Event.Resource, b.Event.Subresource) || len(body) == 0 || body.Decode(&value) != nil {
		return jsonObject{}
	}
	switch value := value.(type) {
	case jsonObject:
		return value
	case []any:
		return jsonObject{"patch": value}
	}
	return jsonObject{}
}

// written is the object that a request writes. A JSON patch has only paths and values, so for one
// of those it is the response.
func (b *Bodies) written() jsonObject {
	if bytes.HasPrefix(bytes.TrimSpace(b.Event.Request), []byte("[")) {
		return b.response()
	}
	return b.request()
}

// podSpec finds the pod's spec in what was written, whichever kind of workload holds it.
func (b *Bodies) podSpec() jsonObject {
	path := []string{"spec", "template", "spec"}
	switch b.Event.Resource {
	case "pods":
		path = []string{"spec"}
	case "cronjobs":
		path = []string{"spec", "jobTemplate", "spec", "template", "spec"}
	}
	object := b.written()
	for _, name := range path {
		member, ok := object[name].(jsonObject)
		if !ok {
			return jsonObject{}
		}
		object = member
	}
	return object
}

// containers lists the pod spec's containers of all three kinds.
func (b *Bodies) containers() []any {
	if b.containerList == nil {
		b.containerList = []any{}
		spec := b.podSpec()
		for _, kind := range []string{"initContainers", "containers", "ephemeralContainers"} {
			list, _ := spec[kind].([]any)
			b.containerList = append(b.containerList, list...)
		}
	}
	return b.containerList
}

func (b *Bodies) query() map[string][]string {
	if b.queryValues == nil {
		b.queryValues = b.Event.Query()
	}
	return b.queryValues
}

// annotations are those of the audit event, not those of the object.
func (b *Bodies) annotations() map[string]string {
	if b.annotationValues == nil && b.Event.Annotations.Decode(&b.annotationValues) != nil {
		b.annotationValues = map[string]string{}
	}
	return b.annotationValues
}
