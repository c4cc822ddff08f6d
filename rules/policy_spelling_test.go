package rules_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Each group holds conditions that mean the same to the policy, and the groups differ from each other.
func TestThePolicyFollowsWhatAConditionMeans(t *testing.T) {
	const (
		onRequests   = "match: [{verbs: [create], resources: [pods]}]"
		onNamespaces = "source: namespaces"
		config       = "rules: {overrides: {namespace-stuck-terminating: {enabled: false}, namespace-deleted: {enabled: false}, namespace-finalizers-forced: {enabled: false}}}"
	)
	groups := []struct {
		rule       string
		conditions []string
	}{
		{onRequests, []string{
			`event.controller == '' && has(request.spec)`,
			`event.controller == "" && has(request.spec)`,
			`has(request.spec) && ''==event.controller`,
			`(has(request.spec) || request.?x.hasValue()) && (event.verb != 'a' && event.controller == '')`,
			`!(event.controller != '' || !has(request.spec))`,
			`size(event.controller) > 0 ? false : has(request.spec)`,
		}},
		{onRequests, []string{
			`has(request.spec)`,
			`event.controller == '' || has(request.spec)`,
			`event.controller == '' == false && has(request.spec)`,
			`event.controller != 'job-controller' && has(request.spec)`,
		}},
		{onNamespaces, []string{`ns.step == 'deleted'`, `"deleted" == ns.step`, `ns.name != 'a' && ns.step in ['deleted']`}},
		{onNamespaces, []string{`ns.step == 'finalized'`, `ns.step.startsWith("final")`}},
		{onNamespaces, []string{`true`, `ns.step == 'deleted' || ns.repeats > 0`}},
	}
	seen := map[string]bool{}
	for _, group := range groups {
		var first string
		for i, condition := range group.conditions {
			set := load(t, config, fmt.Sprintf("rules: [{name: mine, summary: x, %s, when: [%q]}]", group.rule, condition))
			got := string(set.Policy())
			if group.rule == onNamespaces {
				// Other rules ask for deletes of namespaces too, so that one shows only in the needs.
				got += fmt.Sprint(set.Needs())
			}
			if i == 0 {
				first = got
			}
			if diff := cmp.Diff(first, got); diff != "" {
				t.Errorf("%s and %s give different policies:\n%s", group.conditions[0], condition, diff)
			}
		}
		if seen[first] {
			t.Errorf("%s gives the policy of another group", group.conditions[0])
		}
		seen[first] = true
	}
}
