package fleet

import (
	"slices"
	"time"
)

const (
	// clockTolerance is how far a replica's clock may be from the others' before it is corrected.
	clockTolerance = 10 * time.Second
	// offsetJitter is how well two beats in a row must agree on an offset for it to be believed.
	offsetJitter = beatEvery / 2
)

// peerClock is how far another replica's clock is ahead of this one's.
type peerClock struct {
	offset   time.Duration
	measured time.Duration // by the last beat
}

// after gives the clock after one more beat. Beats that were held up in a queue come all at once, so
// each gives another offset, and none of those is believed.
func (c peerClock) after(sent, heard time.Time) peerClock {
	if sent.IsZero() {
		return c // An earlier release does not tell the time.
	}
	measured := sent.Sub(heard)
	if (measured - c.measured).Abs() < offsetJitter {
		c.offset = measured
	}
	c.measured = measured
	return c
}

// ClockOffset is what to add to this replica's clock to get the time that the replicas agree on.
// Whatever is stamped on a journal entry should use that time. It is zero unless this clock is wrong.
func (f *Fleet) ClockOffset() time.Duration { return time.Duration(f.clockOffset.Load()) }

// agreeOnTime updates the offset from the members' clocks, and reports whether this replica's clock has
// just been found to be wrong.
func (f *Fleet) agreeOnTime() (foundWrong bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	offsets := []time.Duration{0}
	for id, m := range f.members {
		if id != f.id {
			offsets = append(offsets, m.clock.offset)
		}
	}
	offset := agreedOffset(offsets)
	before := f.clockOffset.Swap(int64(offset))
	return before == 0 && offset != 0
}

// agreedOffset gives the median. Of two middle clocks it takes the earlier: a clock that is behind only
// makes events count at their arrival, while one that is far ahead makes them too old to alert on.
func agreedOffset(offsets []time.Duration) time.Duration {
	slices.Sort(offsets)
	median := offsets[(len(offsets)-1)/2]
	if median.Abs() < clockTolerance {
		return 0
	}
	return median
}
