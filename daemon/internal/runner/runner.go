// Package runner drives the rule engine of each cluster that this replica correlates.
//
// One goroutine for each cluster reads the journal, applies each entry to the engine, and stores
// what comes out. From time to time it saves a checkpoint (checkpoint.go) and trims the journal.
// Every output of an entry is stored before a checkpoint covers that entry. So after any error the
// runner simply ends, and the next one reads on from the checkpoint with nothing lost.
//
// The engine has no clock. When it waits for a time, the runner journals a tick (clock.go).
package runner

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/kubewitness/kubewitness/daemon/internal/damage"
	"github.com/kubewitness/kubewitness/daemon/internal/fleet"
	"github.com/kubewitness/kubewitness/daemon/internal/health"
	"github.com/kubewitness/kubewitness/daemon/internal/metrics"
	"github.com/kubewitness/kubewitness/daemon/internal/ruleset"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/daemon/internal/watchdog"
	"github.com/kubewitness/kubewitness/internal/panics"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

const (
	// A cluster is polled at pollEvery while a tick is about to be due, and otherwise at idlePollEvery.
	pollEvery, idlePollEvery = 250 * time.Millisecond, time.Second
	// flushEvery is how often outputs that can wait are stored.
	flushEvery = time.Second
	// With up to fewFiring alerts, the gauges follow every change.
	fewFiring = 50
	// A pass applies waiting entries for a while before it stores what they gave. When storing is
	// slow, passes get longer, or a backlog would be worked off one slow write at a time.
	minPassTime, maxPassTime = 20 * time.Millisecond, 2 * time.Second
	// drainTime is spent on the backlog before a stop. The rest waits in the journal.
	drainTime = 5 * time.Second
	// After stopTime no more checkpoints are begun, so that a whole fleet stops within ten seconds.
	stopTime = 7 * time.Second
)

// Options are a Runner's parts.
type Options struct {
	Journal *store.Journal
	Rules   *ruleset.Active
	// Listers has the clusters to which there is read access.
	Listers map[string]Lister
	// Hold is how long deadlines stand still after LastOutage, or after a change of holder.
	Hold       time.Duration
	LastOutage func() time.Time
	// IsFailing reports whether a source is failing, and ClockOffset corrects this replica's clock.
	IsFailing   func(source string) bool
	ClockOffset func() time.Duration
	// MarkSilenced notes on an alert whether it is silenced.
	MarkSilenced func(*alert.Alert)
	// MarkIncident does the same for an incident.
	MarkIncident func(*incident.Incident)
	Metrics      *metrics.Metrics
	Health       *health.Metrics
	Damage       *damage.Reporter
	Watchdog     *watchdog.Watchdog
	Log          *slog.Logger
}

// Runner holds what all clusters share. It is safe for concurrent use.
type Runner struct {
	Options
	// applyEntry is Engine.Apply, except in tests that need an engine with a bug.
	applyEntry func(*rules.Engine, []byte) (rules.Output, error)

	loading, saving budget
	memory          ledger
	enginesMemory   func() int // Tests replace it.
	shortOfMemory   rate.Sometimes

	panicHistories sync.Map // cluster -> *panicHistory
	counted        sync.Map // cluster -> the position that this process's metrics had reached
	firing         sync.Map // cluster -> []alert.Alert
	followed       sync.Map // cluster -> []incident.Incident
}

// New makes a Runner, which does nothing until one of its jobs is run.
func New(o Options) *Runner {
	return &Runner{
		Options: o, applyEntry: (*rules.Engine).Apply, loading: newBudget(), saving: newBudget(),
		memory: ledger{needs: map[string]need{}}, enginesMemory: enginesMemory, shortOfMemory: rate.Sometimes{Interval: 10 * time.Minute},
	}
}

// Job is the job of correlating a cluster.
func (shared *Runner) Job(cluster string) fleet.Job {
	return fleet.Job{Name: cluster, Stage: fleet.Correlating, Work: shared.correlate}
}

// run is one turn at correlating one cluster. It has one goroutine.
type run struct {
	*Runner
	cluster string
	log     *slog.Logger
	lease   *store.Lease
	engine  *rules.Engine
	cursor  *store.Cursor
	outputs []store.Output
	clock   clock
	saver   saver
	task    *watchdog.Task
	panics  *panicHistory
	// applying is the entry that the engine is at work on, if any.
	applying *store.Entry

	position   uint64 // of the last entry applied
	countFrom  uint64 // entries up to here have been counted before
	changed    bool   // since the gauges were set
	nextGauges time.Time
	nextPoll   time.Time
	need       need
	unmeasured int            // the bytes of the entries since need was measured
	shrinks    []store.Shrink // those of earlier runs that are still ahead
	flushTook  time.Duration
	flushed    time.Time // when outputs that can wait were last stored
}

func (shared *Runner) newRun(lease *store.Lease, history *panicHistory) *run {
	return &run{Runner: shared, cluster: lease.Name, lease: lease, panics: history, log: shared.Log.With("cluster", lease.Name)}
}

// runUntilStopped restores the engine and then follows the journal.
func (r *run) runUntilStopped(ctx context.Context, turn fleet.Turn) (err error) {
	r.task = r.Watchdog.Watch("correlating " + r.cluster)
	defer r.task.End()
	ctx, cancel := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()
	// A checkpoint that is being written was taken before any fault, so it may finish.
	defer func() { err = errors.Join(err, r.saver.wait()) }()
	defer panics.Recover(&err)

	r.Health.Active.WithLabelValues(r.cluster) // at zero, if it cannot be restored
	if err := r.restore(ctx); err != nil {
		return err
	}
	r.cursor, r.saver.background = r.Journal.Follow(r.cluster, r.position), &background
	r.Health.Active.WithLabelValues(r.cluster).Set(1)
	r.Health.Lag.WithLabelValues(r.cluster) // at zero, until it is first measured
	defer r.close()
	r.setGauges(time.Now())
	r.measure()
	turn.Started()
	if r.panics.discardState {
		// The discarded state must not come back with the next restore.
		if err := r.checkpointAndWait(ctx); err != nil {
			return err
		}
		r.panics.discardState = false
	}
	if lister := r.Listers[r.cluster]; lister != nil {
		r.clock.survey = newSurvey()
		background.Go(func() { r.surveyNamespaces(ctx, lister) })
		background.Go(func() { r.followLabels(ctx, lister) })
	}

	poll := time.NewTimer(r.planPoll(time.Now()))
	defer poll.Stop()
	for {
		r.task.Beat()
		var err error
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-turn.Stop:
			return r.finish(ctx)
		case <-r.cursor.Wake:
			_, err = r.pass(ctx)
			// The entries may have brought a tick closer. A poll that is due already must not be put off.
			if now := time.Now(); err == nil && now.Before(r.nextPoll) {
				poll.Reset(r.planPoll(now))
			}
		case err = <-r.saver.done:
			r.saver.done = nil
		case <-poll.C:
			err = r.poll(ctx)
			poll.Reset(r.planPoll(time.Now()))
		}
		if err != nil {
			return err
		}
	}
}

// planPoll chooses the time of the next poll, and gives the wait until then. Every cluster polls on the
// same beat, so that a thousand of them wake the process once.
func (r *run) planPoll(now time.Time) time.Duration {
	interval := idlePollEvery
	if r.tickDueBy(now.Add(idlePollEvery)) {
		interval = pollEvery
	}
	wait := interval - time.Duration(now.UnixNano())%interval
	r.nextPoll = now.Add(wait)
	return wait
}

func (r *run) close() {
	r.cursor.Close()
	r.memory.note(r.cluster, need{})
	r.counted.Store(r.cluster, max(r.position, r.countFrom))
	r.firing.Delete(r.cluster)
	r.followed.Delete(r.cluster)
	r.Metrics.Forget(r.cluster)
	r.Health.Lag.DeleteLabelValues(r.cluster)
	r.Health.Active.WithLabelValues(r.cluster).Set(0)
}

// pass applies the entries that are waiting and publishes their alerts together.
func (r *run) pass(ctx context.Context) (more bool, err error) {
	for began := time.Now(); ; {
		entry, err := r.cursor.Next(ctx)
		if err != nil {
			return false, err
		}
		more = entry != nil
		if !more {
			break
		}
		if err := r.apply(ctx, entry); err != nil {
			return false, err
		}
		if time.Since(began) > min(max(2*r.flushTook, minPassTime), maxPassTime) {
			break
		}
	}
	if !slices.ContainsFunc(r.outputs, func(o store.Output) bool { return o.Pending() == store.Now }) {
		return more, nil // The next poll stores what can wait.
	}
	// Whoever hears of an alert should find it in the metrics.
	now := time.Now()
	r.setGauges(now)
	return more, r.flushDue(ctx, now)
}

func (r *run) setGauges(now time.Time) {
	if !r.changed || now.Before(r.nextGauges) {
		return
	}
	firing := r.engine.Firing()
	r.Metrics.SetState(r.cluster, firing, r.engine.Terminating())
	r.firing.Store(r.cluster, firing)
	followed := r.engine.Incidents()
	r.Metrics.SetIncidents(r.cluster, followed)
	r.followed.Store(r.cluster, followed)
	// Listing costs in step with the list, so a storm's is made less often.
	r.changed = false
	if listed := max(len(firing), len(followed)); listed > fewFiring {
		r.nextGauges = now.Add(min(time.Duration(listed)*2*time.Millisecond, 3*time.Second))
	}
}

func (r *run) apply(ctx context.Context, entry *store.Entry) error {
	if entry.Position == r.panics.badEntry {
		r.position = entry.Position
		r.saver.entries++
		return r.checkpointAndWait(ctx)
	}
	r.repeatShrink()
	r.applying = entry
	out, err := r.outputOf(entry.Data)
	if _, panicked := errors.AsType[*panics.Error](err); panicked {
		return err
	}
	r.applying = nil
	if errors.Is(err, rules.ErrNewerFormat) {
		return fmt.Errorf("journal entry %d: %w", entry.Position, err)
	} else if err != nil {
		r.Damage.Report(r.cluster, "passing over a journal entry that cannot be applied", "position", entry.Position, "error", err)
	}
	defer out.Release()
	r.position, r.changed = entry.Position, true
	r.saver.entries, r.saver.bytes = r.saver.entries+1, r.saver.bytes+len(entry.Data)
	for i := range out.Alerts {
		r.MarkSilenced(&out.Alerts[i])
	}
	for i := range out.Incidents {
		r.MarkIncident(&out.Incidents[i])
	}
	if entry.Position > r.countFrom {
		r.Metrics.Record(r.cluster, out)
		health.Count(r.Health.RuleFailures, r.cluster, out.Failures)
		health.Count(r.Health.Evictions, r.cluster, out.Evictions)
	}
	for _, output := range r.outputs {
		if err := output.Add(entry.Position, &out); err != nil {
			return err
		}
	}
	return r.noteGrowth(ctx, entry, &out)
}

// flush stores the queue of each output that is at least this urgent.
func (r *run) flush(ctx context.Context, least store.Urgency) error {
	began := time.Now()
	defer func() { r.flushTook = time.Since(began) }()
	for _, output := range r.outputs {
		urgency := output.Pending()
		if urgency < least {
			continue
		}
		if urgency == store.Soon {
			r.flushed = time.Now()
		}
		if err := output.Flush(ctx); err != nil {
			return err
		}
		r.task.Beat()
	}
	return r.lease.NotePublished(ctx)
}

// flushDue stores the outputs that can wait, unless that has been done on this beat. All clusters keep
// the same beat, so that their writes can share a sync.
func (r *run) flushDue(ctx context.Context, now time.Time) error {
	if now.Truncate(flushEvery).Equal(r.flushed.Truncate(flushEvery)) {
		return r.flush(ctx, store.Now)
	}
	return r.flush(ctx, store.Soon)
}

// poll does what is due by the clock.
func (r *run) poll(ctx context.Context) error {
	now := time.Now()
	r.setGauges(now)
	if err := r.flushDue(ctx, now); err != nil {
		return err
	}
	if err := r.keepWithinShare(ctx); err != nil {
		return err
	}
	if err := r.checkpointIfDue(ctx, now); err != nil {
		return err
	}
	return r.tick(ctx, now)
}

// finish works off what has been acknowledged, and checkpoints, as far as the time allows. What it
// leaves undone is still in the journal, and the next turn does it.
func (r *run) finish(ctx context.Context) error {
	began := time.Now()
	r.cursor.Resync()
	for more := true; more && time.Since(began) < drainTime; {
		var err error
		if more, err = r.pass(ctx); err != nil {
			return err
		}
	}
	if r.saver.entries == 0 {
		return nil
	}
	// The checkpoint would do this too, but only a few clusters at a time.
	if err := r.flush(ctx, store.Soon); err != nil {
		return err
	}
	if err := r.lastCheckpoint(ctx, began.Add(stopTime)); !errors.Is(err, errNoSlot) {
		return err
	}
	return nil
}

// Followed lists the incidents that are still followed in the clusters that this replica correlates.
func (shared *Runner) Followed() iter.Seq[*incident.Incident] {
	return eachListed[incident.Incident](&shared.followed)
}

// Firing lists the alerts that are firing in the clusters that this replica correlates.
func (shared *Runner) Firing() iter.Seq[*alert.Alert] { return eachListed[alert.Alert](&shared.firing) }

// eachListed yields the elements of every cluster's list. A storm has tens of thousands, so they are
// not copied, and the caller must not change them.
func eachListed[T any](lists *sync.Map) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for _, value := range lists.Range {
			list := value.([]T)
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}
