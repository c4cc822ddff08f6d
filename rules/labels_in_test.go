package rules_test

import (
	"testing"

	"github.com/kubewitness/kubewitness/rules/ruletest"
)

func TestInTakesAKeyOrALabelForBothFormsOfLabels(t *testing.T) {
	l := newLive(t, load(t, "", `
rules:
  - name: write-in-prod
    match: [{verbs: [create], resources: [configmaps]}]
    when: ["'env=prod' in event.namespaceLabels", "'env' in event.namespaceLabels", "!('tier' in event.namespaceLabels)"]
    key: [event.namespace]
    summary: >-
      {{ event.namespaceLabels.env }} {{ size(event.namespaceLabels) }} {{ event.namespaceLabels.exists(k, k == 'env') }}
      {{ 'env' in alert.namespaceLabels }} {{ 'env=prod' in alert.namespaceLabels }} {{ 'env=pro' in alert.namespaceLabels }}`), noon)
	l.send(namespaceWrite(t, "pay", `labels: {env: prod}`), namespaceWrite(t, "pr-1", `labels: {env: preview}`))
	for _, namespace := range []string{"pay", "pr-1"} {
		l.send(ruletest.Event{User: "ann", Verb: "create", Resource: "configmaps", Namespace: namespace, Name: "c"})
	}
	if got := l.only("write-in-prod").Summary; got != "prod 1 true true true false" {
		t.Errorf("the summary is %q", got)
	}
}
