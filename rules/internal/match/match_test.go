package match

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

var noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

// call describes an audit event. By default ann succeeds in doing something to "web" in "shop".
type call struct {
	user, verb, resource, query string
	code                        int
	request, response           string
}

func (c call) event() *audit.Event {
	resource, subresource, _ := strings.Cut(c.resource, "/")
	group, _ := kube.GroupOf(resource)
	e := &audit.Event{
		Head: audit.Head{
			Stage: audit.StageResponseComplete, Verb: c.verb, Group: group, Resource: resource, Subresource: subresource,
			Code: cmp.Or(c.code, 200), Username: cmp.Or(c.user, "ann"),
		},
		RequestURI: "/api?" + c.query, Namespace: "shop", Name: "web", Received: noon, Time: noon,
		Request: audit.Body(c.request), Response: audit.Body(c.response),
	}
	if c.verb == "deletecollection" {
		e.Name = ""
	}
	return e
}

// testMatcher is a Matcher with a budget, which counts its rules' failures.
type testMatcher struct {
	Matcher
	failures map[string]int
}

func newMatcher(t *testing.T, specs ...lang.Spec) *testMatcher {
	t.Helper()
	var rules []*lang.Rule
	for _, spec := range specs {
		spec.Summary = "test"
		if spec.Match == nil {
			spec.Match = []lang.Selector{{}}
		}
		rule, mistakes := lang.Compile(spec)
		if len(mistakes) > 0 {
			t.Fatal(mistakes[0])
		}
		rules = append(rules, rule)
	}
	m := &testMatcher{failures: map[string]int{}}
	m.Matcher = Matcher{Index: NewIndex(rules), Budget: &Budget{}, Fail: func(rule string, _ error) { m.failures[rule]++ }}
	return m
}

// one gives an event's only record.
func (m *testMatcher) one(t *testing.T, c call) record.Record {
	t.Helper()
	records := m.Append(nil, c.event())
	if len(records) != 1 || !m.Index.Wants(&c.event().Head) {
		t.Fatalf("%s %s gave %d records; wanted by the filter: %v", c.verb, c.resource, len(records), m.Index.Wants(&c.event().Head))
	}
	return records[0]
}

func TestWhatEachRequestMeans(t *testing.T) {
	const node = "system:node:n1"
	for name, c := range map[string]struct {
		call
		want record.Kind
	}{
		"a delete":                        {call{verb: "delete", resource: "pods"}, record.Deletion},
		"a delete that timed out":         {call{verb: "delete", resource: "pods", code: 504}, record.Deletion},
		"an eviction":                     {call{verb: "create", resource: "pods/eviction", code: 201}, record.Deletion},
		"a refused deletecollection":      {call{verb: "deletecollection", resource: "pods", code: 403}, record.Deletion},
		"a body that voids a dry run":     {call{verb: "delete", resource: "pods", query: "dryRun=All", request: `{}`}, record.Deletion},
		"a kubelet's last delete":         {call{user: node, verb: "delete", resource: "pods", request: `{"gracePeriodSeconds":0}`}, record.Finish},
		"a node's own delete":             {call{user: node, verb: "delete", resource: "pods", request: `{"gracePeriodSeconds":30}`}, record.Deletion},
		"a change to a workload":          {call{verb: "patch", resource: "deployments/scale", request: `{"spec":{"replicas":0}}`}, record.Change},
		"a taint":                         {call{verb: "patch", resource: "nodes", request: `{"spec":{"taints":[]}}`}, record.Change},
		"the collector fails a pod":       {call{user: kube.ControllerAccount + kube.PodGarbageCollector, verb: "patch", resource: "pods/status"}, record.Marked},
		"a sweep that finds no more pods": {call{user: kube.ControllerAccount + kube.NamespaceController, verb: "deletecollection", resource: "pods", response: `{"kind":"PodList"}`}, record.Sweep},
	} {
		t.Run(name, func(t *testing.T) {
			if got := newMatcher(t).one(t, c.call).Kind; got != c.want {
				t.Errorf("kind %d, want %d", got, c.want)
			}
		})
	}
}

func TestWhatChangesNothingGivesNoRecord(t *testing.T) {
	for name, c := range map[string]call{
		"a read":                   {verb: "get", resource: "pods"},
		"a delete of nothing":      {verb: "delete", resource: "pods", code: 404},
		"a dry run in the query":   {verb: "delete", resource: "pods", query: "dryRun=All"},
		"a dry run in the body":    {verb: "delete", resource: "pods", request: `{"dryRun":["All"]}`},
		"a dry run of an eviction": {verb: "create", resource: "pods/eviction", request: `{"deleteOptions":{"dryRun":["All"]}}`},
	} {
		if records := newMatcher(t).Append(nil, c.event()); len(records) > 0 {
			t.Errorf("%s gave %+v", name, records)
		}
	}
}

func TestADeletedPodIsDescribed(t *testing.T) {
	r := newMatcher(t).one(t, call{verb: "delete", resource: "pods", request: `{"propagationPolicy":"Orphan"}`, response: `{
		"metadata": {"name": "web", "uid": "1", "deletionTimestamp": "2026-01-05T11:59:30Z", "deletionGracePeriodSeconds": 30,
			"ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap"}, {"apiVersion": "batch/v1", "kind": "Job", "name": "j", "controller": true}]},
		"spec": {"nodeName": "n1"}, "status": {"phase": "Succeeded"}}`})
	pod := r.Objects[0]
	if !r.Orphans || pod.UID != record.UID("1") || pod.Node != "n1" || !pod.Finished || !pod.Terminating || pod.Owner.Kind != "Job" || pod.Owner.Group != "batch" {
		t.Errorf("orphans: %v, pod: %+v, owner: %+v", r.Orphans, pod, pod.Owner)
	}
}

func TestALongListIsSplitAndMatchesOnce(t *testing.T) {
	items := strings.Repeat(`{"metadata":{"name":"p"}},`, 2*maxObjects) + `{"metadata":{"name":"last"}}`
	records := newMatcher(t, lang.Spec{Name: "all"}).Append(nil, call{verb: "deletecollection", resource: "pods", response: `{"items":[` + items + `]}`}.event())
	var got [][3]int
	for _, r := range records {
		got = append(got, [3]int{r.Part, len(r.Objects), len(r.Matches)})
	}
	if diff := gocmp.Diff([][3]int{{0, maxObjects, 1}, {1, maxObjects, 0}, {2, 1, 0}}, got); diff != "" {
		t.Errorf("part, objects and matches:\n%s", diff)
	}
}

func TestANamespaceGoesWithItsLastFinalizer(t *testing.T) {
	const deleting = `"name":"web","deletionTimestamp":"2026-01-05T12:00:00Z"`
	for name, c := range map[string]struct {
		call
		gone bool
	}{
		"the delete":                 {call{verb: "delete", resource: "namespaces", response: `{"metadata":{` + deleting + `},"spec":{"finalizers":["kubernetes"]}}`}, false},
		"finalize":                   {call{verb: "update", resource: "namespaces/finalize", request: `{"metadata":{` + deleting + `}}`}, true},
		"finalize, with one its own": {call{verb: "update", resource: "namespaces/finalize", request: `{"metadata":{` + deleting + `,"finalizers":["a"]}}`}, false},
		"a patch of the last":        {call{verb: "patch", resource: "namespaces", response: `{"metadata":{` + deleting + `}}`}, true},
		"an update with no response": {call{verb: "update", resource: "namespaces", request: `{"metadata":{` + deleting + `}}`}, false},
	} {
		if state := newMatcher(t).one(t, c.call).State; state.Gone != c.gone {
			t.Errorf("%s: %+v", name, state)
		}
	}
}

func TestAProbeIsKeptOnlyIfItTimedOut(t *testing.T) {
	event := func(message string) call {
		return call{user: "system:node:n1", verb: "create", resource: "events", request: fmt.Sprintf(`{"involvedObject":{"name":"p","fieldPath":"spec.containers{c}"},"message":%q}`, message)}
	}
	got := newMatcher(t).one(t, event(`Liveness probe failed: command timed out: "check --password hunter2" timed out after 1s`)).Probe
	if diff := gocmp.Diff(&record.Probe{Pod: "p", Container: "c", Type: "liveness", Command: "check --password ***", Timeout: "1s"}, got); diff != "" {
		t.Error(diff)
	}
	for _, r := range newMatcher(t).Append(nil, event("Liveness probe failed: the database said i/o timeout").event()) {
		if r.Probe != nil {
			t.Errorf("a failure was kept as a timeout: %+v", r.Probe)
		}
	}
}
