package rules_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/ruletest"
)

// namespaceWrite is an update of a namespace, whose metadata is given in YAML.
func namespaceWrite(t *testing.T, name, metadata string) ruletest.Event {
	t.Helper()
	return ruletest.Event{
		User: "admin", Verb: "update", Resource: "namespaces", Name: name,
		Request: body(t, "{metadata: {name: "+name+", "+metadata+"}}"),
	}
}

func secretDeletes(user, namespace string) ruletest.Event {
	return ruletest.Event{User: user, Verb: "delete", Resource: "secrets", Namespace: namespace, Name: "s-$n", Repeat: 10}
}

func TestANamespacesLabelsReachRulesExceptionsAndAlerts(t *testing.T) {
	l := newLive(t, load(t, `
rules:
  namespaceAnnotations: [example.com/owner]
  overrides:
    bulk-delete: {severity: "'env=prod' in alert.namespaceLabels ? 'critical' : 'warning'"}
  exceptions: [{namespaceLabels: {env: "preview*"}}]`, `
rules:
  - name: write-in-prod
    match: [{verbs: [create], resources: [configmaps]}]
    when: [has(request.data), "event.namespaceLabels[?'env'] == optional.of('prod')"]
    key: [event.namespace]
    summary: "Tell {{ event.namespaceAnnotations['example.com/owner'] }}"`), noon)
	l.send(
		namespaceWrite(t, "pay", `labels: {env: prod, kubernetes.io/metadata.name: pay}, annotations: {example.com/owner: pat, hook: hunter2}`),
		namespaceWrite(t, "pr-1", `labels: {env: preview-1}`),
	)
	snapshot := must.Get(l.engine.Snapshot())
	l.engine = must.Get(rules.RestoreEngine(snapshot))
	for _, namespace := range []string{"pay", "pr-1", "unknown"} {
		l.send(secretDeletes("user-"+namespace, namespace),
			ruletest.Event{Verb: "create", Resource: "configmaps", Namespace: namespace, Name: "c", Request: body(t, "{data: {}}")})
	}

	got := map[string]alert.Severity{}
	for _, a := range l.alerts("bulk-delete") {
		got[a.Namespaces[0]] = a.Severity
	}
	if diff := cmp.Diff(map[string]alert.Severity{"pay": alert.Critical, "unknown": alert.Warning}, got); diff != "" {
		t.Error(diff)
	}
	a := l.only("write-in-prod")
	want := map[string]alert.NamespaceMetadata{"pay": {Labels: map[string]string{"env": "prod"}, Annotations: map[string]string{"example.com/owner": "pat"}}}
	if diff := cmp.Diff(want, a.NamespaceMetadata); diff != "" || a.Summary != "Tell pat" || len(l.failures) > 0 {
		t.Errorf("%q, failures %v\n%s", a.Summary, l.failures, diff)
	}
	if bytes.Contains(bytes.Join(append(l.journal, snapshot), nil), []byte("hunter2")) {
		t.Error("an annotation that the config does not name was stored")
	}
}

func TestADeletionThatIsRevisedAfterARestartStillHasItsNamespacesLabels(t *testing.T) {
	l := newLive(t, load(t, "", `
rules:
  - name: lost-in-prod
    source: deletions
    match: [{resources: [secrets]}]
    when: "event.namespaceLabels[?'env'] == optional.of('prod')"
    key: [party.key]
    summary: "{{ party.user }}"`), noon)
	l.send(namespaceWrite(t, "shop", "labels: {env: prod}"), act(0, "ann", "delete", brokers, "shop/main", 1),
		act(3*time.Second, operator, "delete", "secrets", "shop/part-$n", 3))
	l.engine = must.Get(rules.RestoreEngine(must.Get(l.engine.Snapshot())))
	l.send(act(20*time.Second, operator, "patch", brokers, "shop/main", 1))
	if a := l.only("lost-in-prod"); a.Summary != "ann" || *a.Count != 3 {
		t.Errorf("%q with a count of %d", a.Summary, *a.Count)
	}
}

func TestLabelsComeFromTheLiveClusterAndOutliveTheNamespace(t *testing.T) {
	l := newLive(t, load(t, "rules: {namespaceAnnotations: ['*']}", ""), noon)
	listed := audit.Object{Metadata: audit.Metadata{Name: "pay", Labels: map[string]string{"team": "payments"}, Annotations: map[string]string{"a": "b"}}}
	for _, entry := range l.set.NamespaceLabels(l.now, []audit.Object{listed}) {
		l.apply(entry)
	}
	l.reload(load(t, "", ""))
	l.send(ruletest.Event{Verb: "delete", Resource: "namespaces", Name: "pay", Response: body(t, "{kind: Status}")})
	l.send(secretDeletes("ann", "pay"))
	for _, rule := range []string{"namespace-deleted", "bulk-delete"} {
		if got := l.only(rule).NamespaceMetadata["pay"]; got.Labels["team"] != "payments" || len(got.Annotations) > 0 {
			t.Errorf("%s has %v; want the label, and not the annotation that the config stopped naming", rule, got)
		}
	}
}

func TestRulesReadADeletedObjectsLabels(t *testing.T) {
	set := load(t, "", `
rules:
  - name: kept
    source: deletions
    match: [{resources: [pods, deployments]}]
    when: ["'keep' in object.labels"]
    key: [object.name]
    summary: "{{ object.name }} {{ object.labels.keep }}"`)
	object := func(name, labels string) string { return "{metadata: {name: " + name + ", labels: {" + labels + "}}}" }
	request := func(at time.Duration, verb, resource, name, response string) ruletest.Event {
		return ruletest.Event{At: at * time.Second, Verb: verb, Resource: resource, Namespace: "shop", Name: name, Response: body(t, response)}
	}
	log := events(t,
		request(0, "delete", "pods", "one", object("one", "keep: a")),
		request(1, "deletecollection", "pods", "", "{items: ["+object("two", "keep: b")+", "+object("plain", "")+"]}"),
		// The response to a Deployment's delete is a Status, so its labels come from its last write.
		request(2, "create", "deployments", "web", object("web", "keep: c")),
		request(3, "create", "deployments", "freed", object("freed", "keep: d")),
		request(4, "patch", "deployments", "freed", object("freed", "")),
		request(5, "delete", "deployments", "web", "{kind: Status}"),
		request(6, "delete", "deployments", "freed", "{kind: Status}"),
	)
	var got []string
	for _, a := range replay(t, set, log, 0).Alerts {
		if a.Rule == "kept" {
			got = append(got, a.Summary)
		}
	}
	if fmt.Sprint(got) != "[one a two b web c]" {
		t.Errorf("got %q", got)
	}
}

func TestLabelsThatCouldNeverBeReadAreRefused(t *testing.T) {
	const onRequests = "rules: [{name: mine, summary: x, match: [{verbs: [create]}], "
	for _, c := range []struct{ config, rules, want string }{
		{"rules: {exceptions: [{namespaceAnnotations: {owner: x}}]}", "", `"owner" would never match`},
		{"rules: {overrides: {bulk-delete: {exceptions: [{namespaceAnnotations: {owner: x}}]}}}", "", "config.yaml"},
		{"", onRequests + `when: ["'a' in event.namespaceAnnotations"]}]`, "rules.namespaceAnnotations"},
		{"", onRequests + `when: ["'a' in event.namespaceLabels || has(request.a)"]}]`, "a condition of its own"},
		{"", onRequests + `fields: {a: event.namespaceLabels.a}}]`, "need no field"},
	} {
		if _, err := tryLoad(t, c.config, c.rules); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s%s: %v", c.config, c.rules, err)
		}
	}
}
