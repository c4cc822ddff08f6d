package restore_test

import (
	"testing"

	"github.com/kubewitness/kubewitness/restore"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

func TestRestoringComesAfterWhatKeepsSomethingFromBeingLost(t *testing.T) {
	outlook := restore.Outlook{Can: []incident.Ref{{Resource: "deployments", Name: "web"}}}
	steps := outlook.Steps(&incident.Incident{NextSteps: []alert.Step{{Text: "keep", First: true}, {Text: "look"}}})
	if len(steps) != 3 || steps[0].Text != "keep" || !steps[1].Calls("restore") {
		t.Errorf("%+v", steps)
	}
}
