package inventory

import (
	"slices"

	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

const (
	tidyEvery = 10 * record.Minute
	// keepKinds is for how long a program is known to make a kind, or to scale a workload.
	keepKinds = 30 * record.Day
)

// Advance moves now on to an entry's time of arrival. Unless the clock has leapt, it forgets what has expired.
func (inv *Inventory) Advance(now record.Time, leapt bool) {
	inv.Now = now
	record.Limit(now, &inv.TidiedAt, &inv.FamiliesTidiedAt)
	if leapt {
		return
	}
	inv.Makers.Age(int64(now), int64(keepKinds))
	inv.Deployed.Age(int64(now), int64(keepKinds))
	inv.Deployers.Age(int64(now), int64(keepKinds))
	inv.Scalers.Age(int64(now), int64(keepKinds))
	if now-inv.FamiliesTidiedAt >= tidyEvery {
		inv.tidyFamilies(now - keepPodEvents)
	}
	// A large inventory is gone through less often, so that the cost for each record stays the same.
	const objectsPerRound = 100_000
	if now-inv.TidiedAt >= tidyEvery*record.Time(1+len(inv.places)/objectsPerRound) {
		inv.TidiedAt = now
		inv.drop(inv.hasExpired)
	}
}

// hasExpired reports whether nothing that is known of an object can matter any more. One that is still there is
// kept, for the day when its namespace goes.
func (inv *Inventory) hasExpired(g *snapshot.Group, o *snapshot.Object) bool {
	quiet, isGone := inv.Now-o.Arrived, o.Gone > o.Made
	switch {
	case quiet <= keepGone:
		return false
	case !isGone:
		return quiet > YoungFor && isReplaceable(g.Resource)
	}
	// A claim in use outlasts its deletion, and its volume is judged by it.
	return quiet > YoungFor || o.EstablishedGone == 0 && g.Resource != claims
}

func (inv *Inventory) drop(unwanted func(*snapshot.Group, *snapshot.Object) bool) {
	before, left := len(inv.Groups), 0
	inv.Groups = slices.DeleteFunc(inv.Groups, func(g *snapshot.Group) bool {
		kept := g.Objects[:0]
		for i := range g.Objects {
			if !unwanted(g, &g.Objects[i]) {
				kept = append(kept, g.Objects[i])
			}
		}
		clear(g.Objects[len(kept):])
		if g.Objects, left = kept, left+len(kept); len(kept) < cap(kept)/2 {
			g.Objects = slices.Clone(kept)
		}
		// That something unnamed was made matters for as long as its namespace is known.
		return len(kept) == 0 && (g.UnnamedAt == 0 || g.Namespace != "" && !inv.isKnownNamespace(g.Namespace))
	})
	if left < len(inv.places) || len(inv.Groups) < before {
		inv.reindex()
		inv.tidyFronts()
	}
}

func (inv *Inventory) isKnownNamespace(name string) bool {
	_, known := inv.places[record.ObjectKey("namespaces", "", name)]
	return known
}

// makeRoom drops the tenth of the objects that were heard of longest ago.
func (inv *Inventory) makeRoom() {
	times := make([]record.Time, 0, len(inv.places))
	for _, g := range inv.Groups {
		for i := range g.Objects {
			times = append(times, g.Objects[i].Arrived)
		}
	}
	slices.Sort(times)
	surplus := len(times) / 10
	cutoff := times[surplus]
	older, _ := slices.BinarySearch(times, cutoff)
	atCutoff := surplus - older
	inv.evict("inventory", surplus)
	inv.ForgotAt = inv.Now
	inv.drop(func(_ *snapshot.Group, o *snapshot.Object) bool {
		if o.Arrived > cutoff || o.Arrived == cutoff && atCutoff == 0 {
			return false
		}
		if o.Arrived == cutoff {
			atCutoff--
		}
		if o.EstablishedGone != 0 && o.Gone > o.Made {
			inv.YoungFrom = max(inv.YoungFrom, o.Gone+YoungFor)
		}
		return true
	})
}
