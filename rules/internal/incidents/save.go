package incidents

import (
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/inventory"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// This file converts the working state to its stored form and back. Each pair of functions must
// cover the same fields.

// Save gives the section of a snapshot that holds the incidents.
func (k *Keeper) Save(shared *facts.Saver) snapshot.Incidents {
	saveLosses := snapshot.EachOf(func(l *loss) snapshot.Loss { return saveLoss(l, shared) })
	s := snapshot.Incidents{
		Now: k.now, Settled: k.settled, SweptAt: k.expiredAt, NextStop: k.nextStop,
		Creates:    snapshot.SaveRecent(k.creates, func(c create) snapshot.Create { return snapshot.Create(c) }),
		MergedInto: k.mergedInto,
		Unfollowed: k.unfollowed,
	}
	s.Loose, s.Followed = slices.Grow(s.Loose, k.looseCount), slices.Grow(s.Followed, len(k.followed))
	for _, key := range slices.Sorted(maps.Keys(k.parties)) {
		for _, l := range k.parties[key].loose {
			s.Loose = append(s.Loose, saveLoss(l, shared))
		}
	}
	for _, t := range k.followed {
		s.Followed = append(s.Followed, snapshot.Incident{
			ID: t.id, OwnerKind: uint8(t.owner.kind), Owner: t.owner.name,
			Members: snapshot.ConvertList(t.members, saveMember), Losses: saveLosses(t.losses),
			LastLoss: t.lastLoss, LossArrived: t.lossArrived, Touched: t.touched, Acknowledged: t.acknowledged, Closed: t.closed, Expected: t.expected,
			Published: t.published, PublishedAt: t.publishedAt, Notified: snapshot.Notified(t.notified), Changed: t.changed, Named: t.named,
			CoversUntil: t.coversUntil, Unlisted: t.unlisted,
		})
	}
	return s
}

// Restore carries on from what Save gave.
func Restore(cluster string, s snapshot.Incidents, shared *facts.Restorer, known *inventory.Inventory, out Outputs) *Keeper {
	k := New(cluster, known, out)
	k.now, k.settled, k.expiredAt, k.nextStop = s.Now, s.Settled, s.SweptAt, s.NextStop
	k.mergedInto, k.unfollowed = s.MergedInto, s.Unfollowed
	k.creates = snapshot.RestoreRecent(s.Creates, func(c snapshot.Create) create { return create(c) })
	for i := range s.Loose {
		k.putLoss(k.restoreLoss(&s.Loose[i], shared), nil)
	}
	for _, saved := range s.Followed {
		t := &tracked{
			id: saved.ID, owner: owner{ownerKind(saved.OwnerKind), saved.Owner}, lastLoss: saved.LastLoss, lossArrived: saved.LossArrived, touched: saved.Touched,
			acknowledged: saved.Acknowledged, closed: saved.Closed, expected: saved.Expected,
			published: saved.Published, publishedAt: saved.PublishedAt, notified: notified(saved.Notified), named: saved.Named,
			coversUntil: saved.CoversUntil, unlisted: saved.Unlisted,
		}
		for _, m := range saved.Members {
			t.members = append(t.members, &member{membership: restoreMembership(m), in: t})
			k.indexMember(t.members[len(t.members)-1])
		}
		for i := range saved.Losses {
			t.add(k.restoreLoss(&saved.Losses[i], shared))
		}
		k.follow(t)
		if saved.Changed {
			k.markChanged(t, false)
		}
	}
	known.ShownBefore(s.Shown)
	k.sortsShown = known.SortsShown()
	return k
}

func saveMember(m *member) snapshot.Member {
	return snapshot.Member{
		ID: m.ID, Rule: m.Rule, Summary: m.Summary, Severity: m.Severity, Start: m.Start, End: m.End, Namespaces: m.Namespaces,
		Steps: m.Steps, Share: m.Share, Group: m.Group, Overdue: m.Overdue, Stuck: m.Stuck,
		DeletionID: m.DeletionID, OfDeletions: m.OfDeletions, Resources: m.Resources, Routine: m.Routine, Unusual: m.Unusual,
		Withdrawn: m.Withdrawn, Refused: m.Refused, Finding: m.Finding, OfScaling: m.OfScaling, Outage: m.Outage, OfGuard: m.OfGuard,
	}
}

func restoreMembership(m snapshot.Member) membership {
	return membership{
		ID: m.ID, Rule: m.Rule, Summary: m.Summary, Severity: m.Severity, Start: m.Start, End: m.End, Namespaces: m.Namespaces,
		Steps: m.Steps, Share: m.Share, Group: m.Group, Overdue: m.Overdue, Stuck: m.Stuck,
		DeletionID: m.DeletionID, OfDeletions: m.OfDeletions, Resources: m.Resources, Routine: m.Routine, Unusual: m.Unusual,
		Withdrawn: m.Withdrawn, Refused: m.Refused, Finding: m.Finding, OfScaling: m.OfScaling, Outage: m.Outage, OfGuard: m.OfGuard,
	}
}

func saveLoss(l *loss, shared *facts.Saver) snapshot.Loss {
	after := l.aftermath()
	return snapshot.Loss{
		Request: shared.Request(l.request), Name: l.name, Time: l.time, Arrived: l.arrived, Chain: shared.Chain(l.chain),
		Routine: l.routine, Incidental: l.incidental, Returns: uint8(l.returns), Volume: l.volume, Told: l.told, Stale: l.stale,
		Held: after.held, Finalizers: after.finalizers, BackAt: after.backAt, BackAs: after.backAs, Remaining: after.remaining,
		Harm: shared.Harm(l.harm), AwaitsPod: l.awaitsPod, GoneAtOnce: l.goneAtOnce, ClaimNamespace: after.claimNamespace, Guardable: l.guardable,
	}
}

func (k *Keeper) restoreLoss(saved *snapshot.Loss, shared *facts.Restorer) *loss {
	l := &loss{
		request: shared.Request(saved.Request), name: saved.Name, time: saved.Time, arrived: saved.Arrived, chain: shared.Chain(saved.Chain),
		routine: saved.Routine, incidental: saved.Incidental, returns: wayBack(saved.Returns), volume: saved.Volume, told: saved.Told, stale: saved.Stale,
		harm: shared.Harm(saved.Harm), awaitsPod: saved.AwaitsPod, goneAtOnce: saved.GoneAtOnce, guardable: saved.Guardable,
	}
	// Format 2 counted pods by namespace, and kept only what it had told.
	if (l.returns == byReplacement || l.returns == byScaling) && !l.awaitsPod {
		if saved.Told == incident.Back {
			saved.BackAs = incident.Back
		} else if saved.BackAs == "" {
			l.awaitsPod = true
			k.inventory.NoteDeleted(l.request, &record.Object{Name: l.name})
		}
	}
	if saved.Held || len(saved.Finalizers)+len(saved.Remaining) > 0 || saved.BackAs != "" || saved.ClaimNamespace != "" {
		l.knownAftermath = &aftermath{hold{saved.Held, saved.Finalizers, saved.Remaining}, saved.BackAt, saved.BackAs, saved.ClaimNamespace}
	}
	k.byObject.add(l)
	return l
}
