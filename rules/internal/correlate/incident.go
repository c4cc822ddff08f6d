package correlate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/incidents"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// This file gathers what package incidents needs to know about an alert: who answers for it, and for which part.

const (
	maxShares       = 16
	maxShareObjects = 8
	maxOrigins      = 100
)

// partyTally sums up the parties behind an episode's items.
type partyTally struct {
	shares []incidents.Share
	// chain is the one with the earliest origin. It is nil if every item was its caller's own doing.
	chain *record.Chain
	// origins are the IDs of the parties' own requests, in order.
	origins []uint64
}

// addParty counts an item for its party. Weight is what it adds towards a threshold.
func (t *partyTally) addParty(o *facts.Observation, weight int) {
	if o.Source == facts.Probes || o.Source == facts.Heartbeats || o.PartyKey() == "" {
		return // A kubelet only reports a probe, and is not behind it.
	}
	origin := o.Origin()
	share := t.shareOf(o.PartyKey())
	if share.First == 0 || origin.Time < share.First {
		share.First, share.Actor = origin.Time, o.PartyActor()
	}
	share.Last, share.Count = max(share.Last, origin.Time), share.Count+weight
	share.Incidental = share.Incidental || o.Incidental() || o.Source == facts.Requests && (origin.Verb == "update" || origin.Verb == "patch")
	share.Harmless = share.Harmless || o.Harm.StandsApart()
	share.FollowsObject = o.Source == facts.Namespaces && o.Namespace.Step == "deleted"
	if o.Source != facts.Requests {
		// The lowest hashes are a fair sample, and the same one in any order of arrival.
		share.Objects = keepLowest(share.Objects, o.ObjectKey(), maxShareObjects)
	}
	if o.Chain == nil || o.Chain.Origin() != nil {
		t.origins = keepLowest(t.origins, origin.ID, maxOrigins)
	}
	if o.Chain.Origin() == nil {
		return
	}
	if first := t.chain.Origin(); first == nil || cmp.Or(cmp.Compare(origin.Time, first.Time), cmp.Compare(origin.ID, first.ID)) < 0 {
		t.chain = o.Chain
	}
}

// shareOf finds or adds a party's share. When the list is full, the smallest gives way.
func (t *partyTally) shareOf(party string) *incidents.Share {
	smallest := 0
	for i := range t.shares {
		if t.shares[i].Party == party {
			return &t.shares[i]
		}
		if t.shares[i].Count < t.shares[smallest].Count {
			smallest = i
		}
	}
	if len(t.shares) < maxShares {
		smallest, t.shares = len(t.shares), append(t.shares, incidents.Share{})
	}
	t.shares[smallest] = incidents.Share{Party: party}
	return &t.shares[smallest]
}

// keepLowest adds a number to an ordered set of at most limit numbers.
func keepLowest(set []uint64, n uint64, limit int) []uint64 {
	i, found := slices.BinarySearch(set, n)
	if found || i >= limit {
		return set
	}
	set = slices.Insert(set, i, n)
	return set[:min(len(set), limit)]
}

// evidence describes an episode's revision to package incidents.
func (e *episode) evidence(a *alert.Alert) *incidents.Evidence {
	rule, latest := e.key.rule, e.latest
	evidence := &incidents.Evidence{
		Shares: e.answeringShares(), Group: e.group, OfDeletions: rule.Source == facts.Deletions, OfGuard: rule.Source == facts.Guard,
		Routine: e.isRoutine(), Withdrawn: e.withdrawn, Finding: rule.Finding, OfScaling: rule.Source == facts.Requests && rule.Routine,
	}
	evidence.Unusual = a.Namespaces
	if rule.Routine {
		evidence.Unusual = e.unusualNamespaces.busiest()
	}
	if len(evidence.Shares) == 0 || len(e.shares) == 0 {
		evidence.Resources = maps.Clone(e.resources)
	}
	if rule.Source == facts.Namespaces || rule.Source == facts.Terminations {
		evidence.DeletionID = latest.Related
	}
	if e.key.deadline == nil {
		return evidence
	}
	evidence.Overdue = e.start + rule.After
	stuck := &incident.Stuck{Resource: latest.Resource, Namespace: latest.ObjectNamespace(), Name: latest.Object.Name, Since: a.StartsAt}
	switch rule.Source {
	case facts.Namespaces:
		stuck.Blocker, evidence.Stuck = latest.Namespace.Blocker.Text, stuck
	case facts.Outages:
		evidence.Outage = &incidents.Outage{Outage: *latest.Outage, Chain: latest.Chain}
	case facts.Terminations:
		stuck.Blocker, stuck.Finalizers, evidence.Stuck = latest.Held.Blocker(), latest.Held.Finalizers, stuck
	}
	return evidence
}

// answeringShares gives the parties that answer for an alert, the largest first. Where several took
// part, as people with one user agent do, only those answer who would have fired the rule alone.
func (e *episode) answeringShares() []incidents.Share {
	shares := slices.Clone(e.shares)
	if len(shares) == 0 {
		// An alert from before an upgrade has only its latest item to go by.
		var only partyTally
		only.addParty(e.latest, e.count)
		for i := range only.shares {
			only.shares[i].First = min(only.shares[i].First, e.start)
		}
		return only.shares
	}
	for i := range shares {
		shares[i].Objects = slices.Clone(shares[i].Objects)
	}
	if e.key.deadline != nil {
		// Whoever began it answers for it, and not those who tried again.
		return []incidents.Share{slices.MinFunc(shares, func(a, b incidents.Share) int {
			return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(a.Party, b.Party))
		})}
	}
	if len(shares) > 1 {
		shares = slices.DeleteFunc(shares, func(s incidents.Share) bool { return s.Count < e.threshold.Count })
	}
	slices.SortFunc(shares, func(a, b incidents.Share) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Party, b.Party))
	})
	return shares
}

// Reintroduce hands every firing alert to package incidents with the next Flush. A snapshot of format 1
// has alerts and no incidents.
func (c *Correlator) Reintroduce() {
	for _, k := range c.allKeys() {
		if e := k.firing(); e != nil {
			c.markChanged(e)
		}
	}
}

// EndAt keeps later items out of some alerts, because a person has dealt with their incident. What the same
// party does next then fills a window of its own.
func (c *Correlator) EndAt(alerts []string, party string, t record.Time) {
	if len(alerts) == 0 {
		return
	}
	isOfParty := func(s incidents.Share) bool { return s.Party == party }
	for _, k := range c.allKeys() {
		for _, e := range k.episodes {
			// The party's deletions also stand ready to support a cascade of its own, in an episode with no alert yet.
			isCovered := slices.Contains(alerts, e.published.ID) || e.onlySupported && slices.ContainsFunc(e.shares, isOfParty)
			if k.deadline == nil && e.endsAt == 0 && isCovered {
				e.endsAt = max(t, e.last)
				c.schedule(k)
			}
		}
	}
}
