package runner

import (
	"context"
	"time"
)

// stall is a gap between polls that means that the process stood still, and took no batches.
const stall = 10 * time.Second

// clock decides when to write a tick, and up to when everything that was sent has arrived.
//
// That is normally now less the grace. It stands still for a while after an outage, because senders
// are then retrying. How late the cluster's events are on top of that is for the engine to work out.
type clock struct {
	settled     time.Time // in the last tick that was written
	polled      time.Time
	interrupted time.Time // when this cluster last went without a holder
	awaited     uint64    // the position of the last tick that was written
	survey      *survey   // nil without access to the cluster
}

// tick journals the time, if the engine has something that waits for it. An idle cluster therefore
// costs no writes.
func (r *run) tick(ctx context.Context, now time.Time) error {
	c := &r.clock
	// This goes by the wall clock, since the monotonic one stops while a machine is suspended.
	if now.Round(0).Sub(c.polled).Abs() > stall {
		c.interrupted = now
	}
	c.polled = now
	// A journal that refuses is reported by /readyz. The runner must go on: only it can make room.
	if r.position < c.awaited || r.Rules.Announce(ctx, r.Journal, r.cluster) != nil {
		return nil //nolint:nilerr // see above
	}
	settled := r.settle(now)
	tick := r.engine.NextTick(r.agreed(now), settled, r.IsFailing)
	if tick == nil {
		return nil
	}
	if err := r.lease.Verify(ctx); err != nil {
		return err
	}
	if position, err := r.Journal.Append(ctx, r.cluster, tick); err == nil {
		c.awaited, c.settled = position, settled
	}
	return nil
}

// tickDueBy reports whether the engine will want a tick by a time, if nothing holds its deadlines back.
func (r *run) tickDueBy(t time.Time) bool {
	then := r.agreed(t)
	return r.engine.NextTick(then, then.Add(-r.Rules.Current().Grace), r.IsFailing) != nil
}

// agreed turns a reading of this replica's clock into the time that the replicas agree on.
func (r *run) agreed(t time.Time) time.Time { return t.Add(r.ClockOffset()).Round(0) }

// settle gives the time up to which everything that was sent has arrived.
func (r *run) settle(now time.Time) time.Time {
	c, grace := &r.clock, r.Rules.Current().Grace
	settled := r.agreed(now).Add(-grace)
	if c.settled.After(r.agreed(now)) {
		c.settled = time.Time{} // It came from a clock that was ahead, perhaps through a checkpoint.
	}
	if now.Sub(c.interrupted) < r.Hold || now.Sub(r.LastOutage()) < r.Hold {
		return c.settled
	}
	// Before a deadline passes, the live cluster is asked whether the namespace is still there.
	if c.survey != nil && r.engine.NextTick(r.agreed(now), settled, r.IsFailing) != nil && len(r.engine.Terminating()) > 0 {
		confirmed := c.survey.confirmed(now)
		if confirmed.IsZero() {
			return c.settled
		}
		settled = r.agreed(confirmed).Add(-grace)
	}
	if settled.Before(c.settled) {
		return c.settled
	}
	return settled
}
