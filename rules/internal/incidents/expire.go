package incidents

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	// keepLoose covers the longest built-in window and the time by which an incident reaches back from it.
	keepLoose = 30*record.Minute + reach
	// followFor is for how long after its last news an incident is followed. One that is only info
	// is kept just for as long as it could take in more.
	followFor     = record.Day
	followInfoFor = record.Hour
	// actionDelay is well above the time that someone's action takes from the admin port to the engine.
	actionDelay = 10 * record.Minute

	maxLoose         = 30_000
	maxFollowed      = 2000
	maxLossesPerEach = incident.MaxObjects
	// roomForGrave is the part of a full incident that is kept for what ranks above pods.
	roomForGrave           = maxLossesPerEach / 10
	maxLossesBesideLargest = 50_000
	maxMembersPerEach      = 1000
	maxRememberedMerge     = 4096
)

// expire forgets the losses and the incidents that are too old.
func (k *Keeper) expire() {
	k.creates.Age(int64(k.now), int64(keepCreates))
	k.mergedInto.Age(int64(k.now), int64(followFor))
	k.unfollowed.Age(int64(k.now), int64(record.Hour))
	for key := range k.parties {
		k.dropLoose(key, func(l *loss) bool { return l.arrived < k.now-keepLoose })
	}
	for _, t := range slices.Clone(k.followed) {
		if t.hasExpired(k.now) {
			k.forget(t)
		}
	}
}

// hasExpired reports whether an incident need no longer be followed. It runs for every incident every
// minute, so it looks at an incident's alerts only when it must.
func (t *tracked) hasExpired(now record.Time) bool {
	quiet := now - t.touched
	if quiet <= followInfoFor || t.isFiring() {
		return false
	}
	return quiet > followFor || !slices.ContainsFunc(t.members, func(m *member) bool { return m.Severity != alert.Info })
}

func (k *Keeper) dropLoose(key string, drop func(*loss) bool) {
	p := k.parties[key]
	p.loose = slices.DeleteFunc(p.loose, func(l *loss) bool {
		if !drop(l) {
			return false
		}
		k.byObject.remove(l)
		k.looseCount--
		return true
	})
	if len(p.loose) == 0 {
		delete(k.parties, key)
	}
}

// evictLoose makes room among the loose losses. Each party loses its oldest, in step with how many it
// has, so that a busy account cannot push out the few of someone else's. This is not reported as an
// eviction: on a busy cluster it is the usual way in which loose losses end.
func (k *Keeper) evictLoose(isCrowd bool) {
	const share = 4
	for key, p := range k.parties {
		surplus := len(p.loose) / share
		if isCrowd && p.loose[0].arrived < k.now {
			surplus = max(surplus, 1) // A crowd of parties with a loss or two each must shrink too.
		}
		k.dropLoose(key, func(*loss) bool { surplus--; return surplus >= 0 })
	}
}

// keepWithinLimit stops following the incidents that matter least, if there are too many or they hold too much.
func (k *Keeper) keepWithinLimit() {
	if k.looseCount > maxLoose {
		k.evictLoose(len(k.parties) > maxLoose/8)
	}
	switch losses := len(k.byObject) - k.looseCount; {
	case len(k.followed) > maxFollowed:
		k.forgetLeast(0)
	case losses > maxLossesBesideLargest && losses-k.largestIncident() > maxLossesBesideLargest:
		k.forgetLeast(losses / len(k.followed)) // To drop the small ones would make no room.
	}
}

// forgetLeast stops following the tenth that matter least of the incidents that have at least so many losses.
func (k *Keeper) forgetLeast(leastLosses int) {
	worth := map[*tracked]int{}
	for _, t := range k.followed {
		if len(t.losses) < leastLosses {
			continue
		}
		worth[t] = t.severity().Rank()
		// After an outage, alerts go on firing until time settles. Those that have gone quiet must not
		// outrank an incident that is still growing.
		// Nor must what has been stuck for days outrank a newcomer that is graver.
		isNewlyStuck := slices.ContainsFunc(t.members, func(m *member) bool { return m.End == 0 && m.Overdue != 0 && k.now-m.Overdue < followFor })
		if isNewlyStuck || !t.hasOpenDeadline() && t.isFiring() && k.now-t.touched <= stopsAfter {
			worth[t] += alert.Critical.Rank()
		}
	}
	all := slices.SortedFunc(maps.Keys(worth), func(a, b *tracked) int {
		return cmp.Or(cmp.Compare(worth[a], worth[b]), cmp.Compare(a.touched, b.touched), cmp.Compare(a.id, b.id))
	})
	for _, t := range all[:(len(all)+9)/10] {
		if t.severity() != alert.Info {
			k.out.Evict("incidents", 1)
		}
		k.forget(t)
	}
}

// largestIncident gives the most losses that one incident holds.
func (k *Keeper) largestIncident() (losses int) {
	for _, t := range k.followed {
		losses = max(losses, len(t.losses))
	}
	return losses
}

// forget stops following an incident. Its last revision does not say that it is ongoing, since no
// later one could correct that.
func (k *Keeper) forget(t *tracked) {
	t.gone = true
	k.publish(t)
	// Someone's action on an earlier revision may still be on its way, and must build on this one.
	if !k.out.LastOnly && k.now-record.At(t.published.UpdatedAt) < actionDelay {
		k.unfollowed.Put(t.id, t.published, maxRememberedMerge)
	}
	for _, l := range t.losses {
		k.byObject.remove(l)
	}
	for _, m := range t.members {
		k.unindexMember(m)
	}
	k.unfollow(t)
}

// unfollow takes an incident out of the lists.
func (k *Keeper) unfollow(t *tracked) {
	t.gone = true
	k.followed = without(k.followed, t)
	delete(k.byID, t.id)
	removeFrom(k.byOwner, t.owner, t)
}

// Rewind brings stored times back to now, after a clock that was ahead has been corrected.
func (k *Keeper) Rewind(now record.Time) {
	record.Limit(now, &k.now, &k.settled, &k.expiredAt)
	for _, p := range k.parties {
		rewindLosses(p.loose, now)
	}
	for _, t := range k.followed {
		rewindLosses(t.losses, now)
		for _, m := range t.members {
			record.Limit(now, &m.Start, &m.End, &m.Overdue, &m.Share.First, &m.Share.Last)
		}
		t.forgetBounds()
		t.origins.from = min(t.origins.from, now)
		record.Limit(now, &t.lastLoss, &t.lossArrived, &t.touched, &t.publishedAt, &t.coversUntil)
		if t.lastLoss != 0 {
			k.expectStop(t)
		}
	}
}

func rewindLosses(losses []*loss, now record.Time) {
	for _, l := range losses {
		record.Limit(now, &l.time, &l.arrived)
		if l.knownAftermath != nil {
			record.Limit(now, &l.knownAftermath.backAt)
		}
	}
}

func without[T comparable](list []T, element T) []T {
	if i := slices.Index(list, element); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}

// removeFrom takes an element out of one of a map's lists, and the list out of the map if it is then empty.
func removeFrom[K, T comparable](lists map[K][]T, key K, element T) {
	if rest := without(lists[key], element); len(rest) > 0 {
		lists[key] = rest
	} else {
		delete(lists, key)
	}
}
