package outbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/internal/testenv/testnats"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

// bench is an outbox with no goroutines around it, so that a test picks the time of each attempt.
type bench struct {
	*Outbox
	t        *testing.T
	registry *prometheus.Registry
	now      time.Time
}

func newBench(t *testing.T) *bench {
	js, registry := testnats.Start(t), prometheus.NewRegistry()
	env := delivery.Env{
		JS: js, Silences: must.Get(silence.Open(t.Context(), js, 1, func(context.Context, silence.Change) error { return nil })),
		Metrics: delivery.NewMetrics(registry), Log: slog.New(slog.DiscardHandler),
	}
	o, err := open(t.Context(), env, Settings{
		Bucket: "test", TellsOf: IncidentsWithAlerts, Keep: time.Hour,
		Destinations: []string{"to"}, Route: func(*incident.Incident) []string { return []string{"to"} },
	})
	must.OK(t, err)
	return &bench{Outbox: o, t: t, registry: registry, now: time.Now()}
}

func (b *bench) take(rev delivery.Revision) {
	must.OK(b.t, b.accept(b.t.Context(), []delivery.Revision{rev}))
}

func (b *bench) add(cluster string, severity alert.Severity, n int) {
	for i := range n {
		b.take(delivery.Revision{Incident: &incident.Incident{
			Cluster: cluster, ID: fmt.Sprint(severity, i), Revision: 1, Severity: severity, State: incident.Ongoing, Title: strings.Repeat("t", 1000),
		}})
	}
}

// step lets some time pass and makes the next delivery, which fails in the cluster "broken".
func (b *bench) step(after time.Duration) *Delivery {
	b.now = b.now.Add(after)
	d := b.next(b.destinations["to"], b.now)
	if d == nil {
		return nil
	}
	var result error
	if d.Incident.Cluster == "broken" {
		result = errors.New("refused")
	}
	must.Get(b.finish(b.t.Context(), b.destinations["to"], d, result, b.now))
	return d
}

func TestNeitherAStormNorFailuresStarveTheRest(t *testing.T) {
	b := newBench(t)
	b.add("broken", alert.Critical, 40)
	for range 40 {
		b.step(time.Second)
	}
	b.add("noisy", alert.Critical, 30)
	b.add("quiet", alert.Warning, 2)
	served := map[string]int{}
	for range 6 {
		served[b.step(time.Second).Incident.Cluster]++
	}
	if fmt.Sprint(served) != "map[broken:2 noisy:2 quiet:2]" {
		t.Errorf("six turns went to %v", served)
	}
}

func TestOtherNewsWaitsAMinuteBehindCriticalNews(t *testing.T) {
	b := newBench(t)
	b.add("c", alert.Warning, 3)
	b.add("c", alert.Critical, 3)
	// An hour's outage has just ended, which is no reason to put a warning first.
	b.now = b.now.Add(time.Hour)
	b.destinations["to"].patientSince = b.now
	for i, want := range []alert.Severity{alert.Critical, alert.Critical, alert.Warning, alert.Critical} {
		if got := b.step(25 * time.Second).Incident.Severity; got != want {
			t.Errorf("delivery %d is %s, want %s", i, got, want)
		}
	}
}

func TestFullOutboxGivesUpTheLeastAndCountsIt(t *testing.T) {
	b := newBench(t)
	b.maxBytes = 20_000
	b.add("c", alert.Critical, 1)
	b.add("c", alert.Warning, 39)
	if b.table.Bytes() > b.maxBytes || b.entries[Key("c", "critical0")] == nil || b.entries[Key("c", "warning38")] == nil {
		t.Errorf("%d entries in %d bytes, perhaps without the critical or the newest", len(b.entries), b.table.Bytes())
	}
	if dropped := int(must.Get(b.registry.Gather())[0].GetMetric()[0].GetCounter().GetValue()); dropped != 40-len(b.entries) {
		t.Errorf("%d were kept and %d counted as dropped, of 40", len(b.entries), dropped)
	}
}

func TestStoppedIncidentIsKeptUntilItIsOverAndThenIsNoNews(t *testing.T) {
	b := newBench(t)
	revise := func(revision int, state incident.State, ended time.Time) {
		b.take(delivery.Revision{Incident: &incident.Incident{ID: "i", Revision: revision, State: state, EndsAt: ended}})
	}
	kept := func(after time.Duration) bool {
		must.OK(t, b.sweep(t.Context(), time.Now().Add(after)))
		return len(b.entries) == 1
	}
	revise(1, incident.Stopped, time.Now())
	if b.step(time.Minute); !kept(30 * 24 * time.Hour) {
		t.Error("an incident whose page may be open was forgotten")
	}
	revise(2, incident.Recovered, time.Now())
	if b.step(time.Minute); kept(2 * time.Hour) {
		t.Error("a finished incident was kept")
	}
	revise(3, incident.Closed, time.Now().AddDate(0, 0, -8))
	if d := b.step(time.Minute); d != nil {
		t.Errorf("closing a forgotten incident was delivered, for reason %d", d.Reason)
	}
}

func TestHugeEntryKeepsItsGravestAlerts(t *testing.T) {
	b := newBench(t)
	for _, padding := range []int{1, 20_000} {
		id := fmt.Sprint(padding)
		batch := []delivery.Revision{{Alert: &alert.Alert{ID: "grave", Incident: id, Severity: alert.Critical, Objects: []string{"pods/a/b"}}}}
		for i := range 300 {
			batch = append(batch, delivery.Revision{Alert: &alert.Alert{ID: fmt.Sprint(i), Incident: id, Severity: alert.Warning, Key: strings.Repeat("k", padding)}})
		}
		before := b.table.Bytes()
		must.OK(t, b.accept(t.Context(), batch))
		alerts, size := b.entries[Key("", id)].alerts, b.table.Bytes()-before
		if len(alerts) > maxAlerts || size == 0 || size > softEntryBytes || alerts[0].ID != "grave" || alerts[0].Objects == nil {
			t.Errorf("padding %d: %d alerts in %d bytes, led by %s", padding, len(alerts), size, alerts[0].ID)
		}
	}
}

func TestWhatIsNewsInASummary(t *testing.T) {
	for name, c := range map[string]struct {
		next  alert.Alert
		later time.Duration
		news  bool
	}{
		"another rule at once":        {alert.Alert{ID: "c", Rule: "other"}, 5 * time.Second, false},
		"another rule much later":     {alert.Alert{ID: "c", Rule: "other"}, 10 * time.Minute, true},
		"the same rule much later":    {alert.Alert{ID: "c"}, 10 * time.Minute, false},
		"a graver alert":              {alert.Alert{ID: "c", Severity: alert.Critical}, 5 * time.Second, true},
		"a higher count":              {alert.Alert{ID: "a", AtLeast: 900}, 10 * time.Minute, false},
		"an escalation":               {alert.Alert{ID: "a", AtLeast: 1000, Escalation: 1}, 5 * time.Second, true},
		"an escalation that was told": {alert.Alert{ID: "b", AtLeast: 110, Escalation: 1}, 5 * time.Second, false},
	} {
		now := time.Now()
		e := &entry{newsAt: now}
		for _, id := range []string{"a", "b"} {
			e.takeAlert(&alert.Alert{ID: id, Status: alert.Firing, AtLeast: 100}, false, now)
		}
		c.next.Revision, c.next.Status = 1, alert.Firing
		if _, news := e.takeAlert(&c.next, false, now.Add(c.later)); news != c.news {
			t.Errorf("%s: news is %v", name, news)
		}
	}
}
