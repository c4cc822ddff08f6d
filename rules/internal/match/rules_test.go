package match

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/rules/internal/lang"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

func TestARuleMatchesOnceAndKeepsItsFields(t *testing.T) {
	m := newMatcher(t, lang.Spec{
		Name: "sized", Match: []lang.Selector{{Resources: []string{"configmaps"}}, {Verbs: []string{"create"}}},
		When: []string{"request.size > 1"}, Fields: map[string]string{"size": "request.size", "broken": "request.missing"},
	})
	r := m.one(t, call{verb: "create", resource: "configmaps", request: `{"size":2}`})
	if len(r.Matches) != 1 || *r.Matches[0].Fields["size"].Number != 2 || m.failures["sized"] != 1 {
		t.Errorf("matches: %+v, failures: %v", r.Matches, m.failures)
	}
	for name, c := range map[string]call{
		"its condition is unmet": {verb: "create", resource: "configmaps", request: `{"size":1}`},
		"there is no body":       {verb: "create", resource: "configmaps"},
		"the body is a Secret's": {verb: "create", resource: "secrets", request: `{"size":2}`},
		"the request failed":     {verb: "create", resource: "configmaps", request: `{"size":2}`, code: 409},
	} {
		for _, r := range m.Append(nil, c.event()) {
			if len(r.Matches) > 0 {
				t.Errorf("it matched although %s", name)
			}
		}
	}
	if m.failures["sized"] != 1 {
		t.Errorf("failures: %v", m.failures)
	}
}

func deleteWithItems(n int) call {
	return call{verb: "delete", resource: "pods", request: `{"items":[` + strings.Repeat("1,", n-1) + `1]}`}
}

func TestACostlyRuleLosesOnlyItsOwnMatchesOfLargeObjects(t *testing.T) {
	m := newMatcher(t,
		lang.Spec{Name: "costly", When: []string{"size(request.items.distinct()) > 0"}},
		lang.Spec{Name: "linear", When: []string{"request.items.all(i, i > 0)"}},
	)
	// Each of these costs the first rule just under a million steps, so its budget pays for five.
	for range 8 {
		m.Budget.timeSpent = 0 // Only steps are under test, however slow the machine is.
		if r := m.one(t, deleteWithItems(990)); r.Kind != record.Deletion || len(r.Matches) == 0 {
			t.Fatalf("kind %d with %d matches", r.Kind, len(r.Matches))
		}
	}
	m.Budget.timeSpent = 0
	if r := m.one(t, deleteWithItems(20)); len(r.Matches) != 2 || fmt.Sprint(m.failures) != "map[costly:3]" {
		t.Errorf("an ordinary event had %d matches; failures: %v", len(r.Matches), m.failures)
	}
}

func TestDeletionsAreKeptWhenTheRulesAreOutOfTime(t *testing.T) {
	m := newMatcher(t, lang.Spec{Name: "any", When: []string{"request.items.all(i, i > 0)"}})
	m.one(t, deleteWithItems(1000))
	if m.Budget.timeSpent <= 0 {
		t.Error("the rule's time was not counted")
	}
	m.Budget.timeSpent = timePerBatch
	if r := m.one(t, deleteWithItems(1)); r.Kind != record.Deletion || len(r.Matches) != 0 || m.failures["any"] != 1 {
		t.Errorf("kind %d with %d matches; failures: %v", r.Kind, len(r.Matches), m.failures)
	}
}

func TestFieldsCannotMakeADeletionTooLargeForTheJournal(t *testing.T) {
	fields := map[string]string{}
	for i := range 16 {
		fields[fmt.Sprint("field", i)] = "request.text"
	}
	var specs []lang.Spec
	for i := range 80 {
		specs = append(specs, lang.Spec{Name: fmt.Sprint("rule-", i), Fields: fields})
	}
	m := newMatcher(t, specs...)
	m.Budget = nil
	r := m.one(t, call{verb: "delete", resource: "pods", request: `{"text":"` + strings.Repeat("x", 300) + `"}`})
	size := len(record.Entry{Records: []record.Record{r}}.Encode())
	if r.Kind != record.Deletion || size > maxFieldBytes+4096 || len(r.Matches)+len(m.failures) != len(specs) {
		t.Errorf("kind %d in %d bytes, with %d matches and %d failures", r.Kind, size, len(r.Matches), len(m.failures))
	}
}
