package rules_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/kubewitness/kubewitness/internal/product/ruletest"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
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
				forms = append(forms, form{name, split(t, log), essence(replay(t, set, log, 20*time.Minute).Alerts)})
			}
		}
	}
	slices.SortFunc(forms, func(a, b form) int { return slices.Compare([]byte(a.name), []byte(b.name)) })
	rapid.Check(t, func(t *rapid.T) {
		for range 3 {
			f := forms[rapid.Uint32().Draw(t, "recording")%uint32(len(forms))]
			if diff := cmp.Diff(f.want, essence(disorder(t, set, f.lines).alerts(""))); diff != "" {
				t.Fatalf("%s:\n%s", f.name, diff)
			}
		}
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
		switch rapid.IntRange(0, 6).Draw(t, "act") {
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
		want := essence(replay(t, set, log, 20*time.Minute).Alerts)
		alerts += len(want)
		if diff := cmp.Diff(want, essence(disorder(t, set, split(t, log)).alerts(""))); diff != "" {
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
		first := disorder(t, set, split(t, scene(t)))
		engine, every := rules.NewEngine("default"), rapid.IntRange(1, 10).Draw(t, "every")
		var revisions []alert.Alert
		var deletions []rules.Deletion
		for i, entry := range first.journal {
			if i%every == 0 {
				snapshot, err := engine.Snapshot()
				must.OK(t, err)
				engine, err = rules.RestoreEngine(snapshot)
				must.OK(t, err)
			}
			out, err := engine.Apply(entry)
			must.OK(t, err)
			revisions, deletions = append(revisions, out.Alerts...), append(deletions, out.Deletions...)
		}
		if diff := cmp.Diff(first.revisions, revisions) + cmp.Diff(first.deletions, deletions); diff != "" {
			t.Fatalf("%s", diff)
		}
	})
}
