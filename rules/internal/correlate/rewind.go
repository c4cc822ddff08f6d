package correlate

import (
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Rewind moves now back, after a clock that was ahead has been found out. Whatever was stamped with a
// later time is taken to have happened now, so that nothing waits for that time to come round.
func (c *Correlator) Rewind(now record.Time) {
	c.now = now
	for _, k := range c.allKeys() {
		record.Limit(now, &k.lastArrival)
		k.pending.rewind(now)
		if d := k.deadline; d != nil {
			record.Limit(now, &d.closedAt)
			d.opens.rewind(now)
			d.latest = rewound(d.latest, now)
		}
		for _, e := range k.episodes {
			record.Limit(now, &e.start, &e.last, &e.end, &e.lastArrival, &e.publishedAt)
			e.earliest.rewind(now)
			e.items.rewind(now)
			e.latest = rewound(e.latest, now)
		}
		c.schedule(k)
	}
}

func (list items) rewind(now record.Time) {
	for i := range list {
		it := &list[i]
		record.Limit(now, &it.time, &it.arrived)
		it.observation = rewound(it.observation, now)
	}
}

// rewound gives an observation that is no later than now. Rules share observations, so it makes a copy.
func rewound(o *facts.Observation, now record.Time) *facts.Observation {
	if o == nil || o.Time <= now {
		return o
	}
	copied := *o
	copied.Time = now
	return &copied
}
