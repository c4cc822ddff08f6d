package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/controlplane"
	"github.com/kubewitness/kubewitness/internal/testenv/fakeslack"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
)

const (
	stuck       = "namespace-stuck-terminating"
	finalizer   = "example.com/backup"
	quickConfig = `
startHold: 0s
rules:
  grace: 2s
  overrides:
    namespace-stuck-terminating: {after: 5s}
    bulk-delete: {thresholds: [{count: 10, within: 10m}]}
    mass-pod-removal: {thresholds: [{count: 10, within: 10m}]}
`
)

// TestRealApiserver runs the whole path: the apiserver's webhook, over TLS, to all three sinks.
// The subtests share a control plane and run in order.
func TestRealApiserver(t *testing.T) {
	testenv.Program(t, "kube-apiserver")
	testenv.Binary(t) // It is built first, so that nothing takes a free address while that goes on.
	slack := fakeslack.New(t)
	d := serve(t, controlplane.FreeAddress(t), quickConfig, slack.WebhookEnv()...)
	published := subscribe(t, d)
	// testClusterAccess needs a kind whose creates the log does not show.
	const unlogged = "\nrules:\n  - {level: None, verbs: [create], resources: [{group: '', resources: [podtemplates]}]}\n"
	c := startClusterUnder(t, d, strings.Replace(run(t, testenv.Binary(t), "policy", "--config", d.config), "\nrules:\n", unlogged, 1))

	awaitSlack := func(t *testing.T, parts ...string) {
		t.Helper()
		testenv.Eventually(t, func() error {
			var texts []string
			for _, message := range slack.Messages() {
				texts = append(texts, message.Text)
				if testenv.ContainsAll(message.String(), parts...) {
					return nil
				}
			}
			return fmt.Errorf("no Slack message with %q among %q", parts, texts)
		})
	}
	awaitDeletions := func(t *testing.T, namespace, user, agent string, count, firing int) {
		t.Helper()
		for _, rule := range []string{"bulk-delete", "mass-pod-removal"} {
			a := await(t, published, rule, namespace, func(a alert.Alert) bool { return a.Count != nil && *a.Count == count })
			if len(a.Actors) != 1 || a.Actors[0].User != user || !strings.HasSuffix(a.Actors[0].UserAgent, agent) || a.Outcome != alert.Done {
				t.Errorf("%s: actors %+v, outcome %s; want %s with …%s, done", rule, a.Actors, a.Outcome, user, agent)
			}
			d.awaitMetric(t, "kubewitness_alerts_firing{", `rule="`+rule+`"`, `severity="`+string(a.Severity)+`"`, fmt.Sprintln("}", firing))
		}
		d.awaitMetric(t, "kubewitness_deletions_total{", `namespace="`+namespace+`"`, `user="`+user+`"`, agent+`"`, fmt.Sprintln("}", count))
		awaitSlack(t, user, namespace)
	}

	t.Run("pods deleted one by one", func(t *testing.T) {
		for _, name := range c.createPods(t, "shop", 12) {
			must.OK(t, c.dev.Pods("shop").Delete(t.Context(), name))
		}
		awaitDeletions(t, "shop", controlplane.Dev, "/script", 12, 1)
	})

	t.Run("pods deleted by DeleteCollection", func(t *testing.T) {
		c.createPods(t, "cicd", 11)
		must.OK(t, c.operator.Pods("cicd").DeleteCollection(t.Context()))
		awaitDeletions(t, "cicd", controlplane.Operator, "/operator-manager", 11, 2)
	})

	t.Run("namespace held by a finalizer", func(t *testing.T) {
		c.createNamespace(t, "billing")
		held := &core.ConfigMap{ObjectMeta: meta.ObjectMeta{Name: "held", Finalizers: []string{finalizer}}}
		must.OK(t, c.admin.ConfigMaps("billing").Create(t.Context(), held))
		must.OK(t, c.dev.Namespaces().Delete(t.Context(), "billing"))

		a := await(t, published, stuck, "billing", func(a alert.Alert) bool { return strings.Contains(a.Details["blocker"], finalizer) })
		if len(a.Actors) != 1 || a.Actors[0].User != controlplane.Dev || a.Status != alert.Firing || !confirmed("unconfirmed")(a) {
			t.Errorf("want it firing, unconfirmed and deleted by %s: %+v", controlplane.Dev, a)
		}
		d.awaitMetric(t, "kubewitness_alerts_firing{", stuck, "} 1\n")
		d.awaitMetric(t, "kubewitness_namespace_terminating_seconds{", `namespace="billing"`)
		awaitSlack(t, controlplane.Dev, "billing")

		must.OK(t, c.admin.ConfigMaps("billing").Patch(t.Context(), "held", types.MergePatchType, `{"metadata":{"finalizers":null}}`))
		await(t, published, stuck, "billing", resolved)
		d.awaitMetric(t, "kubewitness_alerts_firing{", stuck, "} 0\n")
		d.awaitMetric(t, "kubewitness_namespaces_terminating{", "} 0\n")
		awaitSlack(t, "Stopped", "billing")
	})

	t.Run("nothing else raised a warning", func(t *testing.T) {
		loud := slices.DeleteFunc(published(), func(a alert.Alert) bool { return a.Severity == alert.Info })
		if len(loud) != 5 {
			t.Errorf("want the five alerts above, got %+v", loud)
		}
	})

	// Kubernetes 1.34 puts such a request's YAML into its audit event as it is, and then cannot encode
	// the batch. The truncate flags make it encode each event alone first, so that only that one is lost.
	t.Run("deletions beside a server-side apply sent as YAML", func(t *testing.T) {
		for _, name := range c.createPods(t, "applied", 12) {
			must.OK(t, c.dev.Pods("applied").Delete(t.Context(), name))
			must.OK(t, c.admin.Namespaces().Patch(t.Context(), "applied", types.ApplyPatchType,
				"apiVersion: v1\nkind: Namespace\nmetadata:\n  name: applied\n"))
		}
		d.awaitMetric(t, "kubewitness_deletions_total{", `namespace="applied"`, `resource="pods"`, "} 12\n")
	})

	t.Run("with access to the cluster", func(t *testing.T) { testClusterAccess(t, c, d) })
}

// subscribe listens on NATS with no credentials. The function gives each alert at its latest revision.
func subscribe(t *testing.T, d *daemon) func() []alert.Alert {
	t.Helper()
	conn, err := nats.Connect(d.nats, nats.NoReconnect())
	must.OK(t, err)
	t.Cleanup(conn.Close)
	var mu sync.Mutex
	latest := map[string]alert.Alert{}
	_, err = conn.Subscribe("kubewitness.alerts.>", func(m *nats.Msg) {
		var a alert.Alert
		err := json.Unmarshal(m.Data, &a)
		if err != nil || m.Subject != fmt.Sprintf("kubewitness.alerts.default.%s.%s", a.Severity, a.Rule) {
			t.Errorf("on %s: %s (%v)", m.Subject, m.Data, err)
		}
		mu.Lock()
		defer mu.Unlock()
		latest[a.ID] = a
	})
	must.OK(t, err)
	must.OK(t, conn.Flush())
	return func() []alert.Alert {
		mu.Lock()
		defer mu.Unlock()
		return slices.Collect(maps.Values(latest))
	}
}

// await waits until a rule's alert about a namespace is ready.
func await(t *testing.T, alerts func() []alert.Alert, rule, namespace string, ready func(alert.Alert) bool) (found alert.Alert) {
	t.Helper()
	testenv.Eventually(t, func() error {
		all := alerts()
		for _, a := range all {
			if a.Rule == rule && slices.Contains(a.Namespaces, namespace) && ready(a) {
				found = a
				return nil
			}
		}
		shown, _ := json.MarshalIndent(all, "", " ")
		return fmt.Errorf("no such %s alert for %s among %s", rule, namespace, shown)
	})
	return found
}

func resolved(a alert.Alert) bool { return a.Status == alert.Resolved }

func confirmed(word string) func(alert.Alert) bool {
	return func(a alert.Alert) bool { return strings.HasPrefix(a.Details["confirmed"], word) }
}
