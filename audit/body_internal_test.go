package audit

import (
	"reflect"
	"testing"
)

func TestOutlineLacksOnlyLabelsAnnotationsAndConditions(t *testing.T) {
	const pod = `{"metadata":{"name":"web","labels":{"app":"web"},"annotations":{"a":"b"},"finalizers":["x/y"],` +
		`"ownerReferences":[{"kind":"ReplicaSet","name":"web-1"}]},"spec":{"nodeName":"n1"},` +
		`"status":{"phase":"Running","conditions":[{"type":"Ready"}]}}`
	var strip func(*Object)
	strip = func(o *Object) {
		o.Metadata.Labels, o.Metadata.Annotations, o.Status.Conditions = nil, nil, nil
		for i := range o.Items {
			strip(&o.Items[i])
		}
	}
	for _, body := range []string{
		pod, `{"kind":"PodList","items":[` + pod + `,` + pod + `]}`, `{"kind":"PodList"}`, `[]`, `{"metadata":{"labels":{"a":tru}}}`,
		`{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Success","details":{"name":"web"}}`,
		`{"kind":"Status","apiVersion":"example.com/v1","metadata":{"name":"a-custom-resource"}}`,
	} {
		want, wantOK := Body(body).Object()
		strip(&want)
		if got, ok := Outline(Body(body)); ok != wantOK || !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v, %v\nwant %+v, %v", body, got, ok, want, wantOK)
		}
	}
}
