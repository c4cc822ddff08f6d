package coverage

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/broker"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/incident"
)

var noon = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

func at(second int) time.Time { return noon.Add(time.Duration(second) * time.Second) }

// rig is a tracker on a real NATS, with a clock that the test moves. Its times are seconds after noon.
type rig struct {
	*testing.T
	*Tracker
	js        jetstream.JetStream
	now       int
	source    string
	revisions []incident.Incident
}

func newRig(t *testing.T) *rig {
	cfg := must.Get(config.Load(""))
	cfg.DataDir, cfg.NATS.Listen = t.TempDir(), "off"
	b := must.Get(broker.Open(&cfg.Server, slog.New(slog.DiscardHandler), nil))
	t.Cleanup(b.Close)
	r := &rig{T: t, js: b.JS}
	r.Tracker = r.open(true)
	return r
}

func (r *rig) open(alone bool) *Tracker {
	return must.Get(Open(r.Context(), Options{
		JS: r.js, Replicas: 1, Alone: alone, Keep: 30 * 24 * time.Hour, Log: slog.New(slog.DiscardHandler),
		Now: func() time.Time { return at(r.now) }, Accepting: func() error { return nil },
		Tells: func(string) bool { return true }, Counted: func(string, int) {},
		Publish: func(_ context.Context, in incident.Incident) error {
			r.revisions = append(r.revisions, in)
			return nil
		},
		Stored: func(_ context.Context, _, id string) (last *incident.Incident, _ error) {
			for _, in := range r.revisions {
				if in.ID == id {
					last = &in
				}
			}
			return last, nil
		},
	}))
}

// batch notes one batch, with an event every so many seconds.
func (r *rig) batch(from, to, every int) {
	var spans Spans
	for second := from; second <= to; second += every {
		spans.AddEvent(at(second))
	}
	r.Note(Batch{Cluster: "prod", Spans: spans, Source: r.source})
}

// runUntil lets time pass, with a round every 30 seconds. If every is not zero, events come so often.
func (r *rig) runUntil(end, every int) {
	for r.now < end {
		r.now += 10
		if every > 0 && r.now%every == 0 {
			r.batch(r.now, r.now, 1)
		}
		if r.now%30 == 0 {
			must.Do(r.Round(r.Context()))
		}
	}
}

// stopUntil stops the daemon in good order, and starts it again.
func (r *rig) stopUntil(end int) {
	stopped, stop := context.WithCancel(r.Context())
	stop()
	r.Tracker.Run(stopped)
	r.now = end
	r.Tracker = r.open(true)
}

func (r *rig) want(gaps, told string) {
	r.Helper()
	var listed, states []string
	for _, g := range must.Get(r.Gaps(r.Context(), "", time.Time{}, time.Time{})) {
		end := fmt.Sprint(g.To.Sub(noon).Seconds())
		if g.Ongoing {
			end = "now"
		}
		listed = append(listed, fmt.Sprint(g.From.Sub(noon).Seconds(), "-", end))
	}
	for _, in := range r.revisions {
		states = append(states, fmt.Sprint(in.Revision, ":", in.State))
	}
	if gotGaps, gotTold := strings.Join(listed, " "), strings.Join(states, " "); gotGaps != gaps || gotTold != told {
		r.Errorf("at %d: got the gaps %q, told as %q; want %q, told as %q", r.now, gotGaps, gotTold, gaps, told)
	}
}

func TestAGapIsListedToldOnceAndClosedByFilling(t *testing.T) {
	r := newRig(t)
	r.runUntil(120, 10)
	r.stopUntil(300)
	r.want("120-now", "")
	r.runUntil(310, 10)
	r.want("120-310", "")
	r.batch(220, 300, 10) // The apiserver's retries bring the last part.
	r.want("120-220", "")
	r.runUntil(420, 10)
	r.want("120-220", "1:ongoing")
	r.stopUntil(430)
	r.runUntil(540, 10)
	r.want("120-220", "1:ongoing")

	r.batch(160, 180, 10)
	r.want("120-160 180-220", "1:ongoing")
	r.batch(60, 280, 10)
	r.want("", "1:ongoing")
	r.runUntil(660, 10)
	r.want("", "1:ongoing 2:recovered")
}

func TestWhatIsNoGap(t *testing.T) {
	for name, story := range map[string]func(*rig){
		"a restart that the retries cover": func(r *rig) {
			r.runUntil(120, 10)
			r.stopUntil(190)
			r.runUntil(220, 10)
			r.batch(130, 190, 10)
			r.runUntil(400, 10)
		},
		"a sparse log, and a short restart in a quiet time": func(r *rig) {
			r.runUntil(650, 200)
			r.stopUntil(700)
			r.runUntil(1500, 200)
		},
		"bursts, once the log has shown a quiet time": func(r *rig) {
			r.runUntil(200, 200)
			for range 3 {
				r.runUntil(r.now+200, 0)
				r.runUntil(r.now+120, 10)
			}
		},
		"a source that catches up after the daemon was away": func(r *rig) {
			r.source = "eks"
			r.runUntil(120, 10)
			r.stopUntil(4000)
			for from := 130; from < 4000; from += 100 {
				r.batch(from, from+90, 10)
			}
			r.runUntil(4200, 10)
		},
		"old logs that are posted to a running daemon": func(r *rig) {
			r.runUntil(60, 10)
			r.batch(-9000, -8000, 10)
			r.batch(-5000, -4000, 10)
			r.runUntil(200, 10)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			story(r)
			r.want("", "")
		})
	}
}

func TestASteadyLogHasAGapWhateverTheCause(t *testing.T) {
	r := newRig(t)
	r.source = "eks"
	r.runUntil(120, 10)
	r.runUntil(200, 0)
	r.want("", "")
	r.runUntil(300, 0)
	r.want("120-now", "")
	r.runUntil(420, 10)
	r.want("120-310", "1:ongoing")
	if gaps := must.Get(r.Gaps(t.Context(), "prod", at(311), time.Time{})); len(gaps) > 0 {
		t.Errorf("a later period has %v", gaps)
	}
	if gaps := must.Get(r.Gaps(t.Context(), "other", time.Time{}, time.Time{})); len(gaps) > 0 {
		t.Errorf("another cluster has %v", gaps)
	}
}

func TestASparseLogLacksOnlyTheTimeThatTheDaemonWasAway(t *testing.T) {
	r := newRig(t)
	r.runUntil(500, 200)
	r.stopUntil(900)
	r.want("500-900", "")
	r.runUntil(1200, 200)
	r.want("500-900", "1:ongoing")
	// A log file shows that nothing happened.
	r.Note(Batch{Cluster: "prod", Spans: Spans{{at(500), at(900)}}})
	r.runUntil(1230, 0)
	r.want("", "1:ongoing 2:recovered")
}

func TestReplicasThatEachGetSomeBatchesSeeNoGap(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
	replicas := []*Tracker{r.open(false), r.open(false), r.open(false)}
	for r.now < 900 {
		r.now += 30
		r.Tracker = replicas[random.IntN(3)]
		r.batch(r.now-30, r.now, 10)
		for _, i := range random.Perm(3) {
			r.Tracker = replicas[i]
			r.want("", "")
			must.Do(r.Round(t.Context()))
		}
	}
}

func TestAForgottenClusterHasNoGapsUntilItReturns(t *testing.T) {
	r := newRig(t)
	r.runUntil(120, 10)
	r.runUntil(300, 0)
	r.runUntil(400, 10)
	must.Do(r.Forget(t.Context(), "prod"))
	r.runUntil(900, 0)
	r.want("", "1:ongoing 2:stopped")
	if !must.Get(r.Logs(t.Context(), ""))["prod"].Forgotten {
		t.Error("what was noted before has brought it back")
	}
	r.runUntil(1100, 10)
	r.want("", "1:ongoing 2:stopped")
	if log := must.Get(r.Logs(t.Context(), ""))["prod"]; log.Forgotten || !log.LastEvent.Equal(at(1100)) {
		t.Errorf("got %+v", log)
	}
}

func TestALogThatKeepsBreakingStaysBoundedAndLosesNoGap(t *testing.T) {
	var r record
	for i := range 500 {
		r.add(&news{spans: Spans{{at(i * 200), at(i*200 + 100)}}, first: at(i * 200), arrived: at(i*200 + 100)}, nil)
	}
	if len(r.Runs) > maxRuns || len(r.Gaps) > maxGaps {
		t.Fatalf("it has %d runs and %d gaps", len(r.Runs), len(r.Gaps))
	}
	missing, _ := r.missing(r.Arrived, r.Arrived, nil)
	for i := range 499 {
		for len(missing) > 0 && missing[0].To.Before(at(i*200+150)) {
			missing = missing[1:]
		}
		if len(missing) == 0 || missing[0].From.After(at(i*200+150)) {
			t.Fatalf("hole %d is in no gap", i)
		}
	}
}

func TestAnEventFromTheFutureOrLongAgoCoversNothing(t *testing.T) {
	r := newRig(t)
	r.runUntil(120, 10)
	r.batch(-9_000_000, 9_000_000, 18_000_000)
	r.runUntil(300, 0)
	r.runUntil(310, 10)
	r.want("120-310", "")
}

func TestANewerFormatIsLeftAlone(t *testing.T) {
	r := newRig(t)
	must.Get(r.kv.Put(t.Context(), shardKeyOf("prod"), []byte{format + 1}))
	r.batch(0, 0, 1)
	if err := r.Round(t.Context()); err == nil || !strings.Contains(err.Error(), "by a newer kubewitness") {
		t.Errorf("got %v", err)
	}
}
