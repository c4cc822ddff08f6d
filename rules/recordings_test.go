package rules_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/ruletest"
)

// expectation is a recording's entry in expected.json.
type expectation struct {
	Metadata bool
	Alerts   []struct {
		Rule, User, Namespace, Agent, Impersonated, Outcome, Status, Cause, Mentions string
		Count                                                                        json.RawMessage
		Bodies                                                                       bool
	}
}

func expectations(t testing.TB) map[string]expectation {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testenv.Root(), "testdata", "recordings", "expected.json"))
	must.OK(t, err)
	var all map[string]expectation
	must.OK(t, json.Unmarshal(data, &all))
	return all
}

func withoutBodies(t testing.TB, log []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	for text := range bytes.Lines(log) {
		var e map[string]json.RawMessage
		must.OK(t, json.Unmarshal(text, &e))
		delete(e, "requestObject")
		delete(e, "responseObject")
		must.OK(t, json.NewEncoder(&out).Encode(e))
	}
	return out.Bytes()
}

func TestRecordings(t *testing.T) {
	set := load(t, "", "")
	for name, want := range expectations(t) {
		t.Run(name, func(t *testing.T) {
			log := testenv.Recording(t, name)
			judge(t, want, replay(t, set, log, 0).Alerts, true)
			// As when a collector rewrites the events' times, and not those inside their bodies.
			later := bytes.ReplaceAll(log, []byte(`stageTimestamp":"2026`), []byte(`stageTimestamp":"2027`))
			later = bytes.ReplaceAll(later, []byte(`ReceivedTimestamp":"2026`), []byte(`ReceivedTimestamp":"2027`))
			judge(t, want, replay(t, set, later, 0).Alerts, true)
			if want.Metadata {
				judge(t, want, replay(t, set, withoutBodies(t, log), 15*time.Minute).Alerts, false)
			}
		})
	}
}

func judge(t *testing.T, want expectation, alerts []alert.Alert, bodies bool) {
	t.Helper()
	for _, w := range want.Alerts {
		i := slices.IndexFunc(alerts, func(a alert.Alert) bool { return a.Rule == w.Rule })
		if i < 0 {
			t.Errorf("no %s (bodies: %v)", w.Rule, bodies)
			continue
		}
		a := alerts[i]
		alerts = slices.Delete(alerts, i, i+1)
		whole, _ := json.Marshal(a)
		count, _ := json.Marshal(a.Count)
		for what, holds := range map[string]bool{
			"count":     w.Count == nil || bytes.Equal(count, w.Count) || !bodies && a.Count == nil,
			"status":    w.Status == "" || string(a.Status) == w.Status,
			"outcome":   w.Outcome == "" || string(a.Outcome) == w.Outcome,
			"namespace": slices.Contains(a.Namespaces, w.Namespace),
			"actor": w.User == "" || a.Actors[0].User == w.User && a.Actors[0].Impersonated == w.Impersonated &&
				strings.Contains(a.Actors[0].UserAgent, w.Agent),
			"cause":    w.Cause == "" && a.Cause == nil || a.Cause != nil && a.Cause.User == w.Cause,
			"mentions": !bodies || bytes.Contains(whole, []byte(w.Mentions)),
			"steps":    len(a.NextSteps) > 0,
		} {
			if !holds {
				t.Errorf("wrong %s (bodies: %v) in %s", what, bodies, whole)
			}
		}
	}
	for _, a := range alerts {
		t.Errorf("unexpected %s (bodies: %v): %s", a.Rule, bodies, a.Summary)
	}
}

func TestNoRuleFailsAndNoPasswordIsKept(t *testing.T) {
	set := load(t, "rules: {packs: [security]}", "")
	canaries := 0
	for _, name := range recordingNames(t) {
		log := testenv.Recording(t, name)
		canaries += bytes.Count(log, []byte("canary"))
		lines := split(t, log)
		l := newLive(t, set, lines[0].time)
		l.post(lines[len(lines)-1].time, log)
		snapshot, err := l.engine.Snapshot()
		must.OK(t, err)
		l.until(l.now.Add(time.Minute))
		output, _ := json.Marshal([]any{l.revisions, l.deletions})
		if bytes.Contains(slices.Concat(slices.Concat(l.journal...), snapshot, output), []byte("canary")) {
			t.Errorf("%s: a password was kept", name)
		}
		if len(l.failures)+len(l.evictions) > 0 {
			t.Errorf("%s: failures %v, evictions %v", name, l.failures, l.evictions)
		}
		for _, a := range l.revisions {
			if strings.HasPrefix(name, "quiet-") && a.Severity != alert.Info && !strings.Contains(a.Summary, "lab-users") {
				t.Errorf("%s: %s", name, a.Summary)
			}
		}
	}
	if canaries == 0 {
		t.Fatal("the recordings hold no canary")
	}
}

func TestScenarios(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(testenv.Root(), "testdata", "scenarios", "*_test.yaml"))
	must.OK(t, err)
	fires, quiet := map[string]bool{}, map[string]bool{}
	for _, file := range files {
		results, err := ruletest.Run(t.Context(), file, "")
		must.OK(t, err)
		for _, r := range results {
			for _, fault := range r.Faults {
				t.Errorf("%s: %s: %s", filepath.Base(file), r.Test.Name, fault)
			}
			for _, want := range r.Test.Alerts {
				fires[want.Rule] = true
			}
			for _, rule := range r.Test.Rules {
				quiet[rule] = quiet[rule] || !slices.ContainsFunc(r.Test.Alerts, func(w ruletest.Want) bool { return w.Rule == rule })
			}
		}
	}
	manual, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "rules.md"))
	must.OK(t, err)
	for _, rule := range load(t, "rules: {packs: [security]}", "").Names() {
		if rule != "audit-silent" && (!fires[rule] || !quiet[rule]) { // that one runs only live: see TestAuditSilent
			t.Errorf("%s needs a scenario that fires it (%v) and one that names it and must not (%v)", rule, fires[rule], quiet[rule])
		}
		if !bytes.Contains(manual, []byte("\n| `"+rule+"` |")) {
			t.Errorf("docs/rules.md has no row for %s", rule)
		}
	}
}
