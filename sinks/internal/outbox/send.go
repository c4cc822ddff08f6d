package outbox

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
	"github.com/kubewitness/kubewitness/sinks/internal/state"
)

const (
	// An attempt under way at a stop gets this long, since one cut short may have to be repeated.
	stopGrace = 3 * time.Second
	// After a failure the destination rests this long, unless it asked for more. The delivery that
	// failed waits longer each time, but on its own, since the fault may lie with it alone.
	restAfterFailure = time.Second
)

// serve makes one destination's deliveries, one at a time, until ctx ends or the store fails.
func (o *Outbox) serve(ctx context.Context, to *destination, sink Sink) error {
	log := outageLog{log: o.env.Log.With("route", to.name), seen: map[string]bool{}}
	for ctx.Err() == nil {
		d := o.next(to, time.Now())
		if d == nil {
			delivery.Sleep(ctx, poll)
			continue
		}
		began := time.Now()
		result := o.try(ctx, sink, d)
		if errors.Is(result, state.ErrStale) {
			return result
		}
		recovered, err := o.finish(ctx, to, d, result, time.Now())
		if err != nil {
			return err
		}
		if madeNoCall(result) || result != nil && ctx.Err() != nil {
			continue
		}
		o.env.Metrics.Observe(o.settings.Name, time.Since(began))
		if result == nil {
			o.env.Metrics.Count(o.settings.Name, delivery.Sent, 1)
		} else {
			failure := delivery.Classify(result)
			o.env.Metrics.Count(o.settings.Name, failure.Result, 1)
			log.failed(failure, d.Incident.ID)
		}
		if recovered {
			log.recovered()
		}
	}
	return ctx.Err()
}

func (o *Outbox) try(ctx context.Context, sink Sink, d *Delivery) error {
	call, cancel := context.WithTimeout(context.WithoutCancel(ctx), o.settings.Timeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })
	defer stop()
	return sink.Send(call, d)
}

func madeNoCall(result error) bool {
	_, later := errors.AsType[*laterError](result)
	return later || errors.Is(result, ErrNothingToSend)
}

// finish records Send's result. It reports whether a delivery that had failed has now got through.
func (o *Outbox) finish(ctx context.Context, to *destination, d *Delivery, result error, now time.Time) (recovered bool, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	later, putOff := errors.AsType[*laterError](result)
	done := result == nil || errors.Is(result, ErrNothingToSend) || delivery.IsDropped(result)
	switch {
	case madeNoCall(result):
		if d.Reason != News {
			o.sharedTurn = time.Time{} // The turn was not used.
		}
	case done:
		to.notBefore = now.Add(o.settings.Pace)
	default:
		to.notBefore = now.Add(max(delivery.Classify(result).After, restAfterFailure))
		to.patientSince = now
	}
	recovered = result == nil && d.progress.failures > 0
	if recovered {
		to.endOutage()
	}

	// The delivery's own entry holds the attempt, so it is stored last: a crash half way then
	// repeats only this step.
	if d.arrived {
		if err := o.finishIncluded(ctx, to, d.Unsure); err != nil {
			return false, err
		}
	}
	for _, one := range append(d.included, d) {
		if !one.current() {
			continue
		}
		p := one.progress
		before := *p
		p.memo = one.memo
		switch {
		case done:
			p.told, p.attempt, p.failures, p.lastTried = one.Now, nil, 0, now
			p.followUp, p.followUpAt = !one.followUpAt.IsZero(), one.followUpAt
			to.watched[one.Key] = one.entry
		case putOff:
			p.attempt, p.notBefore = one.Unsure, later.at
		case one == d:
			p.attempt, p.notBefore = d.stillUnsure(result, now), now.Add(delivery.Backoff(p.failures))
			p.failures++
		}
		if p.told == before.told && p.attempt == before.attempt && p.followUp == before.followUp && bytes.Equal(p.memo, before.memo) {
			continue
		}
		if err := o.save(ctx, one.entry); err != nil {
			return false, err
		}
	}
	return recovered, nil
}

// stillUnsure gives the attempt whose outcome is unknown after Send has failed, or nil.
func (d *Delivery) stillUnsure(result error, now time.Time) *Attempt {
	if d.claimed == nil || !delivery.MayHaveArrived(result) {
		return d.Unsure
	}
	ended := *d.claimed
	ended.Until = now.Add(settle)
	return &ended
}

// finishIncluded records what an unsure call, now known to have arrived, told of other entries.
func (o *Outbox) finishIncluded(ctx context.Context, to *destination, arrived *Attempt) error {
	for key, told := range arrived.included {
		e := o.entries[key]
		if e == nil || e.progress[to.name] == nil {
			continue
		}
		e.progress[to.name].told = told
		if err := o.save(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

// endOutage lets every delivery that failed go again at once, in the usual order. One retry that
// gets through shows that the fault was the destination's.
func (to *destination) endOutage() {
	for _, e := range to.watched {
		if p := e.progress[to.name]; p != nil && p.failures > 0 {
			p.failures, p.notBefore = 0, time.Time{}
		}
	}
}

// outageLog logs an outage once, and each different permanent error in it once.
type outageLog struct {
	log  *slog.Logger
	seen map[string]bool
}

func (l outageLog) failed(f *delivery.Failure, incident string) {
	const mostErrors = 16
	switch {
	case f.Result == delivery.Dropped:
		l.log.Error("a message was refused for its content and is given up", "incident", incident, "error", f.Err)
	case f.Result == delivery.Permanent && !l.seen[f.Error()] && len(l.seen) < mostErrors:
		l.seen[f.Error()] = true
		l.log.Error("delivery is refused until its set-up is mended; alerts are kept", "incident", incident, "error", f.Err)
	case len(l.seen) == 0:
		l.seen[""] = true
		l.log.Warn("delivery failed; alerts are kept and will be retried", "error", f.Err)
	}
}

func (l outageLog) recovered() {
	l.log.Info("delivery works again")
	clear(l.seen)
}
