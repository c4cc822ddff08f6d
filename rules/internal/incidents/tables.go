package incidents

import (
	"cmp"
	"slices"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/sized"
)

// perLoss includes the loss's request.
const perLoss = 300

// Loose is the table of the losses that are in no incident. Each party gives up its oldest quarter.
func (k *Keeper) Loose() sized.Table {
	return sized.Table{Bytes: k.looseCount * perLoss, Shrink: k.compacting(func() { k.evictLoose(true) })}
}

func (k *Keeper) compacting(drop func()) func() int {
	return func() int {
		drop()
		k.byObject = sized.Compact(k.byObject)
		return 0
	}
}

// Tables lists the keeper's other tables.
func (k *Keeper) Tables() []sized.Table {
	const perIncident, perMember = 3500, 900
	losses, members := 0, 0
	for _, t := range k.followed {
		losses, members = losses+len(t.losses), members+len(t.members)
	}
	return []sized.Table{
		{Bytes: losses * perLoss, Worth: sized.Dear, Shrink: k.compacting(k.unlistLeast)},
		{Bytes: len(k.followed)*perIncident + members*perMember, Worth: sized.Dear, Shrink: k.compacting(func() { k.forgetLeast(0) })},
		sized.Of("", &k.creates, 50), sized.Of("", &k.mergedInto, 100), sized.Of("", &k.unfollowed, perIncident),
	}
}

// HasLoud reports whether people have been told of an incident that is not over.
func (k *Keeper) HasLoud() bool {
	return slices.ContainsFunc(k.followed, func(t *tracked) bool {
		return t.severity() != alert.Info && t.published.State != incident.Recovered && t.published.State != incident.Closed
	})
}

// unlistLeast has the largest incident count a quarter of its losses, those easiest to get back, and no longer follow them.
// One that is only info counts as much larger than it is.
func (k *Keeper) unlistLeast() {
	size := func(t *tracked) int {
		if t.severity() == alert.Info {
			return 16 * len(t.losses)
		}
		return len(t.losses)
	}
	t := slices.MaxFunc(k.followed, func(a, b *tracked) int { return cmp.Compare(size(a), size(b)) })
	slices.SortStableFunc(t.losses, func(a, b *loss) int { return cmp.Compare(rankOf(a), rankOf(b)) })
	kept := len(t.losses) * 3 / 4
	for _, l := range t.losses[kept:] {
		t.countUnlisted(l)
		k.byObject.remove(l)
	}
	k.out.Evict("incident-objects", len(t.losses)-kept)
	t.losses = slices.Clone(t.losses[:kept])
	k.markChanged(t, false)
}
