package rules_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/ruletest"
)

func podDeletes(at time.Duration, n int, prefix string) ruletest.Event {
	return ruletest.Event{At: at, Repeat: n, Every: time.Microsecond, User: "ann", Verb: "delete", Resource: "pods", Namespace: "shop", Name: prefix + "-$n"}
}

var deleteShop = ruletest.Event{User: "ann", Verb: "delete", Resource: "namespaces", Name: "shop"}

func (l *live) send(list ...ruletest.Event) {
	l.t.Helper()
	l.post(noon.Add(list[len(list)-1].At+time.Second), events(l.t, list...))
}

func TestACascadeWithItsCauseInSightDoesNotWait(t *testing.T) {
	set := load(t, "", "")
	for name, waits := range map[string]bool{
		"cascade-from-deployment": false, "cascade-foreground": false, "namespace-deleted": false,
		"node-deleted": false, "node-tainted": false, "cascade-unexplained": true,
	} {
		lines := split(t, testenv.Recording(t, name))
		l := newLive(t, set, lines[0].time)
		l.post(lines[len(lines)-1].time, join(lines))
		if got := len(l.alerts("mass-pod-removal")) == 0; got != waits {
			t.Errorf("%s: waits is %v", name, got)
		}
		l.until(l.now.Add(grace))
		l.only("mass-pod-removal")
	}
}

func TestALateCauseEndsTheWaitThoughItsApiserversClockIsAhead(t *testing.T) {
	pods := podDeletes(0, 12, "")
	pods.Name, pods.User = "db-$n", "system:serviceaccount:kube-system:generic-garbage-collector"
	l := newLive(t, load(t, "", ""), noon)
	l.send(pods)
	if len(l.alerts("mass-pod-removal")) > 0 {
		t.Fatal("the cascade did not wait for its cause")
	}
	l.send(ruletest.Event{At: 900 * time.Millisecond, User: "ann", Verb: "delete", Resource: "statefulsets", Namespace: "shop", Name: "db"})
	if a := l.only("mass-pod-removal"); *a.Count != 12 {
		t.Errorf("the alert counts %d pods", *a.Count)
	}
}

func TestEscalation(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	secrets := podDeletes(0, 10, "a")
	secrets.Resource = "secrets"
	for _, step := range []struct {
		event      ruletest.Event
		severity   alert.Severity
		escalation int
	}{
		{secrets, alert.Warning, 0},
		{podDeletes(2*time.Second, 9, "b"), alert.Warning, 0},
		{podDeletes(4*time.Second, 1, "c"), alert.Critical, 1}, // at a count of 20
		{podDeletes(6*time.Second, 179, "d"), alert.Critical, 1},
		{podDeletes(8*time.Second, 1, "e"), alert.Critical, 2},
	} {
		l.send(step.event)
		if a := l.only("bulk-delete"); a.Severity != step.severity || a.Escalation != step.escalation {
			t.Fatalf("at a count of %d: %s, escalation %d", *a.Count, a.Severity, a.Escalation)
		}
	}
	if l.only("bulk-delete").Incident != l.only("mass-pod-removal").Incident {
		t.Error("alerts that came to share evidence are two incidents")
	}
}

func TestCountsArePacedAndTheLastOneComes(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	for i := range 5 {
		l.post(noon.Add(time.Second), events(t, podDeletes(0, 10, fmt.Sprint("p", i))))
	}
	l.until(noon.Add(3 * time.Second))
	if a := l.only("bulk-delete"); a.Revision != 2 || *a.Count != 50 {
		t.Fatalf("revision %d has count %d", a.Revision, *a.Count)
	}
}

func TestAForwardersDelayLosesNothing(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon.Add(time.Hour))
	for i := range 6 {
		l.post(l.now.Add(10*time.Second), events(t, podDeletes(time.Duration(i)*10*time.Second, 4, fmt.Sprint("p", i))))
	}
	l.until(l.now.Add(time.Minute))
	if a := l.only("bulk-delete"); *a.Count != 24 || a.Status != alert.Resolved {
		t.Fatalf("%s with count %d", a.Status, *a.Count)
	}
}

func TestAnEventFromTheFutureCountsAtItsArrival(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	l.post(noon, events(t, podDeletes(24*time.Hour, 10, "p")))
	l.until(noon.Add(2 * time.Minute))
	if a := l.only("bulk-delete"); !a.StartsAt.Equal(noon) || a.Status != alert.Resolved {
		t.Fatalf("%s, from %s", a.Status, a.StartsAt)
	}
}

func TestAuditSilent(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	l.until(noon.Add(time.Hour)) // a cluster that never spoke is not missed
	for range 4 {
		l.apply(rules.Heartbeat(l.now))
		l.until(l.now.Add(5 * time.Minute))
	}
	if got := l.alerts(""); len(got) > 0 {
		t.Fatalf("fired: %s", got[0].Summary)
	}
	l.until(l.now.Add(grace))
	if a := l.only("audit-silent"); a.Status != alert.Firing || a.Summary != "No audit events have arrived for 5m" {
		t.Fatalf("%s: %s", a.Status, a.Summary)
	}
	incidentIs := func(state incident.State) {
		t.Helper()
		a, got := l.only("audit-silent"), l.result().Incidents
		if len(got) != 1 || got[0].ID != a.Incident || got[0].State != state || got[0].EndsAt.IsZero() != (state == incident.Ongoing) {
			t.Fatalf("want one incident that is %s, got %+v", state, got)
		}
	}
	incidentIs(incident.Ongoing)
	// An incident of deletions stops when nothing more happens. This one must not.
	l.until(l.now.Add(time.Hour))
	incidentIs(incident.Ongoing)
	l.apply(rules.Heartbeat(l.now))
	if a := l.only("audit-silent"); a.Status != alert.Resolved {
		t.Fatal("still firing")
	}
	l.until(l.now.Add(grace))
	incidentIs(incident.Recovered)
	// While we were down the cluster had nobody to talk to.
	l.now = l.now.Add(time.Hour)
	l.apply(rules.Heartbeat(l.now))
	l.until(l.now.Add(time.Minute))
	l.only("audit-silent")
}

func terminating(name string, since time.Time) []audit.Object {
	return []audit.Object{{Metadata: audit.Metadata{Name: name, DeletionTimestamp: since, Finalizers: []string{"example.com/own"}}}}
}

func TestTheLiveClusterFindsConfirmsAndResolves(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	l.apply(rules.NamespaceList(noon, terminating("old", noon.Add(-14*24*time.Hour))))
	l.until(noon.Add(time.Second))
	a := l.only("namespace-stuck-terminating")
	if !strings.HasPrefix(a.Details["confirmed"], "yes") || !strings.Contains(a.Summary, "13d23h, held by the namespace's own finalizer") || len(l.engine.Terminating()) != 1 {
		t.Fatalf("%s %v", a.Summary, a.Details)
	}
	l.apply(rules.NamespaceList(noon.Add(time.Minute), nil))
	if a := l.only("namespace-stuck-terminating"); a.Status != alert.Resolved || len(l.engine.Terminating())+len(l.engine.Firing()) != 0 {
		t.Fatalf("%s; terminating %v", a.Status, l.engine.Terminating())
	}
}

func TestANamespaceThatTheClusterNoLongerListsIsNotStuck(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	l.send(deleteShop)
	l.until(noon.Add(10*time.Minute + 30*time.Second))
	l.apply(rules.NamespaceList(l.now, nil))
	l.until(noon.Add(time.Hour))
	if got := l.alerts("namespace-stuck-terminating"); len(got) > 0 {
		t.Fatal(got[0].Summary)
	}
}

func TestAReloadKeepsState(t *testing.T) {
	mine := `rules: [{name: mine, source: deletions, key: [%s], summary: x}]`
	l := newLive(t, load(t, "", fmt.Sprintf(mine, "event.user")), noon)
	l.send(deleteShop, podDeletes(0, 6, "a"))
	l.reload(load(t, `
rules:
  overrides:
    bulk-delete: {thresholds: [{count: 8, within: 1m}], severity: info}
    namespace-stuck-terminating: {after: 2m}
  exceptions: [{users: [other], rules: ["*"]}]`, fmt.Sprintf(mine, "event.namespace")))
	if a := l.only("mine"); a.Status != alert.Resolved {
		t.Error("a rule whose key changed left its alert firing")
	}
	l.send(podDeletes(time.Second, 1, "b"))
	if a := l.only("bulk-delete"); *a.Count != 8 || a.Severity != alert.Info {
		t.Errorf("%s with count %d", a.Severity, *a.Count)
	}
	l.until(noon.Add(3 * time.Minute))
	l.only("namespace-stuck-terminating")
}

func TestAMatchOfAnotherRuleIsNotMisread(t *testing.T) {
	mine := `rules: [{name: mine, match: [{verbs: [%s]}], summary: x}]`
	l := newLive(t, load(t, "", fmt.Sprintf(mine, "get")), noon)
	l.set = load(t, "", fmt.Sprintf(mine, "list")) // a replica that is out of date
	l.send(ruletest.Event{Verb: "list", Resource: "pods"})
	if len(l.alerts("mine")) != 0 || l.evictions["matches-of-other-rules"] != 1 {
		t.Fatalf("alerts %v, evictions %v", l.alerts("mine"), l.evictions)
	}
}

func TestAFailingRuleHarmsNoOther(t *testing.T) {
	l := newLive(t, load(t, "", `
rules:
  - {name: missing, match: [{verbs: [delete]}], when: request.no.such == 1, summary: x}
  - {name: costly, match: [{verbs: [delete]}], when: "event.name == 'p-0' && lists.range(2000).all(a, lists.range(2000).all(b, a + b >= 0))", summary: x}
  - {name: divides, source: deletions, key: [1 / (event.code - 200)], summary: x}
  - {name: garbled, source: deletions, severity: "'loud'", summary: "by {{ 1 / (event.code - 200) }}"}`), noon)
	e := podDeletes(0, 10, "p")
	e.Request = body(t, "{kind: DeleteOptions}")
	l.send(e)
	if got := fmt.Sprint(l.failures); got != "map[costly:1 divides:10 garbled:2 missing:10]" {
		t.Errorf("failures: %s", got)
	}
	if a := l.only("garbled"); a.Summary != "by ?" || a.Severity != alert.Warning || *l.only("bulk-delete").Count != 10 {
		t.Errorf("%s: %s", a.Severity, a.Summary)
	}
}

func TestAFloodOfKeysHidesNoIncident(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	for i := range 10 {
		flood := podDeletes(0, 1500, fmt.Sprint("junk", i))
		flood.User, flood.UserAgent, flood.Namespace = fmt.Sprintf("user-%d-$n", i), "", "junk"
		l.send(flood, podDeletes(0, 1, fmt.Sprint("real", i)))
	}
	if a := l.only("mass-pod-removal"); *a.Count != 10 || l.evictions["mass-pod-removal"] == 0 {
		t.Fatalf("count %d, evictions %v", *a.Count, l.evictions)
	}
}

// After each restart the daemon holds time still for a while. If it keeps restarting, no alert of a storm resolves.
func TestBurstsThatAreOverGiveWayToNewOnes(t *testing.T) {
	const users, objects = 2700, 20
	l := newLive(t, load(t, "", ""), noon)
	for i := range users {
		// Deleted secrets are only a warning, so their incidents would be the first to go.
		user, resource := fmt.Sprint("user-", i), []string{"pods", "pods", "pods", "pods", "pods", "pods", "pods", "secrets"}[i%8]
		l.now = noon.Add(time.Duration(i) * 200 * time.Millisecond) // This passes the time without a tick.
		for _, n := range []int{1, 10, objects - 11} {
			l.post(l.now, events(t, act(l.now.Sub(noon)-time.Second, user, "delete", resource, fmt.Sprintf("%s/of-%d-$n", user, n), n)))
		}
	}
	if l.evictions["mass-pod-removal"] == 0 || l.evictions["incidents"] == 0 {
		t.Fatalf("the storm did not reach the limits: %v", l.evictions)
	}
	l.until(l.now.Add(2 * time.Minute))
	for _, a := range l.alerts("") {
		if *a.Count != objects {
			t.Error(a.Summary)
		}
	}
	incidents := l.result().Incidents
	for _, i := range incidents {
		if i.Removed["pods"]+i.Removed["secrets"] != objects {
			t.Error(i.Title)
		}
	}
	if len(incidents) != users {
		t.Errorf("%d incidents for %d users", len(incidents), users)
	}
}

func TestAHugeDeletecollectionIsSplitAndCountedWhole(t *testing.T) {
	const pods = 30_000
	items := make([]string, pods)
	for i := range items {
		items[i] = fmt.Sprintf(`{"metadata":{"name":"a-rather-long-name-%d","uid":"%d"}}`, i, i)
	}
	log := strings.Replace(string(events(t, ruletest.Event{Verb: "deletecollection", Resource: "pods", Namespace: "big", Response: body(t, "{items: [0]}")})),
		"[0]", "["+strings.Join(items, ",")+"]", 1)
	l := newLive(t, load(t, "", ""), noon)
	l.post(noon, []byte(log))
	l.post(noon.Add(10*time.Second), []byte(log))
	if a := l.only("mass-pod-removal"); *a.Count != pods || len(l.journal) < 5 {
		t.Fatalf("count %d from %d entries", *a.Count, len(l.journal))
	}
}

func TestCommandsQuoteWhatClientsChose(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	e := podDeletes(0, 10, "p")
	e.User, e.Namespace = "x'; rm -rf $HOME\n", "--kubeconfig=evil"
	l.send(e)
	steps := l.only("bulk-delete").NextSteps
	want := `kubectl auth can-i --list --as='x'\''; rm -rf $HOME\u000a' -n '\--kubeconfig=evil'`
	if got := steps[len(steps)-1].Command; got != want {
		t.Fatalf("got %s", got)
	}
	activity := steps[slices.IndexFunc(steps, func(s alert.Step) bool { return s.Calls("activity") })]
	if activity.Args[2] != e.User || alert.Call("", activity.Args...).Command != activity.Command {
		t.Errorf("the arguments %q are not those of %s", activity.Args, activity.Command)
	}
}

func TestASnapshotHoldsOnceWhatManyTablesShare(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	for i := range 5 {
		e := podDeletes(time.Duration(i)*time.Second, 1, fmt.Sprint("p", i))
		e.Groups = []string{"one-of-a-kind"}
		l.send(e)
	}
	first := must.Get(l.engine.Snapshot())
	second := must.Get(must.Get(rules.RestoreEngine(first)).Snapshot())
	for _, snapshot := range [][]byte{first, second} {
		// Each request is in three windows and two tables of causes, and it has a loss.
		// As the first event of its batch, each has the same audit ID.
		actors, auditIDs := bytes.Count(snapshot, []byte("one-of-a-kind")), bytes.Count(snapshot, []byte(l.deletions[0].AuditID))
		if actors != 1 || auditIDs != len(l.deletions) {
			t.Errorf("the snapshot has the actor %d times, and the audit ID %d times", actors, auditIDs)
		}
	}
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	_, entryErr := rules.NewEngine("default").Apply([]byte{99, 0xa0})
	_, snapshotErr := rules.RestoreEngine([]byte{99, 0xa0})
	for _, err := range []error{entryErr, snapshotErr} {
		if !errors.Is(err, rules.ErrNewerFormat) || !strings.Contains(err.Error(), "version 99") {
			t.Errorf("got %v", err)
		}
	}
}

func FuzzStoredFormats(f *testing.F) {
	lines := split(f, testenv.Recording(f, "namespace-with-volumes"))
	l := newLive(f, load(f, "", ""), lines[0].time)
	l.post(lines[len(lines)-1].time, join(lines))
	snapshot, err := l.engine.Snapshot()
	must.OK(f, err)
	f.Add(snapshot, l.journal[1])
	f.Add(snapshot, rules.Tick(noon.AddDate(1, 0, 0), noon.AddDate(1, 0, 0)))
	f.Fuzz(func(t *testing.T, snapshot, entry []byte) {
		engine, err := rules.RestoreEngine(snapshot)
		if err != nil {
			return
		}
		if _, err := engine.Apply(entry); err == nil {
			engine.NeedsTick(noon, noon)
			engine.Firing()
			engine.Terminating()
			_, err = engine.Snapshot()
			must.OK(t, err)
		}
	})
}

func TestAnEarlierObjectOfTheSameNameIsNotBlamedForALateBatch(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	owner := ruletest.Event{User: "ann", Verb: "delete", Resource: "statefulsets", Namespace: "shop", Name: "db"}
	l.send(owner)
	pods := podDeletes(91*time.Second, 10, "db")
	pods.User = "system:serviceaccount:kube-system:generic-garbage-collector"
	l.send(pods)
	owner.User, owner.At = "bob", 90*time.Second
	l.send(owner)
	if cause := l.only("mass-pod-removal").Cause; cause.User != "bob" {
		t.Fatal(cause.Text)
	}
}
