package lang

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

func TestEachVariableIsDocumentedAndHasItsType(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "rule-language.md"))
	if err != nil {
		t.Fatal(err)
	}
	scope := (&Rule{}).Scope(&facts.Observation{Harm: record.NotJudged, Object: record.NoObject, Request: record.NoRequest, Details: &facts.Details{Namespace: &facts.Namespace{}, Probe: &facts.Probe{}, Guard: &facts.GuardStep{}, Held: &facts.Held{}, Outage: &record.Outage{}}})
	scope.Bodies, scope.Alert = &Bodies{Event: &audit.Event{}}, &Totals{}
	for name, v := range variables {
		if !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("%s is not in the manual", name)
		}
		if got := v.get(&scope); !v.celType.IsAssignableRuntimeType(got) {
			t.Errorf("%s is declared %s and gives %v", name, v.celType, got)
		}
	}
}
