package rules

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/product/policy"
	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/kube"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Shortfalls lists the rules that an added event did not show enough, because the cluster's audit
// policy logged it at too low a level. Each rule is there once, in order of name.
//
// It goes only by events that arrived. It cannot tell a request that the policy leaves out from one
// that nobody made.
func (m *Matcher) Shortfalls() []policy.Shortfall {
	return slices.SortedFunc(maps.Values(m.levels.shortfalls), func(a, b policy.Shortfall) int { return strings.Compare(a.Rule, b.Rule) })
}

// expectation is what a set of rules wants of the log. It is worked out once for each Set.
type expectation struct {
	lines []policy.Need // of the policy that the rules generate
	needs []policy.Need // only those that want a body, since every event meets the others
	rules map[string]*lang.Rule

	// passedOver has the results of passesOver, which every batch of every cluster would work out again.
	mu         sync.Mutex
	passedOver recent.Map[uint64, bool]
}

func (s *Set) newExpectation() *expectation {
	x := &expectation{lines: s.policyLines(nil, s.controllerBodies), rules: map[string]*lang.Rule{}}
	x.needs = slices.DeleteFunc(s.Needs(), func(need policy.Need) bool { return need.Level <= policy.Metadata })
	for _, rule := range s.rules {
		x.rules[rule.Name] = rule
	}
	return x
}

// levelCheck holds one batch's events against an expectation.
type levelCheck struct {
	// checked has a hash of each kind of event that has been checked. A batch has few kinds, as long
	// as the namespace is left out. It is included only where a rule's conditions made it matter.
	checked    map[uint64]bool
	shortfalls map[string]policy.Shortfall // by rule
}

func (c *levelCheck) add(x *expectation, e *audit.Event) {
	level, known := levelOf(e)
	if !known || level == policy.RequestResponse || e.Stage != audit.StageResponseComplete || record.Outcome(e.Code) != alert.Done {
		return
	}
	kind := record.Hash(uint64(level), e.Verb, e.Group, e.Resource, e.Subresource, e.Username)
	kindInNamespace := record.Hash(kind, e.Namespace)
	if c.checked[kind] || c.checked[kindInNamespace] {
		return
	}
	if c.checked == nil {
		c.checked, c.shortfalls = map[uint64]bool{}, map[string]policy.Shortfall{}
	}

	const maxName = 128
	request := policy.Logged{
		Verb: e.Verb, Custom: kube.Custom(e.Group), User: e.Username, Groups: e.Groups, Level: level,
		Resource: policy.Resource{Group: e.Group, Name: text.Cut(strings.TrimSuffix(e.Resource+"/"+e.Subresource, "/"), maxName)},
	}
	settled := kind
	for _, need := range x.needs {
		shortfall, short := policy.ShortfallOf(need, x.lines, &request)
		if !short {
			continue
		}
		earlier, again := c.shortfalls[need.Rule]
		isNews := !again || shortfall.Blind && !earlier.Blind
		switch {
		case !isNews:
		case need.Aside || !x.passesOver(need.Rule, e):
			c.shortfalls[need.Rule] = shortfall
		default:
			settled = kindInNamespace // The rule may still want the same event in another namespace.
		}
	}
	c.checked[settled] = true
}

// levelOf gives the level at which an event was logged, and whether that is known.
func levelOf(e *audit.Event) (policy.Level, bool) {
	level, known := policy.ParseLevel(e.Level)
	switch {
	case len(e.Response) > 0:
		return policy.RequestResponse, true
	case e.ManagedCluster.Provider == "gke":
		return level, false // GKE does not say. Its level is a guess from the bodies, and a delete may have none.
	case len(e.Request) > 0:
		return max(level, policy.Request), known
	}
	return level, known
}

// passesOver reports whether a rule's conditions rule an event out whatever its bodies hold, as
// when the rule is about another namespace. It then loses nothing without them.
func (x *expectation) passesOver(name string, e *audit.Event) bool {
	const maxRemembered = 20_000
	rule := x.rules[name]
	if rule == nil || rule.Source != facts.Requests && rule.Source != facts.Deletions {
		return false
	}
	controller, resource := kube.Controller(e.Username, e.UserAgent), kube.Qualified(e.Group, e.Resource)
	key := record.Hash(0, name, e.Username, controller, e.Verb, resource, e.Subresource, e.Namespace)
	x.mu.Lock()
	passes, known := x.passedOver.Get(key)
	x.mu.Unlock()
	if known {
		return passes
	}
	passes = rule.RulesOut(map[string]string{
		"event.user": e.Username, "event.controller": controller, "event.verb": e.Verb,
		"event.resource": resource, "event.subresource": e.Subresource, "event.namespace": e.Namespace,
	})
	x.mu.Lock()
	defer x.mu.Unlock()
	x.passedOver.Put(key, passes, maxRemembered)
	return passes
}
