package store

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubewitness/kubewitness/daemon/internal/damage"
	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/incident"
)

func openWithLog(t *testing.T) (*Store, *testenv.Log) {
	s, log := open(t), &testenv.Log{}
	s.damage = damage.NewReporter(slog.New(slog.NewTextHandler(log, nil)), prometheus.NewCounterVec(prometheus.CounterOpts{Name: "damaged"}, []string{"cluster"}))
	return s, log
}

func TestJournalNeverGivesAPositionTwice(t *testing.T) {
	for name, test := range map[string]struct {
		entries                int
		checkpoint, lastOutput uint64
	}{
		"behind a checkpoint": {3, 20, 10},
		"behind an output":    {3, 10, 20},
		"lost altogether":     {0, 5 * maxFiller, 10},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			s, log := openWithLog(t)
			for range test.entries {
				must.Get(s.publish(ctx, &nats.Msg{Subject: journalPrefix + "prod"}))
			}
			lease := acquire(t, s, "a")
			w := must.Get(lease.AlertWriter(ctx))
			must.Do(errors.Join(w.Add(test.lastOutput, &rules.Output{Alerts: alerts("a")}), w.Flush(ctx), save(ctx, lease, test.checkpoint, nil)))

			j := openJournal(t, s)
			if got, want := must.Get(j.Append(ctx, "prod", nil)), max(test.checkpoint, test.lastOutput)+1; got != want {
				t.Errorf("got position %d, want %d", got, want)
			}
			must.Do(j.Poll(ctx))
			kept, clusters := must.Get(s.info(ctx, journalStream, "")).State.Msgs, j.NewClusters()
			if int(kept) != test.entries+1 || len(clusters) != 1 || !strings.Contains(log.String(), "lost its newest entries") {
				t.Errorf("%d entries of the clusters %q; log: %s", kept, clusters, log)
			}
		})
	}
}

func TestJournalThatShrinksWhileInUseRefusesTheReusedPosition(t *testing.T) {
	ctx, s := t.Context(), open(t)
	j := openJournal(t, s)
	for range 5 {
		must.Get(j.Append(ctx, "prod", nil))
	}
	must.Do(errors.Join(s.js.DeleteStream(ctx, journalStream), s.ensureStreams(ctx)))
	if _, err := j.Append(ctx, "prod", nil); !errors.Is(err, errPositionReused) {
		t.Errorf("got %v", err)
	}
	if got := must.Get(j.Append(ctx, "prod", nil)); got != 6 {
		t.Errorf("the retry gets position %d", got)
	}
}

func TestRevisionIsNotPublishedAgainAfterTheStreamDroppedIt(t *testing.T) {
	ctx, s := t.Context(), open(t)
	out := &rules.Output{Alerts: alerts("a"), Incidents: []incident.Incident{{ID: "i", Cluster: "prod", Revision: 1}}}
	publish := func(holder string, position uint64) (stored uint64) {
		lease := acquire(t, s, holder)
		for _, output := range must.Get(lease.OpenOutputs(ctx)) {
			must.Do(errors.Join(output.Add(position, out), output.Flush(ctx)))
		}
		must.Do(lease.NotePublished(ctx))
		for _, stream := range []string{AlertStream, IncidentStream} {
			state := must.Get(s.info(ctx, stream, "")).State
			stored += state.Msgs
			must.Do(s.purge(ctx, stream, ">", state.LastSeq+1))
		}
		return stored
	}
	if first, again, next := publish("a", 7), publish("b", 7), publish("c", 8); first != 2 || again != 0 || next != 2 {
		t.Errorf("stored %d, then %d for the same entry, then %d for the next", first, again, next)
	}
}

func TestUnreadableMessagesAreReportedOnceAndStopNothing(t *testing.T) {
	ctx := t.Context()
	s, log := openWithLog(t)
	subjects := []string{statePrefix + "prod.lease", historyPrefix + "prod.full", alertInPrefix + "prod.warning.a"}
	for _, subject := range subjects {
		must.Get(s.publish(ctx, &nats.Msg{Subject: subject, Data: []byte("\x01nonsense")}))
	}
	for range 2 {
		acquire(t, s, "a")
		must.Do(s.SearchDeletions(ctx, history.NewSearch(history.Query{})))
		must.Get(s.Alerts(ctx, lookup.AlertQuery{Limit: 1}, nil))
	}
	if got := strings.Count(log.String(), "cannot be read"); got != len(subjects) {
		t.Errorf("%d reports: %s", got, log)
	}
}
