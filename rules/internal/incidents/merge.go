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
		heir.closed, heir.expected = t.closed, t.expected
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

// Act takes in what a person has said about an incident. Last is the revision that they saw. An
// action that is not known only brings a new revision.
func (k *Keeper) Act(action incident.Action, mark incident.Mark, last incident.Incident) {
	id := cmp.Or(last.MergedInto, last.ID)
	for range maxRememberedMerge {
		next, merged := k.mergedInto.Get(id)
		if !merged {
			break
		}
		id = next
	}
	if t := k.byID[id]; t != nil {
		setMark(action, &mark, &t.acknowledged, &t.closed, &t.expected)
		before := t.published.Revision
		k.publish(t)
		if t.published.Revision == before {
			k.emit(&t.published)
		}
		return
	}
	// Two people may act on one revision, and the second must not undo the first.
	if known, ok := k.unfollowed.Get(last.ID); ok && known.Revision > last.Revision {
		last = known
	}
	setMark(action, &mark, &last.Acknowledged, &last.Closed, &last.Expected)
	if last.Closed != nil {
		last.State = incident.Closed
	}
	k.emit(&last)
	k.unfollowed.Put(last.ID, last, maxRememberedMerge)
}

// setMark keeps the first acknowledgement, since it shows how soon somebody took the incident on.
func setMark(action incident.Action, mark *incident.Mark, acknowledged, closed, expected **incident.Mark) {
	switch action {
	case incident.Acknowledge:
		*acknowledged = cmp.Or(*acknowledged, mark)
	case incident.Close:
		*closed = mark
	case incident.MarkExpected:
		*expected = mark
	}
}

// emit hands on an incident's next revision.
func (k *Keeper) emit(next *incident.Incident) {
	next.Revision++
	next.UpdatedAt = k.now.UTC()
	k.out.Emit(*next)
}
