package audit

import (
	"bytes"
	"strings"

	json "github.com/goccy/go-json"
	"github.com/goccy/go-json/jsontext"

	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
)

// Object decodes the body as a Kubernetes object or list, and reports whether it is a JSON
// object. Fields of other types than Object's are left empty, so a custom resource or a Status
// still gives its kind and metadata. The result shares no memory with the body.
func (b Body) Object() (Object, bool) { return decodeObject(b, jsonwalk.Unmarshal) }

var withoutDetail = jsonwalk.Omit[map[string]string, []Condition]()

// Outline is Body.Object for a caller that reads no labels, annotations or conditions, which are
// most of the work. The result may lack them.
func Outline(b Body) (Object, bool) {
	// This is how the apiserver begins a Status, of which an Object holds nothing more.
	if bytes.HasPrefix(b, []byte(`{"kind":"Status","apiVersion":"v1","metadata":{},`)) {
		return Object{Kind: "Status"}, true
	}
	return decodeObject(b, withoutDetail.Unmarshal)
}

func decodeObject(b Body, unmarshal func([]byte, any) error) (Object, bool) {
	var o Object
	if !bytes.HasPrefix(bytes.TrimSpace(b), []byte("{")) {
		return Object{}, false
	}
	// Items are large, so a long list should not grow step by step. This is how the apiserver begins one.
	if len(b) > 32<<10 && bytes.Contains(b[:256], []byte(`"items":[{`)) {
		if n := bytes.Count(b, []byte(`},{"metadata":{"name":`)); n > 0 {
			o.Items = make([]Object, 0, n+1)
		}
	}
	// Lenient decoding takes twice as long. A Status always needs it, because its status is a string.
	if bytes.HasPrefix(b, []byte(`{"kind":"Status"`)) || unmarshal(b, &o) != nil {
		o = Object{}
		if !jsonwalk.UnmarshalLenient(b, &o) {
			return Object{}, false
		}
		clearFalseReplicas(b, &o)
	}
	o.Metadata.limitLabels()
	for i := range o.Items {
		o.Items[i].Metadata.limitLabels()
	}
	switch {
	case o.Metadata.Name != "":
		o.Items = nil // a custom resource's own field
	case o.Items == nil && strings.HasSuffix(o.Kind, "List"):
		o.Items = []Object{}
	}
	return o, true
}

// rawReplicas has spec.replicas of an object, or of a list's items, as it was written.
type rawReplicas struct {
	Spec struct {
		Replicas jsontext.Value `json:"replicas"`
	} `json:"spec"`
	Items []rawReplicas `json:"items"`
}

// clearFalseReplicas mends what lenient decoding does to a pointer. It sets Replicas to zero where
// a custom resource has "replicas":"auto", which would read as a workload that was scaled down.
func clearFalseReplicas(b Body, o *Object) {
	if !bytes.Contains(b, []byte(`"replicas"`)) {
		return
	}
	var raw rawReplicas
	jsonwalk.UnmarshalLenient(b, &raw)
	check := func(o *Object, raw rawReplicas) {
		if _, ok := jsonwalk.WholeNumber(raw.Spec.Replicas); !ok {
			o.Spec.Replicas = nil
		}
	}
	check(o, raw)
	for i := range min(len(o.Items), len(raw.Items)) {
		check(&o.Items[i], raw.Items[i])
	}
}

// Decode decodes the body into v, as encoding/json does. It also takes whole numbers as log stores
// rewrite them. The result shares no memory with the body.
func (b Body) Decode(v any) error {
	if json.Unmarshal(b, v) == nil {
		return nil
	}
	return jsonwalk.UnmarshalRewritten(b, v)
}
