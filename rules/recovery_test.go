package rules_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
	"github.com/kubewitness/kubewitness/rules/ruletest"
)

func (l *live) wantState(state incident.State, doubt string) {
	l.t.Helper()
	l.until(l.now.Add(2 * time.Minute))
	got := loudIncidents(l.result())
	if len(got) != 1 || got[0].State != state || !strings.Contains(got[0].Details[incident.DetailNotRecovered], doubt) {
		l.t.Fatalf("want %s and %q, got %+v", state, doubt, got)
	}
}

func (l *live) mark(action incident.Action, note string, i incident.Incident) {
	l.apply(rules.ActionEntry(l.now, action, incident.Mark{By: "oncall", Note: note, Time: l.now}, i))
}

func TestPodsAreBackOnlyWhenTheirOwnReplacementsHaveNodes(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	l.send(shown...)
	l.send(act(time.Second, "ann", "delete", "pods", "shop/web$n-7d9c8b6f5d-bbdfg", 12), act(2*time.Second, kubeSystem+"replicaset-controller", "create", "pods", "shop/", 12))
	l.wantState(incident.Stopped, "")
	l.send(scheduled(3*time.Minute, "shop/other$n-7d9c8b6f5d-ccdfg", 12), scheduled(3*time.Minute, "shop/web$n-7d9c8b6f5d-ccdfg", 11))
	l.wantState(incident.Stopped, "No replacement has been scheduled for 1 pod.")
	l.send(scheduled(6*time.Minute, "shop/web$n-7d9c8b6f5d-dddfg", 12))
	l.wantState(incident.Recovered, "")
	sameAfterRestores(t, l, 1)
}

func TestANamespaceIsBackOnlyWithWhatItHeld(t *testing.T) {
	deleted := func(before ...ruletest.Event) *live {
		l := newLive(t, load(t, "", ""), noon)
		l.send(append(before, act(time.Second, "bob", "create", "secrets", "shop/key", 1))...)
		l.send(act(time.Minute, "ann", "delete", "namespaces", "/shop", 1), act(time.Minute, "ann", "delete", "configmaps", "other/c-$n", 10),
			act(time.Minute+5*time.Second, kubeSystem+"namespace-controller", "deletecollection", "secrets", "shop/", 1),
			act(time.Minute+10*time.Second, kubeSystem+"namespace-controller", "update", "namespaces/finalize", "/shop", 1))
		l.send(act(2*time.Minute, "bob", "create", "namespaces", "/shop", 1), act(2*time.Minute, "bob", "create", "configmaps", "other/c-$n", 10))
		l.wantState(incident.Stopped, "")
		if got := l.wantIncidents("ann")[0].StillGone; got["secrets"] != 1 {
			t.Fatalf("still gone: %v", got)
		}
		l.send(act(5*time.Minute, "bob", "create", "secrets", "shop/key", 1))
		return l
	}
	deleted(act(0, "bob", "create", "namespaces", "/shop", 1)).wantState(incident.Recovered, "")
	deleted().wantState(incident.Stopped, "the log never showed all that it held")
}

func TestASecondDeletionOfSomethingRestoredIsKept(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	l.send(act(0, "ann", "delete", "secrets", "shop/a-$n", 10))
	l.send(act(2*time.Minute, "bob", "create", "secrets", "shop/a-$n", 10))
	l.wantState(incident.Recovered, "")
	l.send(act(6*time.Minute, "ann", "delete", "secrets", "shop/a-$n", 10))
	l.wantState(incident.Stopped, "")
	for _, o := range l.wantIncidents("ann deleted 10 secrets")[0].Losses {
		if o.Fate != incident.Gone || o.WasBackAt.Sub(noon).Round(time.Minute) != 2*time.Minute || o.DeletedAgainAt.Sub(noon).Round(time.Minute) != 6*time.Minute {
			t.Errorf("%+v", o)
		}
	}
}

func TestWhatAPersonSaysCoversOneDeed(t *testing.T) {
	for _, action := range []incident.Action{incident.Acknowledge, incident.Close, incident.MarkExpected} {
		l := newLive(t, load(t, "", ""), noon)
		l.send(act(0, "ann", "delete", "secrets", "staging/a-$n", 10))
		l.until(noon.Add(2 * time.Minute))
		before := l.wantIncidents("ann")[0]
		l.mark(action, "", before)
		l.send(act(5*time.Minute, "ann", "delete", "secrets", "prod/b-$n", 10))
		got := l.wantIncidents("ann deleted 10 secrets in staging", "ann deleted 10 secrets in prod")
		if next := got[1]; next.State != incident.Ongoing || next.Acknowledged != nil || next.Closed != nil || next.Expected != nil {
			t.Errorf("after %s, the next outage is %+v", action, next)
		}
		if !got[0].EndsAt.Equal(before.EndsAt) {
			t.Errorf("%s moved the end from %v to %v", action, before.EndsAt, got[0].EndsAt)
		}
		sameAfterRestores(t, l, 1)
	}
}

func TestAnAcknowledgedIncidentThatGoesOnIsNewsOnlyWhenItSpreads(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	l.send(act(0, "ann", "delete", "secrets", "staging/a-$n", 10))
	l.mark(incident.Acknowledge, "", l.wantIncidents("ann")[0])
	l.send(act(10*time.Second, "ann", "delete", "secrets", "staging/b-$n", 10))
	same := l.wantIncidents("ann deleted 20")[0]
	l.send(act(20*time.Second, "ann", "delete", "secrets", "prod/c", 1))
	if spread := l.wantIncidents("ann deleted 21")[0]; same.Escalation != 0 || spread.Escalation != 1 {
		t.Errorf("escalations %d and %d", same.Escalation, spread.Escalation)
	}
}

func TestClosingTwiceKeepsTheFirstNote(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	l.send(act(0, "ann", "delete", "secrets", "shop/a-$n", 10))
	l.mark(incident.Close, "first", l.wantIncidents("ann")[0])
	l.mark(incident.Close, "second", l.wantIncidents("ann")[0])
	if got := l.wantIncidents("ann")[0].Closed.Note; got != "first" {
		t.Error(got)
	}
}

// Format 2 kept the mark, and did not end the deed.
func TestAnIncidentThatWasDealtWithInFormat2TakesInNoLaterDeed(t *testing.T) {
	mark := &incident.Mark{By: "oncall", Time: noon.Add(5 * time.Second)}
	for name, deal := range map[string]func(*snapshot.Incident){
		"expected": func(in *snapshot.Incident) { in.Expected, in.Published.Expected = mark, mark },
		"closed": func(in *snapshot.Incident) {
			in.Closed, in.Published.Closed, in.Published.State = mark, mark, incident.Closed
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLive(t, load(t, "", ""), noon)
			l.send(act(0, "ann", "delete", "secrets", "shop/a-$n", 12))
			var stored bytes.Buffer
			must.OK(t, l.engine.WriteSnapshot(&stored))
			saved := must.Get(snapshot.Read(&stored))
			deal(&saved.Incidents.Followed[0])
			must.OK(t, saved.Write(&stored))
			l.engine = must.Get(rules.ReadEngine(&stored))

			l.send(act(20*time.Second, "ann", "delete", "secrets", "bank/a-$n", 12))
			l.until(noon.Add(3 * time.Minute))
			if next := l.wantIncidents("ann deleted 12 secrets in shop", "ann deleted 12 secrets in bank")[1]; next.Expected != nil || next.Closed != nil {
				t.Errorf("the next deed counts as dealt with: %+v", next)
			}
		})
	}
}

func TestAFindingIsApartFromDeletionsAndDoesNotRecoverByWaiting(t *testing.T) {
	l := newLive(t, load(t, "rules: {packs: [security]}", ""), noon)
	l.send(act(0, "ann", "delete", "secrets", "shop/a-$n", 10), act(time.Second, "ann", "create", "pods/exec", "shop/web", 1))
	l.until(noon.Add(10 * time.Minute))
	if got := l.wantIncidents("ann deleted 10 secrets", "ann ran a command")[1]; got.State != incident.Stopped {
		t.Error(got.State)
	}
}

func TestTheDeletionsOfAClosedIncidentAddToNoLaterCascade(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	l.send(act(0, "ann", "delete", "pods", "test/p$n", 10))
	l.mark(incident.Close, "a test", l.wantIncidents("ann deleted 10 pods")[0])
	l.send(act(20*time.Second, "ann", "delete", "deployments", "shop/web", 1),
		act(21*time.Second, kubeSystem+"generic-garbage-collector", "delete", "pods", "shop/web-7d9c8b6f5d-bbbbb", 1))
	l.until(l.now.Add(2 * time.Minute))
	l.wantIncidents("ann deleted 10 pods")
}

func TestWhoeverSentMostDeletesIsCertainAlthoughACascadeIsOnlyLikely(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	l.send(act(0, "ann", "delete", "configmaps", "shop/c$n", 10), act(time.Second, "ann", "delete", "deployments", "shop/web", 1),
		act(2*time.Second, kubeSystem+"generic-garbage-collector", "delete", "pods", "shop/web-7d9c8b6f5d-bbbbb", 1))
	l.until(l.now.Add(2 * time.Minute))
	if got := l.wantIncidents("ann deleted 1 deployment and 10 configmaps, which likely removed")[0]; got.Responsible.Certainty != alert.Certain {
		t.Errorf("%+v", got.Responsible)
	}
}

func TestATitleSaysWhereTheDeedWasAndWhereItsEffects(t *testing.T) {
	l := newLive(t, load(t, "", ""), noon)
	l.send(act(0, "ann", "delete", "configmaps", "test/c$n", 10), act(time.Second, "ann", "delete", "deployments", "shop/web", 1),
		act(2*time.Second, kubeSystem+"generic-garbage-collector", "delete", "pods", "shop/web-7d9c8b6f5d-bbbbb", 1))
	l.until(l.now.Add(2 * time.Minute))
	l.wantIncidents("ann deleted 1 deployment and 10 configmaps in shop and test, which likely removed pod web-7d9c8b6f5d-bbbbb in shop")
}
