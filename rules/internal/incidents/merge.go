package incidents

import (
	"cmp"
	"slices"

	"github.com/kubewitness/kubewitness/rules/incident"
)

// mergeEmptied ends the incidents whose alerts have all moved or been withdrawn.
func (k *Keeper) mergeEmptied() {
	// Merging one can change another, which adds it to the list.
	for i := 0; i < len(k.changed); i++ {
		t := k.changed[i]
		if t.gone || t.isLive() {
			continue
		}
		lifted := t.losses
		t.losses, t.lastLoss = nil, 0
		k.putDown(lifted)
		heir := cmp.Or(t.heir, t.homeOfLoosened())
		for hops := 0; heir != nil && heir.gone && hops < len(k.changed); hops++ {
			heir = heir.heir
		}
		if heir != nil && heir != t && !heir.gone {
			k.merge(t, heir)
		} else if len(t.members) == 0 {
			k.forget(t)
		}
	}
}

// homeOfLoosened gives the incident that has taken in one of the losses that this one let go, or nil. A
// revision moves losses before it moves alerts, so their new party may have had no incident at that point.
func (t *tracked) homeOfLoosened() *tracked {
	for _, l := range t.loosened {
		if l.in != nil && l.in != t {
			return l.in
		}
	}
	return nil
}

// merge hands an emptied incident over to its heir. If people know only of the emptied one, the heir
// goes on under that ID, so that they see one incident change and not two.
func (k *Keeper) merge(t, heir *tracked) {
	for _, m := range slices.Clone(t.members) {
		k.move(m, heir)
	}
	heir.acknowledged = cmp.Or(heir.acknowledged, t.acknowledged)
	k.unfollow(t)
	k.markChanged(heir, true)

	if heir.published.Revision == 0 && !heir.named {
		delete(k.byID, heir.id)
		heir.id, k.byID[t.id] = t.id, heir
		heir.published, heir.notified, heir.named = t.published, t.notified, true
		heir.closed, heir.expected, heir.coversUntil = t.closed, t.expected, t.coversUntil
		return
	}
	k.mergedInto.Put(t.id, heir.id, maxRememberedMerge)
	last := t.published
	if last.Revision == 0 {
		last = k.render(t).Incident
	}
	last.MergedInto, last.Removed, last.StillGone, last.Unknown = heir.id, map[string]int{}, map[string]int{}, nil
	last.Losses, last.Stuck, last.NextSteps = []incident.Object{}, nil, nil
	if last.State == incident.Ongoing {
		last.State, last.EndsAt = incident.Stopped, k.now.UTC()
	}
	k.emit(&last)
}

// emit hands on an incident's next revision.
func (k *Keeper) emit(next *incident.Incident) {
	next.Revision++
	next.UpdatedAt = k.now.UTC()
	k.out.Emit(*next)
}
