package runner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/internal/panics"
	"github.com/kubewitness/kubewitness/rules"
)

// These bound what a restart must read again.
const (
	checkpointEvery   = 5 * time.Minute
	checkpointBytes   = 32 << 20
	checkpointEntries = 5000
)

var errNoSlot = errors.New("too many other clusters are writing checkpoints")

// saver tracks what the next checkpoint would cover, and the one being written.
type saver struct {
	entries    uint64
	bytes      int
	last       time.Time
	done       chan error // nil unless one is being written
	background *sync.WaitGroup
}

func (s *saver) wait() error {
	if s.done == nil {
		return nil
	}
	err := <-s.done
	s.done = nil
	return err
}

// restore loads the checkpoint and finds how far the outputs had got beyond it.
func (r *run) restore(ctx context.Context) error {
	slots := r.slots(r.loading)
	if err := r.awaitSlot(ctx, slots); err != nil {
		return err
	}
	defer func() { <-slots }()
	var readErr error
	checkpoint, err := r.lease.Load(ctx, func(snapshot io.Reader) error {
		if !r.panics.discardState {
			r.engine, readErr = rules.ReadEngine(snapshot)
		}
		return readErr
	})
	if err != nil && !errors.Is(err, store.ErrCorrupt) {
		return err
	}
	if r.panics.discardState {
		err = errors.New("the state keeps making the engine panic")
	}
	if errors.Is(readErr, rules.ErrNewerFormat) {
		return readErr
	} else if err != nil {
		// To stop here would leave the cluster unwatched for good.
		attributes := []any{"error", err}
		if crash, panicked := errors.AsType[*panics.Error](err); panicked {
			attributes = append(attributes, "stack", crash.Stack)
		}
		r.Damage.Report(r.cluster, "starting afresh: open windows, deadlines and learned routine are lost", attributes...)
	}
	if err != nil || r.engine == nil {
		if r.engine, err = r.newEngine(checkpoint.Settled); err != nil {
			return err
		}
	}
	if r.outputs, err = r.lease.OpenOutputs(ctx); err != nil {
		return err
	}
	r.position, r.changed, r.shrinks = checkpoint.Position, true, r.lease.Shrinks()
	for _, output := range r.outputs {
		r.countFrom = max(r.countFrom, output.Position())
	}
	if err := r.Journal.ContinueAfter(ctx, max(r.position, r.countFrom)); err != nil {
		return err
	}
	if counted, ok := r.counted.Load(r.cluster); ok {
		r.countFrom = max(r.countFrom, counted.(uint64))
	}
	now := time.Now()
	r.saver.last, r.clock = now, clock{settled: checkpoint.Settled, polled: now}
	if r.lease.Inherited {
		r.clock.interrupted = now
		r.Rules.Forget(r.cluster)
	}
	return nil
}

// awaitSlot takes one of a limited number of slots. To wait for other clusters is not to be stalled.
func (r *run) awaitSlot(ctx context.Context, slots chan struct{}) error {
	// Each beat costs the cluster its place in the queue, so there is none within a stop.
	const beatEvery = 2 * stopTime
	for {
		select {
		case slots <- struct{}{}:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(beatEvery):
			r.task.Beat()
		}
	}
}

// checkpointIfDue starts a checkpoint if one is due and a slot is free. The next poll tries again.
func (r *run) checkpointIfDue(ctx context.Context, now time.Time) error {
	if !r.checkpointDue(now) {
		return nil
	}
	slots := r.slots(r.saving)
	select {
	case slots <- struct{}{}:
		return r.checkpoint(ctx, slots)
	default:
		return nil
	}
}

func (r *run) checkpointDue(now time.Time) bool {
	s := &r.saver
	if s.done != nil || s.entries == 0 {
		return false
	}
	// When the journal fills, each cluster frees its part, the larger parts sooner.
	bytes, limit := r.Journal.Size()
	since := now.Sub(s.last)
	crowded := bytes > limit/2 && since > time.Second && (uint64(s.bytes) > limit/64 || since > 20*time.Second)
	return crowded || since >= checkpointEvery || s.entries >= checkpointEntries || uint64(s.bytes) >= min(checkpointBytes, limit/8)
}

// checkpointAndWait returns when a checkpoint of the present state is stored.
func (r *run) checkpointAndWait(ctx context.Context) error {
	if err := r.saver.wait(); err != nil {
		return err
	}
	slots := r.slots(r.saving)
	if err := r.awaitSlot(ctx, slots); err != nil {
		return err
	}
	if err := r.checkpoint(ctx, slots); err != nil {
		return err
	}
	return r.saver.wait()
}

// checkpoint takes a snapshot and commits it in the background. The caller has taken one of the slots,
// which this frees.
func (r *run) checkpoint(ctx context.Context, slots chan struct{}) error {
	s := &r.saver
	defer func() {
		if s.done == nil { // No writing has begun.
			<-slots
		}
	}()
	draft, err := r.takeSnapshot(ctx)
	if err != nil {
		return err
	}
	done, position, entries := make(chan error, 1), r.position, s.entries
	s.entries, s.bytes, s.last, s.done = 0, 0, time.Now(), done
	s.background.Go(func() {
		err := draft.Commit(ctx)
		if err == nil {
			err = r.removeCovered(ctx, position, entries)
		}
		<-slots
		done <- err
	})
	return nil
}

// takeSnapshot drafts a checkpoint of the present state. Nothing before it will be read again, so it
// first stores every output up to here.
func (r *run) takeSnapshot(ctx context.Context) (*store.Draft, error) {
	if err := r.flush(ctx, store.Soon); err != nil {
		return nil, err
	}
	return r.lease.Draft(ctx, store.Checkpoint{Position: r.position, Settled: r.clock.settled}, r.engine.WriteSnapshot)
}

// removeCovered removes what a saved checkpoint has made needless: the checkpoints before it, and so
// many journal entries up to its position. If this is not done, the next checkpoint makes up for it.
func (r *run) removeCovered(ctx context.Context, position, entries uint64) error {
	if err := r.lease.RemoveOldCheckpoints(ctx); err != nil {
		return err
	}
	return r.cursor.Trim(ctx, position, entries)
}

// lastCheckpoint ends a turn. It gives errNoSlot if it left something undone because of the deadline.
//
// A whole fleet stops at once, and to remove old messages NATS must read them into memory. So each
// cluster saves its checkpoint, frees its engine, and goes to the back of the queue to do the removing.
func (r *run) lastCheckpoint(ctx context.Context, deadline time.Time) error {
	if err := r.saver.wait(); err != nil {
		return err
	}
	err := r.inSavingSlot(ctx, deadline, func() error {
		draft, err := r.takeSnapshot(ctx)
		if err != nil {
			return err
		}
		r.engine, r.outputs = nil, nil
		return draft.Commit(ctx)
	})
	if err != nil {
		return err
	}
	return r.inSavingSlot(ctx, deadline, func() error { return r.removeCovered(ctx, r.position, r.saver.entries) })
}

// inSavingSlot does some work once it has a slot. It gives errNoSlot if it has none by the deadline.
func (r *run) inSavingSlot(ctx context.Context, deadline time.Time, work func() error) error {
	waiting, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	slots := r.slots(r.saving)
	if r.awaitSlot(waiting, slots) != nil {
		return cmp.Or(ctx.Err(), errNoSlot)
	}
	defer func() { <-slots }()
	return work()
}
