// Package sourcetest runs a source in the shared loop, with the journal and the bookmark in memory.
package sourcetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubewitness/kubewitness/daemon/internal/source"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// Rig is what outlives a source's restarts: the journal, the bookmark, the metrics and the log.
type Rig struct {
	Log     *testenv.Log
	Metrics *source.Metrics

	t        testing.TB
	registry *prometheus.Registry

	mu       sync.Mutex
	messages []string
	bookmark []byte
	waiting  bool
	// journalErr and bookmarkErr are what writes to each fail with.
	journalErr, bookmarkErr error
}

// New makes a rig.
func New(t testing.TB) *Rig {
	r := &Rig{Log: &testenv.Log{}, t: t, registry: prometheus.NewRegistry()}
	r.Metrics = source.NewMetrics(r.registry)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("log:\n" + r.Log.String())
		}
	})
	return r
}

// Logger writes to the rig's log.
func (r *Rig) Logger() *slog.Logger { return slog.New(slog.NewTextHandler(r.Log, nil)) }

// Reader gives the shared loop around a source.
func (r *Rig) Reader(s source.Source) *source.Reader {
	return &source.Reader{Name: "test", Kind: "test", Source: s, Journal: r, Metrics: r.Metrics, Log: r.Logger()}
}

// Start reads the source until the function that it returns is called, or the test ends.
func (r *Rig) Start(s source.Source) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- r.Reader(s).Run(ctx, r) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			r.t.Errorf("the reader failed: %v", err)
		}
	})
	r.t.Cleanup(stop)
	return stop
}

// Write keeps each message, without the blanks around it.
func (r *Rig) Write(_ context.Context, messages [][]byte) (source.Receipt, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.journalErr != nil {
		return source.Receipt{}, r.journalErr
	}
	for _, message := range messages {
		r.messages = append(r.messages, strings.TrimSpace(string(message)))
	}
	return source.Receipt{}, nil
}

// WriteStream keeps one message.
func (r *Rig) WriteStream(ctx context.Context, message io.Reader) (source.Receipt, error) {
	whole, err := io.ReadAll(message)
	if err != nil {
		return source.Receipt{}, err
	}
	return r.Write(ctx, [][]byte{whole})
}

// HoldDeadlines notes whether deadlines wait.
func (r *Rig) HoldDeadlines(wait bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting = wait
}

// Bookmark gives what was last saved.
func (r *Rig) Bookmark() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.bookmark
}

// SaveBookmark keeps the bookmark, unless the lease has been lost.
func (r *Rig) SaveBookmark(_ context.Context, bookmark []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bookmarkErr == nil {
		r.bookmark = bookmark
	}
	return r.bookmarkErr
}

// LoseLease makes every later save of the bookmark fail with err.
func (r *Rig) LoseLease(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.bookmarkErr = err
}

// FillJournal makes the journal refuse every write, or take them again.
func (r *Rig) FillJournal(full bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.journalErr = nil
	if full {
		r.journalErr = errors.New("the journal is full")
	}
}

// Messages gives what the journal has, in the order of its writing.
func (r *Rig) Messages() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.messages)
}

// Await waits until the journal has exactly these messages, in this order.
func (r *Rig) Await(want ...string) {
	r.t.Helper()
	if diff := cmp.Diff(want, r.awaitCount(len(want))); diff != "" {
		r.t.Fatalf("the journal's messages (-want +got):\n%s", diff)
	}
}

// AwaitAnyOrder waits until the journal has exactly these messages.
func (r *Rig) AwaitAnyOrder(want ...string) {
	r.t.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(r.awaitCount(len(want))))); diff != "" {
		r.t.Fatalf("the journal's messages (-want +got):\n%s", diff)
	}
}

func (r *Rig) awaitCount(want int) (got []string) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		if got = r.Messages(); len(got) < want {
			return fmt.Errorf("the journal has %d messages, want %d", len(got), want)
		}
		return nil
	})
	return got
}

// AwaitDeadlinesWaiting waits until the engine has been told that deadlines wait, or that they do not.
func (r *Rig) AwaitDeadlinesWaiting(want bool) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.waiting != want {
			return fmt.Errorf("deadlines wait: %t, want %t", r.waiting, want)
		}
		return nil
	})
}

// AwaitLog waits until the log holds each of the texts.
func (r *Rig) AwaitLog(texts ...string) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		if !testenv.ContainsAll(r.Log.String(), texts...) {
			return fmt.Errorf("the log lacks some of %q", texts)
		}
		return nil
	})
}

// Metric sums the series of kubewitness_source_NAME that have each of the label values.
func (r *Rig) Metric(name string, labelValues ...string) (sum float64) {
	for _, family := range must.Get(r.registry.Gather()) {
		if family.GetName() != "kubewitness_source_"+name {
			continue
		}
		for _, series := range family.GetMetric() {
			found := 0
			for _, label := range series.GetLabel() {
				if slices.Contains(labelValues, label.GetValue()) {
					found++
				}
			}
			if found == len(labelValues) {
				sum += series.GetCounter().GetValue() + series.GetGauge().GetValue()
			}
		}
	}
	return sum
}

// AwaitErrors waits until at least so many failures have been counted for the reason.
func (r *Rig) AwaitErrors(reason source.Reason, least float64) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		if got := r.Metric("errors_total", string(reason)); got < least {
			return fmt.Errorf("%v errors are %s, want at least %v", got, reason, least)
		}
		return nil
	})
}

// WantFailure fails the test unless err has the reason, and each of the texts.
func WantFailure(t testing.TB, err error, reason source.Reason, texts ...string) {
	t.Helper()
	if err == nil || source.ReasonOf(err) != reason || !testenv.ContainsAll(err.Error(), texts...) {
		t.Errorf("got %s: %v\nwant %s with %q", source.ReasonOf(err), err, reason, texts)
	}
}
