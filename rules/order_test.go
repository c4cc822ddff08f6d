package rules_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/ruletest"
)

func TestMain(m *testing.M) {
	// Seeded, unless the command line says otherwise.
	if flag.Set("rapid.seed", "1") != nil || flag.Set("rapid.nofailfile", "true") != nil {
		os.Exit(2)
	}
	os.Exit(m.Run())
}

// disorder posts a log in batches, each delayed by up to the grace and some sent again later.
func disorder(t *rapid.T, set *rules.Set, lines []line) *live {
	type batch struct {
		arrives time.Time
		body    []byte
	}
	var batches []batch
	most := max(len(lines)/8, 4)
	for rest := lines; len(rest) > 0; {
		n := min(rapid.IntRange(1, most).Draw(t, "size"), len(rest))
		for rest[n-1].time.Sub(rest[0].time) > 5*time.Second {
			n--
		}
		b := batch{rest[n-1].time.Add(time.Duration(rapid.IntRange(0, 29).Draw(t, "delay")) * time.Second), join(rest[:n])}
		batches, rest = append(batches, b), rest[n:]
		if rapid.IntRange(0, 3).Draw(t, "retried") == 0 {
			batches = append(batches, batch{b.arrives.Add(time.Duration(rapid.IntRange(0, 240).Draw(t, "retry")) * time.Second), b.body})
		}
	}
	slices.SortStableFunc(batches, func(a, b batch) int { return a.arrives.Compare(b.arrives) })
	l := newLive(t, set, lines[0].time)
	for _, b := range batches {
		l.post(b.arrives, b.body)
	}
	l.until(lines[len(lines)-1].time.Add(20 * time.Minute))
	return l
}

func TestOrderOfRecordedBatchesDoesNotMatter(t *testing.T) {
	set := load(t, "rules: {packs: [security]}", "")
	type form struct {
		name  string
		lines []line
		want  []string
	}
	var forms []form
	for _, name := range recordingNames(t) {
		// What the apiserver would send under any sensible policy, to keep the test quick.
		full := underPolicy(t, set.Policy(), testenv.Recording(t, name))
		for name, log := range map[string][]byte{name: full, name + " without bodies": withoutBodies(t, full)} {
			if len(log) > 0 && len(log) < 1<<20 {
				forms = append(forms, form{name, split(t, log), outcome(replay(t, set, log, 20*time.Minute))})
			}
		}
	}
	slices.SortFunc(forms, func(a, b form) int { return slices.Compare([]byte(a.name), []byte(b.name)) })
	rapid.Check(t, func(t *rapid.T) {
		for range 3 {
			f := forms[rapid.Uint32().Draw(t, "recording")%uint32(len(forms))]
			if diff := cmp.Diff(f.want, outcome(disorder(t, set, f.lines).result())); diff != "" {
				t.Fatalf("%s:\n%s", f.name, diff)
			}
		}
	})
}

// outcome is all that must not depend on the order of arrival.
func outcome(r rules.Result) []string { return append(essence(r.Alerts), incidentEssence(r)...) }

// How many alerts an outage raises on the way depends on when its chain becomes known. Its incidents do not.
func TestOrderOfBatchesDoesNotChangeAnOutage(t *testing.T) {
	set, outages := load(t, "", ""), recordedOutages(t)
	lines, want := map[string][]line{}, map[string][]string{}
	for name := range outages {
		full := underPolicy(t, set.Policy(), outageLog(t, name))
		for form, log := range map[string][]byte{name: full, name + " without bodies": withoutBodies(t, full)} {
			if len(log) > 0 {
				lines[form], want[form] = split(t, log), incidentEssence(replay(t, set, log, 20*time.Minute))
			}
		}
	}
	forms := slices.Sorted(maps.Keys(lines))
	rapid.Check(t, func(t *rapid.T) {
		form := forms[rapid.Uint32().Draw(t, "recording")%uint32(len(forms))]
		l := disorder(t, set, lines[form])
		if diff := cmp.Diff(want[form], incidentEssence(l.result())); diff != "" {
			t.Fatalf("%s:\n%s", form, diff)
		}
		sameAfterRestores(t, l, rapid.IntRange(3, 20).Draw(t, "every"))
	})
}

func body(t tester, text string) yaml.Node {
	var node yaml.Node
	must.OK(t, yaml.Unmarshal([]byte(text), &node))
	return node
}

// scene draws bursts, drips, cascades and namespace deletions that overlap and sit near the thresholds.
func scene(t *rapid.T) []byte {
	const controller = "system:serviceaccount:kube-system:"
	var all []ruletest.Event
	for i := range rapid.IntRange(1, 6).Draw(t, "acts") {
		e := ruletest.Event{
			At:     time.Duration(rapid.IntRange(0, 200_000).Draw(t, "at")) * time.Millisecond,
			Every:  rapid.SampledFrom([]time.Duration{time.Millisecond, time.Second, 6 * time.Second, 7 * time.Second, 25 * time.Second, 59 * time.Second}).Draw(t, "every"),
			Repeat: rapid.IntRange(1, 16).Draw(t, "repeat"), User: rapid.SampledFrom([]string{"ann", "bob"}).Draw(t, "user"), UserAgent: "kubectl",
			Verb: "delete", Resource: "pods", Namespace: "shop", Name: fmt.Sprintf("p%d-$n", i%3),
		}
		then := ruletest.Event{At: e.At + time.Second, Every: time.Second, Repeat: e.Repeat, Verb: "delete", Resource: "pods", Namespace: e.Namespace}
		switch rapid.IntRange(0, 9).Draw(t, "act") {
		case 1:
			e.Response = body(t, fmt.Sprintf("{metadata: {name: %s, uid: u%d-$n}}", e.Name, i))
		case 2:
			e.Verb, e.Resource = "create", "pods/eviction"
		case 3:
			e.Resource = "persistentvolumeclaims"
		case 4:
			e.Resource, e.Name, e.Repeat = rapid.SampledFrom([]string{"statefulsets", "widgets.example.com"}).Draw(t, "owner"), fmt.Sprint("db", i), 1
			then.User, then.Name = controller+"generic-garbage-collector", e.Name+"-$n"
			all = append(all, then)
		case 5:
			e.Verb, e.Name, e.Namespace, e.Repeat = "deletecollection", "", fmt.Sprint("all", i), 1
			then.User, then.Name, then.Namespace = "system:node:n1", "web-$n", e.Namespace
			all = append(all, then)
		case 6:
			e.Resource, e.Name, e.Namespace, e.Repeat = "namespaces", fmt.Sprint("ns", i), "", min(e.Repeat, 2)
			sweep := ruletest.Event{At: then.At, Repeat: 3, Every: 8 * time.Second, User: controller + "namespace-controller", Verb: "deletecollection", Resource: "pods", Namespace: e.Name}
			end := ruletest.Event{User: sweep.User, Verb: "update", Resource: "namespaces/finalize", Name: e.Name}
			end.At = e.At + e.Every + rapid.SampledFrom([]time.Duration{10 * time.Second, 9 * time.Minute, 11 * time.Minute}).Draw(t, "lasts")
			all = append(all, sweep, end)
		case 7:
			// An operator removes what an object held, and shows only afterwards that it looks after it.
			e.Resource, e.Name, e.Namespace, e.Repeat = "brokers.example.com", fmt.Sprint("broker", i), fmt.Sprint("team", i), 1
			then.User, then.UserAgent, then.Namespace = fmt.Sprint("system:serviceaccount:ops:operator", i), fmt.Sprint("operator", i), e.Namespace
			then.Resource, then.Name = rapid.SampledFrom([]string{"pods", "secrets", "persistentvolumeclaims"}).Draw(t, "held"), "part-$n"
			done := then
			done.At, done.Repeat, done.Verb, done.Resource, done.Name = then.At+40*time.Second, 1, "patch", e.Resource, e.Name
			all = append(all, then, done)
		case 8:
			// Someone makes the claims first, so that they may be scratch.
			e.Resource, e.Name, e.At = "persistentvolumeclaims", fmt.Sprintf("made%d-$n", i), e.At+time.Minute
			made := e
			made.At, made.Verb, made.Code, made.User = e.At-time.Minute, "create", 201, rapid.SampledFrom([]string{"ann", "bob"}).Draw(t, "maker")
			all = append(all, made)
		case 9:
			// A drain, whose pods are replaced soon or too late.
			e.Verb, e.Resource, e.Name = "create", "pods/eviction", fmt.Sprintf("app%d$n-7d9c8b6f5d-bbbbb", i)
			placed := e
			placed.User, placed.Resource, placed.Name = scheduler, "pods/binding", fmt.Sprintf("app%d$n-7d9c8b6f5d-ccccc", i)
			placed.At += rapid.SampledFrom([]time.Duration{time.Second, 5 * time.Minute}).Draw(t, "replaced")
			all = append(all, placed)
		}
		all = append(all, e)
	}
	return events(t, all...)
}

func TestOrderOfGeneratedBatchesDoesNotMatter(t *testing.T) {
	set := load(t, "", "")
	alerts := 0
	rapid.Check(t, func(t *rapid.T) {
		log := scene(t)
		result := replay(t, set, log, 20*time.Minute)
		want := outcome(result)
		alerts += len(result.Alerts)
		if diff := cmp.Diff(want, outcome(disorder(t, set, split(t, log)).result())); diff != "" {
			t.Fatalf("%s\n%s", diff, log)
		}
	})
	if alerts < 100 {
		t.Fatalf("the scenes raised only %d alerts", alerts)
	}
}

// A restart reads the journal on from a checkpoint, and skips the revisions that it has published.
// That is sound only if they come out the same.
func TestASnapshotAnywhereGivesTheSameRevisions(t *testing.T) {
	set := load(t, "", "")
	rapid.Check(t, func(t *rapid.T) {
		sameAfterRestores(t, disorder(t, set, split(t, scene(t))), rapid.IntRange(1, 10).Draw(t, "every"))
	})
}

// sameAfterRestores reads a journal again, with a snapshot and a restore every few entries.
func sameAfterRestores(t tester, first *live, every int) {
	again := &live{t: t, engine: rules.NewEngine("default"), failures: map[string]int{}, evictions: map[string]int{}}
	for i, entry := range first.journal {
		if i%every == 0 {
			again.engine = must.Get(rules.RestoreEngine(must.Get(again.engine.Snapshot())))
		}
		again.apply(entry)
	}
	diff := cmp.Diff(first.revisions, again.revisions) + cmp.Diff(first.deletions, again.deletions) +
		cmp.Diff(first.incidentRevisions, again.incidentRevisions, cmpopts.EquateEmpty()) + cmp.Diff(first.updates, again.updates)
	if diff != "" {
		t.Fatalf("%s", diff)
	}
}
