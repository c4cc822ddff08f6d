package rules_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/ruletest"
)

func (l *live) shrinkTo(bytes int) {
	l.engine.ShrinkTo(bytes)
	l.until(l.now.Add(time.Second))
}

func TestAShrunkEngineKeepsTheOutageAndRaisesTheNext(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	l.send(ruletest.Event{Repeat: 5000, Every: time.Microsecond, User: operator, Verb: "create", Resource: "configmaps", Namespace: "team", Name: "settings-$n"})
	l.send(podDeletes(time.Minute, 200, "db"))
	half := l.engine.Size() / 2
	l.shrinkTo(half)
	if size := l.engine.Size(); size > half || l.evictions["memory"] != 1 || l.evictions["inventory"] == 0 {
		t.Errorf("it takes %d bytes of %d, after the evictions %v", size, half, l.evictions)
	}
	l.send(podDeletes(time.Minute+10*time.Second, 100, "web"))
	l.until(l.now.Add(5 * time.Second))
	if all := l.engine.Incidents(); len(all) != 1 || all[0].Removed["pods"] != 300 || l.evictions["incident-objects"] != 0 || !l.engine.HasLoudIncident() {
		t.Errorf("the outage has not stayed whole: %+v", all)
	}

	l.shrinkTo(0)
	next := podDeletes(time.Hour, 10, "cache")
	next.User, next.UserAgent = "bob", "k9s"
	l.send(next)
	if all := l.alerts("mass-pod-removal"); all[len(all)-1].Actors[0].User != "bob" {
		t.Errorf("the next outage raised no alert: %q", essence(all))
	}
}

// The runner relies on both: a table that Size left out would have no bound, and a restart must repeat the output.
func TestShrinkingReachesEveryTableAndSurvivesASnapshot(t *testing.T) {
	set := load(t, "", "")
	empty := len(must.Get(newLive(t, set, noon).engine.Snapshot()))
	for name, log := range map[string][]byte{
		"a namespace": testenv.Recording(t, "namespace-deleted"), "an operator": testenv.Outage(t, "real-zalando-postgresql-deleted"),
		"pruning": testenv.OrdinaryWork(t, "quiet-tekton-pruner-claims"), "a drain": testenv.OrdinaryWork(t, "quiet-karpenter-consolidation"),
	} {
		lines := split(t, log)
		l := newLive(t, set, lines[0].time)
		for batch := range slices.Chunk(lines, len(lines)/4+1) {
			restored, from := must.Get(rules.RestoreEngine(must.Get(l.engine.Snapshot()))), len(l.journal)
			l.engine.ShrinkTo(l.engine.Size() / 2)
			restored.ShrinkTo(restored.Size() / 2)
			l.post(batch[len(batch)-1].time.Add(time.Second), join(batch))
			for _, entry := range l.journal[from:] {
				must.Get(restored.Apply(entry))
			}
			got, want := must.Get(json.Marshal(restored.Incidents())), must.Get(json.Marshal(l.engine.Incidents()))
			if restored.Size() != l.engine.Size() || !slices.Equal(essence(restored.Firing()), essence(l.engine.Firing())) || !bytes.Equal(got, want) {
				t.Errorf("%s: a restored engine has shrunk to %d bytes, and not to the same %d:\n%s\n%s", name, restored.Size(), l.engine.Size(), got, want)
			}
		}
		l.shrinkTo(0)
		l.shrinkTo(0)
		if left := len(must.Get(l.engine.Snapshot())) - empty; left > 2000 {
			t.Errorf("%s: %d bytes of state are left, and Size gives %d", name, left, l.engine.Size())
		}
	}
}
