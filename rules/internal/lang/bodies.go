package lang

import (
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/jsonview"
	"github.com/kubewitness/kubewitness/kube"
)

// Bodies gives expressions the parts of an event that are slow to read. Each part is read when
// an expression first asks for it, and only once, however many rules and loops read it.
//
// The bodies of Secrets and tokens always read as empty, even if the audit policy logs them.
type Bodies struct {
	Event *audit.Event

	// Each of these is nil until it has been asked for.
	requestObject, responseObject, podSpecObject *jsonObject
	containerList                                ref.Val
	queryValues                                  map[string][]string
	annotationValues                             map[string]string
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

func (b *Bodies) request() *jsonObject {
	if b.requestObject == nil {
		b.requestObject = b.read(b.Event.Request)
	}
	return b.requestObject
}

func (b *Bodies) response() *jsonObject {
	if b.responseObject == nil {
		b.responseObject = b.read(b.Event.Response)
	}
	return b.responseObject
}

// read never gives nil. A JSON patch is a list, so it is put under the key "patch".
func (b *Bodies) read(body audit.Body) *jsonObject {
	if kube.HoldsCredentials(b.Event.Resource, b.Event.Subresource) {
		return &jsonObject{}
	}
	value := b.Event.View(body)
	if value.Kind() == '[' {
		return &jsonObject{members: []jsonMember{{name: "patch", json: value}}}
	}
	return &jsonObject{json: value}
}

// written is the object that a request writes. A JSON patch has only paths and values, so for one
// of those it is the response.
func (b *Bodies) written() *jsonObject {
	if b.Event.View(b.Event.Request).Kind() == '[' {
		return b.response()
	}
	return b.request()
}

// podSpec finds the pod's spec in what was written, whichever kind of workload holds it.
func (b *Bodies) podSpec() *jsonObject {
	if b.podSpecObject == nil {
		path := []string{"spec", "template", "spec"}
		switch b.Event.Resource {
		case "pods":
			path = []string{"spec"}
		case "cronjobs":
			path = []string{"spec", "jobTemplate", "spec", "template", "spec"}
		}
		b.podSpecObject = &jsonObject{json: b.written().json.At(path...)}
	}
	return b.podSpecObject
}

// containers lists the pod spec's containers of all three kinds.
func (b *Bodies) containers() ref.Val {
	if b.containerList == nil {
		var all []ref.Val
		for _, kind := range []string{"initContainers", "containers", "ephemeralContainers"} {
			all = appendItems(all, b.podSpec().json.At(kind))
		}
		b.containerList = types.NewRefValList(types.DefaultTypeAdapter, all)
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
	if b.annotationValues == nil {
		b.annotationValues = jsonview.Parse(b.Event.Annotations).Texts()
	}
	return b.annotationValues
}
