package guard_test

import (
	"fmt"
	"testing"

	"github.com/kubewitness/kubewitness/guard"
)

func TestOnlyOurPoliciesGiveAVerdict(t *testing.T) {
	by := func(policy string) string {
		return `pods "web" is forbidden: ValidatingAdmissionPolicy '` + policy + `' with binding 'b' denied request: no`
	}
	for message, want := range map[string]guard.Verdict{
		by("kubewitness-guard"):                            guard.Refused,
		by("kubewitness-guard-labelled.audit.kubewitness"): guard.Refused,
		by("kubewitness-hold.audit.kubewitness"):           guard.Held,
		by("kubewitness-guardian"):                         "",
		by("kubewitness-holder"):                           "",
		// The caller chooses the name that RBAC's refusal repeats.
		fmt.Sprintf("pods %q is forbidden: User eve cannot delete", by("kubewitness-guard")): "",
	} {
		if got := guard.OfRefusal(message); got != want {
			t.Errorf("%s: got %q, want %q", message, got, want)
		}
	}
	for binding, want := range map[string]guard.Verdict{
		"kubewitness-guard-warn": guard.Warned, "kubewitness-guard-labelled-warn.audit.kubewitness": guard.Warned, "kubewitness-guard-warning": "",
	} {
		if got := guard.OfSuccess(fmt.Appendf(nil, `{"failure":%q}`, `[{"binding":"`+binding+`"}]`)); got != want {
			t.Errorf("%s: got %q, want %q", binding, got, want)
		}
	}
}
