package audit_test

import (
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/unwrap"
)

func TestAFilterDropsOnlyTrueRequestReceivedEvents(t *testing.T) {
	const rest = `"verb":"delete","requestURI":"/api/v1/nodes/a","stageTimestamp":"2026-01-05T12:00:00Z"}`
	for item, want := range map[string]struct {
		emitted int
		fails   bool
	}{
		`{"stage":"RequestReceived",` + rest:                                 {0, false},
		`{"auditID":"RequestReceived","stage":"ResponseComplete",` + rest:    {1, false},
		`{"stage":"RequestReceived","st\u0061ge":"ResponseComplete",` + rest: {1, false},
		`{"user":{"stage":"RequestReceived"},` + rest:                        {1, false},
		`{"stage":"RequestReceived","annotations":{"broken":tru},` + rest:    {0, true},
		`{"stage":"RequestReceived","annotations":{"broken":"\x"},` + rest:   {0, true},
	} {
		emitted := 0
		stats, err := unwrap.Read(strings.NewReader(`{"kind":"EventList","items":[`+item+","+item+`]}`), decode.Options{Want: func(*audit.Head) bool { return true }, Emit: func(*audit.Event) { emitted++ }})

		if (err != nil) != want.fails || emitted != 2*want.emitted || !want.fails && stats.Events != 2 {
			t.Errorf("%s: %d emitted of %+v, %v", item, emitted, stats, err)
		}
	}
}
