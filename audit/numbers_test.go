package audit_test

import (
	"fmt"
	"testing"

	"github.com/kubewitness/kubewitness/audit"
)

func TestWholeNumbersAsLogStoresWriteThem(t *testing.T) {
	for written, want := range map[string]string{
		`30`: "30", `30.0`: "30", `3.0E1`: "30", `"30"`: "30", `"30.0"`: "30", `0.0`: "0", `"0"`: "0",
		`0.5`: "none", `"auto"`: "none", `""`: "none", `"NaN"`: "none", `1e300`: "none", `null`: "none",
	} {
		body := audit.Body(`{"metadata":{"name":"web"},"spec":{"replicas":` + written + `},"gracePeriodSeconds":` + written + `}`)
		show := func(n *int64) string {
			if n == nil {
				return "none"
			}
			return fmt.Sprint(*n)
		}
		grace := audit.DeleteOptions(&audit.Event{Request: body}).At("gracePeriodSeconds").OptionalInt()
		object, _ := body.Object()
		if show(object.Spec.Replicas) != want || show(grace) != want || object.Metadata.Name != "web" {
			t.Errorf("%s gives %s replicas and a grace of %s, want %s", written, show(object.Spec.Replicas), show(grace), want)
		}
	}
}
