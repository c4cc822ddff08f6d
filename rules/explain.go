package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/rules/internal/facts"
)

// Explanation tells why a rule did or did not fire.
type Explanation struct {
	Rule  string   `json:"rule"`
	Fired int      `json:"fired"`
	Why   []string `json:"why"`
}

// Explain follows Finish, on a replay that was started to explain.
func (r *Replay) Explain() []Explanation {
	var all []Explanation
	for _, rule := range r.set.rules {
		trace, x := r.trace.Of(rule.Name), Explanation{Rule: rule.Name}
		for _, a := range r.alerts {
			if a.Rule == rule.Name {
				x.Fired++
			}
		}
		x.Why = notes(trace.Notes)
		if f, failed := r.failures[rule.Name]; failed {
			x.Why = append(x.Why, fmt.Sprintf("%d made it fail, first with: %v", f.Count, f.First))
		}
		if len(x.Why) == 0 {
			x.Why = []string{nothingSeen[rule.Source]}
		}
		if x.Fired == 0 && trace.Closest != "" {
			x.Why = append(x.Why, fmt.Sprintf("closest was key %q: %s", trace.Closest, trace.Distance))
		}
		if x.Fired == 0 && rule.Source == facts.Deletions {
			x.Why = append(x.Why, notes(r.trace.Of("").Notes)...)
		}
		all = append(all, x)
	}
	return all
}

var nothingSeen = map[facts.Source]string{
	facts.Requests:     "no request had the verbs, resources and outcome that it matches",
	facts.Deletions:    "nothing that it matches was deleted",
	facts.Namespaces:   "no namespace was being deleted",
	facts.Guard:        "the guard refused nothing, and nobody weakened it",
	facts.Terminations: "no finalizer held a deleted object, or the log does not show who would remove it",
	facts.Outages:      "the log showed no harm that lasted a minute and had a request behind it",
	facts.Probes:       "no Event with a body told of a probe that timed out",
	facts.Heartbeats:   "it runs only in the daemon",
}

func notes(counts map[string]int) []string {
	var lines []string
	for _, note := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }) {
		lines = append(lines, fmt.Sprintf("%d %s", counts[note], note))
	}
	return lines
}
