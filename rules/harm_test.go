package rules_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/ruletest"
)

const (
	runner    = "system:serviceaccount:ci:runner"
	scheduler = "system:kube-scheduler"
	collector = kubeSystem + "generic-garbage-collector"
)

// withResponse gives each of some requests a reply that holds its object. Rest is the object's other fields, after those of its metadata.
func withResponse(t tester, e ruletest.Event, rest string) ruletest.Event {
	e.Response = body(t, fmt.Sprintf("{metadata: {name: %s, uid: u-%[1]s%s}", e.Name, rest))
	return e
}

func scheduled(at time.Duration, path string, repeat int) ruletest.Event {
	return act(at, scheduler, "create", "pods/binding", path, repeat)
}

const (
	runsOnce     = "}, spec: {nodeName: n1, restartPolicy: Never}, status: {phase: Running}"
	keepsRunning = "}, spec: {nodeName: n1, restartPolicy: Always}, status: {phase: Running}"
	hasFinished  = "}, spec: {nodeName: n1, restartPolicy: Never}, status: {phase: Succeeded}"
)

// shown lets the engine know that the log holds creates, scheduling and the garbage collector's work.
var shown = []ruletest.Event{
	act(0, "bob", "create", "secrets", "elsewhere/key", 1), scheduled(0, "elsewhere/pod", 1), act(0, collector, "delete", "endpointslices.discovery.k8s.io", "elsewhere/old", 1),
}

// worstOf gives the highest severity that any revision of an incident ever had.
func worstOf(t *testing.T, list ...ruletest.Event) (worst alert.Severity, l *live) {
	l, worst = newLive(t, load(t, "rules: {overrides: {audit-silent: {enabled: false}}}", ""), noon), alert.Info
	l.send(shown...)
	for _, e := range list {
		l.send(e)
	}
	l.until(l.now.Add(5 * time.Minute))
	for _, i := range l.incidentRevisions {
		if i.Severity.Rank() > worst.Rank() {
			worst = i.Severity
		}
	}
	return worst, l
}

func TestEachHarmlessKindIsQuietAndTheOutageThatResemblesItIsLoud(t *testing.T) {
	type events = []ruletest.Event
	const later = 30 * time.Minute
	pods := func(maker, spec string) events {
		return events{withResponse(t, act(0, maker, "create", "pods", "ci/p-$n", 12), spec), withResponse(t, act(later, runner, "delete", "pods", "ci/p-$n", 12), spec)}
	}
	claims := func(maker, path string, n int, age time.Duration) events {
		return events{act(0, maker, "create", "persistentvolumeclaims", path, n), act(age, runner, "delete", "persistentvolumeclaims", path, n)}
	}
	runs := func(resource, kind, spec string) events {
		owned := ", ownerReferences: [{apiVersion: example.com/v1, kind: " + kind + ", name: r$n, uid: u-r$n, controller: true}]"
		return events{withResponse(t, act(later, runner, "delete", resource, "ci/r$n", 12), "}"), withResponse(t, act(later+time.Second, collector, "delete", "pods", "ci/r$n-pod", 12), owned+spec)}
	}
	reports := func(alsoWrittenBy string) events {
		return events{
			act(0, runner, "create", "scans.example.com", "shop/new", 1), act(time.Second, alsoWrittenBy, "create", "scans.example.com", "shop/other", 1),
			withResponse(t, act(later, runner, "delete", "scans.example.com", "shop/old-$n", 12), "}"),
		}
	}
	drain := func(pod string, n int, replacedAfter time.Duration) events {
		return events{act(later, "ann", "create", "pods/eviction", "shop/"+fmt.Sprintf(pod, "b"), n), scheduled(later+replacedAfter, "shop/"+fmt.Sprintf(pod, "c"), n)}
	}
	scale := func(at time.Duration, user string, from, to int) ruletest.Event {
		e := withRequest(t, act(at, user, "patch", "deployments/scale", "shop/web", 1), fmt.Sprintf("{spec: {replicas: %d}}", to))
		return withResponse(t, e, fmt.Sprintf("}, spec: {replicas: %d}, status: {replicas: %d}", to, from))
	}
	const replica, member = "web$n-7d9c8b6f5d-%[1]s%[1]sdfg", "db-$n%.0s"
	for name, c := range map[string]struct {
		harmless, outage events
		want             alert.Severity
	}{
		"scratch pods, and a database operator's": {pods(runner, runsOnce), pods(runner, keepsRunning), alert.Critical},
		"scratch pods, and someone else's":        {pods(runner, runsOnce), pods(operator, runsOnce), alert.Critical},
		"scratch claims, and three days old":      {claims(runner, "ci/c-$n", 4, later), claims(runner, "ci/c-$n", 4, 72*time.Hour), alert.Critical},
		"scratch claims, and too many":            {claims(runner, "ci/c-$n", 10, later), claims(runner, "ci/c-$n", 11, later), alert.Critical},
		"a backup's claims, and production's":     {claims(runner, "prod/c-$n", 4, later), claims(runner, "prod/c-$n", 4, 7*time.Hour), alert.Critical},
		"finished runs, and running ones":         {runs("runs.example.com", "Run", hasFinished), runs("runs.example.com", "Run", keepsRunning), alert.Warning},
		"records, and a kind that people write":   {reports(runner), reports("ann"), alert.Warning},
		"a drain, and one with nowhere to go":     {drain(replica, 12, time.Minute), drain(replica, 12, 10*time.Minute), alert.Warning},
		"a drain, and one of a whole StatefulSet": {drain(replica, 12, time.Minute), drain(member, 12, time.Minute), alert.Warning},
		"a drain, and one of the whole cluster":   {drain(replica, 50, time.Minute), drain(replica, 70, time.Minute), alert.Warning},
		"a scaler, and a program that never scaled up": {
			events{scale(0, runner, 1, 20), scale(later, runner, 20, 0)}, events{scale(0, runner, 1, 20), scale(later, "system:serviceaccount:ops:autoscaler", 20, 0)}, alert.Warning,
		},
		"a provider's add-on, and a person's deletion of it": {
			events{act(later, "eks:addon-manager", "delete", "deployments", "kube-system/coredns", 1)},
			events{act(later, "ann", "delete", "deployments", "kube-system/coredns", 1)}, alert.Critical,
		},
	} {
		t.Run(name, func(t *testing.T) {
			worst, l := worstOf(t, c.harmless...)
			if worst != alert.Info {
				t.Errorf("harmless work was %s: %q", worst, titles(l.incidentRevisions))
			}
			sameAfterRestores(t, l, 1)
			if worst, l = worstOf(t, c.outage...); worst.Rank() < c.want.Rank() || len(loudIncidents(l.result())) != 1 {
				t.Errorf("the outage was %s, in %q", worst, titles(loudIncidents(l.result())))
			}
			sameAfterRestores(t, l, 1)
		})
	}
}

func TestOneEstablishedVolumeIsCritical(t *testing.T) {
	if worst, _ := worstOf(t, act(time.Minute, "ann", "delete", "persistentvolumeclaims", "db/data", 1)); worst != alert.Critical {
		t.Error(worst)
	}
}

func TestHarmlessDeletionsNeverAddToAnOutage(t *testing.T) {
	_, l := worstOf(t, act(0, runner, "create", "configmaps", "ci/mine-$n", 5),
		act(time.Minute, runner, "delete", "secrets", "shop/key-$n", 10), act(time.Minute, runner, "delete", "configmaps", "ci/mine-$n", 5))
	l.wantIncidents("ci/runner deleted 10 secrets in shop")
}

func ordinaryWork(t testing.TB) []string {
	var described map[string]string
	must.OK(t, json.Unmarshal(must.Get(os.ReadFile(filepath.Join(testenv.Root(), "testdata", "ordinary", "described.json"))), &described))
	return slices.Sorted(maps.Keys(described))
}

func TestOrdinaryWorkIsQuietUnderThePolicy(t *testing.T) {
	set := load(t, "", "")
	for _, name := range ordinaryWork(t) {
		if got := loudIncidents(replay(t, set, underPolicy(t, set.Policy(), testenv.OrdinaryWork(t, name)), 15*time.Minute)); len(got) > 0 {
			t.Errorf("%s: %q", name, titles(got))
		}
	}
}

// These recordings rest on the inventory, so this covers its order of arrival and its stored form.
func TestOrderOfBatchesDoesNotMakeOrdinaryWorkLoud(t *testing.T) {
	set := load(t, "", "")
	var all [][]line
	for _, name := range ordinaryWork(t) {
		// A live engine is ticked through every gap, which is slow for the recordings that span a day.
		if lines := split(t, underPolicy(t, set.Policy(), testenv.OrdinaryWork(t, name))); lines[len(lines)-1].time.Sub(lines[0].time) < 2*time.Hour {
			all = append(all, lines)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		l := disorder(t, set, all[rapid.Uint32().Draw(t, "recording")%uint32(len(all))])
		if got := loudIncidents(l.result()); len(got) > 0 {
			t.Fatalf("%q", titles(got))
		}
		sameAfterRestores(t, l, rapid.IntRange(5, 20).Draw(t, "every"))
	})
}

func TestAClaimFromBeforeTheLogIsFinishedWorkOnlyIfItIsNewAndAProgramPrunesItsRun(t *testing.T) {
	pruned := func(user string, age time.Duration, pod string) alert.Severity {
		const owned = ", ownerReferences: [{apiVersion: example.com/v1, kind: Run, name: r, uid: u-r, controller: true}]"
		made := ", creationTimestamp: '" + noon.Add(-age).Format(time.RFC3339) + "'"
		worst, _ := worstOf(t, withResponse(t, act(time.Minute, user, "delete", "runs.example.com", "ci/r", 1), "}"),
			withResponse(t, act(61*time.Second, collector, "delete", "persistentvolumeclaims", "ci/space", 1), made+owned+"}, spec: {volumeName: disk}"),
			withResponse(t, act(62*time.Second, collector, "delete", "pods", "ci/r-pod", 1), owned+pod))
		return worst
	}
	got := []alert.Severity{
		pruned(runner, time.Hour, hasFinished),
		pruned(runner, 72*time.Hour, hasFinished), pruned(runner, time.Hour, keepsRunning), pruned("ann@example.com", time.Hour, hasFinished),
	}
	if want := []alert.Severity{alert.Info, alert.Critical, alert.Critical, alert.Critical}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestADeletecollectionThatFailsMidwayMayHaveTakenAnyPod(t *testing.T) {
	stopped := act(0, operator, "deletecollection", "pods", "orders/", 1)
	stopped.Code = 500
	reader, result := historyOf(t, stopped)
	rows := must.Get(reader.Deletions(t.Context(), history.Query{Resource: "pods", Namespace: "orders", Name: "mysql-0"})).Deletions
	if len(rows) != 1 || !rows[0].Possibly || rows[0].Outcome != alert.Interrupted || loudIncidents(result)[0].Severity != alert.Critical {
		t.Errorf("%+v, %q", rows, titles(result.Incidents))
	}
}
