package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/controlplane"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// The deadlines are short, so that a false one would fire long before the incident's quiet minute is over.
const shortDeadlines = `
startHold: 0s
rules:
  grace: 5s
  overrides:
    stuck-in-deletion: {after: 25s}
    claim-deleted-in-use: {after: 25s}
`

// TestTheSameWorkUnderEachAuditPolicy does the same on two control planes. One has the policy that
// the rules generate now, and the other still has that of the first release.
func TestTheSameWorkUnderEachAuditPolicy(t *testing.T) {
	testenv.Program(t, "kube-apiserver")
	testenv.Binary(t) // It is built first, so that nothing takes a free address while that goes on.

	t.Run("today's policy follows a deletion to its recovery", func(t *testing.T) {
		t.Parallel()
		d := serve(t, controlplane.FreeAddress(t), shortDeadlines)
		deleteAndPutBack(t, startCluster(t, d))

		lost := d.awaitIncident(t, func(i incident.Incident) bool { return i.Removed["configmaps"] == 12 && i.State == incident.Recovered })
		if lost.Responsible == nil || lost.Responsible.User != controlplane.Dev || len(lost.StillGone)+len(lost.Unknown) > 0 {
			t.Errorf("want all of it back, after %s deleted it: %+v", controlplane.Dev, lost)
		}
		if team := lost.NamespaceMetadata["shop"].Labels["team"]; team != "payments" {
			t.Errorf("the namespace's team is %q", team)
		}
		await(t, func() []alert.Alert { return d.alerts(t) }, "stuck-in-deletion", "tidy", func(a alert.Alert) bool {
			return strings.Contains(a.Summary, "pods/forgotten")
		})
		d.wantWarnings(t, "bulk-delete", "protected-deleted", "stuck-in-deletion")
		if strings.Contains(d.Output(), "needs more than the audit log shows") {
			t.Errorf("the daemon finds fault with its own policy:\n%s", d.Output())
		}
	})

	t.Run("the released policy shows less and raises nothing false", func(t *testing.T) {
		t.Parallel()
		d := serve(t, controlplane.FreeAddress(t), shortDeadlines)
		deleteAndPutBack(t, startClusterUnder(t, d, read(t, "testdata/audit-policy-1.yaml")))

		lost := d.awaitIncident(t, func(i incident.Incident) bool { return i.Removed["configmaps"] == 12 && i.State != incident.Ongoing })
		if lost.State != incident.Stopped || len(lost.StillGone) > 0 || lost.Unknown["configmaps"] != 12 {
			t.Errorf("want it stopped, and unknown whether anything is back: %+v", lost)
		}
		// This log shows no finalizer being removed, so it cannot tell the forgotten pod from the others.
		d.wantWarnings(t, "bulk-delete", "protected-deleted")
		d.awaitMetric(t, "kubewitness_audit_shortfalls_total{", `rule="namespace-labels"`, `effect="weakened"`)
		if !strings.Contains(d.Output(), "needs more than the audit log shows") {
			t.Errorf("the log does not say that the policy falls short:\n%s", d.Output())
		}
	})
}

// deleteAndPutBack has an operator delete some objects that finalizers hold. All are let go at once,
// except for the pod "forgotten". Then a developer deletes twelve ConfigMaps, and they are made again.
func deleteAndPutBack(t *testing.T, c *cluster) {
	t.Helper()
	const (
		tidy    = "/api/v1/namespaces/tidy/"
		widgets = "/apis/example.com/v1/namespaces/tidy/widgets"
		podSpec = `{containers: [{name: app, image: example.com/app}]}`
	)
	create(t, c.admin, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", `
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`)
	create(t, c.admin, "/api/v1/namespaces", `{metadata: {name: shop, labels: {team: payments}}}`)
	c.createPods(t, "tidy", 1) // This waits until pods can be made there.
	testenv.Eventually(t, func() error { return c.admin.Get().AbsPath(widgets).Do(t.Context()).Error() })

	held := func(name string) string {
		return fmt.Sprintf("metadata: {name: %s, finalizers: [%s]}", name, finalizer)
	}
	create(t, c.admin, widgets, `{apiVersion: example.com/v1, kind: Widget, `+held("widget")+`}`)
	create(t, c.admin, tidy+"pods", `{`+held("released")+`, spec: `+podSpec+`}`)
	create(t, c.admin, tidy+"pods", `{`+held("forgotten")+`, spec: `+podSpec+`}`)
	// Kubernetes itself puts a finalizer on this claim, and removes it.
	create(t, c.admin, tidy+"persistentvolumeclaims", `{metadata: {name: scratch}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	for _, path := range []string{widgets + "/widget", tidy + "pods/released", tidy + "pods/forgotten", tidy + "persistentvolumeclaims/scratch"} {
		must.OK(t, c.operator.Delete().AbsPath(path).Do(t.Context()).Error())
	}
	for _, path := range []string{widgets + "/widget", tidy + "pods/released"} {
		must.OK(t, c.operator.Patch(types.MergePatchType).AbsPath(path).Body([]byte(`{"metadata":{"finalizers":null}}`)).Do(t.Context()).Error())
	}

	makeConfigMaps := func() {
		for i := range 12 {
			create(t, c.admin, "/api/v1/namespaces/shop/configmaps", fmt.Sprintf(`{metadata: {name: settings-%d}}`, i))
		}
	}
	makeConfigMaps()
	for i := range 12 {
		must.OK(t, c.dev.ConfigMaps("shop").Delete(t.Context(), fmt.Sprint("settings-", i)))
	}
	makeConfigMaps()
}

// awaitIncident waits for an incident that is ready.
func (d *daemon) awaitIncident(t *testing.T, ready func(incident.Incident) bool) (found incident.Incident) {
	t.Helper()
	testenv.Eventually(t, func() error {
		var reply struct{ Incidents []incident.Incident }
		if err := getJSON("http://"+d.admin+"/api/v1/incidents", &reply); err != nil {
			return err
		}
		i := slices.IndexFunc(reply.Incidents, ready)
		if i < 0 {
			return fmt.Errorf("no such incident among %+v", reply.Incidents)
		}
		found = reply.Incidents[i]
		return nil
	})
	return found
}

// wantWarnings checks that each of the rules has raised one alert above info, and no other rule any.
func (d *daemon) wantWarnings(t *testing.T, rules ...string) {
	t.Helper()
	got, want := map[string]int{}, map[string]int{}
	for _, rule := range rules {
		want[rule] = 1
	}
	alerts := d.alerts(t)
	for _, a := range alerts {
		if a.Severity != alert.Info {
			got[a.Rule]++
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("want %v, got %v: %+v", want, got, alerts)
	}
}
