package incidents

import (
	"slices"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// This file decides where a loss belongs.

// homeOfLoss gives the incident in which a loss belongs, or nil if it is to be loose.
//
// It goes by the time of the party's own request, and not by that of the deletion. So a volume that
// goes a day after its claim was deleted still joins the claim's incident.
func (k *Keeper) homeOfLoss(l *loss) *tracked {
	if stuck := k.stuckAbove(l); stuck != nil && !stuck.in.owner.isParty() {
		return stuck.in
	}
	var inPeriod, covering *tracked
	at, candidates := l.originTime(), k.incidentsOf(l.partyKey())
	for _, t := range candidates {
		isRoutine, isHarmless := t.owner.kind == ofRoutine, t.owner.kind == ofHarmless
		if isRoutine && !l.routine || isHarmless && !l.harm.StandsApart() || (isRoutine || isHarmless) && covering != nil || !t.mayCover(at) {
			continue
		}
		// Routine work joins an incident that is not routine only as a part of the outage itself: the
		// first pods of a flood look like any other day's.
		onlyIfCounted := l.incidental || l.harm.StandsApart() || l.routine && !isRoutine
		counted := t.alertBounds().shares.has(at) && slices.ContainsFunc(t.members, func(m *member) bool {
			if !m.span().has(at) || m.Withdrawn {
				return false
			}
			if l.harm.StandsApart() {
				return isHarmless || m.Share.Harmless
			}
			isOutage := m.Severity != alert.Info && (l.namespace() == "" || slices.Contains(m.Unusual, l.namespace()))
			return (m.Share.Incidental || !l.incidental) && (isRoutine || !l.routine || isOutage)
		})
		if counted {
			covering = t
		} else if inPeriod == nil && !onlyIfCounted && t.catchment().has(at) {
			inPeriod = t
		}
		if t.coversUntil != 0 && (t == covering || t == inPeriod) {
			return t // The next deed's alerts may reach back to what a person has dealt with.
		}
	}
	if covering != nil {
		return covering
	}
	return inPeriod
}

// stuckAbove gives the alert about the nearest stuck object in a loss's chain, the loss itself included.
func (k *Keeper) stuckAbove(l *loss) *member {
	if len(k.stuck) == 0 {
		return nil
	}
	// A party may have asked twice, and the alert names only one of the requests.
	for same := range k.byObject.of(l.key()) {
		if same != l && (same.aftermath().backAt != l.aftermath().backAt || abs(same.time-l.time) >= reach || same.partyKey() != l.partyKey()) {
			continue
		}
		if m := k.stuck[stuckKey(same.request.ID, same.name)]; m != nil {
			return m
		}
	}
	if l.chain == nil {
		return nil
	}
	for _, step := range slices.Backward(l.chain.Steps) {
		if m := k.stuck[stuckKey(step.Request.ID, step.Name)]; m != nil {
			return m
		}
	}
	return nil
}

// gather moves a party's loose losses into its incidents, after one of its alerts has changed or moved.
// Each loss that joins lets the incident reach further, so it goes on until none moves.
func (k *Keeper) gather(m *member) {
	party := m.in.owner.name
	for {
		var catchments spans
		for _, t := range k.incidentsOf(party) {
			catchments = append(catchments, t.catchment())
		}
		// A loose loss can join through this alert, which alone has changed, or by falling in an incident's period.
		lifted := k.lift(party, nil, func(l *loss) bool {
			return (m.covers(l) || !l.incidental && !l.harm.StandsApart() && catchments.have(l.originTime())) && k.isMisplaced(l)
		})
		if len(lifted) == 0 {
			return
		}
		k.putDown(lifted)
	}
}

// regroup moves losses between a party's incidents, after a change that bears on requests at these times.
func (k *Keeper) regroup(party string, times spans) {
	holders := slices.DeleteFunc(slices.Clone(k.incidentsOf(party)), func(t *tracked) bool { return !times.touch(t.origins) })
	k.putDown(k.lift(party, holders, func(l *loss) bool {
		return times.have(l.originTime()) && k.isMisplaced(l)
	}))
}

func (k *Keeper) isMisplaced(l *loss) bool { return k.homeOfLoss(l) != l.in }

// gatherStuck moves a stuck object, and all that followed from its deletion, to the incident of its
// blocker. The alerts that were about nothing else go with them.
func (k *Keeper) gatherStuck(m *member) {
	stuck := m.Stuck
	for _, l := range slices.Collect(k.byObject.of(record.ObjectKey(stuck.Resource, stuck.Namespace, stuck.Name))) {
		if l.request.ID != m.DeletionID {
			continue
		}
		party, from := l.partyKey(), l.in
		// What followed from it is with its party, or went with it when something above it got stuck.
		// Looking through every blocker's incident would make each stuck object cost as much as all before it.
		holders := slices.Clone(k.incidentsOf(party))
		if from != nil && from != m.in && !from.owner.isParty() {
			holders = append(holders, from)
		}
		k.putDown(k.lift(party, holders, func(l *loss) bool { return k.stuckAbove(l) == m && l.in != m.in }))
		k.reconsiderAlerts(party)
		if from != nil && from != m.in && !from.owner.isParty() {
			k.reconsiderAlertsOf(from)
		}
	}
}

// allHolders lists every incident that may hold a loss of a party's: its own, and those of blockers.
func (k *Keeper) allHolders(party string) []*tracked {
	holders := slices.Clone(k.incidentsOf(party))
	for _, t := range k.followed {
		if !t.owner.isParty() && len(t.losses) > 0 {
			holders = append(holders, t)
		}
	}
	return holders
}

// lift takes some of a party's losses from where they are. It looks among the loose ones, and in the
// given incidents. Each keeps its field in, which putDown needs.
func (k *Keeper) lift(party string, holders []*tracked, wanted func(*loss) bool) (lifted []*loss) {
	take := func(l *loss) bool {
		if !wanted(l) || l.partyKey() != party {
			return false
		}
		lifted = append(lifted, l)
		return true
	}
	if p := k.parties[party]; p != nil {
		p.loose = slices.DeleteFunc(p.loose, take)
		k.looseCount -= len(lifted)
		if len(p.loose) == 0 {
			delete(k.parties, party)
		}
	}
	for _, t := range holders {
		before := len(t.losses)
		t.losses = slices.DeleteFunc(t.losses, take)
		if len(t.losses) < before {
			t.findLastLoss()
			k.markChanged(t, false)
		}
	}
	return lifted
}

func (t *tracked) findLastLoss() {
	t.lastLoss = 0
	for _, l := range t.losses {
		t.lastLoss = max(t.lastLoss, l.time)
	}
}

// putDown puts lifted losses where they now belong.
func (k *Keeper) putDown(lifted []*loss) {
	for _, l := range lifted {
		from, to := l.in, k.homeOfLoss(l)
		if from != nil && from != to {
			if l.told != "" {
				k.out.Update(incident.Update{Incident: from.id, Object: incident.Object{Ref: l.ref()}, Left: true})
			}
			l.told = ""
			if to == nil {
				from.loosened = append(from.loosened, l)
			} else if from.heir == nil {
				from.heir = to
			}
		}
		k.putLoss(l, to)
	}
}
