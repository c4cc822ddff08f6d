package rules_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/ruletest"
)

const (
	operator   = "system:serviceaccount:ops:operator"
	kubeSystem = "system:serviceaccount:kube-system:"
	brokers    = "brokers.example.com"
)

// act is some requests by one user, a millisecond apart.
func act(at time.Duration, user, verb, resource, path string, repeat int) ruletest.Event {
	e := ruletest.Event{At: at, Repeat: repeat, Every: time.Millisecond, User: user, UserAgent: user + "/v1", Verb: verb, Resource: resource}
	e.Namespace, e.Name, _ = strings.Cut(path, "/")
	if verb == "create" {
		e.Code = 201
	}
	return e
}

// wantIncidents checks the beginnings of the titles of the incidents that are not info, and gives those incidents.
func (l *live) wantIncidents(titlesBegin ...string) []incident.Incident {
	l.t.Helper()
	got := loudIncidents(l.result())
	if !slices.EqualFunc(titles(got), titlesBegin, strings.HasPrefix) {
		l.t.Fatalf("want incidents %q, got %q", titlesBegin, titles(got))
	}
	return got
}

func TestTheFirstAlertLeavesAtOnceAndIsRevisedWhenThePersonIsKnown(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	l.send(act(0, "ann", "delete", brokers, "shop/main", 1), act(3*time.Second, operator, "delete", "secrets", "shop/part-$n", 12))
	first, before := l.only("bulk-delete"), l.wantIncidents("ops/operator deleted 12 secrets in shop")[0]

	l.send(act(20*time.Second, operator, "patch", brokers, "shop/main", 1))
	revised, after := l.only("bulk-delete"), l.wantIncidents("ann deleted Broker main, which likely made ops/operator remove 12 secrets in shop")[0]
	if revised.ID != first.ID || revised.Party.User != "ann" || after.ID != before.ID || first.Incident != after.ID {
		t.Errorf("people should see one alert and one incident change: %+v, then %+v", first, revised)
	}
	for _, step := range after.NextSteps {
		if strings.Contains(step.Command, "operator") {
			t.Errorf("a next step is still about the controller: %s", step.Command)
		}
	}
}

// The engine stops looking at a program's deletions once it has found no trigger for them. A trigger that comes late must undo that.
func TestATriggerCountsThoughItComesAfterOtherNewsAndARestart(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	l.send(act(3*time.Second, operator, "delete", "secrets", "shop/part-$n", 12))
	l.send(act(2*time.Second, "bob", "delete", "configmaps", "elsewhere/notes", 1))
	l.wantIncidents("ops/operator deleted 12 secrets in shop")

	l.send(act(0, "ann", "delete", brokers, "shop/main", 1), act(9*time.Second, operator, "patch", brokers, "shop/main", 1))
	l.wantIncidents("ann deleted Broker main, which likely made ops/operator remove 12 secrets in shop")
	sameAfterRestores(t, l, 1)
}

func TestOneControllersBurstMayBeTwoPeoplesDoing(t *testing.T) {
	burst := func(each int) *live {
		l := newLive(t, load(t, "", ""), noon)
		l.send(act(0, "ann", "delete", brokers, "ops/red", 1), act(0, "bob", "delete", brokers, "ops/blue", 1),
			act(3*time.Second, operator, "delete", "secrets", "red/part-$n", each), act(3*time.Second, operator, "delete", "secrets", "blue/part-$n", each))
		l.wantIncidents("ops/operator deleted")
		l.send(act(9*time.Second, operator, "patch", brokers, "ops/red", 1), act(9*time.Second, operator, "patch", brokers, "ops/blue", 1))
		return l
	}
	if got := titles(loudIncidents(burst(12).result())); len(got) != 2 || !strings.Contains(strings.Join(got, ";"), "bob deleted Broker blue, which likely made ops/operator remove 12 secrets in blue") {
		t.Errorf("got %q", got)
	}
	// Two people's deletions are never added up as one person's.
	small := burst(6)
	small.wantIncidents()
	if a := small.only("bulk-delete"); a.Status != alert.Resolved || a.Details["withdrawn"] == "" {
		t.Errorf("the alert stands: %+v", a)
	}
}

func TestAnEmptiedIncidentPointsToItsHeirAndHandsOnItsAcknowledgement(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	l.send(act(0, "ann", "delete", "configmaps", "shop/own-$n", 10), act(time.Second, "ann", "delete", brokers, "shop/main", 1),
		act(4*time.Second, operator, "delete", "secrets", "shop/part-$n", 12))
	both := l.wantIncidents("ann deleted", "ops/operator deleted")
	l.apply(rules.ActionEntry(l.now, incident.Acknowledge, incident.Mark{By: "oncall", Time: l.now}, both[1]))
	l.send(act(20*time.Second, operator, "patch", brokers, "shop/main", 1))

	heir := l.wantIncidents("ann deleted")[0]
	merged := slices.ContainsFunc(l.incidentRevisions, func(i incident.Incident) bool { return i.ID == both[1].ID && i.MergedInto == heir.ID })
	if !merged || heir.ID != both[0].ID || heir.Removed["secrets"] != 12 || heir.Acknowledged == nil || len(l.result().Objects[heir.ID]) != 23 {
		t.Fatalf("merged: %v, into %+v", merged, heir)
	}
	l.apply(rules.ActionEntry(l.now, incident.Close, incident.Mark{By: "oncall", Time: l.now}, both[1]))
	if got := l.wantIncidents("ann deleted")[0]; got.State != incident.Closed {
		t.Errorf("closing the merged incident left its heir %s", got.State)
	}
}

func TestAProgramsOwnWorkIsNotPutDownToABystander(t *testing.T) {
	purge := act(3*time.Second, operator, "delete", "secrets", "shop/part-$n", 12)
	earlier := act(0, operator, "patch", brokers+"/status", "shop/other", 1)
	for name, list := range map[string][]ruletest.Event{
		"it does not look after that kind": {act(2*time.Second, "bob", "delete", brokers, "shop/main", 1), purge},
		"it had finished with that object": {earlier, act(time.Second, "bob", "delete", brokers, "shop/main", 1), act(2*time.Second, operator, "patch", brokers, "shop/main", 1), purge},
		"it was deleting already": {
			act(time.Second, operator, "delete", "secrets", "shop/first", 1), act(2*time.Second, "bob", "delete", brokers, "shop/main", 1),
			purge, act(5*time.Second, operator, "patch", brokers, "shop/main", 1),
		},
		"only a label changed": {earlier, withRequest(t, act(2*time.Second, "bob", "patch", brokers, "shop/part", 1), "{metadata: {labels: {a: b}}}"), purge},
		"two people fit": {
			act(time.Second, "ann", "delete", brokers, "shop/one", 1), act(2*time.Second, "bob", "delete", brokers, "shop/two", 1), purge,
			act(5*time.Second, operator, "patch", brokers, "shop/one", 1), act(5*time.Second, operator, "patch", brokers, "shop/two", 1),
		},
	} {
		got := loudIncidents(replay(t, load(t, "", ""), events(t, list...), time.Minute))
		if len(got) != 1 || got[0].Responsible.User != operator {
			t.Errorf("%s: got %q", name, titles(got))
		}
	}
}

func withRequest(t *testing.T, e ruletest.Event, request string) ruletest.Event {
	e.Request = body(t, request)
	return e
}

func TestWhatComesBack(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	claim := act(0, "ann", "delete", "persistentvolumeclaims", "shop/data", 1)
	claim.Response = body(t, "{metadata: {name: data}, spec: {volumeName: disk-1}}")
	l.send(claim, act(0, "ann", "delete", "services", "shop/web", 1))
	check := func(state incident.State, stillGone, unknown int) {
		t.Helper()
		l.until(l.now.Add(2 * time.Minute))
		got := l.wantIncidents("ann deleted 1 volume claim and 1 service in shop")[0]
		if got.State != state || len(got.StillGone) != stillGone || len(got.Unknown) != unknown {
			t.Fatalf("%s, with %v still gone and %v unknown", got.State, got.StillGone, got.Unknown)
		}
	}
	check(incident.Stopped, 0, 2) // The log has not shown a single create.

	l.send(act(3*time.Minute, "bob", "create", "services", "shop/web", 1),
		withRequest(t, act(3*time.Minute, "bob", "create", "persistentvolumeclaims", "shop/data", 1), "{metadata: {name: data}, spec: {}}"))
	check(incident.Stopped, 1, 0) // A new, empty claim under the old name does not count.

	// Whoever puts things back has to take the empty claim away first.
	l.send(act(6*time.Minute, kubeSystem+"statefulset-controller", "delete", "persistentvolumeclaims", "shop/data", 1),
		withRequest(t, act(6*time.Minute+time.Second, "bob", "create", "persistentvolumeclaims", "shop/data", 1), "{metadata: {name: data}, spec: {volumeName: disk-1}}"))
	l.until(l.now.Add(2 * time.Minute))
	if got := loudIncidents(l.result())[0]; got.State != incident.Recovered {
		t.Fatalf("%s, with %v still gone", got.State, got.StillGone)
	}
}

func TestHowLongAnIncidentTakesInItsPartysWork(t *testing.T) {
	burst := func(at time.Duration) ruletest.Event {
		return act(at, "ann", "delete", "secrets", "shop/"+at.String()+"-$n", 10)
	}
	const m = time.Minute
	for name, c := range map[string]struct {
		events []ruletest.Event
		want   []int
	}{
		"what went before the threshold":  {[]ruletest.Event{act(0, "ann", "delete", "secrets", "shop/early", 1), burst(10 * m)}, []int{11}},
		"until 15 minutes after the last": {[]ruletest.Event{burst(0), burst(14 * m), burst(30 * m)}, []int{20, 10}},
		"for an hour at most":             {[]ruletest.Event{burst(0), burst(14 * m), burst(28 * m), burst(42 * m), burst(56 * m), burst(70 * m)}, []int{50, 10}},
	} {
		var got []int
		for _, i := range loudIncidents(replay(t, load(t, "", ""), events(t, c.events...), 0)) {
			got = append(got, i.Removed["secrets"])
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the incidents hold %v", name, got)
		}
	}
}

func TestPeopleWithOneUserAgentAreNotOneParty(t *testing.T) {
	together := func(ann, bob int) []incident.Incident {
		list := []ruletest.Event{act(0, "ann", "delete", "pods", "red/p-$n", ann), act(0, "bob", "delete", "pods", "blue/p-$n", bob)}
		list[0].UserAgent, list[1].UserAgent = "kubectl/v1", "kubectl/v1"
		return loudIncidents(replay(t, load(t, "", ""), events(t, list...), 0))
	}
	if got := together(6, 6); len(got) != 1 || got[0].Responsible != nil || got[0].Removed["pods"] != 12 {
		t.Errorf("a total that only two reach: %+v", got)
	}
	if got := together(30, 1); len(got) != 1 || got[0].Responsible.User != "ann" || got[0].Removed["pods"] != 30 {
		t.Errorf("a bystander beside an outage: %+v", got)
	}
}

func TestThingsStuckOnOneBlockerAreOneIncidentWhileAnyIsStuck(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	hold := func(at time.Duration, user, name, finalizer string) {
		e := act(at, user, "delete", brokers, "shop/"+name, 1)
		e.Response = body(t, "{metadata: {name: "+name+", deletionTimestamp: '"+noon.Add(at).Format(time.RFC3339)+"', finalizers: ["+finalizer+"]}}")
		l.send(e)
		l.until(noon.Add(at + 11*time.Minute))
	}
	release := func(at time.Duration, name string) { l.send(act(at, operator, "patch", brokers, "shop/"+name, 1)) }
	release(0, "unrelated") // This shows that the log would hold the removal of a finalizer.
	hold(time.Second, "ann", "first", "example.com/a")
	escalation := l.wantIncidents("Broker first in shop is stuck in deletion, held by finalizer example.com/a")[0].Escalation
	hold(20*time.Minute, "bob", "second", "example.com/a")
	hold(40*time.Minute, "bob", "other", "example.com/b")
	got := l.wantIncidents("2 Brokers in shop are stuck", "Broker other")
	if got[0].Responsible != nil || got[0].Escalation <= escalation || got[1].Responsible.User != "bob" || got[0].Losses[0].Fate != incident.Terminating {
		t.Errorf("got %+v", got)
	}
	l.until(noon.Add(3 * time.Hour))
	if a := l.alerts("stuck-in-deletion")[0]; !strings.Contains(a.Summary, "stuck in deletion for 2h") {
		t.Errorf("the age is out of date: %s", a.Summary)
	}
	release(3*time.Hour, "first")
	release(3*time.Hour, "second")
	hold(4*time.Hour, "ann", "afterwards", "example.com/a")
	if got := loudIncidents(l.result()); len(got) != 3 || got[0].State != incident.Stopped || got[2].State != incident.Ongoing {
		t.Errorf("got %q", titles(got))
	}
}

func TestAnIncidentThatIsNoLongerFollowedCanStillBeClosed(t *testing.T) {
	l := newLive(t, load(t, "rules: {overrides: {audit-silent: {enabled: false}}}", ""), noon)
	l.send(act(0, "ann", "delete", "secrets", "shop/a-$n", 10))
	l.until(noon.Add(5 * time.Minute))
	last := l.wantIncidents("ann")[0]
	l.now = noon.Add(3 * day)
	l.apply(rules.ActionEntry(l.now, incident.Acknowledge, incident.Mark{By: "ann", Time: l.now}, last))
	l.apply(rules.ActionEntry(l.now, incident.Close, incident.Mark{By: "bob", Time: l.now}, last))
	got := l.wantIncidents("ann")[0]
	if len(l.engine.Incidents()) > 0 || got.State != incident.Closed || got.Acknowledged == nil || got.Revision != last.Revision+2 {
		t.Errorf("got %+v", got)
	}
}

func TestWhatUsersSetBeforeStillHolds(t *testing.T) {
	log := outageLog(t, "operator-finalizer-deletes-pvcs")
	for name, config := range map[string]string{
		"an exception for the controller": `rules: {exceptions: [{users: ["system:serviceaccount:psmdb-operator:*"]}]}`,
		"an exception for the person":     `rules: {exceptions: [{users: [alice@example.com]}]}`,
		"an exception for the older rule": `rules: {exceptions: [{users: [alice@example.com], rules: [protected-deleted]}]}`,
		"the older rule turned off":       `rules: {overrides: {protected-deleted: {enabled: false}}}`,
		"the older rule turned down":      `rules: {overrides: {protected-deleted: {severity: info}}}`,
	} {
		if got := loudIncidents(replay(t, load(t, config, ""), log, 0)); len(got) > 0 {
			t.Errorf("%s: %q", name, titles(got))
		}
	}
	// A user's rule keeps a name that a built-in rule has taken since.
	set := load(t, "", "rules: [{name: volumes-deleted, source: deletions, match: [{resources: [persistentvolumes]}], summary: mine}]")
	if !slices.ContainsFunc(replay(t, set, log, 0).Alerts, func(a alert.Alert) bool { return a.Rule == "volumes-deleted" && a.Summary == "mine" }) {
		t.Error("the user's rule did not fire")
	}
}

func TestRolloutsTeachNoRoutineAndJoinNoIncident(t *testing.T) {
	var all []ruletest.Event
	for d := range 5 {
		at := time.Duration(d) * day
		all = append(all, act(at, "ann", "patch", "statefulsets", "shop/web", 1), act(at+time.Second, kubeSystem+"statefulset-controller", "delete", "pods", "shop/web-$n", 30))
	}
	all = append(all, act(4*day+time.Minute, "ann", "delete", "pods", "shop/db-$n", 12))
	if got := loudIncidents(replay(t, load(t, "", ""), events(t, all...), 0)); len(got) != 1 || got[0].Removed["pods"] != 12 {
		t.Errorf("got %q", titles(got))
	}
}

func TestSuggestedCommandsNameTheCluster(t *testing.T) {
	for config, want := range map[string]string{"": "kubectl --context=prod get pods", "rules: {kubectlContexts: {prod: eks prod}}": "kubectl --context='eks prod' get pods"} {
		l := &live{t: t, engine: rules.NewEngine("prod"), now: noon, failures: map[string]int{}, evictions: map[string]int{}}
		l.reload(load(t, config, ""))
		e := act(0, "ann", "delete", "pods", "shop/p-$n", 10)
		e.Groups = []string{"developers"}
		l.send(e)
		var commands string
		for _, step := range l.wantIncidents("ann")[0].NextSteps {
			commands += step.Command + "\n"
		}
		if !strings.Contains(commands, want) || !strings.Contains(commands, "--as=ann --as-group=developers") || strings.Contains(commands, "--since 2h") {
			t.Errorf("got\n%s", commands)
		}
	}
}

func TestATitleNamesEachDeedAndTheVitalObject(t *testing.T) {
	scale := act(time.Minute, "ann", "patch", "deployments/scale", "shop/web", 1)
	scale.Response = body(t, "{spec: {replicas: 1}, status: {replicas: 11}}")
	for want, acts := range map[string][]ruletest.Event{
		"ann deleted 12 pods and scaled deployment web, which removed 10 pods in shop": {
			act(0, "ann", "delete", "pods", "shop/db-$n", 12), scale,
			act(scale.At+time.Second, kubeSystem+"replicaset-controller", "delete", "pods", "shop/web-5d9c7b8f6d-x2v4$n", 10),
		},
		"ann deleted 12 configmaps in kube-system, including configmap aws-auth": {
			act(0, "ann", "delete", "configmaps", "kube-system/old-$n", 11), act(time.Minute, "ann", "delete", "configmaps", "kube-system/aws-auth", 1),
		},
	} {
		if got := titles(loudIncidents(replay(t, load(t, "", ""), events(t, acts...), 0))); !slices.Equal(got, []string{want}) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAPodThatIsDeletedAndEvictedCountsTheSameInEitherOrder(t *testing.T) {
	deletes, evictions := act(0, "ann", "delete", "pods", "shop/p-$n", 10), act(0, "ann", "create", "pods/eviction", "shop/p-$n", 3)
	for _, order := range [][]ruletest.Event{{deletes, evictions}, {evictions, deletes}} {
		l := newLive(t, load(t, "", ""), noon)
		for _, e := range order {
			l.send(e)
		}
		l.until(noon.Add(5 * time.Minute))
		if got := l.alerts("mass-pod-removal"); len(got) != 1 || got[0].Severity != alert.Warning {
			t.Errorf("with the %s first: %q", order[0].Verb, essence(got))
		}
	}
}

func TestSlowPurgesAreCaughtWhateverFollowsThem(t *testing.T) {
	var purge []ruletest.Event
	for n, namespace := range []string{"a", "b", "c"} {
		at := time.Duration(n) * 70 * time.Second
		sweep := act(at+5*time.Second, kubeSystem+"namespace-controller", "deletecollection", "pods", namespace, 1)
		sweep.Response = body(t, "{kind: PodList, items: [{metadata: {name: web}, status: {phase: Running}}]}")
		purge = append(purge, act(at, "ann", "delete", "namespaces", "/"+namespace, 1), sweep)
	}
	scale := act(0, "ann", "patch", "deployments/scale", "shop/web-$n", 13)
	scale.Every, scale.Response = 35*time.Second, body(t, "{spec: {}, status: {replicas: 4}}")
	for rule, acts := range map[string][]ruletest.Event{"namespaces-emptied": purge, "scaled-to-zero": {scale}} {
		for _, quiet := range []time.Duration{0, time.Hour} {
			if got := loudIncidents(replay(t, load(t, "", ""), events(t, acts...), quiet)); !slices.ContainsFunc(got, func(i incident.Incident) bool { return slices.Contains(i.Rules, rule) }) {
				t.Errorf("no %s after %s of quiet: %q", rule, quiet, titles(got))
			}
		}
	}
}

func TestTheWayBackLeadsThroughTheController(t *testing.T) {
	for name, want := range map[string]string{
		"real-argo-application-deleted": "apply Application shop again", "real-argo-path-changed": "undo the change to Application portal",
	} {
		steps := loudIncidents(replay(t, load(t, "", ""), outageLog(t, name), 0))[0].NextSteps
		if !slices.ContainsFunc(steps, func(s alert.Step) bool { return strings.Contains(s.Text, want) }) {
			t.Errorf("%s: no step says %q: %v", name, want, steps)
		}
	}
}

func TestALongGapInALogLosesNoWaitingDeletion(t *testing.T) {
	// With no cause in the log, each deletion waits until the grace is over. So the later ones still wait when the gap begins.
	const collector = kubeSystem + "generic-garbage-collector"
	log := events(t, act(0, collector, "delete", "pods", "shop/early-$n", 6), act(50*time.Second, collector, "delete", "pods", "shop/late-$n", 6))
	soon, late := replay(t, load(t, "", ""), log, 2*time.Minute), replay(t, load(t, "", ""), log, 2*time.Hour)
	if got, want := titles(loudIncidents(late)), titles(loudIncidents(soon)); len(want) != 1 || !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAVolumeThatArrivesBeforeItsClaimIsStillACascade(t *testing.T) {
	set, log := load(t, "", ""), outageLog(t, "real-argo-application-deleted")
	lines := split(t, log)
	isVolume := func(l line) bool { return bytes.Contains(l.json, []byte(`"resource":"persistentvolumes"`)) }
	others := slices.DeleteFunc(slices.Clone(lines), isVolume)
	volumes := slices.DeleteFunc(slices.Clone(lines), func(l line) bool { return !isVolume(l) })
	l := newLive(t, set, lines[0].time)
	for _, batch := range [][]line{volumes, others} {
		l.post(lines[len(lines)-1].time, join(batch))
	}
	l.until(l.now.Add(5 * time.Minute))
	if got, want := l.alerts("bulk-delete"), replay(t, set, log, 0).Alerts; len(volumes) == 0 || len(got) != 1 ||
		!slices.ContainsFunc(want, func(a alert.Alert) bool { return a.Summary == got[0].Summary }) {
		t.Errorf("got %q, want one of %q", essence(got), essence(want))
	}
}

// A topic with several partitions gives each of them in order, but one may be well ahead of another. A volume's
// deletion can then open an incident for the storage driver, before anything is known of the person behind it.
func TestAnIncidentMergesIntoOneThatOpensJustAfterItIsEmptied(t *testing.T) {
	set, lines := load(t, "", ""), split(t, outageLog(t, "real-argo-application-deleted"))
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		partitions := make([][]line, 2+random.IntN(3))
		for message := range slices.Chunk(lines, 1+random.IntN(30)) {
			i := random.IntN(len(partitions))
			partitions[i] = append(partitions[i], message...)
		}
		l := newLive(t, set, lines[len(lines)-1].time)
		for _, partition := range partitions {
			for batch := range slices.Chunk(partition, 5+random.IntN(200)) {
				l.post(l.now.Add(time.Millisecond), join(batch))
			}
		}
		l.until(l.now.Add(3 * time.Minute))
		if unmerged := slices.DeleteFunc(l.result().Incidents, func(i incident.Incident) bool { return i.MergedInto != "" }); len(unmerged) != 1 {
			t.Errorf("seed %d: %q", seed, titles(unmerged))
		}
	}
}
