// Package watchdog notices when one of the daemon's loops stands still.
//
// Each loop that must keep turning is a Task, and calls Beat on every turn. Every call that such a
// loop makes has a deadline of some seconds, so a long silence means a deadlock or an endless
// computation. Only a restart cures those, and the health probes ask for one.
//
// The watchdog shares no lock with what it watches, so it still answers when all else is stuck.
package watchdog

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubewitness/kubewitness/internal/text"
)

const (
	// patience is how long a task may go without a beat.
	patience = time.Minute
	// maxStacks bounds the bytes of goroutine stacks that are logged.
	maxStacks = 64 << 10
)

// Watchdog is safe for concurrent use. Its zero value is ready to use.
type Watchdog struct {
	tasks sync.Map // *Task -> nothing
}

// Task is one loop that is being watched.
type Task struct {
	watchdog *Watchdog
	name     string
	lastBeat atomic.Int64 // a time.Duration since processStart
}

// processStart lets beats use the monotonic clock, which nobody can set.
var processStart = time.Now()

// Watch starts to watch a task. The name says what it does, as in "correlating prod".
func (w *Watchdog) Watch(name string) *Task {
	task := &Task{watchdog: w, name: name}
	task.Beat()
	w.tasks.Store(task, nil)
	return task
}

// Beat says that the task is making progress.
func (t *Task) Beat() { t.lastBeat.Store(int64(time.Since(processStart))) }

// End stops watching the task.
func (t *Task) End() { t.watchdog.tasks.Delete(t) }

// Check names a task that stands still, if there is one.
func (w *Watchdog) Check() error { return w.CheckAt(time.Now()) }

// CheckAt is what Check would give at a later time, if no task beat until then.
func (w *Watchdog) CheckAt(now time.Time) error {
	for key := range w.tasks.Range {
		task := key.(*Task)
		if silence := now.Sub(processStart) - time.Duration(task.lastBeat.Load()); silence > patience {
			return fmt.Errorf("%s has made no progress for %s", task.name, silence.Round(time.Second))
		}
	}
	return nil
}

// LogStalls logs the goroutines' stacks once for each stall, because the restart that follows
// destroys the evidence. It returns when ctx ends.
func (w *Watchdog) LogStalls(ctx context.Context, log *slog.Logger) {
	checks := time.NewTicker(5 * time.Second)
	defer checks.Stop()
	stalled := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-checks.C:
		}
		err := w.Check()
		if err != nil && !stalled {
			var stacks strings.Builder
			_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1) // A strings.Builder cannot fail.
			log.Error("the daemon is stuck and needs a restart", "error", err, "stacks", text.Cut(stacks.String(), maxStacks))
		}
		stalled = err != nil
	}
}
