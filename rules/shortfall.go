package rules

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/policy"
	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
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
	needs []policy.Need // only those that want a body, since every event meets the others, and have no stand-in
	rules map[string]*lang.Rule

	// findings are kept because every batch of every cluster would otherwise work them out again.
	mu       sync.Mutex
	findings recent.Map[uint64, finding]
}

func (s *Set) newExpectation() *expectation {
	x := &expectation{lines: s.policyLines(restoreNeed()), rules: map[string]*lang.Rule{}}
	x.needs = slices.DeleteFunc(s.Needs(), func(need policy.Need) bool { return need.Level <= policy.Metadata || need.Instead != nil })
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

	found := x.findingFor(e, level, kindInNamespace)
	for _, shortfall := range found.shortfalls {
		earlier, again := c.shortfalls[shortfall.Rule]
		if !again || shortfall.Blind && !earlier.Blind {
			c.shortfalls[shortfall.Rule] = shortfall
		}
	}
	if found.onlyHere {
		c.checked[kindInNamespace] = true
	} else {
		c.checked[kind] = true
	}
}

// finding is what the rules lack of one kind of event in one namespace.
type finding struct {
	shortfalls []policy.Shortfall
	// onlyHere is set if a rule that passes over the event may still want it in another namespace.
	onlyHere bool
}

// findingFor is examine, except that it remembers its results.
func (x *expectation) findingFor(e *audit.Event, level policy.Level, kindInNamespace uint64) finding {
	const maxRemembered = 4000
	key := record.Hash(record.Hash(kindInNamespace, kube.Controller(e.Username, e.UserAgent)), e.Groups...)
	x.mu.Lock()
	found, known := x.findings.Get(key)
	x.mu.Unlock()
	if known {
		return found
	}
	found = x.examine(e, level)
	x.mu.Lock()
	defer x.mu.Unlock()
	x.findings.Put(key, found, maxRemembered)
	return found
}

func (x *expectation) examine(e *audit.Event, level policy.Level) (found finding) {
	const maxName = 128
	request := policy.Logged{
		Verb: e.Verb, Custom: kube.Custom(e.Group), User: e.Username, Groups: e.Groups, Level: level,
		Resource: kube.Resource{Group: e.Group, Name: text.Cut(strings.TrimSuffix(e.Resource+"/"+e.Subresource, "/"), maxName)},
	}
	for _, need := range x.needs {
		shortfall, short := policy.ShortfallOf(need, x.lines, &request)
		switch {
		case !short:
		case need.Aside || !passesOver(x.rules[need.Rule], e):
			found.shortfalls = append(found.shortfalls, shortfall)
		default:
			found.onlyHere = true
		}
	}
	return found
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
func passesOver(rule *lang.Rule, e *audit.Event) bool {
	if rule == nil || rule.Source != facts.Requests && rule.Source != facts.Deletions {
		return false
	}
	return rule.RulesOut(map[string]string{
		"event.user": e.Username, "event.controller": kube.Controller(e.Username, e.UserAgent), "event.verb": e.Verb,
		"event.resource": kube.Qualified(e.Group, e.Resource), "event.subresource": e.Subresource, "event.namespace": e.Namespace,
	})
}
