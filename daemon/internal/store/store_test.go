package store

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/broker"
	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
)

func open(t testing.TB) *Store {
	cfg := must.Get(config.Load(""))
	cfg.DataDir, cfg.NATS.Listen, cfg.Storage.JournalSize = t.TempDir(), "off", 8<<20
	b := must.Get(broker.Open(&cfg.Server, slog.New(slog.DiscardHandler), nil))
	t.Cleanup(b.Close)
	return must.Get(Open(t.Context(), b.JS, cfg.Storage, 0, nil))
}

func acquire(t testing.TB, s *Store, holder string) *Lease {
	return must.Get(s.Acquire(t.Context(), "prod", holder, func(string) bool { return false }))
}

func openJournal(t *testing.T, s *Store) *Journal {
	return must.Get(s.OpenJournal(t.Context(), func() error { return nil }))
}

func alerts(ids ...string) (list []alert.Alert) {
	for _, id := range ids {
		list = append(list, alert.Alert{ID: id, Cluster: "prod", Rule: "a.b *", Severity: alert.Warning, Status: alert.Firing})
	}
	return list
}

func TestFormerHolderCanWriteNothing(t *testing.T) {
	ctx, s := t.Context(), open(t)
	old := acquire(t, s, "a")
	oldAlerts, oldHistory := must.Get(old.AlertWriter(ctx)), must.Get(old.HistoryWriter(ctx))
	if _, err := s.Acquire(ctx, "prod", "b", func(id string) bool { return id == "a" }); !errors.Is(err, ErrHeld) {
		t.Fatalf("taking a live replica's lease gives %v", err)
	}
	acquire(t, s, "b")
	must.Do(oldAlerts.Add(1, &rules.Output{Alerts: alerts("x")}))
	must.Do(oldHistory.Add(1, &rules.Output{Deletions: []rules.Deletion{{Resource: "pods"}}}))
	for what, err := range map[string]error{
		"alerts": oldAlerts.Flush(ctx), "history": oldHistory.Flush(ctx),
		"checkpoint": save(ctx, old, 9, nil), "release": old.Release(ctx),
	} {
		if !errors.Is(err, ErrFenced) {
			t.Errorf("%s: got %v", what, err)
		}
	}
}

func TestEachRevisionIsPublishedOnce(t *testing.T) {
	ctx, s := t.Context(), open(t)
	sub := must.Get(s.js.Conn().SubscribeSync("kubewitness.alerts.>"))
	var ids []string
	for i := range maxBatch + 20 {
		ids = append(ids, fmt.Sprint(i))
	}
	lease := acquire(t, s, "a")
	first, late := must.Get(lease.AlertWriter(ctx)), must.Get(lease.AlertWriter(ctx))
	must.Do(first.Add(7, &rules.Output{Alerts: alerts(ids[:3]...)})) // and then it crashes, within one entry
	must.Do(first.Flush(ctx))
	// These passed the lease's check before a pause, and arrive after it.
	for _, n := range []int{3, minBatch} {
		must.Do(late.Add(7, &rules.Output{Alerts: alerts(ids[:n]...)}))
		if err := late.Flush(ctx); !conflict(err) {
			t.Fatalf("a late write of %d gives %v", n, err)
		}
	}
	second := must.Get(acquire(t, s, "b").AlertWriter(ctx))
	must.Do(errors.Join(second.Add(6, &rules.Output{Alerts: alerts("before")}), second.Add(7, &rules.Output{Alerts: alerts(ids...)}), second.Flush(ctx)))
	// Retention takes them all; the next one must still go out.
	must.Do(s.purge(ctx, AlertStream, ">", 1<<40))
	must.Do(errors.Join(second.Add(8, &rules.Output{Alerts: alerts("end")}), second.Flush(ctx)))
	for _, id := range append(ids, "end") {
		m := must.Get(sub.NextMsg(time.Minute))
		if got := m.Header.Get(idHeader); got != id || m.Subject != "kubewitness.alerts.prod.warning.a_b__" {
			t.Fatalf("got %s on %s, want %s", got, m.Subject, id)
		}
	}
}

func TestAlertsAreListedAtTheirLatestRevision(t *testing.T) {
	ctx, s := t.Context(), open(t)
	w := must.Get(acquire(t, s, "a").AlertWriter(ctx))
	list := func(q lookup.AlertQuery) string {
		q.Limit = 10
		found := must.Get(s.Alerts(ctx, q, pointersTo(alerts("ancient", "a")))).Alerts
		var got []string
		for _, a := range found {
			got = append(got, fmt.Sprint(a.ID, ":", a.Status))
		}
		return strings.Join(got, " ")
	}
	must.Do(errors.Join(w.Add(1, &rules.Output{Alerts: alerts("a", "b")}), w.Flush(ctx)))
	list(lookup.AlertQuery{})
	huge := alerts("a")
	huge[0].Status, huge[0].Details = alert.Resolved, map[string]string{"x": strings.Repeat("x", 2<<20)}
	must.Do(errors.Join(w.Add(2, &rules.Output{Alerts: huge}), w.Flush(ctx)))
	for want, q := range map[string]lookup.AlertQuery{
		"b:firing ancient:firing a:resolved": {},
		"b:firing ancient:firing":            {Since: time.Now().Add(time.Hour)},
		"a:resolved":                         {Status: alert.Resolved},
		"b:firing":                           {ID: "b"},
		"":                                   {Cluster: "other"},
	} {
		if got := list(q); got != want {
			t.Errorf("%+v gives %q, want %q", q, got, want)
		}
	}
}

func TestNewerFormatsAreRefusedByName(t *testing.T) {
	ctx, s := t.Context(), open(t)
	const want = "stored in format 9 by a newer kubewitness"
	must.Get(s.publish(ctx, &nats.Msg{Subject: statePrefix + "prod.lease", Data: []byte(`{"format":9,"holder":{}}`)}))
	if _, err := s.Acquire(ctx, "prod", "a", nil); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("lease: %v", err)
	}
	cfg := must.Get(s.info(ctx, historyStream, "")).Config
	cfg.Metadata[formatKey] = "9"
	must.Get(s.js.UpdateStream(ctx, cfg))
	if _, err := Open(ctx, s.js, s.limits, 0, nil); err == nil || !strings.Contains(err.Error(), historyStream+": "+want) {
		t.Errorf("stream: %v", err)
	}
}

func TestCursorMissesNothing(t *testing.T) {
	ctx, s := t.Context(), open(t)
	j := openJournal(t, s)
	var want, got []uint64
	add := func(n, size int) {
		for range n {
			want = append(want, must.Get(j.Append(ctx, "prod", make([]byte, size))))
			must.Get(j.Append(ctx, "other", nil))
		}
	}
	add(3, 10) // before there is a reader
	c := j.Follow("prod", 0)
	read := func() {
		t.Helper()
		testenv.Eventually(t, func() error {
			must.Do(j.Poll(ctx))
			for entry := must.Get(c.Next(ctx)); entry != nil; entry = must.Get(c.Next(ctx)) {
				got = append(got, entry.Position)
			}
			if !slices.Equal(got, want) {
				return fmt.Errorf("got %v, want %v", got, want)
			}
			return nil
		})
	}
	read()
	must.Do(c.Trim(ctx, want[2], 3))
	add(12, 512<<10) // more than is queued
	read()
	must.Do(j.feed.Unsubscribe())
	add(2, 10) // lost from the feed, with more after them
	j.feed = must.Get(s.js.Conn().Subscribe(feedPrefix+"*", j.deliver))
	add(1, 10)
	read()
	must.Do(j.feed.Unsubscribe())
	add(2, 10) // lost, with nothing after them
	read()
}

func TestEarlyEntriesAreReadOnceOrGivenUp(t *testing.T) {
	ctx, j := t.Context(), openJournal(t, open(t))
	var want []uint64
	for range 3 {
		want = append(want, must.Get(j.Append(ctx, "prod", make([]byte, 10))))
		must.Get(j.Append(ctx, "elsewhere", make([]byte, 10)))
	}
	c := j.Follow("prod", want[0]) // A checkpoint covers the first.
	var got []uint64
	for entry := must.Get(c.Next(ctx)); entry != nil; entry = must.Get(c.Next(ctx)) {
		got = append(got, entry.Position)
	}
	if !slices.Equal(got, want[1:]) {
		t.Errorf("got %v, want %v", got, want[1:])
	}
	c.Close()
	testenv.Eventually(t, func() error {
		must.Do(j.Poll(ctx))
		j.mu.Lock()
		defer j.mu.Unlock()
		for _, b := range j.clusters {
			b.found = time.Time{}
		}
		if j.queued != 0 {
			return fmt.Errorf("%d bytes wait for a reader that never came", j.queued)
		}
		return nil
	})
}

func TestFullJournalRefusesAndKeepsAll(t *testing.T) {
	ctx, s := t.Context(), open(t)
	j := openJournal(t, s)
	first := must.Get(j.Append(ctx, "calm", make([]byte, 100)))
	for range 13 {
		must.Get(j.Append(ctx, "flood", make([]byte, 512<<10)))
	}
	testenv.Eventually(t, func() error {
		must.Do(j.Poll(ctx))
		if flood, calm := j.Admit("flood"), j.Admit("calm"); !errors.Is(flood, ErrOverShare) || calm != nil {
			return fmt.Errorf("flood: %w, calm: %w", flood, calm)
		}
		return nil
	})
	var err error
	for i := 0; i < 5 && err == nil; i++ {
		_, err = j.Append(ctx, "flood", make([]byte, 512<<10))
	}
	must.Do(j.Poll(ctx))
	if err == nil || j.Ready() == nil || j.LastRefusal().IsZero() {
		t.Fatalf("past its limit, Append gives %v and Ready %v", err, j.Ready())
	}
	if entry := must.Get(j.Follow("calm", 0).Next(ctx)); entry == nil || entry.Position != first {
		t.Errorf("the oldest entry is gone: %v", entry)
	}
	must.Do(errors.Join(j.Follow("flood", 0).Trim(ctx, 1000, 0), j.Poll(ctx), j.Ready(), j.Admit("flood")))
}

func deletions(from, n int, at time.Time) (list []rules.Deletion) {
	for i := from; i < from+n; i++ {
		namespace := fmt.Sprint("team-", i/50%200)
		list = append(list, rules.Deletion{
			Time: at.Add(time.Duration(i) * time.Microsecond), AuditID: fmt.Sprintf("%036d", i), Verb: "delete", Resource: "pods",
			Namespace: namespace, Objects: []rules.Deleted{{Namespace: namespace, Name: fmt.Sprintf("worker-7c9f8d6b5-%07d", i)}},
			Actor: alert.Actor{User: "system:serviceaccount:ci:runner", UserAgent: "runner/v1.2.3 (linux/amd64) kubernetes/abcdef0"},
		})
	}
	return list
}

func TestHistoryKeepsEachDeletionOnceInFewBlocks(t *testing.T) {
	ctx, s, now := t.Context(), open(t), time.Now()
	sizes := append(slices.Repeat([]int{20}, 60), 9000, 1, 1)
	write := func(w *HistoryWriter, sizes []int) (total int) {
		for i, n := range sizes {
			must.Do(w.Add(uint64(i+1), &rules.Output{Deletions: deletions(total, n, now)}))
			must.Do(w.Flush(ctx))
			total += n
		}
		return total
	}
	write(must.Get(acquire(t, s, "a").HistoryWriter(ctx)), sizes[:30])
	total := write(must.Get(acquire(t, s, "b").HistoryWriter(ctx)), sizes)

	stored := 0 // counted block by block, since a search would hide repeats
	must.Do(s.scan(ctx, historyStream, ">", 1, 1<<40, func(m *message) error {
		search := history.NewSearch(history.Query{Limit: total})
		err := search.AddBlock("prod", m.data)
		stored += len(search.Answer().Deletions)
		return err
	}))

	all := searchDeletions(t, s, history.Query{Limit: 2 * total})
	if blocks := must.Get(s.info(ctx, historyStream, "")).State.Msgs; stored != total || len(all.Deletions) != total || blocks > 30 {
		t.Errorf("%d deletions are stored as %d in %d blocks, and found as %d", total, stored, blocks, len(all.Deletions))
	}
	if one := searchDeletions(t, s, history.Query{Cluster: "prod", Name: "worker-7c9f8d6b5-0000003"}); len(one.Deletions) != 1 {
		t.Errorf("got %+v", one)
	}
}

// BenchmarkWho searches five million stored deletions.
func BenchmarkWho(b *testing.B) {
	const total = 5_000_000
	ctx, s, now := b.Context(), open(b), time.Now()
	w := must.Get(acquire(b, s, "a").HistoryWriter(ctx))
	for from := 0; from < total; from += 4000 {
		must.Do(w.Add(uint64(from+1), &rules.Output{Deletions: deletions(from, 4000, now)}))
		must.Do(w.Flush(ctx))
	}
	size := must.Get(s.HistoryBytes(ctx))
	for name, store := range map[string]func() *Store{"first-chart": func() *Store { return restarted(b, s) }, "chart": func() *Store { return s }} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must.Do(store().SearchDeletions(ctx, history.NewCount(history.Query{Since: now.Add(-24 * time.Hour), Until: now.Add(time.Hour)}, 60)))
			}
		})
	}
	for name, q := range map[string]history.Query{
		"object": {Resource: "pod", Name: "worker-7c9f8d6b5-0000003"}, "namespace": {Namespace: "team-7"},
		"kind": {Resource: "pods"}, "absent-kind": {Resource: "secrets"},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				searchDeletions(b, s, q)
			}
			b.ReportMetric(float64(size)/total, "stored-B/deletion")
		})
	}
}
