package correlate

import (
	"slices"

	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// This file keeps a key's pending items within bounds.

// pendingRoom is how many pending items the key can hold.
func (k *key) pendingRoom() int {
	room := 1000
	for _, t := range k.thresholds() {
		room = max(room, 3*t.Count)
	}
	return room
}

// keepPending is how long an item stays pending after its arrival.
func (k *key) keepPending() record.Time { return k.longestWindow() + keepForLateBatches }

// expirePending drops the items that have been pending for too long, once the earliest has.
func (k *key) expirePending(now record.Time) {
	cutoff := now - k.keepPending()
	if len(k.pending) > 0 && k.pending[0].arrived < cutoff {
		k.pending = slices.DeleteFunc(k.pending, func(it item) bool { return it.arrived < cutoff })
	}
}

// dropRedundantRepeat keeps a client's retries from filling the list. If the new item is the third
// copy within the quiet time, the middle copy is dropped: any window that holds the middle one also
// holds the first or the last, so no count changes.
func (k *key) dropRedundantRepeat(it *item) {
	from, to := k.pending.indexes(it.time-k.quietTime(), it.time)
	middle := -1
	for i := to - 1; i >= from; i-- {
		if !it.repeats(&k.pending[i]) {
			continue
		}
		if middle >= 0 {
			k.pending.remove(middle, middle+1)
			return
		}
		middle = i
	}
}

func (it *item) repeats(earlier *item) bool {
	return earlier.identity == it.identity && earlier.uid == it.uid && earlier.weight == it.weight && !earlier.atOnce &&
		earlier.observation.Request.Actor.ID == it.observation.Request.Actor.ID
}

// evictPending drops the pending item that is furthest in time from t. That counts as an eviction
// only if the item could have shared a window with t.
func (c *Correlator) evictPending(k *key, t record.Time) {
	furthest, last := 0, len(k.pending)-1
	if k.pending[last].time-t > t-k.pending[0].time {
		furthest = last
	}
	distance := k.pending[furthest].time - t
	if max(distance, -distance) <= k.longestWindow() {
		c.out.Evict(k.rule.Name, 1)
	}
	k.pending.remove(furthest, furthest+1)
}
