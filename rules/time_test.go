package rules_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/unwrap"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/ruletest"
)

const (
	stuckRule  = "namespace-stuck-terminating"
	silentRule = "audit-silent"
	oneDay     = 24 * time.Hour
)

// feed is a cluster whose events reach the engine through one source. Its times count from noon.
// The engine is restored from a snapshot after every batch, so each test covers restarts too.
type feed struct {
	*live
	source  string
	delay   time.Duration // that the source states
	failing bool
}

func newFeed(t *testing.T, config string) *feed {
	return &feed{live: newLive(t, load(t, config, ""), noon)}
}

func (f *feed) clock() time.Duration { return f.now.Sub(noon) }

// waitUntil writes the ticks that the daemon would.
func (f *feed) waitUntil(at time.Duration) {
	for f.clock() < at {
		f.now = f.now.Add(min(time.Second, at-f.clock()))
		if tick := f.engine.NextTick(f.now, f.now.Add(-grace), func(name string) bool { return f.failing && name == f.source }); tick != nil {
			f.apply(tick)
		}
	}
}

// deliver brings one batch now.
func (f *feed) deliver(list ...ruletest.Event) {
	m := f.set.NewMatcher()
	stats := must.Get(unwrap.Read(bytes.NewReader(events(f.t, list...)), decode.Options{Want: f.set.Wants, Emit: m.Add}))
	d := rules.Arrival{Arrived: f.now, Latest: stats.Latest, Source: f.source, Delay: f.delay}
	entries := must.Get(d.Entries(m, 1<<20))
	if len(entries) == 0 {
		entries = [][]byte{d.Heartbeat()}
	}
	for _, entry := range entries {
		f.apply(entry)
	}
	f.engine = must.Get(rules.RestoreEngine(must.Get(f.engine.Snapshot())))
}

// flowUntil brings a batch of unwanted events every 20 s, each of them late by lag.
func (f *feed) flowUntil(at, lag time.Duration) {
	for f.clock() < at {
		f.waitUntil(min(f.clock()+20*time.Second, at))
		f.deliver(unwanted(f.clock() - lag))
	}
}

func (f *feed) wantAlerts(rule string, n int) {
	f.t.Helper()
	if got := f.alerts(rule); len(got) != n {
		f.t.Fatalf("at %v, want %d alerts of %q, got %d: %v", f.clock(), n, rule, len(got), got)
	}
}

func unwanted(at time.Duration) ruletest.Event {
	return ruletest.Event{At: at, User: "monitor", Verb: "list", Resource: "services"}
}

func namespaceDelete(at time.Duration, name string) ruletest.Event {
	return ruletest.Event{At: at, User: "ann", Verb: "delete", Resource: "namespaces", Name: name}
}

const namespaceControllerUser = "system:serviceaccount:kube-system:namespace-controller"

func namespaceEnd(at time.Duration, name string) ruletest.Event {
	return ruletest.Event{At: at, User: namespaceControllerUser, Verb: "update", Resource: "namespaces/finalize", Name: name}
}

func TestALateSourceRaisesOnlyTheTrueDeadline(t *testing.T) {
	for _, lag := range []time.Duration{0, 15 * time.Minute, 5 * time.Hour} {
		f := newFeed(t, "")
		f.deliver(namespaceDelete(-lag, "goes"), namespaceDelete(-lag, "stays"))
		f.flowUntil(9*time.Minute, lag)
		f.deliver(namespaceEnd(f.clock()-lag, "goes"))
		f.flowUntil(10*time.Minute, lag)
		f.wantAlerts(stuckRule, 0)
		f.flowUntil(11*time.Minute, lag)
		if a := f.only(stuckRule); a.Key != "stays" {
			t.Errorf("%v late: %s", lag, a.Summary)
		}
		f.wantAlerts(silentRule, 0)
	}
}

func TestAStalledSourceRaisesNoFalseDeadline(t *testing.T) {
	// The last stall begins too late for audit-silent to fire before the deadline.
	for _, stallsAt := range []time.Duration{0, 3 * time.Minute, 9 * time.Minute} {
		f := newFeed(t, "")
		f.deliver(namespaceDelete(0, "goes"), namespaceDelete(0, "stays"))
		f.flowUntil(stallsAt, 0)
		f.waitUntil(time.Hour)
		f.wantAlerts(silentRule, 1)
		// The source comes back, reads some of the log again, and then catches up.
		for _, e := range []ruletest.Event{unwanted(-time.Hour), unwanted(stallsAt + time.Second), namespaceEnd(9*time.Minute+30*time.Second, "goes")} {
			f.deliver(e)
			f.waitUntil(f.clock() + 20*time.Second)
		}
		f.wantAlerts(stuckRule, 0)
		f.flowUntil(f.clock()+time.Minute, 0)
		if a := f.only(stuckRule); a.Key != "stays" {
			t.Errorf("stalled at %v: %s", stallsAt, a.Summary)
		}
	}
}

func TestAQuietClusterReachesItsDeadlinesWhereSilenceIsNormal(t *testing.T) {
	f := newFeed(t, "rules: {overrides: {audit-silent: {enabled: false}}}")
	f.deliver(namespaceDelete(0, "stays"))
	f.waitUntil(11 * time.Minute)
	f.wantAlerts(stuckRule, 1)
}

func TestDeadlinesWaitWhileASourceIsFailing(t *testing.T) {
	f := newFeed(t, "")
	f.source, f.failing = "kafka", true // One partition fails, and the others flow.
	f.deliver(namespaceDelete(0, "stays"))
	f.flowUntil(15*time.Minute, 0)
	f.wantAlerts(stuckRule, 0)
	f.waitUntil(21 * time.Minute)
	f.wantAlerts(silentRule, 1)
	f.failing = false
	f.waitUntil(f.clock() + time.Second)
	f.wantAlerts(stuckRule, 1)
}

func TestASourcesUsualDelayNeedsNoTuning(t *testing.T) {
	f := newFeed(t, "")
	f.source, f.delay = "firehose", 6*time.Minute
	f.deliver(namespaceDelete(0, "goes"), namespaceDelete(0, "stays"))
	// It buffers for longer than audit-silent allows, and one buffer is overtaken by the next.
	f.waitUntil(6 * time.Minute)
	f.deliver(unwanted(5 * time.Minute))
	f.waitUntil(12 * time.Minute)
	f.deliver(unwanted(11 * time.Minute))
	f.waitUntil(14 * time.Minute)
	f.deliver(namespaceEnd(9*time.Minute, "goes"))
	f.waitUntil(18 * time.Minute)
	f.wantAlerts(silentRule, 0)
	if a := f.only(stuckRule); a.Key != "stays" {
		t.Error(a.Summary)
	}
	f.waitUntil(26 * time.Minute)
	f.wantAlerts(silentRule, 1)
}

func TestOneEventFromTheFutureMovesNoDeadline(t *testing.T) {
	const lag = 15 * time.Minute
	f := newFeed(t, "")
	f.deliver(namespaceDelete(-lag, "stays"))
	f.deliver(unwanted(365 * oneDay))
	f.flowUntil(10*time.Minute, lag)
	f.wantAlerts(stuckRule, 0)
	f.flowUntil(11*time.Minute, lag)
	f.wantAlerts(stuckRule, 1)
}

func TestAClusterWhoseClockIsAheadReachesItsDeadlines(t *testing.T) {
	f := newFeed(t, "")
	f.deliver(namespaceDelete(time.Hour, "stays"))
	f.flowUntil(10*time.Minute, -time.Hour)
	f.wantAlerts(stuckRule, 0)
	f.flowUntil(11*time.Minute, -time.Hour)
	f.wantAlerts(stuckRule, 1)
}

func TestABackfillBesideLiveEventsRaisesNoFalseDeadline(t *testing.T) {
	f := newFeed(t, "")
	f.flowUntil(3*time.Minute, 0)
	f.deliver(namespaceDelete(-2*time.Hour, "goes"), namespaceDelete(-2*time.Hour, "stays"))
	f.waitUntil(f.clock() + 3*time.Second)
	f.deliver(namespaceEnd(-2*time.Hour+time.Minute, "goes"))
	f.flowUntil(4*time.Minute, 0)
	if a := f.only(stuckRule); a.Key != "stays" {
		t.Error(a.Summary)
	}
}

func TestOneEntryFromAWrongClockStallsNothing(t *testing.T) {
	for name, entry := range map[string]func(*feed) []byte{
		"a heartbeat ahead":  func(f *feed) []byte { return rules.Arrival{Arrived: f.now.Add(oneDay), Latest: f.now}.Heartbeat() },
		"a heartbeat behind": func(f *feed) []byte { return rules.Arrival{Arrived: f.now.Add(-oneDay), Latest: f.now}.Heartbeat() },
		"rules a year ahead": func(f *feed) []byte { return f.set.Entry(f.now.Add(365 * oneDay)) },
		"a tick behind":      func(f *feed) []byte { return rules.Tick(f.now.Add(-oneDay), f.now.Add(-oneDay-grace)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeed(t, "")
			stays := namespaceDelete(0, "stays")
			stays.User = "bob"
			f.deliver(stays, podDeletes(0, 6, "before"))
			f.apply(entry(f))
			f.deliver(podDeletes(0, 4, "a"))
			f.waitUntil(2 * time.Second)
			f.deliver(podDeletes(time.Second, 2, "b"))
			f.flowUntil(10*time.Minute, 0)
			f.wantAlerts(stuckRule, 0)
			if a := f.only("bulk-delete"); a.Status != alert.Resolved || *a.Count != 12 || a.UpdatedAt.After(f.now) {
				t.Errorf("%s with a count of %d, at %v", a.Status, *a.Count, a.UpdatedAt)
			}
			f.flowUntil(11*time.Minute, 0)
			f.wantAlerts(stuckRule, 1)
			f.wantAlerts(silentRule, 0)
			f.waitUntil(17 * time.Minute)
			f.wantAlerts(silentRule, 1)
		})
	}
}

// incidents gives each incident at its latest revision, in the order in which they began.
func (f *feed) incidents() []incident.Incident {
	var all []incident.Incident
	engine := rules.NewEngine("default")
	for _, entry := range f.journal {
		for _, revision := range must.Get(engine.Apply(entry)).Incidents {
			if i := slices.IndexFunc(all, func(known incident.Incident) bool { return known.ID == revision.ID }); i >= 0 {
				all[i] = revision
			} else {
				all = append(all, revision)
			}
		}
	}
	return all
}

func TestOneEntryFromTheFutureMakesNoIncidentForgetOrHang(t *testing.T) {
	f := newFeed(t, "")
	f.deliver(podDeletes(0, 10, "first"))
	f.flowUntil(3*time.Minute, 0)
	f.apply(f.set.Entry(f.now.Add(2 * oneDay)))
	f.deliver(podDeletes(3*time.Minute, 10, "second"))
	f.flowUntil(6*time.Minute, 0)
	all := f.incidents()
	if len(all) != 1 || all[0].Removed["pods"] != 20 || all[0].State != incident.Stopped {
		t.Errorf("want one stopped incident with 20 pods, got %+v", all)
	}
}

func TestAClockThatWasAheadFromTheStartCanBeSetRight(t *testing.T) {
	f := newFeed(t, "")
	f.now = noon.Add(oneDay) // The cluster runs on the same machine, so its events are ahead too.
	f.deliver(podDeletes(oneDay, 10, "a"), namespaceDelete(oneDay, "goes"), namespaceDelete(oneDay, "stays"))
	f.now = noon
	f.flowUntil(time.Minute, 0)
	f.deliver(namespaceEnd(time.Minute, "goes"))
	f.flowUntil(12*time.Minute, 0)
	if a := f.only("bulk-delete"); a.Status != alert.Resolved {
		t.Error("the burst never resolved")
	}
	for _, i := range f.incidents() {
		if i.State == incident.Ongoing && len(i.Stuck) == 0 {
			t.Errorf("%q never stopped", i.Title)
		}
	}
	if a := f.only(stuckRule); a.Key != "stays" {
		t.Error(a.Summary)
	}
}

func TestABatchSentAgainMuchLaterCountsOnce(t *testing.T) {
	f := newFeed(t, "rules: {packs: [security], overrides: {audit-silent: {enabled: false}}}")
	batch := []ruletest.Event{
		podDeletes(0, 12, "p"), namespaceDelete(0, "goes"), namespaceEnd(time.Second, "goes"),
		{User: "ann", Verb: "create", Resource: "pods/exec", Namespace: "shop", Name: "db-0", Code: 101},
	}
	f.waitUntil(time.Second)
	f.deliver(batch...)
	f.waitUntil(20 * time.Minute)
	alerts, deletions := len(f.alerts("")), len(f.deletions)
	if deletions != 13 || alerts < 3 {
		t.Fatalf("the first delivery gave %d deletions and %d alerts", deletions, alerts)
	}
	for _, at := range []time.Duration{25 * time.Minute, 6 * time.Hour, 23 * time.Hour, 60 * time.Hour} {
		f.now = noon.Add(at)
		f.deliver(batch...)
		f.waitUntil(at + 11*time.Minute)
		f.wantAlerts("", alerts)
		if len(f.deletions) != deletions {
			t.Fatalf("after %v, history has %d deletions in the place of %d", at, len(f.deletions), deletions)
		}
	}
}

func TestEventsOverADayOldGoToHistoryAndNotifyNobody(t *testing.T) {
	f := newFeed(t, "")
	f.deliver(podDeletes(-25*time.Hour, 50, "old"), namespaceDelete(-25*time.Hour, "forgotten"))
	f.flowUntil(15*time.Minute, 0)
	f.wantAlerts("", 0)
	if all := f.incidents(); len(all) > 0 {
		t.Errorf("there is an incident: %s", all[0].Title)
	}
	if len(f.deletions) != 51 {
		t.Errorf("history has %d of 51 deletions", len(f.deletions))
	}
	f.deliver(podDeletes(-23*time.Hour, 10, "late"))
	f.wantAlerts("bulk-delete", 1)

	// A fresh sign that the namespace is still there is news.
	f.deliver(ruletest.Event{At: f.clock(), User: namespaceControllerUser, Verb: "deletecollection", Resource: "pods", Namespace: "forgotten"})
	f.flowUntil(16*time.Minute, 0)
	f.wantAlerts(stuckRule, 1)
}

func TestAnOldEventStillResolvesADeadline(t *testing.T) {
	f := newFeed(t, "")
	f.deliver(namespaceDelete(0, "slow"))
	f.flowUntil(11*time.Minute, 0)
	f.now = noon.Add(2 * oneDay)
	f.deliver(namespaceEnd(12*time.Minute, "slow"))
	if a := f.only(stuckRule); a.Status != alert.Resolved {
		t.Error(a.Summary)
	}
}

func TestABackfillTeachesItsTrueRates(t *testing.T) {
	trickle := []ruletest.Event{podDeletes(-5*oneDay, 4*144, "old")}
	trickle[0].Every = 10 * time.Minute
	var nightly []ruletest.Event
	for day := 4; day > 1; day-- {
		nightly = append(nightly, podDeletes(-time.Duration(day)*oneDay, 150, fmt.Sprint("night", day)))
	}
	newestFirst := slices.Clone(nightly)
	slices.Reverse(newestFirst)
	for name, c := range map[string]struct {
		backfill []ruletest.Event
		want     alert.Severity
	}{
		"one pod every ten minutes":    {trickle, alert.Critical},
		"nightly bursts":               {nightly, alert.Info},
		"nightly bursts, newest first": {newestFirst, alert.Info},
	} {
		f := newFeed(t, "")
		f.deliver(podDeletes(-time.Hour, 1, "live"))
		for _, e := range c.backfill {
			f.deliver(e)
		}
		f.deliver(podDeletes(-time.Second, 200, "db"))
		if a := f.only("bulk-delete"); a.Severity != c.want {
			t.Errorf("after %s, 200 pods at once are %s", name, a.Severity)
		}
	}
}

func TestWorkWithinAnExceptionsCeilingIsNoEviction(t *testing.T) {
	f := newFeed(t, `rules: {exceptions: [{users: [ann], resources: [pods], upTo: 200}]}`)
	steady := podDeletes(-time.Hour, 3600, "p")
	steady.Every = time.Second
	f.deliver(steady)
	if len(f.evictions) > 0 {
		t.Errorf("evictions: %v", f.evictions)
	}
	f.wantAlerts("", 0)
}
