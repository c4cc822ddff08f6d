package restore_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/unwrap"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/restore"
)

// shelf is an archive in memory, which gives the newest change first.
type shelf []*restore.Change

func (s shelf) Search(_ context.Context, search restore.Search, visit func(*restore.Change) error) ([]string, error) {
	for _, c := range slices.Backward(s) {
		if c = c.Clone(); search.WithoutBodies {
			c.Body = nil
		}
		if search.Wants(c) {
			if err := visit(c); err != nil {
				return nil, err
			}
		}
	}
	return nil, nil
}

// kept gives what the vault would store of the log. A get stands for the daemon's own reading of the cluster.
func (l *auditLog) kept() (changes shelf) {
	scope := restore.NewScopeForKeeping()
	must.Get(unwrap.Read(strings.NewReader(strings.Join(l.lines, "\n")), decode.Options{Emit: func(e *audit.Event) {
		if e.Verb == "get" {
			c, _ := restore.Sighting(changes[0].Key.Resource, "", "", e.Response, e.Time)
			c.Key = changes[0].Key
			changes = append(changes, c.Clone())
		} else if scope.Wants(&e.Head) {
			scope.EachChange(e, func(c *restore.Change) { changes = append(changes, c.Clone()) })
		}
	}}))
	return changes
}

// sent gives the last request a body.
func (l *auditLog) sent(request string) *auditLog {
	l.lines[len(l.lines)-1] = `{"requestObject":` + request + "," + l.lines[len(l.lines)-1][1:]
	return l
}

func version(n, replicas int, image string) string {
	return strings.Replace(deployment(replicas, image), `"resourceVersion":"7"`, fmt.Sprintf(`"resourceVersion":"%d"`, n), 1)
}

// In each log, bob's write must be credited with its own fields and no others.
func TestEdits(t *testing.T) {
	made := func() *auditLog { return new(auditLog).do("create", web, version(1, 3, "a")) }
	manyScalings := made()
	for i := range 100 {
		manyScalings.by(system+"horizontal-pod-autoscaler", "update", web+"/scale", scale(i+1, i))
	}
	ofGeneration := func(n int, image string) string {
		return body("apps/Deployment", "web", fmt.Sprint("generation: ", n), "spec: {image: "+image+"}")
	}
	const imageChanged, byOthers = `spec.image "a" "b"`, `spec.image "a" "b"by this write or by others since 2026-03-01 12:00:01 UTC`
	for name, c := range map[string]struct {
		log  *auditLog
		want string
	}{
		"a plain patch":         {made().wait(time.Hour).by("bob", "patch", web, version(2, 3, "b")).do("patch", web, version(3, 3, "c")), imageChanged},
		"nothing changed":       {made().by("bob", "update", web, version(1, 3, "a")), ""},
		"after many scalings":   {manyScalings.by("bob", "patch", web, version(9, 100, "b")), imageChanged},
		"a scaling":             {made().by("bob", "patch", web+"/scale", scale(0, 3)), "spec.replicas 3 0"},
		"a quicker controller":  {made().do("update", web+"/status", version(3, 3, "b")).by("bob", "patch", web, version(2, 3, "b")), imageChanged},
		"a slower predecessor":  {made().by("bob", "patch", web, version(3, 5, "b")).do("patch", web, version(2, 5, "a")), imageChanged},
		"read before it ended":  {made().do("get", web, version(2, 3, "b")).by("bob", "patch", web, version(2, 3, "b")), imageChanged},
		"read afterwards":       {made().by("bob", "patch", web, "").do("get", web, version(2, 3, "b")), imageChanged},
		"two read as one":       {made().do("patch", web, "").by("bob", "patch", web, "").do("get", web, version(3, 3, "b")), byOthers},
		"a write is not logged": {new(auditLog).do("create", web, ofGeneration(1, "a")).by("bob", "update", web, ofGeneration(3, "b")), byOthers},
		"no body":               {made().by("bob", "patch", web, "").do("patch", web, version(3, 3, "b")), "no body of it is kept"},
		"an earlier life":       {made().do("delete", web, "").do("create", web, "").by("bob", "update", web, version(5, 3, "b")), "no earlier version to compare with"},
		"older than the log": {
			new(auditLog).by("bob", "patch", web, version(2, 3, "b")).
				sent(`{"metadata":{"annotations":{"` + audit.LastApplied + `":"` + strings.Repeat(`\"\\`, 2000) + `"}},"spec":{"image":"b"}}`),
			`spec.image null "b"`,
		},
	} {
		changes := c.log.kept()
		bobs := changes[slices.IndexFunc(changes, func(c *restore.Change) bool { return c.User == "bob" })]
		id := restore.WriteID{Key: bobs.Key, Micros: bobs.Time.UnixMicro()}
		streamed := restore.NewEdits(1 << 20)
		for _, change := range changes {
			streamed.Add(change, change == bobs)
		}
		recalled := must.Get(restore.RecallEdits(t.Context(), slices.Concat(changes, changes), []restore.WriteID{id}, 1<<20))
		for source, edits := range map[string]*restore.Edits{"a log": streamed, "an archive": recalled} {
			edit, got := edits.Of(id), ""
			for _, f := range edit.Fields {
				got += fmt.Sprintf("%s %s %s", f.Path, f.From, f.To)
			}
			if got += edit.Note; got != c.want {
				t.Errorf("%s, from %s: got %s, want %s", name, source, got, c.want)
			}
		}
	}
}

func TestThePast(t *testing.T) {
	const path = "/api/v1/nodes/one"
	node := func(metadata, spec string) string { return body("Node", "one", metadata, "spec: "+spec) }
	for name, c := range map[string]struct {
		log         *auditLog
		resource    string
		says, lacks []string
	}{
		"a node keeps what it has said of itself since": {
			new(auditLog).do("create", path, node("labels: {pool: a}", "{taints: [{key: node.kubernetes.io/not-ready}, {key: gpu}]}")).wait(time.Minute).
				do("patch", path, node("labels: {pool: b, topology.kubernetes.io/zone: z}, annotations: {agent: x}", "{unschedulable: true, podCIDR: cidr}")),
			"node/one", []string{"pool: a", "zone: z", "agent: x", "podCIDR: cidr", "key: gpu"}, []string{"unschedulable", "not-ready"},
		},
		"a write's result was read only later": {
			new(auditLog).do("create", web, "").do("patch", web, "").wait(time.Minute).do("get", web, version(2, 3, "a")).do("patch", web, version(3, 3, "b")),
			"deploy/web", []string{"image: a"}, nil,
		},
		"but not after another write": {
			new(auditLog).do("create", web, version(1, 3, "a")).do("patch", web, "").wait(time.Minute).do("patch", web, "").do("get", web, version(3, 3, "b")),
			"deploy/web", []string{"no body of the change"}, []string{"image"},
		},
		"it was made later": {new(auditLog).wait(time.Minute).do("create", web, version(1, 3, "a")), "deploy/web", []string{"did not exist then: it was made by ann"}, nil},
	} {
		resource, object, _ := strings.Cut(c.resource, "/")
		scope := restore.NewScope(restore.Query{Resource: resource, Name: object, Namespace: "shop", At: start.Add(30 * time.Second)})
		plan := must.Get(restore.Recall(t.Context(), c.log.kept(), scope, 1<<20))
		var out strings.Builder
		plan.WriteManifests(&out, nil)
		got := fmt.Sprint(&out, plan.Missing)
		if slices.ContainsFunc(c.says, func(s string) bool { return !strings.Contains(got, s) }) || slices.ContainsFunc(c.lacks, func(s string) bool { return strings.Contains(got, s) }) {
			t.Errorf("%s: want %q and not %q in:\n%s", name, c.says, c.lacks, got)
		}
	}
}
