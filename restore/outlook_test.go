package restore_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/restore"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
)

func TestStepsAreThoseThatWillWork(t *testing.T) {
	undo, look := alert.Call("undo", "restore", "services/web", "-n", "shop", "--at", "2026-03-01T12:00:00.5Z"), alert.Call("look", "activity")
	want := restore.Query{Resource: "services", Name: "web", Namespace: "shop", At: start.Add(time.Second / 2)}
	if q, ok := restore.PastAskedBy(undo); !ok || q != want {
		t.Errorf("the step asks for %+v", q)
	}
	rollout := alert.Call("undo", "restore", "deployments/web", "-n", "shop", "--at", "2026-03-01T12:00:00Z")
	steps := (&restore.Outlook{Irreversible: []string{rollout.Command}}).Steps(&incident.Incident{NextSteps: []alert.Step{rollout}})
	if len(steps) != 1 || steps[0].Command != "kubectl rollout history deployments/web -n shop" {
		t.Errorf("with no earlier version of a workload, the steps are %v", steps)
	}
	twice := wording.RestoreStep("1")
	twice.Text += ", twice, since kubectl cannot make a definition and its objects in one run"
	for name, c := range map[string]struct {
		outlook      restore.Outlook
		given, steps []alert.Step
	}{
		"a change can be undone, though a Secret is lost": {restore.Outlook{Cannot: []restore.Missing{{}}}, []alert.Step{undo, look}, []alert.Step{undo, look}},
		"the earlier version is not kept":                 {restore.Outlook{Irreversible: []string{undo.Command}}, []alert.Step{undo, look}, []alert.Step{look}},
		"there is no vault":                               {restore.Outlook{Unavailable: true}, []alert.Step{undo, look}, []alert.Step{look}},
		"a definition is lost":                            {restore.Outlook{Can: []incident.Ref{{}}, DefinitionsFirst: true}, []alert.Step{look}, []alert.Step{twice, look}},
	} {
		if got := c.outlook.Steps(&incident.Incident{ID: "1", NextSteps: c.given}); fmt.Sprint(got) != fmt.Sprint(c.steps) {
			t.Errorf("%s: the steps are %v", name, got)
		}
	}
}
