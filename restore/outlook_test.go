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
