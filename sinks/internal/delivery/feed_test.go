package delivery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/internal/testenv/testnats"
	"github.com/kubewitness/kubewitness/rules/alert"
)

func withStream(t *testing.T) (env Env, publish func(id string, status alert.Status)) {
	env = Env{JS: testnats.Start(t), Metrics: NewMetrics(nil), Log: slog.New(slog.DiscardHandler)}
	must.Get(env.JS.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Subjects: []string{"s"}}))
	return env, func(id string, status alert.Status) {
		must.Get(env.JS.Publish(t.Context(), "s", must.Get(json.Marshal(alert.Alert{Schema: alert.Schema, ID: id, Status: status}))))
	}
}

// A firing alert at the start of a long backlog must be the sink's before the position moves past it.
func TestCrashWhileCatchingUpLosesNoFiringAlertAndRevivesNoEndedOne(t *testing.T) {
	env, publish := withStream(t)
	publish("stuck", alert.Firing)
	publish("ended", alert.Firing)
	for range 3 * maxBatch {
		publish("noise", alert.Resolved)
	}
	publish("ended", alert.Resolved)
	old := time.Now()
	publish("recent", alert.Resolved)

	var got []string
	crash := errors.New("crash")
	// read takes so many batches, or up to the last message, and then dies.
	read := func(batches int) {
		feed := must.Get(OpenFeed(t.Context(), env, "test", "S"))
		feed.oldBefore = old
		err := feed.Read(t.Context(), func(_ context.Context, batch []Revision) error {
			if batches == 0 {
				return crash
			}
			batches--
			for _, rev := range batch {
				got = append(got, fmt.Sprint(rev.Alert.ID, " ", rev.Alert.Status, " past=", rev.Past))
			}
			if slices.Contains(got, "recent resolved past=false") && slices.Contains(got, "ended resolved past=true") {
				return crash
			}
			return nil
		})
		if !errors.Is(err, crash) {
			t.Fatal(err)
		}
	}
	read(1)
	if !slices.Equal(got, []string{"stuck firing past=false"}) {
		t.Errorf("before the crash, the sink had %q", got)
	}
	read(-1)
	want := []string{"ended resolved past=true", "noise resolved past=true", "recent resolved past=false", "stuck firing past=false"}
	if got := slices.Compact(slices.Sorted(slices.Values(got))); !slices.Equal(got, want) {
		t.Errorf("the sink had %q", got)
	}
}

func TestWhatCountsAsOld(t *testing.T) {
	now := time.Now()
	if age := now.Sub(oldBefore(now, now)); age != 15*time.Minute {
		t.Errorf("a new sink looks back %v", age)
	}
	if age := now.Sub(oldBefore(now.AddDate(0, 0, -21), now)); age != 24*time.Hour {
		t.Errorf("a sink that was switched off for weeks looks back %v", age)
	}
}

func TestEachGapInTheStreamIsCounted(t *testing.T) {
	f := Feed{env: Env{Metrics: NewMetrics(nil), Log: slog.New(slog.DiscardHandler)}}
	for i, sequence := range []uint64{104, 108, 109, 200_000} {
		f.advance(&jetstream.MsgMetadata{Sequence: jetstream.SequencePair{Consumer: uint64(i + 1), Stream: sequence}})
	}
	if dropped := testutil.ToFloat64(f.env.Metrics.deliveries.WithLabelValues("", string(Dropped))); dropped != 2 {
		t.Errorf("dropped %v, want 2", dropped)
	}
}
