package rules_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/unwrap"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/ruletest"
)

// tester is what testing and rapid have in common.
type tester interface {
	must.Tester
	Fatalf(format string, args ...any)
}

// tryLoad writes a config and, if given, a rule file called mine.yaml, and loads them.
func tryLoad(t testing.TB, configText, ruleText string) (*rules.Set, error) {
	t.Helper()
	dir := t.TempDir()
	must.OK(t, os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(configText), 0o600))
	must.OK(t, os.WriteFile(filepath.Join(dir, "mine.yaml"), []byte(ruleText), 0o600))
	cfg, err := config.Load(filepath.Join(dir, "config.yaml"))
	if err != nil {
		return nil, err
	}
	return cfg.LoadRules(filepath.Join(dir, "mine.yaml"))
}

func load(t testing.TB, configText, ruleText string) *rules.Set {
	t.Helper()
	set, err := tryLoad(t, configText, ruleText)
	must.OK(t, err)
	return set
}

// line is one event of a log.
type line struct {
	time time.Time
	json []byte
}

func split(t tester, log []byte) []line {
	t.Helper()
	var lines []line
	for text := range bytes.Lines(log) {
		var e struct{ StageTimestamp time.Time }
		must.OK(t, json.Unmarshal(text, &e))
		lines = append(lines, line{e.StageTimestamp, text})
	}
	slices.SortStableFunc(lines, func(a, b line) int { return a.time.Compare(b.time) })
	return lines
}

func join(lines []line) []byte {
	var log []byte
	for _, l := range lines {
		log = append(log, l.json...)
	}
	return log
}

var noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

func events(t tester, list ...ruletest.Event) []byte {
	t.Helper()
	log, err := ruletest.Lines(noon, list...)
	must.OK(t, err)
	return log
}

func recordingNames(t testing.TB) []string {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(testenv.Root(), "testdata", "recordings", "*.jsonl.gz"))
	must.OK(t, err)
	for i := range names {
		names[i] = strings.TrimSuffix(filepath.Base(names[i]), ".jsonl.gz")
	}
	return names
}

// replay runs a log, and the clock on for wait after it.
func replay(t tester, set *rules.Set, log []byte, wait time.Duration) rules.Result {
	t.Helper()
	r, err := set.NewReplay(rules.ReplayOptions{Cluster: "default"})
	must.OK(t, err)
	stats, err := unwrap.Read(bytes.NewReader(log), decode.Options{Want: set.Wants, Emit: func(e *audit.Event) {
		if m, ok := r.Match(e); ok {
			r.Add(m)
		}
	}})

	must.OK(t, err)
	return r.Finish(stats.Latest.Add(wait))
}

// live drives an engine as the daemon does, through the journal's encoding.
type live struct {
	t                 tester
	set               *rules.Set
	engine            *rules.Engine
	now               time.Time
	journal           [][]byte
	revisions         []alert.Alert
	deletions         []rules.Deletion
	incidentRevisions []incident.Incident
	updates           []incident.Update
	failures          map[string]int
	evictions         map[string]int
}

const grace = 35 * time.Second

func newLive(t tester, set *rules.Set, now time.Time) *live {
	l := &live{t: t, engine: rules.NewEngine("default"), now: now, failures: map[string]int{}, evictions: map[string]int{}}
	l.reload(set)
	return l
}

func (l *live) reload(set *rules.Set) {
	l.set = set
	l.apply(set.Entry(l.now))
}

func (l *live) apply(entry []byte) {
	l.t.Helper()
	out, err := l.engine.Apply(entry)
	must.OK(l.t, err)
	l.journal, l.revisions, l.deletions = append(l.journal, entry), append(l.revisions, out.Alerts...), append(l.deletions, out.Deletions...)
	l.incidentRevisions, l.updates = append(l.incidentRevisions, out.Incidents...), append(l.updates, out.Objects...)
	for name, n := range out.Failures {
		l.failures[name] += n
	}
	for name, n := range out.Evictions {
		l.evictions[name] += n
	}
}

// until ticks each second that the engine asks for.
func (l *live) until(t time.Time) {
	for l.now.Before(t) {
		if l.now = l.now.Add(time.Second); l.now.After(t) {
			l.now = t
		}
		if l.engine.NeedsTick(l.now, l.now.Add(-grace)) {
			l.apply(rules.Tick(l.now, l.now.Add(-grace)))
		}
	}
}

func (l *live) post(at time.Time, body []byte) {
	l.t.Helper()
	l.until(at)
	m := l.set.NewMatcher()
	_, err := unwrap.Read(bytes.NewReader(body), decode.Options{Want: l.set.Wants, Emit: m.Add})
	must.OK(l.t, err)
	entries, err := m.Entries(l.now, 1<<20)
	must.OK(l.t, err)
	for name, n := range m.Failures() {
		l.failures[name] += n
	}
	for _, entry := range entries {
		l.apply(entry)
	}
}

// alerts gives each alert of a rule, or of all, at its latest revision.
func (l *live) alerts(rule string) []alert.Alert {
	latest := map[string]alert.Alert{}
	for _, a := range l.revisions {
		if rule == "" || a.Rule == rule {
			latest[a.ID] = a
		}
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b alert.Alert) int { return cmp.Or(a.StartsAt.Compare(b.StartsAt), cmp.Compare(a.ID, b.ID)) })
}

func (l *live) only(rule string) alert.Alert {
	l.t.Helper()
	all := l.alerts(rule)
	if len(all) != 1 {
		l.t.Fatalf("want one %s, got %q", rule, essence(all))
	}
	return all[0]
}

// essence is what must not depend on the order of arrival: rule, key, count, actors and cause.
func essence(alerts []alert.Alert) []string {
	var all []string
	for _, a := range alerts {
		if a.Rule == "audit-silent" || a.Details["withdrawn"] != "" {
			continue
		}
		facts, _ := json.Marshal([]any{a.Count, a.AtLeast, a.Actors, a.Cause})
		all = append(all, fmt.Sprintf("%s %s %s", a.Rule, a.Key, facts))
	}
	slices.Sort(all)
	return all
}
