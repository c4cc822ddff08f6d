package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

func searchDeletions(t testing.TB, s *Store, q history.Query) history.Answer {
	search := history.NewSearch(q)
	must.Do(s.SearchDeletions(t.Context(), search))
	return search.Answer()
}

// restarted gives a Store on the same streams that remembers nothing.
func restarted(t testing.TB, s *Store) *Store {
	return must.Get(Open(t.Context(), s.js, s.limits, 0, nil))
}

func revision(id string, number int) incident.Incident {
	return incident.Incident{ID: id, Revision: number, Cluster: "prod", Severity: alert.Critical, State: incident.Ongoing}
}

func joined(id, name string, fate incident.Fate) incident.Update {
	return incident.Update{Incident: id, Object: incident.Object{Ref: incident.Ref{Resource: "pods", Name: name}, Fate: fate}}
}

func storeOutput(t testing.TB, w Output, position uint64, out rules.Output) {
	must.Do(errors.Join(w.Add(position, &out), w.Flush(t.Context())))
}

func pointersTo[T any](list []T) iter.Seq[*T] {
	var pointers []*T
	for i := range list {
		pointers = append(pointers, &list[i])
	}
	return slices.Values(pointers)
}

func allIncidents(t testing.TB, s *Store, live ...incident.Incident) map[string]incident.Incident {
	followed := pointersTo(live)
	found := must.Get(s.FindIncidents(t.Context(), func(*lookup.Summary) bool { return true }, followed))
	all := map[string]incident.Incident{}
	for _, in := range must.Get(s.LoadIncidents(t.Context(), found, followed)) {
		all[in.ID] = in
	}
	return all
}

func TestEachIncidentRevisionIsPublishedOnceAndKeepsItsSilencedMark(t *testing.T) {
	ctx, s := t.Context(), open(t)
	sub := must.Get(s.js.Conn().SubscribeSync("kubewitness.incidents.>"))
	silenced := revision("a", 1)
	silenced.Silenced = &alert.Silenced{ID: "quiet"}
	entry := rules.Output{Incidents: []incident.Incident{silenced, revision("b", 1), revision("a", 2)}}

	old := must.Get(acquire(t, s, "first").IncidentWriter(ctx))
	storeOutput(t, old, 7, rules.Output{Incidents: entry.Incidents[:2]}) // and then it pauses, within one entry
	next := must.Get(acquire(t, restarted(t, s), "second").IncidentWriter(ctx))
	must.Do(old.Add(7, &entry))
	if err := old.Flush(ctx); !errors.Is(err, ErrFenced) {
		t.Errorf("the former holder's write gives %v", err)
	}
	storeOutput(t, next, 7, entry)
	huge := revision("b", 2)
	huge.Namespaces = slices.Repeat([]string{strings.Repeat("n", 60)}, 30_000)
	storeOutput(t, next, 8, rules.Output{Incidents: []incident.Incident{revision("a", 3), huge}})

	for _, want := range []string{"a 1 true", "b 1 false", "a 2 true", "a 3 true", "b 2 false"} {
		m := must.Get(sub.NextMsg(time.Minute))
		var in incident.Incident
		must.Do(json.Unmarshal(m.Data, &in))
		if got := fmt.Sprint(in.ID, " ", in.Revision, in.Silenced != nil); got != want || m.Subject != "kubewitness.incidents.prod.critical" {
			t.Fatalf("got %s on %s, want %s", got, m.Subject, want)
		}
	}
	all := allIncidents(t, s, revision("a", 1), revision("aged-out", 9))
	if len(all) != 3 || all["a"].Revision != 3 || all["aged-out"].Revision != 9 {
		t.Errorf("the latest revisions are %+v", all)
	}
}

func TestObjectsFollowTheirUpdatesThroughAFailover(t *testing.T) {
	ctx, s := t.Context(), open(t)
	const many = 12_000 // more than fit in one message
	var first rules.Output
	for i := range many {
		first.Objects = append(first.Objects, joined([]string{"a", "b"}[i%2], fmt.Sprint("pod-", i), incident.Gone))
	}
	left := joined("a", "pod-2", incident.Gone)
	left.Left = true
	second := rules.Output{Objects: []incident.Update{joined("b", "pod-2", incident.Gone), joined("a", "pod-0", incident.Back), left}}

	w := must.Get(acquire(t, s, "first").IncidentWriter(ctx))
	storeOutput(t, w, 1, first)
	storeOutput(t, w, 2, second)
	storeOutput(t, must.Get(acquire(t, s, "second").IncidentWriter(ctx)), 1, first) // a repeat must undo nothing

	a, b := must.Get(s.Objects(ctx, "prod", "a", nil)), must.Get(s.Objects(ctx, "prod", "b", nil))
	back := slices.IndexFunc(a, func(o incident.Object) bool { return o.Fate == incident.Back })
	if len(a) != many/2-1 || len(b) != many/2+1 || back < 0 || a[back].Name != "pod-0" {
		t.Errorf("got %d and %d objects, and the one that is back is at %d", len(a), len(b), back)
	}
}

func TestActivityNeverPushesDeletionsOut(t *testing.T) {
	ctx, s := t.Context(), open(t)
	s.limits.ActivitySize = 1 << 20
	s = restarted(t, s)
	lease, now := acquire(t, s, "a"), time.Now()
	storeOutput(t, must.Get(lease.HistoryWriter(ctx)), 1, rules.Output{Deletions: deletions(0, 1, now)})
	var flood rules.Output
	const writes = 40_000
	for i := range writes {
		flood.Writes = append(flood.Writes, rules.Write{
			Time: now.Add(time.Duration(i) * time.Microsecond), AuditID: fmt.Sprintf("%036d", i), Verb: "patch", Resource: "configmaps", Name: fmt.Sprint(i),
		})
	}
	storeOutput(t, must.Get(lease.ActivityWriter(ctx)), 2, flood)

	search := history.NewSearch(history.Query{Limit: writes})
	must.Do(s.SearchWrites(ctx, search))
	if kept := search.Activity().Writes; len(kept) == 0 || len(kept) == writes || kept[0].Name != fmt.Sprint(writes-1) {
		t.Errorf("%d of %d writes are kept, want only the newest", len(kept), writes)
	}
	if found := searchDeletions(t, s, history.Query{}).Deletions; len(found) != 1 {
		t.Errorf("the deletions are %+v", found)
	}
}

func TestChartCountsEachDeletionOnceWhileSegmentsAreMerged(t *testing.T) {
	ctx, s, now := t.Context(), open(t), time.Now()
	w, total := must.Get(acquire(t, s, "a").HistoryWriter(ctx)), 0
	count := func(s *Store, q history.Query) (sum int) {
		q.Since, q.Until = now.Add(-24*time.Hour), now.Add(time.Hour)
		chart := history.NewCount(q, 60)
		must.Do(s.SearchDeletions(ctx, chart))
		for _, bar := range chart.Chart().Bars {
			sum += bar.Count
		}
		return sum
	}
	for i, n := range append(slices.Repeat([]int{60}, 25), 9000, 9000, 1) {
		out := rules.Output{Deletions: append(deletions(total, n, now.Add(-time.Duration(i)*time.Minute)), rules.Deletion{Time: now, Resource: "events"})}
		storeOutput(t, w, uint64(i+1), out)
		total += n
		if got, all := count(s, history.Query{HideEvents: true}), count(s, history.Query{}); got != total || all != total+i+1 {
			t.Fatalf("after block %d the chart has %d of %d deletions, and %d with Events", i, got, total, all)
		}
	}
	fresh, byKind, elsewhere := count(restarted(t, s), history.Query{HideEvents: true}), count(s, history.Query{Resource: "pods"}), count(s, history.Query{Cluster: "other"})
	if fresh != total || byKind != total || elsewhere != 0 {
		t.Errorf("of %d deletions, a restart counts %d, a search by kind %d, and another cluster %d", total, fresh, byKind, elsewhere)
	}
}

func TestActionLogCannotBeEditedOrFlushed(t *testing.T) {
	ctx, s := t.Context(), open(t)
	s.limits.ActionsSize = 16 << 10
	s = restarted(t, s)
	now := time.Now().UTC()
	expiry := actions.Entry{Action: actions.SilenceExpired, Silence: &actions.Silence{ID: "s"}}
	for i := range 2 { // as after a crash
		expiry.Time = now.Add(time.Duration(i))
		must.Do(s.AppendAction(ctx, expiry))
	}
	var err error
	for i := 1; err == nil; i++ {
		mark := incident.Mark{Time: now.Add(time.Duration(i) * time.Second), Note: strings.Repeat("x", 4000)}
		err = s.AppendAction(ctx, actions.Entry{Action: actions.Close, Mark: mark, Incident: fmt.Sprint("i", i)})
	}
	if !strings.Contains(err.Error(), "storage.actionsSize") {
		t.Errorf("a full log gives %v", err)
	}
	stream := must.Get(s.js.Stream(ctx, actionStream))
	if stream.DeleteMsg(ctx, 1) == nil || stream.Purge(ctx) == nil {
		t.Error("NATS let the log be edited")
	}
	for want, q := range map[string]actions.Query{
		"close:i3 close:i2 close:i1 silence-expired:": {Limit: 10},
		"close:i3 ...": {Limit: 1},
		"close:i2":     {Limit: 10, Incident: "i2"},
		"close:i1":     {Limit: 10, Since: now.Add(time.Second), Until: now.Add(time.Second)},
	} {
		list := must.Get(s.Actions(ctx, q))
		var got []string
		for _, entry := range list.Actions {
			got = append(got, fmt.Sprint(entry.Action, ":", entry.Incident))
		}
		if list.Truncated {
			got = append(got, "...")
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%+v gives %q, want %q", q, got, want)
		}
	}
}

// An outside NATS with 1,900 MiB had room for the first release's 1,792.
func TestDefaultsStartOnANATSSizedForTheFirstRelease(t *testing.T) {
	outside := must.Get(server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), JetStreamMaxStore: 1900 << 20}))
	outside.Start()
	t.Cleanup(func() { outside.Shutdown(); outside.WaitForShutdown() })
	if !outside.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	conn := must.Get(nats.Connect("", nats.InProcessServer(outside)))
	t.Cleanup(conn.Close)
	s := must.Get(Open(t.Context(), must.Get(jetstream.New(conn)), must.Get(config.Load("")).Storage, 0, nil))
	want := []string{"KUBEWITNESS_INCIDENTS has 32MiB of 128MiB", "KUBEWITNESS_OBJECTS has 16MiB of 64MiB", "KUBEWITNESS_ACTIVITY has 8MiB of 128MiB"}
	if again := restarted(t, s).Shrunk; !slices.Equal(s.Shrunk, want) || !slices.Equal(again, want) {
		t.Errorf("the first start gives %q and the second %q, want %q", s.Shrunk, again, want)
	}
}

// BenchmarkFirstList lists the newest 1,000 of 50,000 alerts or incidents, with two revisions each, just after a restart.
func BenchmarkFirstList(b *testing.B) {
	ctx, s, now := b.Context(), open(b), time.Now()
	s.limits.IncidentsSize = 512 << 20
	s = restarted(b, s)
	lease := acquire(b, s, "a")
	alertWriter, incidentWriter := must.Get(lease.AlertWriter(ctx)), must.Get(lease.IncidentWriter(ctx))
	for position := range 200 {
		var out rules.Output
		for i := range 500 {
			n := position/2*500 + i
			id, user, namespace := fmt.Sprintf("%016x", n*2654435761), fmt.Sprintf("user-%d@example.com", n%997), fmt.Sprint("team-", n%200)
			title, starts := user+" deleted 12 pods in "+namespace, now.Add(time.Duration(n)*time.Millisecond)
			out.Alerts = append(out.Alerts, alert.Alert{
				ID: id, Incident: id, Cluster: "prod", Rule: "bulk-delete", Status: alert.Resolved, Summary: title, StartsAt: starts,
				Actors: []alert.Actor{{User: user}}, Objects: slices.Repeat([]string{namespace + "/worker-7c9f8d6b5-x0000"}, 12), AuditIDs: slices.Repeat([]string{id + id}, 12),
			})
			in := revision(id, 1+position%2)
			in.Title, in.StartsAt, in.UpdatedAt, in.Responsible = title, starts, starts, &incident.Party{User: user}
			in.Namespaces, in.Rules, in.Removed = []string{namespace}, []string{"bulk-delete"}, map[string]int{"pods": 12}
			in.Losses = slices.Repeat([]incident.Object{joined(id, "worker-7c9f8d6b5-x0000", incident.Gone).Object}, 12)
			out.Incidents = append(out.Incidents, in)
		}
		storeOutput(b, alertWriter, uint64(position+1), out)
		storeOutput(b, incidentWriter, uint64(position+1), out)
	}
	must.Do(s.SaveIndexes(ctx))
	b.Run("alerts", func(b *testing.B) {
		for b.Loop() {
			must.Get(restarted(b, s).Alerts(ctx, lookup.AlertQuery{Limit: history.DefaultLimit}, nil))
		}
	})
	b.Run("incidents", func(b *testing.B) {
		for b.Loop() {
			fresh := restarted(b, s)
			found := must.Get(fresh.FindIncidents(ctx, func(*lookup.Summary) bool { return true }, nil))
			slices.SortFunc(found, func(x, y *lookup.Summary) int { return y.StartsAt.Compare(x.StartsAt) })
			must.Get(fresh.LoadIncidents(ctx, found[:history.DefaultLimit], nil))
		}
	})
}
