package correlate

import (
	"maps"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
)

// suggestException gives the narrowest exception that would have kept the episode quiet, with room
// to spare. It gives nil if there should be none.
func (e *episode) suggestException() *alert.Exception {
	x := &alert.Exception{
		Rules:      []string{e.key.rule.Name},
		Users:      slices.Sorted(maps.Keys(e.users)),
		Resources:  slices.Sorted(maps.Keys(e.resources)),
		Namespaces: slices.Sorted(maps.Keys(e.namespacePatterns)),
	}
	// A probe's alert is about the pod, and not about the kubelet that reports it.
	if e.latest.Source == facts.Probes {
		x.Users = nil
	}
	// A list with maxNames names may be incomplete.
	if e.inexcusable || len(x.Users) >= maxNames || slices.ContainsFunc(slices.Concat(x.Users, x.Resources), looksLikePattern) {
		return nil
	}
	if len(x.Resources) >= maxNames || slices.ContainsFunc(x.Resources, isInvalidResource) {
		x.Resources = nil
	}
	if len(x.Namespaces) >= maxNames || slices.Equal(x.Namespaces, []string{""}) {
		x.Namespaces = nil
	}
	// An exception with a ceiling never covers a whole collection of unknown size.
	needsNoCeiling := e.uncounted && len(e.wholesale) > 0
	ceiling := roundUp(max(e.peak*3/2, e.key.rule.Thresholds[0].Count))
	if ceiling <= lang.MaxCount && !needsNoCeiling {
		x.UpTo = ceiling
	}
	return x
}

// looksLikePattern reports whether a real name would match other names if it stood in an exception.
func looksLikePattern(name string) bool { return strings.Contains(name, "*") }

func isInvalidResource(name string) bool {
	_, err := lang.ParseResource(name)
	return err != nil
}

// roundUp gives the first of 10, 20, 50, 100, 200 and so on that is at least n.
func roundUp(n int) int {
	for base := 10; ; base *= 10 {
		for _, step := range []int{1, 2, 5} {
			if n <= base*step {
				return base * step
			}
		}
	}
}

// IsExcepted reports whether a rule that would look at a deletion has an exception that covers it.
func (c *Correlator) IsExcepted(o *facts.Observation) (excepted bool) {
	if o.Source == facts.Deletions {
		c.forEachRule(o, func(rs *ruleState, o *facts.Observation) { excepted = excepted || rs.Excepted(o) != nil })
	}
	return excepted
}
