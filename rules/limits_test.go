package rules_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/ruletest"
)

// heldDeletes deletes n objects that a finalizer holds.
func heldDeletes(at time.Duration, user, resource, namespace, finalizer string, n int) ruletest.Event {
	e := act(at, user, "delete", resource, namespace+"/held-$n", n)
	e.Every = time.Microsecond
	must.Do(e.Response.Encode(map[string]any{"kind": "Object", "metadata": map[string]any{
		"name": "held-$n", "namespace": namespace, "uid": namespace + "-$n", "deletionTimestamp": noon.Add(at).Format(time.RFC3339), "finalizers": []string{finalizer},
	}}))
	return e
}

func TestStuckLeftoversKeepNoNewcomerOut(t *testing.T) {
	const ci, databases, cleanup = "system:serviceaccount:ci:runner", "databases.db.example.com", "db.example.com/cleanup"
	l := newLive(t, load(t, "", ""), noon)
	// jump passes time with one tick, and not one a second.
	jump := func(to time.Duration) {
		l.now = noon.Add(to)
		l.apply(rules.Tick(l.now, l.now.Add(-grace)))
	}
	l.send(act(0, "system:serviceaccount:db:operator", "patch", databases, "test/other", 1),
		act(0, "system:serviceaccount:kube-system:replicaset-controller", "create", "pods", "test/web", 1))
	for i := range 10 {
		at := time.Duration(i+1) * 30 * time.Minute
		jump(at)
		l.post(l.now, events(t, heldDeletes(at-time.Second, ci, databases, fmt.Sprint("test-", i), cleanup, 1000)))
	}
	jump(6 * time.Hour)
	jump(9 * time.Hour)
	l.post(l.now, events(t, heldDeletes(9*time.Hour-time.Second, "ann", "persistentvolumeclaims", "prod", "kubernetes.io/pvc-protection", 1),
		heldDeletes(9*time.Hour-time.Second, "ann", databases, "prod", cleanup, 1),
		// These come before ann's have fired, and fill the rule's own table.
		heldDeletes(9*time.Hour-time.Second, ci, databases, "test-more", cleanup, 900)))
	jump(10 * time.Hour)

	var fired []string
	for _, a := range l.alerts("") {
		if slices.Contains(a.Namespaces, "prod") && a.Status == alert.Firing {
			fired = append(fired, a.Rule)
		}
	}
	if !slices.Contains(fired, "claim-deleted-in-use") || !slices.Contains(fired, "stuck-in-deletion") || l.evictions["held"] == 0 || l.evictions["stuck-in-deletion"] == 0 {
		t.Errorf("these fire for prod: %v; evictions: %v", fired, l.evictions)
	}
}

// shortLivedNamespaces has one account delete n namespaces in an hour, and posts them in batches of 200.
func shortLivedNamespaces(t testing.TB, n int) *live {
	l := newLive(t, load(t, "", ""), noon.Add(time.Hour))
	for first := 0; first < n; first += 200 {
		var batch []ruletest.Event
		for i := first; i < first+200; i++ {
			at, name := time.Hour/time.Duration(n)*time.Duration(i), fmt.Sprint("ci-", i)
			batch = append(batch, ruletest.Event{At: at, User: "system:serviceaccount:ci:runner", Verb: "delete", Resource: "namespaces", Name: name})
		}
		l.post(l.now, events(t, batch...))
	}
	return l
}

func TestAlertsBeyondOneIncidentsLimitLoseNoObject(t *testing.T) {
	const n = 1400
	l := shortLivedNamespaces(t, n)
	l.until(l.now.Add(5 * time.Second))
	removed, incidents := 0, l.result().Incidents
	for _, in := range incidents {
		removed += in.Removed["namespaces"]
	}
	if removed != n || len(incidents) < 2 {
		t.Errorf("%d incidents hold %d namespaces", len(incidents), removed)
	}
}

// BenchmarkShortLivedNamespaces should take about as long for each namespace at either size.
func BenchmarkShortLivedNamespaces(b *testing.B) {
	for _, n := range []int{400, 4000, 20_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				shortLivedNamespaces(b, n)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/namespace")
		})
	}
}

func TestTheManualHasEveryTableThatIsCounted(t *testing.T) {
	manual := string(must.Get(os.ReadFile(filepath.Join(testenv.Root(), "docs", "guarantees.md"))))
	_, manual, _ = strings.Cut(manual, "### The engine's tables")
	counted, tables := regexp.MustCompile(`[eE]vict\("([a-z-]+)"`), 0
	for _, file := range must.Get(filepath.Glob("internal/*/*.go")) {
		for _, found := range counted.FindAllSubmatch(must.Get(os.ReadFile(file)), -1) {
			if tables++; !strings.Contains(manual, "`"+string(found[1])+"`") {
				t.Errorf("docs/guarantees.md lacks the table %s, of %s", found[1], file)
			}
		}
	}
	if tables == 0 {
		t.Error("found no table")
	}
}
