package cli

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

func TestAStreamedReportEqualsAnEncodedOne(t *testing.T) {
	a := alert.Alert{Summary: "<ann> deleted \"web\"", Objects: []string{"a", "b"}, Details: map[string]string{}}
	for _, report := range []replayReport{
		{Alerts: []alert.Alert{}, Incidents: []incident.Incident{}},
		{
			Events: 7, Skipped: 1, Alerts: []alert.Alert{a, a}, Incidents: []incident.Incident{{ID: "1"}},
			Explain: []explanation{{Cluster: "prod"}}, Exceptions: []alert.Exception{{Users: []string{"ci"}}},
		},
	} {
		var want, got strings.Builder
		must.OK(t, printJSON(&want, report))
		must.OK(t, report.printJSON(&got))
		if diff := cmp.Diff(want.String(), got.String()); diff != "" {
			t.Error(diff)
		}
	}
}
