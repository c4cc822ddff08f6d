package audit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/audit"
)

func TestObject(t *testing.T) {
	named := audit.Object{Kind: "Thing", Metadata: audit.Metadata{Name: "a", UID: "u"}}
	for body, want := range map[string]audit.Object{
		`{"spec":[1],"status":{"phase":3,"conditions":{}},"items":[{}],"kind":"Thing","metadata":{"name":"a","uid":"u"}}`:                     named,
		`{"kind":"Thing","metadata":{"deletionTimestamp":"soon","name":"a","uid":"u"},"Metadata":{"name":"b"}}`:                               named,
		`{"kind":"Thing","metadata":{"name":"a","uid":"u","generation":"x","labels":[]},"spec":{"replicas":"auto","type":{},"volumeName":1}}`: named,
		`{"spec":{"replicas":2,"type":[]}}`:    {Spec: audit.Spec{Replicas: new(int64(2))}},
		`{"status":"Success","kind":"Status"}`: {Kind: "Status"},
		`{"kind":"PodList","items":null}`:      {Kind: "PodList", Items: []audit.Object{}},
		`{"kind":"List","items":[{"spec":1,"kind":"Thing","metadata":{"name":"a","uid":"u"}},{}]}`: {Kind: "List", Items: []audit.Object{named, {}}},
	} {
		got, ok := audit.Body(body).Object()
		if d := diff(want, got); !ok || d != "" || (got.Items == nil) != (want.Items == nil) {
			t.Errorf("%s: %v, items %#v %s", body, ok, got.Items, d)
		}
	}
	for _, body := range []string{"", "null", `"skipped-too-big-size-object"`, `[{"op":"remove"}]`, `{"kind":`} {
		if _, ok := audit.Body(body).Object(); ok {
			t.Errorf("%s passed for an object", body)
		}
	}
}

func TestTheLongestLabelsGoFirst(t *testing.T) {
	labels := `"owner":"shop"`
	for i := range 20 {
		labels += fmt.Sprintf(`,"%c":%q`, 'a'+i, strings.Repeat("x", 999))
	}
	o, _ := audit.Body(`{"metadata":{"labels":{` + labels + `}}}`).Object()
	if len(o.Metadata.Labels) != 9 || o.Metadata.Labels["owner"] != "shop" {
		t.Errorf("kept %d labels, and the owner is %q", len(o.Metadata.Labels), o.Metadata.Labels["owner"])
	}
}

func TestDecodedValuesOutliveTheBody(t *testing.T) {
	body := audit.Body(`{"kind":"Pod"}`)
	var v struct{ Kind string }
	err := body.Decode(&v)
	o, _ := body.Object()
	clear(body)
	if err != nil || v.Kind != "Pod" || o.Kind != "Pod" {
		t.Errorf("got %q and %q, error %v", v.Kind, o.Kind, err)
	}
}
