package match

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/unwrap"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

func (m *testMatcher) readLog(entries ...string) (records []record.Record) {
	must.Get(unwrap.Read(strings.NewReader(strings.Join(entries, "\n")), decode.Options{Emit: func(e *audit.Event) { records = m.Append(records, e) }}))
	return records
}

// logEntry is a request on the pods of "shop", as GKE logs it. Split is empty, or a member and its comma.
func logEntry(user, verb, split, body string) string {
	return fmt.Sprintf(`{%s"insertId":"%d","timestamp":"2026-01-05T12:00:00Z","protoPayload":{"methodName":"io.k8s.core.v1.pods.%s",`+
		`"resourceName":"core/v1/namespaces/shop/pods","authenticationInfo":{"principalEmail":%q,"authoritySelector":"bob"},%s}}`, split, len(body), verb, user, body)
}

func part(index int) string {
	return fmt.Sprintf(`"split":{"uid":"big","index":%d,"totalSplits":3},`, index)
}

func TestGKEShowsImpersonationAndNoSelector(t *testing.T) {
	const body = `"response":{"kind":"PodList","items":[{"metadata":{"name":"web"}}]}`
	for user, wholesale := range map[string]bool{"ann": false, "system:serviceaccount:kube-system:namespace-controller": true} {
		r := newMatcher(t).readLog(logEntry(user, "deletecollection", "", body))[0]
		if r.Wholesale() != wholesale || r.Actor.Impersonated != "bob" {
			t.Errorf("%s as %s has the selector %q", user, r.Actor.Impersonated, r.Selector)
		}
	}
}

func TestThePartsOfASplitEntryCountEachObjectOnce(t *testing.T) {
	// The third part is large, and its first item is the end of one that began in the second.
	padding := `{"spec":{"a":"` + strings.Repeat("x", 300_000) + `"}}`
	records := newMatcher(t, lang.Spec{Name: "any"}).readLog(
		logEntry("ann", "deletecollection", part(2), `"response":{"items":[{},`+padding+`,{"metadata":{"name":"c"}}]}`),
		logEntry("ann", "deletecollection", part(0), `"response":{"kind":"PodList","items":[{"metadata":{"name":"a"}}]}`),
		logEntry("ann", "deletecollection", part(1), `"response":{"items":[{},{"metadata":{"name":"b"}}]}`),
	)
	var names []string
	parts, matches := map[int]bool{}, 0
	for _, r := range records {
		parts[r.Part], matches = r.ID == records[0].ID, matches+len(r.Matches)
		for _, o := range r.Objects {
			names = append(names, o.Name)
		}
	}
	if !slices.Equal(names, []string{"c", "a", "b"}) || matches != 1 || len(parts) != 3 || !parts[0] {
		t.Errorf("got the objects %q with %d matches, in the parts %v", names, matches, parts)
	}
}

func TestPaddingHidesNoFieldFromARule(t *testing.T) {
	rule := lang.Spec{Name: "privileged", When: []string{"containers.exists(c, c.?securityContext.privileged.orValue(false) == true)"}}
	const privileged = `{"securityContext":{"privileged":true}}`
	for name, entry := range map[string]string{
		"a long string":   logEntry("ann", "create", "", `"request":{"spec":{"containers":[{"a":"`+strings.Repeat("x", 1<<20)+`"},`+privileged+`]}}`),
		"many containers": logEntry("ann", "create", "", `"request":{"spec":{"containers":[`+strings.Repeat(`{"name":"a","image":"b"},`, 20_000)+privileged+`]}}`),
		"a later part":    logEntry("ann", "create", part(1), `"request":{"spec":{"containers":[{},`+privileged+`]}}`),
	} {
		m := newMatcher(t, rule)
		if records := m.readLog(entry); len(records) != 1 || len(records[0].Matches) != 1 {
			t.Errorf("%s: got %d records, and the failures %v", name, len(records), m.failures)
		}
	}
}
