package rules_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/ruletest"
)

// endpoints is the controller's write of a Service's one slice, in the namespace shop.
func endpoints(t testing.TB, at time.Duration, service string, isReady bool) ruletest.Event {
	e := act(at, kubeSystem+"endpointslice-controller", "update", "endpointslices", "shop/"+service+"-x7k2p", 1)
	e.Request = body(t, fmt.Sprintf(`{metadata: {name: %s, labels: {kubernetes.io/service-name: %s}},
		endpoints: [{conditions: {ready: %t}, targetRef: {name: %[2]s-7d9c8b6f5d-bbbbb}}]}`, e.Name, service, isReady))
	return e
}

func newSelector(t testing.TB, at time.Duration, user, service string) ruletest.Event {
	e := act(at, user, "patch", "services", "shop/"+service, 1)
	e.Request = body(t, "{spec: {selector: {app: other}}}")
	return e
}

// brokenService has ann take the endpoints of shop/web at one minute past noon, and runs on until that has fired.
func brokenService(t *testing.T, before ...ruletest.Event) *live {
	l := newLive(t, load(t, "", ""), noon)
	l.send(append(before, endpoints(t, time.Second, "web", true))...)
	l.send(newSelector(t, time.Minute, "ann", "web"), endpoints(t, time.Minute+time.Second, "web", false))
	l.wantIncidents()
	l.send(act(4*time.Minute, "bob", "create", "secrets", "other/tick", 1))
	l.wantState(incident.Ongoing, "")
	return l
}

func TestAnOutageIsOngoingUntilTheHarmEnds(t *testing.T) {
	// What ann deleted before is no part of the deed, and does not keep it from recovering.
	l := brokenService(t, act(0, "ann", "delete", "configmaps", "shop/old", 1))
	got := l.wantIncidents("Service shop/web lost all its endpoints after ann changed the selector of service web")[0]
	undo := []string{"restore", "services/web", "-n", "shop", "--cluster", got.Cluster, "--at", noon.Add(time.Minute - time.Microsecond).Format(time.RFC3339Nano)}
	if !slices.Equal(got.NextSteps[0].Args, undo) || got.Responsible.User != "ann" || len(got.Removed) > 0 || got.Chain[0].Evidence.Kind != "selector" {
		t.Errorf("%+v", got)
	}

	// A pod that is ready for a moment does not end it.
	l.send(endpoints(t, 10*time.Minute, "web", true))
	l.send(endpoints(t, 10*time.Minute+5*time.Second, "web", false))
	l.wantState(incident.Ongoing, "")
	if slices.ContainsFunc(l.incidentRevisions, func(i incident.Incident) bool { return !isAboutSilence(i) && i.State != incident.Ongoing }) {
		t.Error("it was said to be over")
	}

	l.send(endpoints(t, 15*time.Minute, "web", true))
	l.wantState(incident.Recovered, "")
	sameAfterRestores(t, l, 1)
}

func TestDeletingWhatIsDownIsNoRecovery(t *testing.T) {
	for _, deletion := range []ruletest.Event{act(8*time.Minute, "bob", "delete", "services", "shop/web", 1), act(8*time.Minute, "bob", "delete", "namespaces", "/shop", 1)} {
		l := brokenService(t)
		l.send(deletion)
		l.until(l.now.Add(2 * time.Minute))
		if got := loudIncidents(l.result())[0]; got.State != incident.Stopped {
			t.Errorf("after a delete of %s it is %s", deletion.Resource, got.State)
		}
	}
}

func TestOneWriteThatTakesManyServicesIsOneIncidentAndOneNotification(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	for i := range 30 {
		at, service := time.Duration(i)*2*time.Second, fmt.Sprint("web", i)
		l.send(endpoints(t, at, service, true), newSelector(t, at+time.Second, "ann", service), endpoints(t, at+1500*time.Millisecond, service, false))
	}
	l.send(act(3*time.Minute, "bob", "create", "secrets", "other/tick", 1))
	l.send(act(4*time.Minute, "bob", "create", "secrets", "other/tock", 1))
	l.wantState(incident.Ongoing, "")
	if got := l.wantIncidents("Service shop/web0 lost")[0]; len(got.Alerts) != 30 || got.Escalation > 0 || !strings.HasSuffix(got.Title, "and 26 more") {
		t.Errorf("%d alerts, %d escalations: %s", len(got.Alerts), got.Escalation, got.Title)
	}
}

func TestTwoPeoplesChangesAtOnceNameNobody(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	l.send(endpoints(t, 0, "web", true), newSelector(t, time.Minute, "ann", "web"), act(time.Minute, "bob", "patch", "deployments/scale", "shop/web", 1),
		act(time.Minute+time.Second, kubeSystem+"replicaset-controller", "delete", "pods", "shop/web-7d9c8b6f5d-bbbbb", 1), endpoints(t, time.Minute+2*time.Second, "web", false))
	l.send(act(4*time.Minute, "eve", "create", "secrets", "other/tick", 1))
	l.wantState(incident.Ongoing, "")
	if got := l.wantIncidents("Service shop/web lost all its endpoints after changes by several parties")[0]; got.Responsible != nil || len(got.Tied) != 2 {
		t.Errorf("%+v", got)
	}
}

func TestSignsThatArriveOutOfOrderGiveTheSameOutage(t *testing.T) {
	signs := []ruletest.Event{
		endpoints(t, time.Second, "web", false), endpoints(t, 2*time.Second, "web", true),
		newSelector(t, 3*time.Second, "ann", "web"), endpoints(t, 4*time.Second, "web", false),
	}
	for _, order := range [][]int{{0, 1, 2, 3}, {3, 2, 1, 0}, {0, 3, 1, 2}, {1, 3, 0, 2}, {2, 0, 3, 1, 3, 1, 0}} {
		l := newLive(t, load(t, "", ""), noon)
		for _, i := range order {
			l.post(noon.Add(5*time.Second), events(t, signs[i]))
		}
		l.send(act(4*time.Minute, "eve", "create", "secrets", "other/tick", 1))
		l.wantState(incident.Ongoing, "")
		if got := l.only("service-down"); got.StartsAt.Sub(noon) != 4*time.Second {
			t.Errorf("in the order %v it began at %s", order, got.StartsAt)
		}
	}
}

func TestANightlyScaleToZeroBecomesRoutine(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	for day := range 6 {
		at := time.Duration(day) * 24 * time.Hour
		l.send(endpoints(t, at, "web", true))
		l.send(act(at+time.Hour, "ann", "patch", "deployments/scale", "shop/web", 1),
			act(at+time.Hour+time.Second, kubeSystem+"replicaset-controller", "delete", "pods", "shop/web-7d9c8b6f5d-bbbbb", 1), endpoints(t, at+time.Hour+2*time.Second, "web", false))
		l.send(act(at+2*time.Hour, "eve", "create", "secrets", "other/tick", 1))
	}
	if got := len(l.alerts("service-down")); got != 3 {
		t.Errorf("it fired on %d nights, and not on the first three", got)
	}
}

func TestCordonedNodesRecoverWhenMostAreOpenAgain(t *testing.T) {
	cordon := func(at time.Duration, user string, nodes int, value string) ruletest.Event {
		e := act(at, user, "patch", "nodes", "/n$n", nodes)
		e.Request = body(t, "{spec: {unschedulable: "+value+"}}")
		return e
	}
	l := newLive(t, load(t, "", ""), noon)
	l.send(act(0, "system:node:n$n", "patch", "nodes/status", "/n$n", 4))
	l.send(cordon(4*time.Minute, "bob", 1, "true"), cordon(4*time.Minute+time.Second, "ann", 4, "true"))
	l.send(act(8*time.Minute, "eve", "create", "secrets", "other/tick", 1))
	l.wantState(incident.Ongoing, "")
	l.wantIncidents("4 of the 4 known nodes were cordoned, the most by ann: n0, n1, n2 and 1 more")
	// Fewer than three are left, but all of them are cordoned.
	l.send(act(11*time.Minute, "eve", "delete", "nodes", "/n3", 1), act(11*time.Minute, "eve", "delete", "nodes", "/n2", 1))
	l.wantState(incident.Ongoing, "")
	l.send(cordon(14*time.Minute, "eve", 2, "null"))
	l.wantState(incident.Recovered, "")
	sameAfterRestores(t, l, 1)
}

func TestACommandThatChangesSomethingNamesTheCluster(t *testing.T) {
	l := &live{t: t, engine: rules.NewEngine("prod"), now: noon, failures: map[string]int{}, evictions: map[string]int{}}
	l.reload(load(t, "", ""))
	l.send(endpoints(t, 0, "web", true), newSelector(t, time.Minute, "ann", "web"), endpoints(t, time.Minute+time.Second, "web", false))
	l.send(act(4*time.Minute, "bob", "delete", "statefulsets", "shop/db", 1))
	l.until(l.now.Add(time.Minute))
	got := l.wantIncidents("Service shop/web", "bob")
	if step := got[0].NextSteps[0].Text; !strings.HasSuffix(step, "kubectl --context=prod replace -f -") {
		t.Error(step)
	}
	if advice := got[1].Details[incident.DetailPrevention]; !strings.Contains(advice, "kubectl --context=prod label") {
		t.Error(advice)
	}
}

func TestWhoeverBreaksAMendedServiceAgainIsNamedForThat(t *testing.T) {
	l := brokenService(t)
	l.send(newSelector(t, 10*time.Minute, "eve", "web"), endpoints(t, 10*time.Minute+time.Second, "web", true))
	l.send(newSelector(t, 10*time.Minute+5*time.Second, "bob", "web"), endpoints(t, 10*time.Minute+6*time.Second, "web", false))
	l.send(act(14*time.Minute, "eve", "create", "secrets", "other/tock", 1))
	l.until(l.now.Add(time.Minute))
	const lost = "Service shop/web lost all its endpoints after "
	if got := l.wantIncidents(lost+"ann", lost+"bob"); got[0].State != incident.Recovered || got[1].State != incident.Ongoing {
		t.Errorf("ann's is %s, and bob's %s", got[0].State, got[1].State)
	}
	if cause := l.alerts("service-down")[0].Cause; cause == nil || cause.Resource != "services" {
		t.Errorf("the alert's cause is %+v", cause)
	}
	sameAfterRestores(t, l, 1)
}

func TestNodesThatAreShutOutRecoverOnlyWhenTheyAreLetIn(t *testing.T) {
	for state, last := range map[incident.State]ruletest.Event{
		incident.Recovered: act(9*time.Minute, "system:node:n0", "patch", "nodes/status", "/n0", 1),
		incident.Stopped:   act(9*time.Minute, "bob", "delete", "nodes", "/n0", 1),
	} {
		l := newLive(t, load(t, "", ""), noon)
		refused := act(time.Second, "", "update", "leases", "kube-node-lease/n0", 20)
		refused.Code, refused.Every = 401, 10*time.Second
		l.post(noon.Add(200*time.Second), events(t, act(0, "ann", "update", "configmaps", "kube-system/aws-auth", 1), refused))
		l.send(act(6*time.Minute, "eve", "create", "secrets", "other/tick", 1))
		l.wantState(incident.Ongoing, "")
		l.send(last)
		l.wantState(state, "")
		sameAfterRestores(t, l, 1)
	}
}
