package runner

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/daemon/internal/fleet"
	"github.com/kubewitness/kubewitness/internal/panics"
	"github.com/kubewitness/kubewitness/rules"
)

// A panic leaves the engine half changed, so that engine is dropped and never checkpointed. The
// runner starts again from the last checkpoint, and leaves out the entry that caused the panic.
//
// Say that the checkpoint is at 100, and entry 104 panics. The next run applies 101 to 103, leaves
// out 104, and checkpoints at once, so that no replica meets 104 again. Only that entry is lost.
//
// The fault may also lie in the state, and then every tick or batch would be lost in turn. So if
// entries that a new engine can take keep panicking, the state is given up.

const (
	// The state is given up when it has been to blame for maxStatePanics within statePanicWindow.
	maxStatePanics   = 5
	statePanicWindow = 10 * time.Minute
)

// panicHistory is what one cluster's next run must know of the panics before it.
type panicHistory struct {
	badEntry     uint64      // the position to leave out, or zero
	blamedState  []time.Time // when the state was to blame, within the window
	discardState bool
}

// correlate is the work of a cluster's job.
func (shared *Runner) correlate(ctx context.Context, turn fleet.Turn) error {
	stored, _ := shared.panicHistories.LoadOrStore(turn.Lease.Name, &panicHistory{})
	history := stored.(*panicHistory)
	for {
		r := shared.newRun(turn.Lease, history)
		err := r.runUntilStopped(ctx, turn)
		crash, panicked := errors.AsType[*panics.Error](err)
		if !panicked {
			return err
		}
		r.notePanic(crash)
		if r.applying == nil {
			// With no entry to leave out, the same may happen again. The fleet tries after a pause.
			return err
		}
	}
}

func (r *run) notePanic(crash *panics.Error) {
	if r.applying == nil {
		r.Damage.Report(r.cluster, "the correlator panicked; going back to the last checkpoint", "panic", crash.Value, "stack", crash.Stack)
	} else {
		r.panics.badEntry = r.applying.Position
		r.Damage.Report(r.cluster, "the engine panicked; going back to the last checkpoint, and leaving out one journal entry",
			"position", r.applying.Position, "panic", crash.Value, "stack", crash.Stack)
		if r.panicsByItself(r.applying.Data) {
			return
		}
	}
	now := time.Now()
	recent := slices.DeleteFunc(r.panics.blamedState, func(at time.Time) bool { return now.Sub(at) > statePanicWindow })
	r.panics.blamedState = append(recent, now)
	if len(r.panics.blamedState) >= maxStatePanics {
		r.panics.blamedState, r.panics.discardState = nil, true
	}
}

// panicsByItself reports whether an entry panics in an engine that has no state.
func (r *run) panicsByItself(entry []byte) bool {
	engine, err := r.newEngine(time.Time{})
	if err == nil {
		_, err = r.applyEntry(engine, entry)
	}
	_, panicked := errors.AsType[*panics.Error](err)
	return panicked
}

// newEngine makes an engine that has the current rules. A cluster's journal starts with its rules,
// but that entry may have been trimmed or damaged.
func (r *run) newEngine(now time.Time) (*rules.Engine, error) {
	engine := rules.NewEngine(r.cluster)
	_, err := engine.Apply(r.Rules.Current().Entry(now))
	return engine, err
}
