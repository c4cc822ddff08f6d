package rules_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/rules/ruletest"
)

func TestNextStepsFollowFromWhatBecameOfEachObject(t *testing.T) {
	set := load(t, "", "")
	for name, c := range map[string]struct{ first, has, lacks string }{
		"script-deletes-every-volume": {first: "Keep the data first", lacks: "remove the finalizer"},
		"pvc-terminating-then-lost":   {has: "The data in the deleted volumes is gone", lacks: "Retain"},
		"helm-upgrade-drops-claim":    {has: "The data in the deleted volumes is gone", lacks: "kubewitness restore"},
		"helm-uninstall":              {has: "kubewitness restore --incident", lacks: "--file"},
	} {
		incidents := loudIncidents(replay(t, set, testenv.Outage(t, name), time.Hour))
		if len(incidents) == 0 {
			t.Fatalf("%s gives no incident", name)
		}
		steps := incidents[0].NextSteps
		if all := fmt.Sprint(steps); !strings.HasPrefix(steps[0].Text, c.first) || !strings.Contains(all, c.has) || strings.Contains(all, c.lacks) {
			t.Errorf("%s: %s", name, all)
		}
	}
}

func TestAControllerThatWentWithItsNamespaceIsNotToBeStartedThere(t *testing.T) {
	const controller = "system:serviceaccount:kube-system:namespace-controller"
	list := []ruletest.Event{{User: "ann", Verb: "delete", Resource: "namespaces", Name: "shop"}}
	for i := range 12 {
		list = append(list, ruletest.Event{User: controller, Verb: "delete", Resource: "deployments", Namespace: "shop", Name: fmt.Sprint("operator-", i)})
	}
	list = append(list, ruletest.Event{User: controller, Verb: "delete", Resource: "persistentvolumeclaims", Namespace: "shop", Name: "data"})
	incidents := loudIncidents(replay(t, load(t, "", ""), events(t, list...), 11*time.Minute))
	if len(incidents) != 1 || !strings.Contains(incidents[0].NextSteps[0].Text, "cannot start again in a Terminating namespace") {
		t.Errorf("%+v", incidents)
	}
}
