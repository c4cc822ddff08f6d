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
	} {
		got, ok := audit.Body(body).Object()
		if d := diff(want, got); !ok || d != "" {
			t.Errorf("%s: %v %s", body, ok, d)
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
	outline := body.Outline()
	o, _ := body.Object()
	clear(body)
	if outline.Kind != "Pod" || o.Kind != "Pod" {
		t.Errorf("got %q and %q", outline.Kind, o.Kind)
	}
}

func TestItemsOfAList(t *testing.T) {
	for body, want := range map[string][]audit.Object{
		`{"kind":"PodList","items":null}`:                                 {},
		`{"kind":"List","items":[{"spec":1,"metadata":{"name":"a"}},{}]}`: {{Metadata: audit.Metadata{Name: "a"}}, {}},
		`{"kind":"ShoppingList","metadata":{"name":"mine"},"items":[{}]}`: nil,
		`{"kind":"Status"}`: nil,
	} {
		if got := itemsOf(audit.Body(body)); diff(want, got) != "" || (got == nil) != (want == nil) {
			t.Errorf("%s gives %#v", body, got)
		}
	}
}

func TestOutlineLacksOnlyLabelsAnnotationsAndConditions(t *testing.T) {
	pod := audit.Body(`{"metadata":{"name":"web","labels":{"app":"web"},"annotations":{"a":"b"},"finalizers":["x/y"],` +
		`"ownerReferences":[{"kind":"ReplicaSet","name":"web-1"}]},"spec":{"nodeName":"n1"},` +
		`"status":{"phase":"Running","conditions":[{"type":"Ready"}]}}`)
	want, _ := pod.Object()
	if len(want.Metadata.Labels)+len(want.Metadata.Annotations)+len(want.Status.Conditions) != 3 {
		t.Fatalf("the object lacks them too: %+v", want)
	}
	want.Metadata.Labels, want.Metadata.Annotations, want.Status.Conditions = nil, nil, nil
	if d := diff(want, pod.Outline()); d != "" {
		t.Error(d)
	}
}
