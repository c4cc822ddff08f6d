package correlate

import (
	"slices"

	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// When later evidence changes a deletion's party, the deletion must be counted under another key.
// Totals cannot be subtracted from, so an episode that may be revised keeps its items, and is built
// again from those that remain.
//
// For example, bulk-delete has fired for Argo CD with 17 deletions, which then turn out to be alice's:
//
//  1. The episode is taken apart, and none of its items remain under Argo CD's key.
//  2. The 17 are counted under alice's key, where they start a new episode.
//  3. The new episode takes over the old one's alert, so people see one alert change its name.
//
// Had they been 8 of alice's and 9 of bob's, no episode would have started, and the alert would be withdrawn.
//
// Most corrections only find another request of the same party's, as all through an operator's backlog. Those
// change no total, so the episode stands (amend).

const (
	// maxRevisableItems bounds the items that an episode keeps. Package facts corrects no more than this either.
	maxRevisableItems = 30_000
	// maxFinalItems bounds those of them that cannot be revised. With more, the alert stands anyway.
	maxFinalItems = 50
)

// keepForRevision adds an item to those that an episode can be built again from.
func (e *episode) keepForRevision(it item) {
	if e.tooLargeToRevise {
		return
	}
	if !it.observation.Provisional {
		e.finalItems++
	}
	e.items = append(e.items, it)
	if it.observation.Source != facts.Deletions || len(e.items) > maxRevisableItems || e.finalItems > maxFinalItems || it.arrived-e.items[0].arrived > cause.Memory {
		e.items, e.tooLargeToRevise = nil, true
	}
}

// Finalize lets go of the items of episodes that ended before a time, since nothing will revise them. In a
// backlog of hours, they would otherwise keep every observation in memory.
func (c *Correlator) Finalize(before record.Time) {
	if before == 0 {
		return
	}
	var shrunk []*key
	for _, k := range c.byArrival {
		for _, e := range k.episodes {
			if len(e.items) > 0 && e.last < before {
				e.items, e.tooLargeToRevise, shrunk = nil, true, append(shrunk, k)
			}
		}
	}
	for _, k := range shrunk {
		c.schedule(k)
	}
}

// deletionID identifies one request's deletion of one object.
type deletionID struct {
	request uint64
	name    string
}

func idOf(o *facts.Observation) deletionID { return deletionID{o.Request.ID, o.Object.Name} }

// Revise replaces some deletions, as they were observed before, with what is now known of them.
func (c *Correlator) Revise(before, after []*facts.Observation) {
	// Most items are not revised, and their request's ID shows that far sooner than their name does.
	revised, requests := map[deletionID]*facts.Observation{}, map[uint64]bool{}
	var keys []*key
	for i, o := range before {
		revised[idOf(o)], requests[o.Request.ID] = after[i], true
		c.forEachRule(o, func(rs *ruleState, o *facts.Observation) {
			verdict := rs.verdict(o)
			if rs.Deadline != nil || verdict.Err != nil || verdict.Unmet != nil {
				return
			}
			ceiling, _ := rs.ceilingFor(o)
			for _, name := range []string{verdict.Key, verdict.AlsoUnder} {
				if k := rs.keys[keyName(name, ceiling)]; k != nil && !slices.Contains(keys, k) {
					keys = append(keys, k)
				}
			}
		})
	}
	revisionOf := func(it item) *facts.Observation {
		if !requests[it.observation.Request.ID] {
			return nil
		}
		return revised[idOf(it.observation)]
	}
	var takenApart []*episode
	for _, k := range keys {
		takenApart = append(takenApart, c.retract(k, revisionOf)...)
	}
	for _, o := range after {
		c.forEachRule(o, func(rs *ruleState, o *facts.Observation) {
			if rs.Deadline == nil {
				c.observe(rs, o)
			}
		})
	}
	c.handOver(takenApart)
}

// amend is retract for an episode whose revised items will all be counted in it again just as before. It keeps
// the totals, and sums up again only which requests lie behind them. It reports false if it cannot do that.
func (e *episode) amend(revisionOf func(item) *facts.Observation) bool {
	var revised []int
	for i, it := range e.items {
		if after := revisionOf(it); after != nil {
			if it.atOnce || e.key.episodeAt(it.time) != e || !e.key.rule.countsAlike(it.observation, after) {
				return false
			}
			revised = append(revised, i)
		}
	}
	if len(revised) == 0 {
		return true
	}
	if len(revised) == len(e.items) || len(e.shares) == maxShares || len(e.actors) == maxActors {
		return false
	}
	for _, i := range revised {
		it := &e.items[i]
		e.earliest = slices.DeleteFunc(e.earliest, func(early item) bool { return early.time == it.time && early.identity == it.identity })
		it.observation = nil
	}
	e.items = slices.DeleteFunc(e.items, func(it item) bool { return it.observation == nil })
	for i := range e.shares {
		e.shares[i].First, e.shares[i].Last = 0, 0
	}
	e.origins, e.chain, e.cause, e.latest = nil, nil, nil, nil
	for _, it := range e.items {
		e.addParty(it.observation, 0)
		e.addEvidence(it.observation)
	}
	return true
}

// countsAlike reports whether two observations of one deletion add the same to every total of the rule's.
func (rs *ruleState) countsAlike(a, b *facts.Observation) bool {
	verdict := *rs.verdict(a)
	return verdict == *rs.verdict(b) && rs.Excepted(a) == rs.Excepted(b) && a.PartyKey() == b.PartyKey() &&
		a.Routine == b.Routine && a.Excusable() == b.Excusable() && a.RoutineRequest().Actor.User == b.RoutineRequest().Actor.User &&
		a.Incidental() == b.Incidental() && a.Harm.StandsApart() == b.Harm.StandsApart() && a.Cascade == b.Cascade && (a.Cause == nil) == (b.Cause == nil)
}

// retract removes items from a key. It gives the episodes that it had to take apart.
func (c *Correlator) retract(k *key, revisionOf func(item) *facts.Observation) (takenApart []*episode) {
	isRevised := func(it item) bool { return revisionOf(it) != nil }
	k.pending = slices.DeleteFunc(k.pending, isRevised)
	k.episodes = slices.DeleteFunc(k.episodes, func(e *episode) bool {
		affected := !e.amend(revisionOf)
		if affected {
			takenApart = append(takenApart, e)
		}
		return affected
	})
	for _, e := range takenApart {
		e.changed = false
		c.changed = slices.DeleteFunc(c.changed, func(other *episode) bool { return other == e })
		for _, it := range e.items {
			if !isRevised(it) {
				c.addItem(k, it)
			}
		}
	}
	c.schedule(k)
	return takenApart
}

// handOver gives the alert of each episode that was taken apart to a new episode with some of its
// items. One under the same key has the first claim. An alert that none takes over is withdrawn.
func (c *Correlator) handOver(takenApart []*episode) {
	takenApart = slices.DeleteFunc(takenApart, func(old *episode) bool { return old.published.Revision == 0 })
	for _, sameKey := range []bool{true, false} {
		takenApart = slices.DeleteFunc(takenApart, func(old *episode) bool {
			var heir *episode
			for _, e := range c.changed {
				fits := e.key.rule == old.key.rule && (e.key.name == old.key.name) == sameKey && e.published.Revision == 0 && e.overlaps(old)
				if fits && (heir == nil || e.start < heir.start || e.start == heir.start && e.id < heir.id) {
					heir = e
				}
			}
			if heir != nil {
				heir.inherit(old)
			}
			return heir != nil
		})
	}
	for _, old := range takenApart {
		old.withdrawn = true
		c.resolve(old, max(old.end, old.last))
	}
}

func (e *episode) overlaps(old *episode) bool {
	if e.tooLargeToRevise {
		return e.start <= old.last && old.start <= e.last
	}
	// An heir nearly always begins with one of the old items, which saves indexing thousands of them.
	if len(e.items) > 0 && slices.ContainsFunc(old.items, func(it item) bool { return idOf(it.observation) == idOf(e.items[0].observation) }) {
		return true
	}
	had := map[deletionID]bool{}
	for _, it := range old.items {
		had[idOf(it.observation)] = true
	}
	return slices.ContainsFunc(e.items, func(it item) bool { return had[idOf(it.observation)] })
}

func (e *episode) inherit(old *episode) {
	e.id, e.published, e.publishedAt = old.id, old.published, 0
	if old.endsAt != 0 {
		e.endsAt = max(old.endsAt, e.last)
	}
	e.escalatedCount, e.escalatedRank = old.escalatedCount, old.escalatedRank
	if old.ended() && e.joinUntil() <= old.end {
		e.end = e.joinUntil()
	}
}
