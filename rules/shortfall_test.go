package rules_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/unwrap"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/ruletest"
)

// shortfalls lists the rules that a log shows too little, with a ! after those that are blind.
func shortfalls(t *testing.T, set *rules.Set, log []byte) []string {
	t.Helper()
	if len(log) == 0 {
		return nil
	}
	m := set.NewMatcher()
	must.Get(unwrap.Read(bytes.NewReader(log), decode.Options{Want: set.Wants, Emit: m.Add}))
	var found []string
	for _, s := range m.Shortfalls() {
		if s.Blind {
			s.Rule += "!"
		}
		found = append(found, s.Rule)
	}
	return found
}

func releasedPolicy(t testing.TB) []byte {
	t.Helper()
	return must.Get(os.ReadFile(filepath.Join(testenv.Root(), "testdata", "audit-policy-1.yaml")))
}

func TestOnlyAnotherPolicyGivesShortfalls(t *testing.T) {
	sets := []*rules.Set{load(t, "", ""), load(t, "rules: {packs: [security], controllerBodies: true}", "")}
	var underReleased []string
	for _, name := range []string{"security", "namespace-deleted", "cascade-from-custom-resource", "node-drain", "scaled-to-zero"} {
		log := testenv.Recording(t, name)
		for _, set := range sets {
			if found := shortfalls(t, set, underPolicy(t, set.Policy(), log)); len(found) > 0 {
				t.Errorf("%s under its rules' own policy: %q", name, found)
			}
		}
		underReleased = append(underReleased, shortfalls(t, sets[0], underPolicy(t, releasedPolicy(t), log))...)
	}
	if !slices.Contains(underReleased, "incidents") || slices.Contains(underReleased, "bulk-delete") {
		t.Errorf("under the released policy: %q", underReleased)
	}
}

func TestARuleLacksOnlyBodiesThatItWouldRead(t *testing.T) {
	set := load(t, "", `rules: [{name: mine, summary: x, match: [{verbs: [update], resources: [services, secrets]}],
  when: ["event.namespace == 'prod'", has(request.spec)]}]`)
	update := ruletest.Event{Verb: "update", Resource: "services", Namespace: "prod", Name: "web"}
	for name, c := range map[string]struct {
		change func(*ruletest.Event)
		blind  bool
	}{
		"no body":           {func(*ruletest.Event) {}, true},
		"the request":       {func(e *ruletest.Event) { e.Request = body(t, "{}") }, false},
		"another namespace": {func(e *ruletest.Event) { e.Namespace = "test" }, false},
		"a Secret":          {func(e *ruletest.Event) { e.Resource = "secrets" }, false},
		"another verb":      {func(e *ruletest.Event) { e.Verb = "patch" }, false},
	} {
		e := update
		c.change(&e)
		if found := shortfalls(t, set, events(t, e)); slices.Contains(found, "mine!") != c.blind || slices.Contains(found, "mine") {
			t.Errorf("with %s: %q", name, found)
		}
	}
	elsewhere := update
	elsewhere.Namespace = "test"
	if found := shortfalls(t, set, events(t, elsewhere, update)); !slices.Contains(found, "mine!") {
		t.Errorf("after the same request in another namespace: %q", found)
	}
}
