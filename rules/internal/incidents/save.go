package incidents

import (
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// This file converts the working state to its stored form and back. Each pair of functions must
// cover the same fields.

// Save gives the section of a snapshot that holds the incidents.
func (k *Keeper) Save() snapshot.Incidents {
	var shared sharedParts
	s := snapshot.Incidents{
		Now: k.now, Settled: k.settled, SweptAt: k.expiredAt, NextStop: k.nextStop, Shown: k.remade.shown,
		Creates:    snapshot.SaveRecent(k.remade.creates, func(c create) snapshot.Create { return snapshot.Create(c) }),
		Pods:       snapshot.SaveRecent(k.remade.pods, snapshot.EachOf(func(c podCount) snapshot.PodCount { return snapshot.PodCount(c) })),
		MergedInto: snapshot.Recent[string, string](k.mergedInto),
		Unfollowed: snapshot.Recent[string, incident.Incident](k.unfollowed),
	}
	for _, key := range slices.Sorted(maps.Keys(k.parties)) {
		s.Loose = append(s.Loose, snapshot.ConvertList(k.parties[key].loose, shared.saveLoss)...)
	}
	for _, t := range k.followed {
		s.Followed = append(s.Followed, snapshot.Incident{
			ID: t.id, OwnerKind: uint8(t.owner.kind), Owner: t.owner.name,
			Members: snapshot.ConvertList(t.members, saveMember), Losses: snapshot.ConvertList(t.losses, shared.saveLoss),
			LastLoss: t.lastLoss, LossArrived: t.lossArrived, Touched: t.touched, Acknowledged: t.acknowledged, Closed: t.closed, Expected: t.expected,
			Published: t.published, PublishedAt: t.publishedAt, Notified: snapshot.Notified(t.notified), Changed: t.changed, Named: t.named,
		})
	}
	s.Actors, s.Parties = shared.actors.list, shared.parties.list
	return s
}

// Restore carries on from what Save gave.
func Restore(cluster string, s snapshot.Incidents, out Outputs) *Keeper {
	k := New(cluster, out)
	k.now, k.settled, k.expiredAt, k.nextStop = s.Now, s.Settled, s.SweptAt, s.NextStop
	k.mergedInto, k.unfollowed = recent.Map[string, string](s.MergedInto), recent.Map[string, incident.Incident](s.Unfollowed)
	k.remade = remade{
		shown:   s.Shown,
		creates: snapshot.RestoreRecent(s.Creates, func(c snapshot.Create) create { return create(c) }),
		pods:    snapshot.RestoreRecent(s.Pods, snapshot.EachOf(func(c snapshot.PodCount) podCount { return podCount(c) })),
	}
	for i := range s.Loose {
		k.putLoss(k.restoreLoss(&s, &s.Loose[i]), nil)
	}
	for _, saved := range s.Followed {
		t := &tracked{
			id: saved.ID, owner: owner{ownerKind(saved.OwnerKind), saved.Owner}, lastLoss: saved.LastLoss, lossArrived: saved.LossArrived, touched: saved.Touched,
			acknowledged: saved.Acknowledged, closed: saved.Closed, expected: saved.Expected,
			published: saved.Published, publishedAt: saved.PublishedAt, notified: notified(saved.Notified), named: saved.Named,
		}
		for _, m := range saved.Members {
			t.members = append(t.members, &member{membership: restoreMembership(m), in: t})
			k.indexMember(t.members[len(t.members)-1])
		}
		for i := range saved.Losses {
			l := k.restoreLoss(&s, &saved.Losses[i])
			l.in, t.losses = t, append(t.losses, l)
		}
		k.follow(t)
		if saved.Changed {
			k.markChanged(t, false)
		}
	}
	return k
}

func saveMember(m *member) snapshot.Member {
	return snapshot.Member{
		ID: m.ID, Rule: m.Rule, Summary: m.Summary, Severity: m.Severity, Start: m.Start, End: m.End, Namespaces: m.Namespaces,
		Steps: m.Steps, Share: snapshot.Share(m.Share), Group: m.Group, Overdue: m.Overdue, Stuck: m.Stuck,
		DeletionID: m.DeletionID, OfDeletions: m.OfDeletions, Resources: m.Resources, Routine: m.Routine, Unusual: m.Unusual,
		Withdrawn: m.Withdrawn, Refused: m.Refused,
	}
}

func restoreMembership(m snapshot.Member) membership {
	return membership{
		ID: m.ID, Rule: m.Rule, Summary: m.Summary, Severity: m.Severity, Start: m.Start, End: m.End, Namespaces: m.Namespaces,
		Steps: m.Steps, Share: Share(m.Share), Group: m.Group, Overdue: m.Overdue, Stuck: m.Stuck,
		DeletionID: m.DeletionID, OfDeletions: m.OfDeletions, Resources: m.Resources, Routine: m.Routine, Unusual: m.Unusual,
		Withdrawn: m.Withdrawn, Refused: m.Refused,
	}
}

// sharedParts gathers the actors and the parties of the losses, so that each is stored once.
type sharedParts struct {
	actors  numbering[uint64, *record.Actor]
	parties numbering[uint64, *record.Party]
}

// numbering gives each distinct value a position in a list, counted from 1.
type numbering[K comparable, V any] struct {
	list      []V
	positions map[K]int
}

func (n *numbering[K, V]) position(key K, value V) int {
	if n.positions[key] == 0 {
		if n.positions == nil {
			n.positions = map[K]int{}
		}
		n.list = append(n.list, value)
		n.positions[key] = len(n.list)
	}
	return n.positions[key]
}

func (s *sharedParts) saveLoss(l *loss) snapshot.Loss {
	saved := snapshot.Loss{
		Resource: l.Resource, Namespace: l.Namespace, Name: l.Name, Time: l.time, Arrived: l.arrived, RequestID: l.requestID,
		AuditID: l.auditID, Actor: s.actors.position(record.Hash(record.Hash(l.actor.ID, l.actor.IP), l.actor.Groups...), l.actor),
		Evicted: l.evicted, Routine: l.routine, Incidental: l.incidental, Returns: uint8(l.returns), Volume: l.volume,
		Held: l.held, Finalizers: l.finalizers, BackAt: l.backAt, BackAs: l.backAs, Told: l.told, Stale: l.stale,
	}
	if l.party != nil {
		saved.Party = s.parties.position(l.party.Hash(), l.party)
	}
	return saved
}

func (k *Keeper) restoreLoss(s *snapshot.Incidents, saved *snapshot.Loss) *loss {
	l := &loss{
		Ref:  incident.Ref{Resource: saved.Resource, Namespace: saved.Namespace, Name: saved.Name},
		time: saved.Time, arrived: saved.Arrived, requestID: saved.RequestID, auditID: saved.AuditID, actor: s.Actors[saved.Actor-1],
		evicted: saved.Evicted, routine: saved.Routine, incidental: saved.Incidental, returns: wayBack(saved.Returns), volume: saved.Volume,
		held: saved.Held, finalizers: saved.Finalizers, backAt: saved.BackAt, backAs: saved.BackAs, told: saved.Told, stale: saved.Stale,
	}
	if saved.Party > 0 {
		l.party = s.Parties[saved.Party-1]
	}
	k.byObject[l.key()] = append(k.byObject[l.key()], l)
	return l
}
