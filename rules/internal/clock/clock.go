// Package clock works out, from the journal alone, what time it is for one cluster's engine.
//
// It keeps two times apart. Now is when the latest entry arrived, by a replica's clock (clock.go).
// Progress is how far the cluster's own events have got, which may be well behind now (progress.go).
// A tick turns both into settled times, before which no more events are expected.
//
// These always hold:
//
//   - Nothing here reads a real clock, so reading the journal again gives the same times.
//   - No single entry can stop time, however wrong its timestamps are.
//   - Progress is never ahead of now.
package clock

import "github.com/kubewitness/kubewitness/rules/internal/record"

// tolerance is how far two times may disagree before one of them is taken to be wrong. Entries are
// stamped before they are stored, so some seconds of disorder are normal.
const tolerance = record.Minute

// Clock is one cluster's time. The zero value is ready for use.
type Clock struct {
	now record.Time
	// leaptFrom is what now was before the last entry, if that entry moved it by more than the tolerance.
	leaptFrom record.Time
	// doubted is set if the last entry arrived well before now, so that now may be wrong.
	doubted  bool
	progress progress
	sources  []source

	// silentAfter is how long a cluster may send nothing before it counts as silent. It comes with the
	// rules. Zero means that it never does.
	silentAfter record.Time
}

// Settled holds the times before which no more events are expected. Zero means that nothing has settled.
type Settled struct {
	// Arrival is for whatever is measured from an entry's arrival: the wait for a cause, the end of an
	// alert, the expiry of state, and the silence of a cluster.
	Arrival record.Time
	// Events is for deadlines, which are measured from an event's own time.
	Events record.Time
}

// Now is when the latest entry arrived.
func (c *Clock) Now() record.Time { return c.now }

// SetSilentAfter says how long a cluster may send nothing before its deadlines wait. Zero means for ever.
func (c *Clock) SetSilentAfter(span record.Time) { c.silentAfter = span }

// IsAheadOf reports whether now is so far ahead of a replica's clock that one of the two is wrong.
// That replica should then write ticks, which settle the matter.
func (c *Clock) IsAheadOf(t record.Time) bool { return t != 0 && t < c.now-tolerance }

// IsLeap reports whether an entry moves now so far on that it may come from a wrong clock. The engine's
// parts let nothing expire on such an entry. They do so on the next, unless that brings now back.
func IsLeap(from, to record.Time) bool { return from != 0 && to-from > record.Hour }

// Advance moves now on to an entry's arrival. It reports whether now has had to go back instead.
//
// An entry from well before now is either wrong itself, or shows that an earlier entry came from a
// clock that was ahead. Now goes back only when two entries agree against it. They may be those on
// either side of a leap:
//
//	entry   arrived       now           what happens
//	batch   Mon 12:00     Mon 12:00
//	batch   Tue 12:00     Tue 12:00     It cannot be told from a day of downtime.
//	batch   Mon 12:01     Mon 12:01     Now goes back, and the engine's parts must rewind.
//
// If the clock was ahead for longer, the first entry from before now only raises a doubt. Now goes back
// if the next is a tick that says the same, because ticks come from the replica that runs the engine.
func (c *Clock) Advance(e *record.Entry) (rewound bool) {
	leaptFrom, doubted := c.leaptFrom, c.doubted
	c.leaptFrom, c.doubted = 0, false
	switch {
	case !c.IsAheadOf(e.Arrived):
		if e.Arrived > c.now+tolerance {
			c.leaptFrom = c.now
		}
		c.now = max(c.now, e.Arrived)
	case leaptFrom != 0 && e.Arrived >= leaptFrom-tolerance:
		c.rewind(max(e.Arrived, leaptFrom))
		return true
	case doubted && e.IsTick():
		c.rewind(e.Arrived)
		return true
	default:
		c.doubted = true
	}
	return false
}

func (c *Clock) rewind(now record.Time) {
	c.now = now
	c.progress.rewind(now)
	for i := range c.sources {
		record.Limit(now, &c.sources[i].lastArrival)
	}
}

// Settled gives the times that a tick settles.
func (c *Clock) Settled(tick *record.Entry) Settled {
	if tick.Deadlines == record.AtSettled || tick.Settled == 0 {
		return Settled{Arrival: tick.Settled, Events: tick.Settled}
	}
	arrival := tick.Settled - c.usualDelay()
	if tick.Deadlines == record.OnHold {
		return Settled{Arrival: arrival}
	}
	return Settled{Arrival: arrival, Events: c.progress.reached(tick.Arrived, arrival, c.silentAfter)}
}
