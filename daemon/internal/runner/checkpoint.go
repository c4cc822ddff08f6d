package runner

import (
	"context"
	"errors"
	"fmt"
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
	checkpoint, err := r.lease.Load(ctx)
	if err != nil && !errors.Is(err, store.ErrCorrupt) {
		return err
	}
	if r.panics.discardState {
		err = errors.New("the state keeps making the engine panic")
	} else if checkpoint.Snapshot != nil {
		r.engine, err = rules.RestoreEngine(checkpoint.Snapshot)
	}
	if errors.Is(err, rules.ErrNewerFormat) {
		return fmt.Errorf("checkpoint: %w", err)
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
	r.position, r.changed = checkpoint.Position, true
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
	if err := r.checkpoint(ctx); err != nil {
		return err
	}
	return r.saver.wait()
}

// checkpoint takes a snapshot and writes it in the background. Nothing before it will be read
// again, so every output up to here must be stored first.
func (r *run) checkpoint(ctx context.Context) error {
	if err := r.flush(ctx, store.Soon); err != nil {
		return err
	}
	snapshot, err := r.engine.Snapshot()
	if err != nil {
		return err
	}
	checkpoint := store.Checkpoint{Position: r.position, Settled: r.clock.settled, Snapshot: snapshot}
	s, done := &r.saver, make(chan error, 1)
	entries := s.entries
	s.entries, s.bytes, s.last, s.done = 0, 0, time.Now(), done
	s.background.Go(func() {
		err := r.lease.Save(ctx, checkpoint)
		if err == nil {
			err = r.cursor.Trim(ctx, checkpoint.Position, entries)
		}
		done <- err
	})
	return nil
}
