package rules_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/unwrap"
	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/ruletest"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// These tests are about false links. Each has a case in which the link is right, and cases that differ from
// it only in what one guard looks at.

const (
	ann, bob     = "ann@example.com", "bob@example.com"
	controllers  = "system:serviceaccount:kube-system:"
	theCollector = controllers + "generic-garbage-collector"
	ms           = time.Millisecond
)

// historyOf replays events with the default config, and gives what `who` would.
func historyOf(t *testing.T, list ...ruletest.Event) (lookup.Reader, rules.Result) {
	t.Helper()
	set, log := load(t, "", ""), lookup.NewLog("default", history.Query{})
	r := must.Get(set.NewReplay(log.Options()))
	stats := must.Get(unwrap.Read(bytes.NewReader(join(split(t, events(t, list...)))), decode.Options{Want: set.Wants, Emit: func(e *audit.Event) {
		if m, ok := r.Match(e); ok {
			r.Add(m)
		}
	}}))
	result := r.Finish(stats.Latest.Add(20 * time.Minute))
	return log.Finish(result), result
}

// partiesOf counts the deletions of one resource by the party that history names.
func partiesOf(t *testing.T, reader lookup.Reader, resource string) map[string]int {
	t.Helper()
	counts := map[string]int{}
	for _, row := range must.Get(reader.Deletions(t.Context(), history.Query{Resource: resource, Limit: 100_000})).Deletions {
		name := "nobody"
		if p := row.Responsible; p != nil {
			name = wording.Person(p.User, p.Extra)
		}
		counts[name]++
	}
	return counts
}

func TestABystanderIsNotNamed(t *testing.T) {
	tends := act(0, operator, "update", brokers+"/status", "shop/other", 1)
	trigger := act(time.Minute, bob, "delete", brokers, "shop/main", 1)
	secrets := func(after time.Duration, name string) ruletest.Event {
		return act(time.Minute+after, operator, "delete", "secrets", "shop/"+name, 1)
	}
	wrote := func(after time.Duration) ruletest.Event {
		return act(time.Minute+after, operator, "patch", brokers, "shop/main", 1)
	}
	collects := func(after time.Duration, resource string) ruletest.Event {
		return act(time.Minute+after, theCollector, "delete", resource, "shop/web", 1)
	}
	with := func(e ruletest.Event, response string) ruletest.Event {
		e.Response = body(t, response)
		return e
	}
	asClient := func(agent string) []ruletest.Event {
		work := []ruletest.Event{tends, secrets(time.Second, "key"), wrote(9 * time.Second)}
		for i := range work {
			work[i].User, work[i].UserAgent = "carol", agent
		}
		return append(work, trigger)
	}
	busy := act(time.Minute-time.Second, operator, "delete", "configmaps", "lab/old", 1)
	for _, c := range []struct {
		name, resource, want string
		events               []ruletest.Event
	}{
		{"a program that starts at once", "secrets", bob, []ruletest.Event{tends, trigger, secrets(time.Second, "key"), wrote(9 * time.Second)}},
		{"one with a client certificate", "secrets", bob, asClient("manager/v1.2")},
		{"a person's script that does the same", "secrets", "carol", asClient("OpenAPI-Generator/31.0.0/python")},
		{"one that starts late", "secrets", operator, []ruletest.Event{tends, trigger, secrets(8*time.Second, "key"), wrote(9 * time.Second)}},
		{"one that was busy already", "secrets", operator, []ruletest.Event{tends, busy, trigger, secrets(time.Second, "key"), wrote(9 * time.Second)}},
		{"one whose work was over", "secrets", operator, []ruletest.Event{tends, trigger, wrote(100 * ms), secrets(time.Second, "key")}},
		{"one that does not look after the kind", "secrets", operator, []ruletest.Event{trigger, secrets(time.Second, "key")}},
		{"a name, with no sign of the program", "secrets", bob, []ruletest.Event{trigger, secrets(time.Second, "main-key")}},
		{"the same name, but late", "secrets", operator, []ruletest.Event{trigger, secrets(4*time.Second, "main-key")}},
		{"the same name, but busy", "secrets", operator, []ruletest.Event{busy, trigger, secrets(time.Second, "main-key")}},
		{"a name that only begins alike", "secrets", operator, []ruletest.Event{trigger, secrets(time.Second, "maintenance")}},
		{"an object that was made again", "secrets", operator, []ruletest.Event{
			tends, trigger, act(time.Minute+100*ms, bob, "create", brokers, "shop/main", 1), wrote(50 * ms), secrets(time.Second, "main-key"),
		}},
		{"an object that lists what it holds", "secrets", operator, []ruletest.Event{
			tends, with(trigger, `{metadata: {name: main, deletionTimestamp: "2026-01-05T12:01:00Z"}, status: {items: [{kind: Secret, namespace: shop, name: else}]}}`),
			secrets(time.Second, "key"), wrote(9 * time.Second),
		}},
		{"a label that points to another object", "secrets", operator, []ruletest.Event{
			tends, trigger, with(secrets(time.Second, "key"), "{metadata: {name: key, labels: {part-of: other}}}"), wrote(9 * time.Second),
		}},
		{"two people at once", "secrets", operator, []ruletest.Event{
			tends, trigger, act(time.Minute+100*ms, ann, "delete", brokers, "shop/spare", 1), secrets(time.Second, "key"),
		}},
		{"two people, and a name", "secrets", ann, []ruletest.Event{
			tends, trigger, act(time.Minute-100*ms, ann, "delete", brokers, "shop/spare", 1), secrets(time.Second, "spare-key"),
		}},
		{"a collector that starts at once", "deployments", bob, []ruletest.Event{trigger, collects(time.Second, "deployments")}},
		{"one that starts late", "deployments", "nobody", []ruletest.Event{trigger, collects(3*time.Second, "deployments")}},
		{"one that was busy already", "deployments", "nobody", []ruletest.Event{collects(-time.Second, "services"), trigger, collects(time.Second, "deployments")}},
		{"two owners at once", "deployments", "nobody", []ruletest.Event{
			trigger, act(time.Minute+100*ms, ann, "delete", brokers, "shop/spare", 1), collects(time.Second, "deployments"),
		}},
		{"an owner among many of a bystander's", "deployments", "nobody", []ruletest.Event{
			act(time.Minute-100*ms, ann, "delete", brokers, "shop/spare", 1), act(time.Minute, bob, "delete", brokers, "shop/scratch$n", 200), collects(time.Second, "deployments"),
		}},
		{"an owner reference to an earlier object", "deployments", "nobody", []ruletest.Event{
			with(trigger, "{metadata: {name: main, uid: new}}"),
			with(collects(time.Second, "deployments"), "{metadata: {name: web, ownerReferences: [{apiVersion: example.com/v1, kind: Broker, name: main, uid: old}]}}"),
		}},
	} {
		reader, _ := historyOf(t, c.events...)
		if got := partiesOf(t, reader, c.resource); got[c.want] != 1 || len(got) != 1 {
			t.Errorf("%s: want %s, got %v", c.name, c.want, got)
		}
	}
}

func TestAnExplanationHasTheEvidenceAndTheRivals(t *testing.T) {
	reader, _ := historyOf(t,
		act(0, ann, "delete", brokers, "shop/main", 1), act(100*ms, bob, "delete", brokers, "shop/spare", 1),
		act(time.Second, theCollector, "delete", "deployments", "shop/main-web", 1), act(time.Second+ms, theCollector, "delete", "statefulsets", "shop/db", 1))
	rows := must.Get(reader.Deletions(t.Context(), history.Query{User: theCollector})).Deletions
	tied, won := rows[0].Explanation, rows[1].Explanation.Links[0]
	if won.User != ann || won.Evidence.Rank != "name" || len(won.Rivals) != 1 || won.Rivals[0].User != bob || won.Rivals[0].Evidence.Rank != "timing" {
		t.Errorf("ann's name should beat bob's timing: %+v", won)
	}
	if len(tied.Links) > 0 || len(tied.Tied) != 2 {
		t.Errorf("ann and bob should tie: %+v", tied)
	}
}

func TestLateEvidenceReachesHistoryAndIncidentsAtAnySize(t *testing.T) {
	for _, size := range []int{3, 1100, 6000} {
		reader, result := historyOf(t,
			act(0, ann, "delete", brokers, "ops/main", 1), act(100*ms, operator, "delete", "secrets", "shop/part$n", size),
			act(30*time.Second, operator, "patch", brokers, "ops/main", 1))
		if got := partiesOf(t, reader, "secrets"); got[ann] != size || len(got) != 1 {
			t.Errorf("of %d: history names %v", size, got)
		}
		loud := loudIncidents(result)
		if size > 3 && (len(loud) != 1 || loud[0].Responsible.User != ann || loud[0].Removed["secrets"] != size) {
			t.Errorf("of %d: the incidents are %q", size, titles(loud))
		}
	}
}

func TestAFullTableCostsANameAndGivesItToNobodyElse(t *testing.T) {
	for flood, want := range map[int]string{3000: ann, 34_000: operator} {
		others := act(time.Second, bob, "delete", brokers, "test/scratch$n", flood)
		others.Every = 50 * time.Microsecond
		reader, result := historyOf(t,
			act(0, operator, "update", brokers+"/status", "prod/other", 1), act(900*ms, ann, "delete", brokers, "prod/orders", 1), others,
			act(4*time.Second, operator, "delete", "persistentvolumeclaims", "prod/data-orders", 1))
		if got := partiesOf(t, reader, "persistentvolumeclaims"); got[want] != 1 || want == operator && result.Evictions["causes"] == 0 {
			t.Errorf("after %d of bob's: want %s, got %v and the evictions %v", flood, want, got, result.Evictions)
		}
	}
}

func TestPeopleBehindOneRoleAreTwoParties(t *testing.T) {
	as := func(session string, e ruletest.Event) ruletest.Event {
		e.Extra = map[string][]string{"sessionName": {session}}
		return e
	}
	reader, result := historyOf(t,
		as(ann, act(0, "admin", "delete", "configmaps", "staging/c$n", 12)), as(bob, act(time.Second, "admin", "delete", "secrets", "prod/password", 1)),
		as("botocore-session-179612640$n", act(time.Hour, "deployer", "delete", "services", "shop/s$n", 10)))
	want := []string{"ann@example.com (as admin) deleted 12 configmaps in staging", "deployer deleted 10 services in shop"}
	if got := titles(loudIncidents(result)); !slices.Equal(got, want) || partiesOf(t, reader, "secrets")[bob+" (as admin)"] != 1 {
		t.Errorf("got %q and %v", got, partiesOf(t, reader, "secrets"))
	}
}

func TestAnAggregatedApiserverActsForItsCaller(t *testing.T) {
	for began, want := range map[string]string{"12:00:00.9": ann, "12:00:01.1": "system:serviceaccount:openshift-apiserver:sa"} {
		log := events(t, act(time.Second, "system:serviceaccount:openshift-apiserver:sa", "delete", "namespaces", "/shop", 1),
			act(1200*ms, ann, "delete", "projects.project.openshift.io", "/shop", 1))
		log = bytes.Replace(log, []byte(`"requestReceivedTimestamp":"2026-01-05T12:00:01.2Z"`), []byte(`"requestReceivedTimestamp":"2026-01-05T`+began+`Z"`), 1)
		if got := replay(t, load(t, "", ""), log, time.Minute).Incidents; len(got) != 1 || got[0].Responsible.User != want {
			t.Errorf("the project's delete began at %s: want %s, got %q", began, want, titles(got))
		}
	}
}

func TestWhatFollowsDaysLaterDoesNotTakeAnIncidentsID(t *testing.T) {
	volumes := act(48*time.Hour, controllers+"csi", "delete", "persistentvolumes", "/pvc-$n", 3)
	volumes.Response = body(t, "{metadata: {name: pvc-$n}, spec: {claimRef: {namespace: shop, name: data-$n}}, status: {phase: Released}}")
	clock := act(0, bob, "create", "configmaps", "lab/c$n", 48)
	clock.Every = time.Hour
	_, result := historyOf(t, act(0, ann, "delete", "persistentvolumeclaims", "shop/data-$n", 3), clock, volumes)
	if got := loudIncidents(result); len(got) != 2 || got[0].Responsible.User != ann || got[1].Responsible.User != ann {
		t.Errorf("want one incident for the claims and one for the volumes, got %q", titles(got))
	}
}

// In a storm, corrections wait for a pause to end. Nothing else need arrive for that, and a restart loses none.
func TestACorrectionThatWaitsInAStormStillComes(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	l.send(act(0, "ann", "delete", brokers, "shop/main", 1), act(time.Second, operator, "delete", "secrets", "shop/part-$n", 2500))
	at := noon.Add(10 * time.Second)
	l.post(at, events(t, act(8*time.Second, "bob", "create", "secrets", "other/key", 1)))
	l.post(at, events(t, act(9*time.Second, operator, "patch", brokers, "shop/main", 1)))
	l.wantIncidents("ops/operator deleted")
	l.until(at.Add(3 * time.Second))
	l.wantIncidents("ann deleted Broker main")
	sameAfterRestores(t, l, 1)
}

// Each Secret is first put down to ann's first request, and then to the one that its operator was answering.
func TestABacklogsCorrectionsLeaveItsAlertAsIfTheyHadComeInOrder(t *testing.T) {
	const n = 30
	early := []ruletest.Event{act(0, operator, "update", brokers+"/status", "shop/other", 1), act(time.Minute, ann, "delete", brokers, "shop/first", 1)}
	var secrets, late []ruletest.Event
	for i := range n {
		at := time.Minute + time.Duration(i+1)*20*ms
		late = append(late, act(at, ann, "delete", brokers, fmt.Sprint("shop/db", i), 1))
		secrets = append(secrets, act(at+ms, operator, "delete", "secrets", fmt.Sprint("shop/db", i, "-key"), 1))
	}
	lines := slices.Collect(bytes.Lines(events(t, slices.Concat(early, secrets, late)...)))
	inOrder, corrected := newLive(t, load(t, "", ""), noon), newLive(t, load(t, "", ""), noon)
	inOrder.post(noon.Add(62*time.Second), bytes.Join(lines, nil))
	corrected.post(noon.Add(62*time.Second), bytes.Join(lines[:len(early)+n], nil))
	for _, line := range lines[len(early)+n:] {
		corrected.post(corrected.now, line)
	}
	inOrder.until(noon.Add(10 * time.Minute))
	corrected.until(noon.Add(10 * time.Minute))
	got, want := corrected.only("bulk-delete"), inOrder.only("bulk-delete")
	if !slices.Equal(essence([]alert.Alert{got}), essence([]alert.Alert{want})) || got.Summary != want.Summary || *got.Party != *want.Party {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	// An alert that was counted afresh would have a revision for each correction.
	if len(corrected.deletions) < 3*n || got.Revision > 6 {
		t.Errorf("%d lines of history gave %d revisions", len(corrected.deletions), got.Revision)
	}
}
