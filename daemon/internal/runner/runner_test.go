package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/damage"
	"github.com/kubewitness/kubewitness/daemon/internal/fleet"
	"github.com/kubewitness/kubewitness/daemon/internal/health"
	"github.com/kubewitness/kubewitness/daemon/internal/ingest"
	"github.com/kubewitness/kubewitness/daemon/internal/metrics"
	"github.com/kubewitness/kubewitness/daemon/internal/ruleset"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/daemon/internal/store/storetest"
	"github.com/kubewitness/kubewitness/daemon/internal/watchdog"
	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/panics"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// rig is a Runner on a real store, with one cluster whose turns the test starts and ends by hand.
type rig struct {
	*Runner
	t        *testing.T
	store    *store.Store
	ingester *ingest.Ingester
	log      *testenv.Log
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	_, s := storetest.Open(t)
	r := &rig{t: t, store: s, log: &testenv.Log{}}
	registry, log := prometheus.NewRegistry(), slog.New(slog.NewTextHandler(r.log, nil))
	h := health.New(registry)
	r.Runner = New(Options{
		Journal: must.Get(s.OpenJournal(t.Context(), func() error { return nil })), Rules: must.Get(ruleset.Load(must.Get(config.Load("")), h, log)),
		LastOutage: func() time.Time { return time.Time{} }, MarkSilenced: func(*alert.Alert) {}, MarkIncident: func(*incident.Incident) {},
		IsFailing: func(string) bool { return false }, ClockOffset: func() time.Duration { return 0 },
		Metrics: metrics.New(registry), Health: h, Damage: damage.NewReporter(log, h.Damaged), Watchdog: &watchdog.Watchdog{}, Log: log,
	})
	r.ingester = ingest.New(ingest.Options{Journal: r.Journal, Rules: r.Rules, Health: h, Log: log})
	t.Cleanup(r.ingester.Wait)
	return r
}

func (r *rig) takeLease() *store.Lease {
	return must.Get(r.store.Acquire(r.t.Context(), "prod", "me", func(string) bool { return false }))
}

// start begins a turn. stop ends it tidily, and crash at once, with no checkpoint.
func (r *rig) start() (stop, crash func() error) {
	ctx, cancel := context.WithCancel(r.t.Context())
	stopping, result, turn := make(chan struct{}), make(chan error, 1), fleet.Turn{Lease: r.takeLease(), Started: func() {}}
	turn.Stop = stopping
	go func() { result <- r.Job("prod").Work(ctx, turn) }()
	wait := sync.OnceValue(func() error { return <-result })
	r.t.Cleanup(func() { _ = wait() }) // The test has seen the result if it cared.
	return func() error { close(stopping); return wait() }, func() error { cancel(); return wait() }
}

// delete journals, as one entry, that a user deleted the Secrets numbered from first to before end.
func (r *rig) delete(user string, first, end int) {
	var body strings.Builder
	for i := first; i < end; i++ {
		fmt.Fprintf(&body, `{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"Metadata","auditID":"%[1]s-%[2]d","stage":"ResponseComplete",`+
			`"requestURI":"/api/v1/namespaces/shop/secrets/%[1]s-%[2]d","verb":"delete","user":{"username":%[1]q},`+
			`"objectRef":{"resource":"secrets","namespace":"shop","name":"%[1]s-%[2]d","apiVersion":"v1"},"responseStatus":{"code":200},`+
			`"requestReceivedTimestamp":%[3]q,"stageTimestamp":%[3]q}`+"\n", user, i, time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"))
	}
	must.Get(r.ingester.Ingest(r.t.Context(), ingest.Batch{Cluster: "prod", Body: strings.NewReader(body.String())}))
}

// bulkDeletes gives "USER:REVISION" for each stored bulk-delete alert.
func (r *rig) bulkDeletes() string {
	var found []string
	for _, a := range must.Get(r.store.Alerts(r.t.Context(), lookup.AlertQuery{Limit: 100}, nil)).Alerts {
		if a.Rule == "bulk-delete" {
			found = append(found, fmt.Sprint(a.Actors[0].User, ":", a.Revision))
		}
	}
	slices.Sort(found)
	return strings.Join(found, " ")
}

func (r *rig) awaitBulkDeletes(want string) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		if got := r.bulkDeletes(); got != want {
			return fmt.Errorf("got the alerts %q, want %q; log: %s", got, want, r.log)
		}
		return nil
	})
}

func (r *rig) damaged() float64 { return testutil.ToFloat64(r.Health.Damaged.WithLabelValues("prod")) }

// panicOn makes the engine panic after it has applied an entry that the test picks.
func (r *rig) panicOn(bad func(entry []byte, out rules.Output) bool) {
	r.applyEntry = func(engine *rules.Engine, entry []byte) (out rules.Output, err error) {
		defer panics.Recover(&err)
		out, err = engine.Apply(entry)
		if bad(entry, out) {
			panic("a bug")
		}
		return out, err
	}
}

func TestStopStoresEverythingAndTrimsTheJournal(t *testing.T) {
	r := newRig(t)
	r.delete("eve", 0, 6)
	stop, _ := r.start()
	must.Do(stop())
	search := history.NewSearch(history.Query{Limit: 100})
	must.Do(r.store.SearchDeletions(t.Context(), search))
	if got := len(search.Answer().Deletions); got != 6 {
		t.Errorf("history has %d deletions", got)
	}
	cursor := r.Journal.Follow("prod", 0)
	if entry := must.Get(cursor.Next(t.Context())); entry != nil {
		t.Errorf("entry %d is still in the journal", entry.Position)
	}
	cursor.Close()
	// Only the checkpoint knows of the first six.
	r.start()
	r.delete("eve", 6, 10)
	r.awaitBulkDeletes("eve:1")
}

func TestCrashRepeatsAndLosesNothing(t *testing.T) {
	r := newRig(t)
	_, crash := r.start()
	r.delete("eve", 0, 10)
	r.delete("bob", 0, 6)
	r.awaitBulkDeletes("eve:1")
	if err := crash(); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	before := must.Get(r.store.Alerts(t.Context(), lookup.AlertQuery{Limit: 1}, nil)).Alerts[0]
	r.start()
	r.delete("bob", 6, 10)
	r.awaitBulkDeletes("bob:1 eve:1")
	// The list has the last stored first, so a repeat of eve's alert would not be at its end.
	all := must.Get(r.store.Alerts(t.Context(), lookup.AlertQuery{Limit: 100}, nil)).Alerts
	if last := all[len(all)-1]; last.ID != before.ID {
		t.Errorf("the oldest alert is now %q", last.Summary)
	}
}

func TestFormerHolderStopsAndStoresNothing(t *testing.T) {
	r := newRig(t)
	stop, _ := r.start()
	r.delete("eve", 0, 10)
	r.awaitBulkDeletes("eve:1")
	r.takeLease()
	r.delete("bob", 0, 10)
	if err := stop(); !errors.Is(err, store.ErrFenced) || r.bulkDeletes() != "eve:1" {
		t.Errorf("got %v and the alerts %q", err, r.bulkDeletes())
	}
}

func TestDamagedCheckpointStillLeavesTheRules(t *testing.T) {
	r := newRig(t)
	r.delete("eve", 0, 10)
	// Position 1 is the entry with the rules.
	nonsense := func(w io.Writer) error {
		_, err := io.WriteString(w, "\x01nonsense")
		return err
	}
	must.Do(must.Get(r.takeLease().Draft(t.Context(), store.Checkpoint{Position: 1}, nonsense)).Commit(t.Context()))
	r.start()
	r.awaitBulkDeletes("eve:1")
	if r.damaged() != 1 || !strings.Contains(r.log.String(), "starting afresh") {
		t.Errorf("counted %v; log: %s", r.damaged(), r.log)
	}
}

func TestPanicCostsOneEntryAndLeavesNoTraceInTheState(t *testing.T) {
	r := newRig(t)
	r.panicOn(func(entry []byte, _ rules.Output) bool { return bytes.Contains(entry, []byte("mallory-0")) })
	r.delete("eve", 0, 6)
	// More than maxStatePanics, none of which may cost eve's window.
	for i := range maxStatePanics + 1 {
		r.delete(fmt.Sprint(i, "mallory"), 0, 9)
	}
	stop, _ := r.start()
	must.Do(stop())

	// Had the half-changed state been kept, this would be mallory's tenth deletion.
	r.start()
	r.delete("0mallory", 9, 10)
	r.delete("eve", 6, 10)
	r.awaitBulkDeletes("eve:1")
	if r.damaged() != maxStatePanics+1 || !testenv.ContainsAll(r.log.String(), `panic="a bug"`, "runner_test.go") {
		t.Errorf("counted %v; log: %s", r.damaged(), r.log)
	}
}

func TestStateThatKeepsPanickingIsGivenUp(t *testing.T) {
	r := newRig(t)
	r.delete("eve", 0, 9)
	stop, _ := r.start()
	must.Do(stop())
	// No entry gives an alert by itself, but each does on top of the checkpoint.
	r.panicOn(func(_ []byte, out rules.Output) bool {
		return slices.ContainsFunc(out.Alerts, func(a alert.Alert) bool { return strings.Contains(a.Summary, "eve") })
	})
	for i := range maxStatePanics + 1 {
		r.delete("eve", 9+i, 10+i)
	}
	r.delete("bob", 0, 10)
	r.start()
	r.awaitBulkDeletes("bob:1")
	if r.damaged() != maxStatePanics+1 || !strings.Contains(r.log.String(), "keeps making the engine panic") {
		t.Errorf("counted %v; log: %s", r.damaged(), r.log)
	}
}

func TestStalledEngineShowsInTheWatchdog(t *testing.T) {
	r := newRig(t)
	var stalledAt atomic.Pointer[time.Time]
	release := make(chan struct{})
	r.applyEntry = func(engine *rules.Engine, entry []byte) (rules.Output, error) {
		stalledAt.CompareAndSwap(nil, new(time.Now()))
		<-release
		return engine.Apply(entry)
	}
	r.start()
	r.delete("eve", 0, 10)
	// The watchdog is asked as of just over a minute after the stall began.
	check := func() error { return r.Watchdog.CheckAt(stalledAt.Load().Add(time.Minute + time.Millisecond)) }
	testenv.Eventually(t, func() error {
		if stalledAt.Load() == nil {
			return errors.New("no entry has reached the engine")
		}
		return nil
	})
	if err := check(); err == nil || !strings.Contains(err.Error(), "correlating prod") {
		t.Errorf("got %v", err)
	}
	r.delete("bob", 0, 10) // Batches are taken all the same.
	close(release)
	r.awaitBulkDeletes("bob:1 eve:1")
	testenv.Eventually(t, check)
}

func TestStopDoesNotWaitForEverForOtherClustersCheckpoints(t *testing.T) {
	r := newRig(t)
	for range maxSmallAtOnce {
		r.saving.small <- struct{}{}
	}
	r.delete("eve", 0, 6)
	stop, _ := r.start()
	must.Do(stop())
	// With no checkpoint, the journal still has the first six.
	r.start()
	r.delete("eve", 6, 10)
	r.awaitBulkDeletes("eve:1")
}

func TestOnlyOneLargeCheckpointIsWorkedOnAtATime(t *testing.T) {
	r := newRig(t)
	turn := r.newRun(r.takeLease(), &panicHistory{})
	if turn.slots(r.saving) != r.saving.small {
		t.Error("a new cluster counts as large")
	}
	large := func(w io.Writer) error {
		_, err := w.Write(make([]byte, maxSmallBytes+1))
		return err
	}
	must.Do(must.Get(turn.lease.Draft(t.Context(), store.Checkpoint{Position: 1}, large)).Commit(t.Context()))
	// The next holder knows the size before it loads anything.
	if slots := r.newRun(r.takeLease(), &panicHistory{}).slots(r.loading); cap(slots) != 1 {
		t.Errorf("%d large checkpoints may be worked on at once", cap(slots))
	}
}
