package match

import (
	"slices"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
)

// Index finds the rules on requests that an event may match, so that rules on other resources
// cost it nothing. Goroutines may share one.
type Index struct {
	byResource  map[string][]target
	anyResource []target
	// Labels says which labels are kept.
	Labels LabelFilter
}

// target is one entry of a rule's `match`, with its rule.
type target struct {
	*lang.Target
	rule *lang.Rule
}

// NewIndex indexes the rules on requests, and passes over the others.
func NewIndex(rules []*lang.Rule) *Index {
	x := &Index{byResource: map[string][]target{}}
	for _, rule := range rules {
		if rule.Source != facts.Requests {
			continue
		}
		for i := range rule.Targets {
			t := target{&rule.Targets[i], rule}
			if t.Resource == "" {
				x.anyResource = append(x.anyResource, t)
			} else {
				x.byResource[t.Resource] = append(x.byResource[t.Resource], t)
			}
		}
	}
	return x
}

// Wants reports whether the rest of an event is worth reading: whether a reader or a rule may keep it.
func (x *Index) Wants(h *audit.Head) bool {
	selects := func(t target) bool { return t.Selects(h) }
	return readerFor(h) != nil || wantsWrite(h) || signReaderFor(h) != nil || x.Labels.wantsWrite(h) ||
		slices.ContainsFunc(x.byResource[h.Resource], selects) || slices.ContainsFunc(x.anyResource, selects)
}

// rulesFor lists the rules whose `match` selects an event, each once.
func (x *Index) rulesFor(h *audit.Head) []*lang.Rule {
	var rules []*lang.Rule
	for _, targets := range [][]target{x.byResource[h.Resource], x.anyResource} {
		for _, t := range targets {
			if t.Selects(h) && !slices.Contains(rules, t.rule) {
				rules = append(rules, t.rule)
			}
		}
	}
	return rules
}
