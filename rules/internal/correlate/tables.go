package correlate

import (
	"slices"

	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/sized"
)

// Tables lists a table for each rule, in their order. They leave out the pending items.
func (c *Correlator) Tables() []sized.Table {
	const perKey, perLoad, perEpisode = 60, 130, 5000
	tables := make([]sized.Table, len(c.rules))
	for _, rs := range c.rules {
		bytes := 0
		for _, k := range rs.keys {
			bytes += perKey + (k.load-len(k.pending))*perLoad + len(k.episodes)*perEpisode
		}
		tables[rs.order] = sized.Table{Bytes: bytes, Worth: sized.Dear, Shrink: func() int { c.shrink(rs); return 0 }}
	}
	return append(tables, sized.Table{Worth: sized.Spare, Shrink: func() int {
		// These would have expired by now, had they arrived when they happened.
		return c.dropPending(func(k *key) int { return k.pendingBefore(k.keepPending()) })
	}})
}

// Pending is the table of the items that are in no alert. Each key gives up its oldest quarter, but none of its
// shortest window, so a burst still fires. An item's size includes a part of its observation, which others share.
func (c *Correlator) Pending() sized.Table {
	items := 0
	for _, k := range c.byArrival {
		items += len(k.pending)
	}
	return sized.Table{Bytes: items * 110, Shrink: func() int {
		return c.dropPending(func(k *key) int { return min((len(k.pending)+3)/4, k.pendingBefore(k.quietTime())) })
	}}
}

// pendingBefore counts the pending items that are more than a span before the latest.
func (k *key) pendingBefore(span record.Time) int {
	return k.pending.firstAfter(k.pending[len(k.pending)-1].time - span - 1)
}

// dropPending drops so many of each key's oldest pending items.
func (c *Correlator) dropPending(count func(*key) int) (dropped int) {
	for _, k := range c.allKeys() {
		if len(k.pending) > 0 {
			n := count(k)
			k.pending, dropped = slices.Clone(k.pending[n:]), dropped+n
			c.schedule(k)
		}
	}
	return dropped
}

// shrink first lets a rule's largest alerts stand as they are, and only then drops keys.
func (c *Correlator) shrink(rs *ruleState) {
	const worthDropping = 100
	before := rs.load
	for _, k := range rs.keys {
		for _, e := range k.episodes {
			if len(e.items) >= worthDropping {
				c.out.Evict("corrections", len(e.items))
				e.items, e.tooLargeToRevise = nil, true
				c.schedule(k)
			}
		}
	}
	if rs.load == before {
		c.evictKeys(rs)
		rs.keys = sized.Compact(rs.keys)
	}
}
