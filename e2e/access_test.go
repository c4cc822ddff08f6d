package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/controlplane"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// testClusterAccess replaces the daemon blind with one that may list namespaces and remembers nothing.
//
// Each namespace is held by a finalizer of its own. The namespace controller finishes with such a
// namespace and falls silent, so the audit log says no more of it.
func testClusterAccess(t *testing.T, c *cluster, blind *daemon) {
	hold := func(t *testing.T, name string) {
		t.Helper()
		c.createNamespace(t, name, finalizer)
		must.OK(t, c.dev.Namespaces().Delete(t.Context(), name))
	}
	hold(t, "ancient")
	create(t, c.admin, "/api/v1/namespaces", `{metadata: {name: untouched, labels: {team: payments}}}`)
	await(t, func() []alert.Alert { return blind.alerts(t) }, stuck, "ancient", confirmed("unconfirmed"))
	testenv.Eventually(t, func() error {
		namespace, err := c.admin.Namespaces().Get(t.Context(), "ancient")
		if err == nil && len(namespace.Spec.Finalizers) > 0 {
			err = fmt.Errorf("the controller has not finished: %+v", namespace)
		}
		return err
	})
	// Once a later request has arrived, the apiserver holds no event about it for the next daemon.
	must.OK(t, c.dev.Pods("marker").Delete(t.Context(), c.createPods(t, "marker", 1)[0]))
	blind.awaitMetric(t, "kubewitness_deletions_total{", `namespace="marker"`)
	blind.Stop(t)

	const rbac = "/apis/rbac.authorization.k8s.io/v1/"
	create(t, c.admin, rbac+"clusterroles", `{metadata: {name: reader}, rules: [{apiGroups: [""], resources: [namespaces, podtemplates], verbs: [get, list]}]}`)
	create(t, c.admin, rbac+"clusterrolebindings", `{metadata: {name: reader}, roleRef: {kind: ClusterRole, name: reader}, subjects: [{kind: User, name: `+controlplane.Reader+`}]}`)
	d := serve(t, blind.webhook, quickConfig+fmt.Sprintf(`
webhook: {tls: {caFile: %q, caKeyFile: %q}}
clusters: {default: {kubeconfig: %q}}
`, blind.dataDir+"/ca.crt", blind.dataDir+"/ca.key", c.Kubeconfig(t, controlplane.Reader)))
	alerts := func() []alert.Alert { return d.alerts(t) }

	// The cluster is asked only every ten seconds, so these go now and are looked at last.
	const templates = "/api/v1/namespaces/unlogged/podtemplates"
	makeTemplate := func(i int) {
		create(t, c.admin, templates, fmt.Sprintf(`{metadata: {name: t%d}, template: {spec: {containers: [{name: app, image: app}]}}}`, i))
	}
	c.createNamespace(t, "unlogged")
	for i := range 10 {
		makeTemplate(i)
		must.OK(t, c.operator.Delete().AbsPath(templates, fmt.Sprint("t", i)).Do(t.Context()).Error())
	}

	t.Run("Terminating since before the daemon started", func(t *testing.T) {
		a := await(t, alerts, stuck, "ancient", confirmed("yes"))
		if len(a.Actors) > 0 || !strings.Contains(a.Details["blocker"], finalizer) {
			t.Errorf("want the finalizer, and nobody named: %+v", a)
		}
	})

	t.Run("labels of a namespace that no event shows", func(t *testing.T) {
		for i := range 10 {
			name := fmt.Sprint("settings-", i)
			create(t, c.admin, "/api/v1/namespaces/untouched/configmaps", `{metadata: {name: `+name+`}}`)
			must.OK(t, c.dev.ConfigMaps("untouched").Delete(t.Context(), name))
		}
		await(t, alerts, "bulk-delete", "untouched", func(a alert.Alert) bool { return a.NamespaceMetadata["untouched"].Labels["team"] == "payments" })
	})

	t.Run("confirmed before alerting", func(t *testing.T) {
		hold(t, "vanished")
		c.RemoveFromEtcd(t, "/registry/namespaces/vanished")
		await(t, alerts, "namespace-deleted", "vanished", func(alert.Alert) bool { return true })
		hold(t, "held") // falls due later, so its alert shows that the other's time has passed
		a := await(t, alerts, stuck, "held", func(a alert.Alert) bool { return len(a.Actors) > 0 })
		if !confirmed("yes")(a) || a.Actors[0].User != controlplane.Dev {
			t.Errorf("want it confirmed, and deleted by %s: %+v", controlplane.Dev, a)
		}
		for _, a := range alerts() {
			if a.Rule == stuck && slices.Contains(a.Namespaces, "vanished") {
				t.Errorf("an alert for a namespace that is gone: %+v", a)
			}
		}
	})

	t.Run("removed straight from etcd", func(t *testing.T) {
		c.RemoveFromEtcd(t, "/registry/namespaces/ancient")
		await(t, alerts, stuck, "ancient", resolved)
		await(t, alerts, stuck, "held", func(a alert.Alert) bool { return a.Status == alert.Firing })
	})

	t.Run("fates that the log cannot tell", func(t *testing.T) {
		id := await(t, alerts, "bulk-delete", "unlogged", func(alert.Alert) bool { return true }).Incident
		awaitGone := func(want int) {
			testenv.Eventually(t, func() error {
				var in incident.Incident
				err := getJSON("http://"+d.admin+"/api/v1/incidents/"+id, &in)
				if err == nil && (in.StillGone["podtemplates"] != want || len(in.Unknown) > 0) {
					err = fmt.Errorf("%v are gone and %v unknown, want %d gone", in.StillGone, in.Unknown, want)
				}
				return err
			})
		}
		awaitGone(10)
		makeTemplate(0)
		awaitGone(9)
		if writes := must.Get(get("http://" + d.admin + "/api/v1/activity?resource=podtemplates")); strings.Contains(writes, "create") {
			t.Errorf("the log has shown a create: %s", writes)
		}
	})
}
