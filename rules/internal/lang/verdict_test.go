package lang

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Which variables this rule reads depends on their values, so a Judge must notice each change that matters.
func TestAJudgeGivesTheVerdictThatTheRuleWould(t *testing.T) {
	rule, mistakes := Compile(Spec{
		Name: "test", Source: facts.Deletions, Match: []Selector{{}}, Summary: "test",
		When: []string{"event.user != 'a' || event.namespace == 'b'"},
		Key:  []string{"event.user == 'b' ? event.namespace : event.user"},
		Window: &WindowSpec{
			Thresholds: []Threshold{{Count: 2, Within: time.Minute}},
			AtOnce:     "event.user == 'c' && object.name == 'a'",
		},
	})
	if len(mistakes) > 0 {
		t.Fatal(mistakes[0])
	}
	random := rand.New(rand.NewPCG(1, 2))
	var judge Judge
	user, namespace, name := "a", "a", "a"
	differing := map[Verdict]bool{}
	for range 2000 {
		// One thing changes at a time, as in a run of deletions.
		*[]*string{&user, &namespace, &name}[random.IntN(3)] = []string{"a", "b", "c"}[random.IntN(3)]
		o := &facts.Observation{
			Source: facts.Deletions, Details: facts.NoDetails, Object: &record.Object{Name: name},
			Request: &record.Request{Actor: &record.Actor{User: user}, Operation: record.NoOperation, Namespace: namespace},
		}
		want := rule.verdict(new(rule.Scope(o)))
		if got := *judge.Verdict(rule, o); got != want {
			t.Fatalf("%s deleted %s in %s: got %+v, want %+v", user, name, namespace, got, want)
		}
		differing[want] = true
	}
	if len(differing) < 5 {
		t.Errorf("the rule gave only %d different verdicts", len(differing))
	}
}
