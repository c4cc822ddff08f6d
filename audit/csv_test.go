package audit_test

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

func table(separator rune, rows ...[]string) string {
	var out strings.Builder
	w := csv.NewWriter(&out)
	w.Comma = separator
	must.Do(w.WriteAll(rows))
	return out.String()
}

func TestCSVWithAnEventInEachRow(t *testing.T) {
	type row = []string
	header, one, two := row{"@timestamp", "@message"}, row{"2026-03-01 12:00:01.000", event(1)}, row{"2026-03-01 12:00:02.000", event(2)}
	for name, input := range map[string]string{
		"commas":                     table(',', header, one, two),
		"semicolons, as Excel saves": "\ufeffsep=;\r\n" + strings.ReplaceAll(table(';', header, one, two), "\n", "\r\n"),
		"CR for a line break":        strings.ReplaceAll(table(',', header, one, two), "\n", "\r"),
		"tabs":                       table('\t', header, one, two),
		"no header":                  table(',', one, two),
		"one column":                 table(',', row{"Line"}, row{event(1)}, row{event(2)}),
		"the event first":            table(';', row{"Line", "time"}, row{event(1), "12,5"}, row{event(2), "13,5"}),
		"events over several lines":  table(',', header, row{"", indent(event(1))}, row{"", indent(event(2))}),
		"a title and empty rows":     table(',', row{"Audit log", ""}, row{"", ""}, header, one, row{"", ""}, header, two),
		"fields beside the event": table(',', row{"verb", "auditID", "requestObject.data.key", "log_s"},
			row{"get", "x", event(9), event(1)}, row{"get", "y", "", event(2)}),
	} {
		everyWay(t, name, input, gives("1 2", 0))
	}

	damaged := table(',', header, one) + `12:00,"{""verb"":""delete"x` + "\n" + table(',', row{"12:00", "I0301 another log"}, two)
	everyWay(t, "damage", damaged, func(t *testing.T, r result) {
		gives("1 2", 2)(t, r)
		if !strings.Contains(r.FirstSkip, "line 3") {
			t.Errorf("the first skip is %q", r.FirstSkip)
		}
	})
}

func TestCSVNamesTheCluster(t *testing.T) {
	const id = "/subscriptions/1/resourcegroups/g/providers/microsoft.containerservice/managedclusters/prod"
	for name, input := range map[string]string{
		"Logs Insights": table(',', []string{"@message", "@log"}, []string{event(1), "111122223333:/aws/eks/prod/cluster"}),
		"AKS's table": table(',', []string{"AuditId", "Verb", "User", "ObjectRef", "StageReceivedTime [UTC]", "_ResourceId"},
			[]string{"id-1", "delete", `{"username":"dev@example.com"}`, `{"resource":"pods","name":"web-1"}`, "2026-03-01T12:00:01Z", id}),
	} {
		everyWay(t, name, input, func(t *testing.T, r result) {
			gives("1", 0)(t, r)
			for _, e := range r.events {
				if e.ManagedCluster.Cluster != "prod" || e.Username != "dev@example.com" || !e.Time.Equal(at(1)) {
					t.Errorf("got %+v", e)
				}
			}
		})
	}
}
