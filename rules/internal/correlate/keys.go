package correlate

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	// keepForLateBatches is how long state is kept after it has stopped mattering, in case a batch
	// is retried or forwarded late.
	keepForLateBatches = 10 * record.Minute

	maxKeysPerRule = 10_000
	// maxLoadPerRule bounds a rule's memory. A load of one is the memory of one pending item.
	maxLoadPerRule = 60_000

	never = record.Time(math.MaxInt64)
)

// key is what a rule knows under one value of its key, such as one user or one namespace.
type key struct {
	lastArrival record.Time // when its latest observation arrived
	// ceiling is set if the key counts what an exception covers. It is that exception's upTo.
	ceiling  int
	pending  items     // under a window rule, the items that are in no episode yet
	deadline *deadline // nil under a window rule
	episodes []*episode

	// The rest is not stored.
	name      string
	rule      *ruleState
	load      int
	due       record.Time // when Settle must next look at it
	timers    *timers     // the heap that it is in
	heapIndex int
}

// keyFor finds or makes the key for an observation that has just arrived. The caller must call
// afterObservation when it has changed the key.
func (c *Correlator) keyFor(rs *ruleState, name string) *key {
	k := rs.keys[name]
	if k == nil {
		if len(rs.keys) >= maxKeysPerRule {
			c.evictKeys(rs)
		}
		if rs.keys == nil {
			rs.keys = map[string]*key{}
		}
		k = &key{name: name, rule: rs}
		rs.keys[name] = k
	}
	k.lastArrival = c.now
	return k
}

// afterObservation resets the key's timer, and keeps its rule within its limit.
func (c *Correlator) afterObservation(k *key) {
	c.schedule(k)
	if k.rule.load > maxLoadPerRule {
		c.evictKeys(k.rule)
	}
}

// evictKeys drops the tenth of a rule's keys that matter least: those furthest from firing, and
// among those the oldest. A flood of one-off keys therefore pushes out only its own keys.
//
// Alerts that people were told of long ago may take up half of the table. Past that they go first, or
// no new deadline would last long enough to fire.
func (c *Correlator) evictKeys(rs *ruleState) {
	var staleKeys, staleLoad int
	for _, k := range rs.keys {
		if k.isStale(c.now) {
			staleKeys, staleLoad = staleKeys+1, staleLoad+k.load
		}
	}
	staleGoFirst := staleKeys > maxKeysPerRule/2 || staleLoad > maxLoadPerRule/2
	worth := func(k *key) int {
		if staleGoFirst && k.isStale(c.now) {
			return 0
		}
		return k.worth(c.now)
	}
	keys := slices.SortedFunc(maps.Values(rs.keys), func(a, b *key) int {
		if order := cmp.Or(cmp.Compare(worth(a), worth(b)), cmp.Compare(a.lastArrival, b.lastArrival)); order != 0 {
			return order
		}
		return cmp.Compare(a.name, b.name)
	})
	keys = keys[:(len(keys)+9)/10]
	for _, k := range keys {
		c.drop(k)
	}
	c.out.Evict(rs.Name, len(keys))
}

// isStale reports whether the key's deadline passed over an hour ago, and its alert is still firing.
func (k *key) isStale(now record.Time) bool {
	return k.deadline != nil && k.firing() != nil && now-k.passesAt() > record.Hour
}

// worth is higher the nearer the key is to firing, and highest while it fires.
//
// Time does not settle for a while after an outage, so a burst that is long over may still have its alert
// firing. Such a key has nothing more to count, and must give way to a burst that has only just begun.
func (k *key) worth(now record.Time) int {
	e := k.firing()
	switch {
	case e != nil && (k.deadline != nil || now-e.lastArrival <= k.quietTime()):
		return math.MaxInt
	case k.deadline != nil:
		return len(k.deadline.opens)
	}
	return len(k.pending)
}

// drop forgets a key, and resolves its alerts.
func (c *Correlator) drop(k *key) {
	for _, e := range k.episodes {
		if !e.ended() {
			c.resolve(e, c.now)
		}
	}
	k.leaveTimers()
	k.rule.load -= k.load
	delete(k.rule.keys, k.name)
}

func (c *Correlator) allKeys() []*key { return slices.Concat(c.byArrival, c.byEvents) }

// firing gives the key's latest episode that has not ended, or nil.
func (k *key) firing() *episode {
	for _, e := range slices.Backward(k.episodes) {
		if !e.ended() {
			return e
		}
	}
	return nil
}

// schedule sets a key's timer and its load from its state. It drops a key that holds nothing.
func (c *Correlator) schedule(k *key) {
	var due record.Time
	if k.deadline != nil {
		due = k.deadlineDue(!c.out.LastOnly)
	} else {
		due = k.windowDue()
	}
	if due == 0 {
		c.drop(k)
		return
	}
	load := k.estimateLoad()
	k.rule.load += load - k.load
	k.load = load

	if k.waitsForEvents() {
		c.byEvents.set(k, due)
	} else {
		c.byArrival.set(k, due)
	}
}

// estimateLoad gives the key's memory, in units of one pending item with its observation.
func (k *key) estimateLoad() int {
	const (
		perEpisode        = 8
		earliestPerUnit   = 8 // These items have no observation.
		identitiesPerUnit = 16
		itemsPerUnit      = 4 // Their observations are shared with package facts.
	)
	load := 1 + len(k.pending)
	if k.deadline != nil {
		load += len(k.deadline.opens)
	}
	for _, e := range k.episodes {
		load += perEpisode + len(e.items)/itemsPerUnit + len(e.earliest)/earliestPerUnit + e.distinct.size()/identitiesPerUnit
	}
	return load
}
