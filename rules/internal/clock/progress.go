package clock

import "github.com/kubewitness/kubewitness/rules/internal/record"

const (
	// A cluster is steady once new events have come for steadyAfter, with no gap longer than steadyGap
	// and its sources' usual delay. Every running control plane is steady under the generated policy.
	steadyAfter = 2 * record.Minute
	steadyGap   = record.Minute
	// backfillPause is how long after a batch of older events the next such batch is waited for.
	backfillPause = 10 * record.Second
)

// progress is how far a cluster's events have got: its latest event's time, plus the time that has
// passed since that event arrived.
//
// For example, a forwarder is 15 minutes behind. At 12:15 it brings a namespace's deletion from 12:00.
// At 12:16 progress is 12:01, so a deadline of 10 minutes passes at 12:25, and not at once.
//
// Counting the time that has passed assumes that nothing happened in it. That is wrong if the source
// has stalled, so the count stops when the cluster is silent. A steady cluster is never quiet for
// long, so for it nothing is assumed, and only a newer event moves progress on.
type progress struct {
	latest  record.Time // zero until the first event
	arrived record.Time // when the latest event arrived
	// steadySince is when the current run of arrivals without a long gap began.
	steadySince record.Time
	// wasAhead is set if the last batch had an event from the future.
	wasAhead bool
	// backfill is the newest time in the last batch of older events, which came at backfillArrived.
	backfill, backfillArrived record.Time
}

// Hear takes in a batch or a heartbeat from a live cluster, after Advance. NewestUnseen is the time
// of its newest record that was neither a repeat nor too old to matter, or zero.
func (c *Clock) Hear(e *record.Entry, newestUnseen record.Time) {
	c.noteSource(e)
	newest := e.Latest
	for i := range e.Records {
		newest = max(newest, e.Records[i].Time)
	}
	p := &c.progress
	// One batch from the future has a bad timestamp in it, and tells nothing. Two in a row show that
	// the cluster's clock is ahead, and then its events count at their arrival.
	ahead := newest > c.now+tolerance
	isOutlier := ahead && !p.wasAhead
	p.wasAhead = ahead
	if newest == 0 || ahead {
		newest = c.now
	}
	switch {
	case isOutlier:
	case newest > p.latest:
		if c.now-p.arrived > steadyGap+c.usualDelay() {
			p.steadySince = c.now
		}
		p.latest, p.arrived = min(newest, c.now), c.now
	case newestUnseen != 0 && newest < p.latest-tolerance:
		p.backfill, p.backfillArrived = newest, c.now
	}
}

// reached gives the event time up to which the log is complete, if all that arrived by settled is in.
func (p *progress) reached(now, settled, silentAfter record.Time) record.Time {
	if p.latest == 0 {
		return settled // Only the live cluster's lists can have opened a deadline, and they are never late.
	}
	passed := settled - p.arrived
	switch {
	case silentAfter == 0:
	case p.arrived-p.steadySince >= steadyAfter:
		passed = min(passed, 0)
	default:
		passed = min(passed, silentAfter)
	}
	reached := p.latest + passed
	// While older events are being filled in, what closes their deadlines may be in the next batch.
	if now < p.backfillArrived+backfillPause {
		reached = min(reached, p.backfill)
	}
	return reached
}

func (p *progress) rewind(now record.Time) {
	record.Limit(now, &p.latest, &p.arrived, &p.steadySince, &p.backfill, &p.backfillArrived)
}
