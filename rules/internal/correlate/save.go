package correlate

import (
	"fmt"
	"slices"

	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// This file converts the working state to its stored form and back. Each pair of functions must
// cover the same fields.

type (
	saver    struct{ shared *facts.Saver }
	restorer struct{ shared *facts.Restorer }
)

// Save gives the correlator's section of a snapshot.
func (c *Correlator) Save(shared *facts.Saver) snapshot.Correlator {
	w := saver{shared}
	return snapshot.Correlator{
		Cluster: c.cluster, Now: c.now,
		Rules: snapshot.ConvertMap(c.rules, func(rs *ruleState) snapshot.Rule {
			return snapshot.Rule{StateHash: rs.StateHash, Keys: snapshot.ConvertMap(rs.keys, w.saveKey)}
		}),
	}
}

// Restore carries on from what Save gave. The rules must be those that were in force then.
func Restore(s snapshot.Correlator, shared *facts.Restorer, rules []*lang.Rule, grace record.Time, out Outputs) (*Correlator, error) {
	keys := map[*lang.Rule]map[string]*key{}
	for _, r := range rules {
		saved := s.Rules[r.Name]
		if saved.StateHash != r.StateHash {
			continue
		}
		for _, k := range saved.Keys {
			if !isComplete(k, r) {
				return nil, fmt.Errorf("the state of rule %s is damaged", r.Name)
			}
		}
		keys[r] = snapshot.ConvertMap(saved.Keys, restorer{shared}.restoreKey)
	}
	c := New(s.Cluster, out)
	c.now = s.Now
	c.install(rules, grace, func(r *lang.Rule) map[string]*key { return keys[r] })
	return c, nil
}

// isComplete reports whether a stored key has all that the code relies on.
func isComplete(k snapshot.Key, r *lang.Rule) bool {
	return (k.Deadline != nil) == (r.Deadline != nil) &&
		!slices.ContainsFunc(k.Episodes, func(e *snapshot.Episode) bool { return e == nil || e.Latest.IsNothing() }) &&
		!slices.ContainsFunc(k.Pending, func(it snapshot.Item) bool { return it.Observation.IsNothing() })
}

func (w saver) saveKey(k *key) snapshot.Key {
	s := snapshot.Key{
		LastArrival: k.lastArrival, Ceiling: k.ceiling,
		Pending: snapshot.ConvertList(k.pending, w.saveItem), Episodes: snapshot.ConvertList(k.episodes, w.saveEpisode),
	}
	if d := k.deadline; d != nil {
		s.Deadline = &snapshot.Deadline{Opens: snapshot.ConvertList(d.opens, w.saveItem), ClosedAt: d.closedAt, Latest: w.shared.Observation(d.latest)}
	}
	return s
}

func (r restorer) restoreKey(s snapshot.Key) *key {
	k := &key{
		lastArrival: s.LastArrival, ceiling: s.Ceiling,
		pending: snapshot.ConvertList(s.Pending, r.restoreItem), episodes: snapshot.ConvertList(s.Episodes, r.restoreEpisode),
	}
	if d := s.Deadline; d != nil {
		k.deadline = &deadline{opens: snapshot.ConvertList(d.Opens, r.restoreItem), closedAt: d.ClosedAt, latest: r.shared.Observation(d.Latest)}
	}
	return k
}

func (w saver) saveItem(it item) snapshot.Item {
	return snapshot.Item{
		Time: it.time, Identity: it.identity, UID: it.uid, Weight: it.weight, AtOnce: it.atOnce, Supports: it.supports,
		Arrived: it.arrived, Observation: w.shared.Observation(it.observation),
	}
}

func (r restorer) restoreItem(s snapshot.Item) item {
	return item{
		time: s.Time, identity: s.Identity, uid: s.UID, weight: s.Weight, atOnce: s.AtOnce, supports: s.Supports,
		arrived: s.Arrived, observation: r.shared.Observation(s.Observation),
	}
}

func (w saver) saveEpisode(e *episode) *snapshot.Episode {
	return &snapshot.Episode{
		ID: e.id, Group: e.group, Threshold: snapshot.Threshold(e.threshold),
		Start: e.start, Last: e.last, End: e.end, LastArrival: e.lastArrival, EndsAt: e.endsAt, Earliest: snapshot.ConvertList(e.earliest, w.saveItem),
		Changed: e.changed, Published: e.published, PublishedAt: e.publishedAt,
		EscalatedCount: e.escalatedCount, EscalatedRank: e.escalatedRank,
		Items: snapshot.ConvertList(e.items, w.saveItem), SettledItems: e.finalItems, Revisable: !e.tooLargeToRevise, OnlySupported: e.onlySupported,
		Tally: w.saveTally(&e.tally), RoutineTally: saveRoutineTally(&e.routineTally),
	}
}

func (r restorer) restoreEpisode(s *snapshot.Episode) *episode {
	e := &episode{
		id: s.ID, group: s.Group, threshold: lang.Threshold(s.Threshold),
		start: s.Start, last: s.Last, end: s.End, lastArrival: s.LastArrival, endsAt: s.EndsAt, earliest: snapshot.ConvertList(s.Earliest, r.restoreItem),
		changed: s.Changed, published: s.Published, publishedAt: s.PublishedAt,
		escalatedCount: s.EscalatedCount, escalatedRank: s.EscalatedRank,
		items: snapshot.ConvertList(s.Items, r.restoreItem), finalItems: s.SettledItems, tooLargeToRevise: !s.Revisable, onlySupported: s.OnlySupported,
		tally: r.restoreTally(&s.Tally),
	}
	e.routineTally = restoreRoutineTally(&s.RoutineTally)
	return e
}

func (w saver) saveTally(t *tally) snapshot.Tally {
	return snapshot.Tally{
		Distinct: snapshot.SaveRecent(t.distinct.seen, saveSeenBy),
		Count:    t.count, Uncounted: t.uncounted, AtOnce: t.atOnce, Unexplained: t.unexplained, Wholesale: t.wholesale,
		Evicted: t.evicted, PhaseUnknown: t.phaseUnknown, Outcomes: t.outcomes, Namespaces: t.namespaces, Resources: t.resources,
		Actors:  snapshot.ConvertList(t.actors, w.saveActorCount),
		Objects: snapshot.ConvertList(t.objects, saveSample), AuditIDs: snapshot.ConvertList(t.auditIDs, saveSample),
		Cause: w.shared.Cause(t.cause), Latest: w.shared.Observation(t.latest), Chain: w.shared.Chain(t.chain), Origins: t.origins,
		Shares: t.shares,
	}
}

func (r restorer) restoreTally(s *snapshot.Tally) tally {
	return tally{
		distinct: distinctSet{snapshot.RestoreRecent(s.Distinct, restoreSeenBy)},
		count:    s.Count, uncounted: s.Uncounted, atOnce: s.AtOnce, unexplained: s.Unexplained, wholesale: s.Wholesale,
		evicted: s.Evicted, phaseUnknown: s.PhaseUnknown, outcomes: s.Outcomes, namespaces: s.Namespaces, resources: s.Resources,
		actors:  snapshot.ConvertList(s.Actors, r.restoreActorCount),
		objects: snapshot.ConvertList(s.Objects, restoreSample), auditIDs: snapshot.ConvertList(s.AuditIDs, restoreSample),
		cause: r.shared.Cause(s.Cause), latest: r.shared.Observation(s.Latest),
		partyTally: partyTally{
			shares: s.Shares, chain: r.shared.Chain(s.Chain), origins: s.Origins,
		},
	}
}

func saveRoutineTally(t *routineTally) snapshot.RoutineTally {
	return snapshot.RoutineTally{
		WeightByDays: t.weightByDays, BurstByDays: t.burstByDays, Days: t.days, Usual: t.usual,
		UnusualNamespaces: t.unusualNamespaces, UnusualObjects: snapshot.ConvertList(t.unusualObjects, saveSample),
		Users: t.users, NamespacePatterns: t.namespacePatterns, Inexcusable: t.inexcusable, Rate: snapshot.Rate(t.rate), Peak: t.peak,
	}
}

func restoreRoutineTally(s *snapshot.RoutineTally) routineTally {
	return routineTally{
		weightByDays: s.WeightByDays, burstByDays: s.BurstByDays, days: s.Days, usual: s.Usual,
		unusualNamespaces: s.UnusualNamespaces, unusualObjects: snapshot.ConvertList(s.UnusualObjects, restoreSample),
		users: s.Users, namespacePatterns: s.NamespacePatterns, inexcusable: s.Inexcusable, rate: facts.Rate(s.Rate), peak: s.Peak,
	}
}

func saveSeenBy(s seenBy) snapshot.SeenBy {
	return snapshot.PackSeenBy(uint16(s.counters), uint16(s.byNameOnly), s.weight)
}

func restoreSeenBy(s snapshot.SeenBy) seenBy {
	counters, byNameOnly, weight := s.Unpack()
	return seenBy{counterSet(counters), counterSet(byNameOnly), weight}
}

func (w saver) saveActorCount(a actorCount) snapshot.ActorCount {
	return snapshot.ActorCount{Actor: w.shared.Actor(a.actor), Count: a.count}
}

func (r restorer) restoreActorCount(s snapshot.ActorCount) actorCount {
	return actorCount{r.shared.Actor(s.Actor), s.Count}
}

func saveSample(s sample) snapshot.Sample { return snapshot.Sample{Time: s.time, Text: s.text} }

func restoreSample(s snapshot.Sample) sample { return sample{s.Time, s.Text} }
