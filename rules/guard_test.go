package rules_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/ruletest"
)

func TestOrderOfBatchesDoesNotChangeWhoTheGuardStopped(t *testing.T) {
	set := load(t, "", "")
	summaries := func(r rules.Result) (list []string) {
		for _, a := range r.Alerts {
			if strings.HasPrefix(a.Rule, "guard-") || strings.HasPrefix(a.Rule, "hold-") {
				list = append(list, a.Summary)
			}
		}
		return slices.Sorted(slices.Values(list))
	}
	for _, name := range []string{"refuses", "hold-refuses", "warns"} {
		log := testenv.GuardAtWork(t, name)
		want := summaries(replay(t, set, log, time.Hour))
		if got := summaries(replay(t, set, withoutBodies(t, log), time.Hour)); len(want) == 0 || len(got) != len(want) {
			t.Errorf("%s gives %q, and without bodies %q", name, want, got)
		}
		rapid.Check(t, func(t *rapid.T) {
			if got := summaries(disorder(t, set, split(t, log)).result()); !slices.Equal(got, want) {
				t.Fatalf("%s gives %q, want %q", name, got, want)
			}
		})
	}
}

var eventTimes = regexp.MustCompile(`"(requestReceivedTimestamp|stageTimestamp)":"[^"]+"`)

// askedAgain gives the refusals of one user in a log as if they had all happened at another time.
func askedAgain(lines []line, user string, at time.Time) []byte {
	lines = slices.DeleteFunc(slices.Clone(lines), func(l line) bool { return !testenv.ContainsAll(string(l.json), user, `"code":403`) })
	return eventTimes.ReplaceAll(join(lines), []byte(`"$1":"`+at.Format(time.RFC3339Nano)+`"`))
}

func TestAControllersRetriesAddNothingToARefusal(t *testing.T) {
	lines := split(t, testenv.GuardAtWork(t, "refuses"))
	end := lines[len(lines)-1].time
	l := newLive(t, load(t, "", ""), end)
	l.post(end, join(lines))
	l.until(end.Add(10 * time.Minute))
	alerts, incidents := len(l.revisions), len(l.incidentRevisions)

	// The garbage collector backs off to a try every 1,000 seconds, for ever.
	for at := l.now; at.Before(end.Add(50 * time.Hour)); at = at.Add(1000 * time.Second) {
		l.post(at, askedAgain(lines, "generic-garbage-collector", at))
	}
	for _, a := range l.revisions[alerts:] {
		if a.Rule != "audit-silent" {
			t.Fatalf("a retry gave %+v", a)
		}
	}
	for _, in := range l.incidentRevisions[incidents:] {
		if !slices.Contains(in.Rules, "audit-silent") {
			t.Fatalf("a retry gave %+v", in)
		}
	}
	before := len(l.alerts("guard-refused"))
	l.post(l.now, askedAgain(lines, "kubernetes-admin", l.now))
	if got := len(l.alerts("guard-refused")); before != 3 || got != 4 {
		t.Errorf("%d alerts, and %d when a person tries again two days later", before, got)
	}
	sameAfterRestores(t, l, 40)
}

func TestASavedClaimsFirstStepRemovesItsDeadOwner(t *testing.T) {
	incidents := loudIncidents(replay(t, load(t, "", ""), testenv.GuardAtWork(t, "refuses"), time.Hour))
	for _, in := range incidents {
		if in.State != incident.Stopped || in.Responsible == nil || in.Details[incident.DetailPrevention] != "" {
			t.Errorf("%+v", in)
		}
	}
	i := slices.IndexFunc(incidents, func(in incident.Incident) bool {
		return strings.HasPrefix(in.Title, "dev@example.com deleted Database orders")
	})
	if len(incidents) != 3 || i < 0 || !strings.Contains(incidents[i].Title, "The guard stopped") ||
		!testenv.ContainsAll(incidents[i].NextSteps[0].Text, "kubectl patch", "/data-orders-0", "/data-orders-1", `-n shop --type merge -p '{"metadata":{"ownerReferences":null}}'`) {
		t.Errorf("%+v", incidents)
	}
}

func TestTheLiveClusterShowsWhatAWriteChanged(t *testing.T) {
	update := ruletest.Event{At: time.Hour, User: "ann", Verb: "update", Resource: "namespaces", Name: "shop", Request: body(t, "{metadata: {name: shop}}")}
	for name, c := range map[string]struct {
		seenOff time.Duration
		alerts  int
	}{
		"the label was on before the log began":      {alerts: 1},
		"the cluster shows the write before the log": {seenOff: time.Hour + time.Second/2, alerts: 1},
		"the label came off in a gap in the log":     {seenOff: time.Minute},
	} {
		l := newLive(t, load(t, "", ""), noon)
		list := func(after time.Duration, labels map[string]string) {
			l.apply(l.set.NamespaceLabels(noon.Add(after), []audit.Object{{Metadata: audit.Metadata{Name: "shop", Labels: labels}}})[0])
		}
		list(0, map[string]string{"kubewitness/guard": "enforce"})
		if c.seenOff != 0 {
			list(c.seenOff, nil)
		}
		l.send(update)
		if got := l.alerts("guard-lifted"); len(got) != c.alerts {
			t.Errorf("%s: %q", name, essence(got))
		}
	}
}

func TestAnIncidentSaysWhatTheGuardWouldHaveRefused(t *testing.T) {
	set := load(t, "", "")
	claim := func(metadata string) ruletest.Event {
		return ruletest.Event{
			At: time.Second, User: "ann", Verb: "delete", Resource: "persistentvolumeclaims", Namespace: "shop", Name: "web-data",
			Response: body(t, "{metadata: {name: web-data, "+metadata+"}}"),
		}
	}
	labelled := func(mode string) ruletest.Event {
		return ruletest.Event{Verb: "update", Resource: "namespaces", Name: "shop", Request: body(t, "{metadata: {name: shop, labels: {kubewitness/guard: "+mode+"}}}")}
	}
	purge := ruletest.Event{User: "operator", Verb: "deletecollection", Resource: "pods", Namespace: "shop", Code: 504}
	purgeOf := func(restartPolicy string) ruletest.Event {
		e := purge
		e.Code, e.Response = 200, body(t, "{kind: PodList, items: [{metadata: {name: db}, spec: {restartPolicy: "+restartPolicy+"}}]}")
		return e
	}
	const turnOn = "kubectl label namespaces/shop kubewitness/guard=enforce --overwrite"
	for name, c := range map[string]struct {
		log  []byte
		want []string
	}{
		"a claim":                   {events(t, claim("")), []string{"the deletion of volume claim web-data", turnOn}},
		"a claim under warn":        {events(t, labelled("warn"), claim("")), []string{turnOn}},
		"a purge":                   {events(t, purgeOf("Always")), []string{"the deletion of pod db", turnOn}},
		"a purge that is unlisted":  {events(t, purge), []string{"if it took a pod that was meant to keep running", turnOn}},
		"a definition":              {testenv.Outage(t, "database-crd-deleted"), []string{"kubectl label", " customresourcedefinitions/"}},
		"the guard was on":          {log: events(t, labelled("enforce"), claim(""))},
		"the claim was let go":      {log: events(t, claim(`annotations: {kubewitness/allow-delete: "true"}`))},
		"a backup's claim":          {log: events(t, claim("ownerReferences: [{apiVersion: velero.io/v2alpha1, kind: DataUpload, name: web}]"))},
		"pods one by one":           {log: events(t, podDeletes(0, 12, "web"))},
		"a purge of pods that end":  {log: events(t, purgeOf("Never"))},
		"Deployments, and no claim": {log: testenv.Outage(t, "trickle-24-deployments")},
	} {
		incidents := replay(t, set, c.log, time.Hour).Incidents
		var said string
		for _, in := range incidents {
			said += in.Details[incident.DetailPrevention]
		}
		if len(incidents) == 0 || !testenv.ContainsAll(said, c.want...) || c.want == nil && said != "" {
			t.Errorf("%s: %d incidents say %q", name, len(incidents), said)
		}
	}
}
