package correlate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/clock"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/incidents"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// Outputs takes what a Correlator gives. Only Trace may be nil.
type Outputs struct {
	// Place says in which incident an alert's next revision belongs. It comes before Emit, and also when
	// only the evidence has changed.
	Place func(*alert.Alert, *incidents.Evidence) (incidentID string)
	// Emit takes each alert revision.
	Emit func(alert.Alert)
	// Fail is told when one of a rule's expressions fails.
	Fail func(rule string, err error)
	// Evict is told how many entries a limit pushed out of a rule or a table. The number may be zero.
	Evict func(table string, n int)
	// Trace collects why rules did or did not fire.
	Trace *lang.Trace
	// LastOnly is set if only each alert's last revision is wanted, as in a replay.
	LastOnly bool
	// NamespaceMetadata looks up the labels of an alert's namespaces. It may be nil too.
	NamespaceMetadata func(names []string) map[string]alert.NamespaceMetadata
}

// Correlator is the state of one cluster's rules. It is for one goroutine.
type Correlator struct {
	out     Outputs
	cluster string
	now     record.Time
	rules   map[string]*ruleState

	// The rest follows from the rules and their keys, and is not stored.
	grace          record.Time
	kubectlContext wording.Context
	routes         map[route][]*ruleState
	// Each key is in one of these two heaps. byEvents has the open deadlines that go by the cluster's progress.
	byArrival, byEvents timers
	changed             []*episode // those that have changed since their last revision
}

// ruleState is a rule with the keys that it holds.
type ruleState struct {
	*lang.Rule
	keys  map[string]*key
	judge *lang.Judge // nil until the first observation, which most rules never get
	order int         // the rule's position among the rules, which breaks ties
	load  int         // the sum of its keys' loads
}

func (rs *ruleState) verdict(o *facts.Observation) *lang.Verdict {
	if rs.judge == nil {
		rs.judge = &lang.Judge{}
	}
	return rs.judge.Verdict(rs.Rule, o)
}

// route leads an observation to the rules that may want it, so that the others need not look at it.
type route struct {
	source    facts.Source
	resource  string // empty for the rules that want every resource
	matchHash uint64 // for a request, the rule that matched it
}

// New starts with no rules.
func New(cluster string, out Outputs) *Correlator {
	return &Correlator{cluster: cluster, out: out}
}

// Advance moves now on to an entry's time of arrival. Only Rewind moves it back.
func (c *Correlator) Advance(now record.Time) { c.now = max(c.now, now) }

// SetRules puts rules in force. A rule keeps its state unless the meaning of its keys has changed.
// In that case, as when the rule is gone, its alerts resolve.
func (c *Correlator) SetRules(rules []*lang.Rule, grace record.Time) {
	kept := map[string]*ruleState{}
	for _, r := range rules {
		if old := c.rules[r.Name]; old != nil && r.Continues(old.StateHash) {
			kept[r.Name] = old
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.rules)) {
		if kept[name] != nil {
			continue
		}
		keys := c.rules[name].keys
		for _, keyName := range slices.Sorted(maps.Keys(keys)) {
			c.drop(keys[keyName])
		}
	}
	c.Flush()
	c.install(rules, grace, func(r *lang.Rule) map[string]*key {
		if old := kept[r.Name]; old != nil {
			return old.keys
		}
		return nil
	})
}

// install replaces the rules, gives each the keys that keysOf returns, and rebuilds all that is not stored.
func (c *Correlator) install(rules []*lang.Rule, grace record.Time, keysOf func(*lang.Rule) map[string]*key) {
	c.rules, c.routes, c.grace = map[string]*ruleState{}, map[route][]*ruleState{}, grace
	c.byArrival, c.byEvents, c.changed = nil, nil, nil
	for i, r := range rules {
		rs := &ruleState{Rule: r, keys: keysOf(r), order: i}
		c.rules[r.Name] = rs
		for _, to := range routesTo(r) {
			if !slices.Contains(c.routes[to], rs) {
				c.routes[to] = append(c.routes[to], rs)
			}
		}
		for name, k := range rs.keys {
			k.name, k.rule, k.timers, k.load = name, rs, nil, 0
			for _, e := range k.episodes {
				e.key = k
				if e.changed {
					c.changed = append(c.changed, e)
				}
			}
			c.schedule(k)
		}
	}
}

func routesTo(r *lang.Rule) []route {
	if r.Source == facts.Requests {
		return []route{{source: r.Source, matchHash: r.MatchHash}}
	}
	everyResource := []route{{source: r.Source}}
	var list []route
	for _, t := range r.Targets {
		if t.Resource == "" {
			return everyResource
		}
		list = append(list, route{source: r.Source, resource: kube.Qualified(t.Group, t.Resource)})
	}
	if list == nil {
		return everyResource
	}
	return list
}

// Observe hands an observation to the rules.
func (c *Correlator) Observe(o *facts.Observation) {
	if !c.forEachRule(o, c.observe) && o.Source == facts.Requests {
		// A replica whose rules were out of date matched this request.
		c.out.Evict("matches-of-other-rules", 1)
	}
}

// ObserveOld takes an observation that is too old to raise an alert. It can still close a deadline.
func (c *Correlator) ObserveOld(o *facts.Observation) { c.forEachRule(o, c.closeIfOpen) }

// forEachRule visits the rules that may want an observation, and reports whether there were any.
func (c *Correlator) forEachRule(o *facts.Observation, visit func(*ruleState, *facts.Observation)) bool {
	general := c.routes[route{source: o.Source, matchHash: o.Rule}]
	var particular []*ruleState
	if o.Source == facts.Deletions && o.Resource != "" {
		particular = c.routes[route{source: o.Source, resource: o.Resource}]
	}
	for _, rs := range general {
		visit(rs, o)
	}
	for _, rs := range particular {
		visit(rs, o)
	}
	return len(general)+len(particular) > 0
}

func (c *Correlator) observe(rs *ruleState, o *facts.Observation) {
	verdict := rs.verdict(o)
	switch {
	case verdict.Err != nil:
		c.out.Fail(rs.Name, verdict.Err)
	case verdict.Unmet != nil && o.Harm.Harmless != "" && verdict.Unmet.ReadsHarm:
		c.out.Trace.Note(rs.Name, "were harmless: ", o.Harm.Reason)
	case verdict.Unmet != nil:
		c.out.Trace.Note(rs.Name, "did not meet: ", verdict.Unmet.Source)
	case rs.Deadline != nil:
		c.observeForDeadline(rs, o, verdict)
	default:
		c.observeForWindow(rs, o, verdict)
	}
}

// Due reports whether Settle or Flush would do anything at these times.
func (c *Correlator) Due(now record.Time, settled clock.Settled) bool {
	return c.byArrival.dueBy(settled.Arrival) || c.byEvents.dueBy(settled.Events) ||
		slices.ContainsFunc(c.changed, func(e *episode) bool { return e.mayPublish(now) })
}

// Settle acts on every key whose time has come.
func (c *Correlator) Settle(settled clock.Settled) {
	c.settle(&c.byEvents, settled.Events)
	c.settle(&c.byArrival, settled.Arrival)
}

func (c *Correlator) settle(t *timers, settled record.Time) {
	for t.dueBy(settled) {
		k := (*t)[0]
		if k.deadline != nil {
			c.settleDeadline(k, settled)
		} else {
			c.settleWindow(k, settled)
		}
		c.schedule(k)
	}
}

// Flush emits a revision of each episode that has changed, unless its last revision was too recent.
func (c *Correlator) Flush() { c.flush(false) }

// Finish is Flush for the end of the input, when no revision may be held back.
func (c *Correlator) Finish() {
	for _, k := range c.allKeys() {
		if k.deadline != nil && k.firing() != nil {
			c.updateAge(k, c.now)
		}
	}
	c.flush(true)
	c.traceOpenDeadlines()
}

func (c *Correlator) flush(all bool) {
	// Alerts that people know of go first, so that their incidents move before a new alert opens one.
	// Among them, deadlines lead: after an upgrade, what is still stuck must keep its incident's ID and thread.
	rank := func(e *episode) int {
		switch {
		case e.published.Revision == 0:
			return 2
		case e.key.deadline == nil:
			return 1
		}
		return 0
	}
	slices.SortFunc(c.changed, func(a, b *episode) int {
		return cmp.Or(
			cmp.Compare(rank(a), rank(b)),
			cmp.Compare(a.start, b.start), cmp.Compare(a.key.rule.order, b.key.rule.order), cmp.Compare(a.id, b.id),
		)
	})
	heldBack := c.changed[:0]
	for _, e := range c.changed {
		if all || e.mayPublish(c.now) {
			c.publish(e)
		} else {
			heldBack = append(heldBack, e)
		}
	}
	clear(c.changed[len(heldBack):])
	c.changed = heldBack
}

// Firing lists the firing alerts at their latest revisions, earliest first.
func (c *Correlator) Firing() []alert.Alert {
	var firing []*alert.Alert // Alerts are large, so they are copied only once, when they are in order.
	for _, k := range c.allKeys() {
		for _, e := range k.episodes {
			if e.published.Status == alert.Firing {
				firing = append(firing, &e.published)
			}
		}
	}
	slices.SortFunc(firing, func(a, b *alert.Alert) int { return cmp.Or(a.StartsAt.Compare(b.StartsAt), cmp.Compare(a.ID, b.ID)) })
	list := slices.Grow([]alert.Alert(nil), len(firing))
	for _, a := range firing {
		list = append(list, *a)
	}
	return list
}
