package correlate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	maxActors  = 15 // Each needs a bit of a counterSet.
	maxNames   = 50 // in one counts
	maxSamples = 10
)

// tally sums up an episode's items. Within its limits, the order in which they come changes nothing.
type tally struct {
	routineTally
	partyTally
	distinct distinctSet
	count    int
	// uncounted is set if the log cannot tell how many there were, so that count is only a floor.
	uncounted bool
	atOnce    bool
	// unexplained is set if a controller deleted something and no cause was found.
	unexplained bool
	// wholesale names the resources of which a client asked to delete every object. Its counts stay zero.
	wholesale             counts
	evicted               int // how many of count were pod evictions
	phaseUnknown          int // how many were pods whose bodies were cut
	outcomes              map[alert.Outcome]bool
	actors                []actorCount
	namespaces, resources counts
	objects, auditIDs     samples
	cause                 *cause.Cause
	// latest is the observation from which the alert's texts are written.
	latest *facts.Observation
}

type actorCount struct {
	actor *record.Actor
	count int
}

// add counts an item, and returns how many identities it had to forget. Window is the rule's
// shortest, and threshold is the count that fires within it.
func (t *tally) add(it *item, window record.Time, threshold int) (forgotten int) {
	o := it.observation
	counters := totalCounter
	actor, hasActor := t.actorIndex(o.Request.Actor)
	if hasActor {
		counters |= actorCounter(actor)
	}
	added := t.distinct.add(it, counters)
	weight := added.weightFor(totalCounter)
	t.addRoutine(it, weight, window, threshold)
	if it.atOnce {
		t.addParty(o, threshold)
	} else {
		t.addParty(o, weight)
	}
	if o.Unlisted() {
		weight = 0 // It counts towards a threshold, but proves no number of objects.
	} else if hasActor {
		t.actors[actor].count += added.weightFor(actorCounter(actor))
	}
	t.atOnce = t.atOnce || it.atOnce
	t.addCounts(o, weight)
	t.addEvidence(o)
	return added.forgotten + t.addEviction(it)
}

// addEviction counts an evicted pod under an identity of its own. So a pod that was both deleted and
// evicted counts as evicted, whichever request arrived first.
func (t *tally) addEviction(it *item) (forgotten int) {
	const eviction = "eviction"
	if it.observation.Request.Subresource != eviction {
		return 0
	}
	evicted := item{identity: record.Hash(it.identity, eviction), weight: it.weight}
	if it.uid != 0 {
		evicted.uid = record.Hash(it.uid, eviction)
	}
	added := t.distinct.add(&evicted, totalCounter)
	t.evicted = min(t.evicted+added.weightFor(totalCounter), t.count)
	return added.forgotten
}

func (t *tally) addCounts(o *facts.Observation, weight int) {
	r := o.Request
	outcome := r.Outcome()
	if t.outcomes == nil {
		t.outcomes = map[alert.Outcome]bool{}
	}
	t.outcomes[outcome] = true
	t.count += weight
	if o.Object.PhaseCut {
		t.phaseUnknown += weight
	}
	if o.Inferred || o.Unlisted() && outcome != alert.Denied {
		t.uncounted = true
	}
	if r.Wholesale() {
		t.wholesale.add(o.Resource, 0)
	}
	if r.Namespace != "" {
		t.namespaces.add(r.Namespace, weight)
	}
	t.resources.add(o.Resource, weight)
}

func (t *tally) addEvidence(o *facts.Observation) {
	r := o.Request
	if o.Object.Name != "" {
		t.objects.add(o.Time, func() string { return objectPath(o) })
	}
	if r.AuditID != "" {
		t.auditIDs.add(r.Time, func() string { return r.AuditID })
	}
	switch {
	case !o.Cascade:
	case o.Cause == nil:
		t.unexplained = true
	case t.cause == nil || isBetterCause(o.Cause, t.cause):
		t.cause = o.Cause
	}
	if t.latest == nil || o.Time > t.latest.Time || o.Time == t.latest.Time && r.ID > t.latest.Request.ID {
		t.latest = o
	}
}

// isBetterCause prefers the earlier request and, for one request, the link that is certain.
func isBetterCause(a, b *cause.Cause) bool {
	if a.Request.ID == b.Request.ID {
		return a.Certain && !b.Certain
	}
	return cmp.Or(cmp.Compare(a.Request.Time, b.Request.Time), cmp.Compare(a.Request.ID, b.Request.ID)) < 0
}

func objectPath(o *facts.Observation) string {
	if namespace := o.Request.Scope(); namespace != "" {
		return o.Resource + "/" + namespace + "/" + o.Object.Name
	}
	return o.Resource + "/" + o.Object.Name
}

// actorIndex finds or adds an actor in the list. It reports false if no client acted. When the list
// is full, the least busy actor gives way, so that a crowd cannot hide the one that matters.
func (t *tally) actorIndex(a *record.Actor) (index int, ok bool) {
	if a.ID == 0 {
		return 0, false
	}
	leastBusy := 0
	for i := range t.actors {
		known := &t.actors[i]
		if known.actor.ID == a.ID {
			// Of several addresses the lowest is shown, whichever came first.
			if a.IP < known.actor.IP {
				known.actor = a
			}
			return i, true
		}
		if known.count < t.actors[leastBusy].count {
			leastBusy = i
		}
	}
	if len(t.actors) < maxActors {
		t.actors = append(t.actors, actorCount{actor: a})
		return len(t.actors) - 1, true
	}
	t.actors[leastBusy] = actorCount{actor: a}
	return leastBusy, true
}

// counts counts by name. It keeps only the first maxNames names.
type counts map[string]int

func (c *counts) add(name string, n int) {
	if *c == nil {
		*c = counts{}
	}
	if len(*c) >= maxNames {
		if _, known := (*c)[name]; !known {
			return
		}
	}
	(*c)[name] += n
}

// busiest lists the names, highest count first.
func (c counts) busiest() []string {
	return slices.SortedFunc(maps.Keys(c), func(a, b string) int { return cmp.Or(cmp.Compare(c[b], c[a]), cmp.Compare(a, b)) })
}

// samples holds the earliest maxSamples distinct texts, in order of time.
type samples []sample

type sample struct {
	time record.Time
	text string
}

// add offers a text. Most offers come too late to be kept, so the text is made only when needed.
func (s *samples) add(t record.Time, text func() string) {
	list := *s
	if len(list) == maxSamples && t > list[maxSamples-1].time {
		return
	}
	added := sample{t, text()}
	if i := slices.IndexFunc(list, func(other sample) bool { return other.text == added.text }); i >= 0 {
		added.time = min(added.time, list[i].time)
		list = slices.Delete(list, i, i+1)
	}
	i, _ := slices.BinarySearchFunc(list, added, func(a, b sample) int { return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.text, b.text)) })
	list = slices.Insert(list, i, added)
	*s = list[:min(len(list), maxSamples)]
}

func (s samples) texts() []string {
	list := make([]string, len(s))
	for i := range s {
		list[i] = s[i].text
	}
	return list
}
