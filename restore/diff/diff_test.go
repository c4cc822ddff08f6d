package diff_test

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/restore/diff"
)

func asJSON(object string) []byte { return must.Get(yaml.YAMLToJSON([]byte(object))) }

func inLines(fields []diff.Field) string {
	var lines []string
	for _, f := range fields {
		if f.Hidden {
			lines = append(lines, f.Path+string(f.From)+string(f.To))
		} else {
			lines = append(lines, fmt.Sprintf("%s %s %s", f.Path, f.From, f.To))
		}
	}
	return strings.Join(lines, "; ")
}

func TestBetween(t *testing.T) {
	for _, c := range []struct{ resource, before, after, want, hidden string }{
		{
			resource: "deployments",
			before:   `{metadata: {resourceVersion: "1", managedFields: [a]}, spec: {replicas: 2}, status: {replicas: 2}}`,
			after: `{metadata: {resourceVersion: "2", generation: 2, labels: {a.b/c: d}, annotations: {deployment.kubernetes.io/revision: "2",
				kubectl.kubernetes.io/last-applied-configuration: x}}, spec: {replicas: 3}, status: {replicas: 3}}`,
			want: `spec.replicas 2 3; metadata.labels["a.b/c"] null "d"`,
		},
		{
			resource: "deployments",
			before:   `{containers: [{name: app, image: a, env: [{name: KEY, value: old}, {name: GONE, value: x}]}]}`,
			after:    `{containers: [{name: new, image: c}, {name: app, image: b, env: [{name: KEY, value: new}], args: [--key=1]}]}`,
			want: `containers[new] null {"image":"c","name":"new"}; containers[app].args null ["--key=1"]; ` +
				`containers[app].env[GONE] {"name":"GONE","value":"x"} null; containers[app].env[KEY].value "old" "new"; containers[app].image "a" "b"`,
			hidden: `containers[new] null {"image":"c","name":"new"}; containers[app].args; containers[app].env[GONE]; containers[app].env[KEY].value; containers[app].image "a" "b"`,
		},
		{resource: "pods", before: `{init: [{name: a}, {name: b}]}`, after: `{init: [{name: b}, {name: a}]}`, want: `init[*].name ["a","b"] ["b","a"]`},
		{resource: "services", before: `{ports: [{port: 1}, {port: 2}]}`, after: `{ports: [{port: 3}, {port: 1}, {port: 2}]}`, want: `ports[0] null {"port":3}`},
		{resource: "networkpolicies", before: `{from: [{}]}`, after: `{from: [{podSelector: {}}]}`, want: `from[0].podSelector null {}`},
		{resource: "configmaps", before: `{data: {image: a}}`, after: `{data: {image: b}}`, want: `data.image "a" "b"`, hidden: "data.image"},
		{
			resource: "widgets.example.com", before: `{spec: {}}`, after: `{spec: {name: a, pin: 1234, replicas: 2, suspend: true}}`,
			want:   `spec.name null "a"; spec.pin null 1234; spec.replicas null 2; spec.suspend null true`,
			hidden: `spec.name; spec.pin; spec.replicas null 2; spec.suspend null true`,
		},
		{
			resource: "nodes", before: `{spec: {}}`,
			after: `{metadata: {labels: {topology.kubernetes.io/zone: a}}, spec: {unschedulable: true, taints: [{key: node.kubernetes.io/not-ready}, {key: own}]}}`,
			want:  `spec.taints[0] null {"key":"own"}; spec.unschedulable null true`,
		},
	} {
		fields := diff.Between(kube.ParseQualified(c.resource), diff.Parse(asJSON(c.before)), diff.Parse(asJSON(c.after)))
		if got := inLines(fields); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.after, got, c.want)
		}
		if c.hidden == "" {
			c.hidden = c.want
		}
		if diff.Hide(fields); inLines(fields) != c.hidden {
			t.Errorf("%s, hidden:\n got %s\nwant %s", c.after, inLines(fields), c.hidden)
		}
	}
}

func TestInPatch(t *testing.T) {
	for patch, want := range map[string]string{
		`{spec: {$setElementOrder/containers: [{name: app}], containers: [{name: app, image: b}, {name: old, $patch: delete}], paused: null}}`: `` +
			`spec.containers[app].image null "b"; spec.containers[old] null null; spec.paused null null`,
		`[{op: test, path: /a, value: 1}, {op: add, path: /metadata/labels/a~1b, value: c}, {op: replace, path: /env/0/value, value: key}]`: `` +
			`metadata.labels["a/b"] null "c"; env[0].value`,
		`{kind: Deployment, spec: {replicas: 1}}`: "", `{metadata: {resourceVersion: "7"}}`: "", `{}`: "", `7`: "", `[7, {path: x, value: y}]`: "",
	} {
		fields := diff.InPatch(kube.Deployments, asJSON(patch))
		if diff.Hide(fields); inLines(fields) != want {
			t.Errorf("%s:\n got %s\nwant %s", patch, inLines(fields), want)
		}
	}
}
