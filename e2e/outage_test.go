package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/controlplane"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// servedWorkload is a Deployment with its Service. Its pods need no scheduler, and no kubelet to stop them.
const servedWorkload = `{apiVersion: v1, kind: List, items: [
	{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {selector: {app: %[1]s}, ports: [{port: 80}]}},
	{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: 2, strategy: {type: %[2]s}, selector: {matchLabels: {app: %[1]s}},
		template: {metadata: {labels: {app: %[1]s}}, spec: {nodeName: node-1, terminationGracePeriodSeconds: 0, containers: [{name: app, image: example.com/app}]}}}}]}`

// TestOutageByOneWrite runs the real endpoint controllers through healthy work, and then through a broken selector.
func TestOutageByOneWrite(t *testing.T) {
	testenv.Program(t, "kube-apiserver")
	t.Parallel() // It mostly waits.
	d := serve(t, controlplane.FreeAddress(t), "rules: {grace: 3s, overrides: {service-down: {after: 1m}, rollout-failed: {after: 1m}}}")
	c := startCluster(t, d)
	as := func(user string) *application {
		return &application{t: t, daemon: d, namespace: "shop", kubeconfig: c.Kubeconfig(t, user), cache: t.TempDir()}
	}
	// Someone else makes the workloads, since what one has just made is scratch.
	maker, dev := as(controlplane.Operator), as(controlplane.Dev)
	c.createNamespace(t, "shop")
	maker.kubectl("{apiVersion: v1, kind: Node, metadata: {name: node-1}}", "create", "-f", "-")
	runPods(t, c, "shop")
	for name, strategy := range map[string]string{"web": "RollingUpdate", "api": "Recreate", "queue": "RollingUpdate", "mail": "RollingUpdate"} {
		maker.kubectl(fmt.Sprintf(servedWorkload, name, strategy), "apply", "-f", "-")
		c.awaitServing(t, name, 2)
	}

	for i := range 50 {
		name, pods := []string{"web", "api", "queue"}[i%3], 2
		switch {
		case i%12 == 11:
			name = "mail"
			dev.kubectl("", "delete", "deployment", name)
			c.awaitServing(t, name, 0)
			maker.kubectl(fmt.Sprintf(servedWorkload, name, "RollingUpdate"), "apply", "-f", "-")
		case name == "queue":
			pods = 1 + i%2
			dev.kubectl("", "scale", "deployment", name, "--replicas=0")
			c.awaitServing(t, name, 0)
			dev.kubectl("", "scale", "deployment", name, fmt.Sprint("--replicas=", pods))
		default:
			dev.kubectl("", "set", "image", "deployment/"+name, fmt.Sprint("app=example.com/app:", i))
		}
		c.awaitServing(t, name, pods)
	}

	// This alert comes after any that the work above would have raised.
	dev.kubectl("", "patch", "service", "web", "-p", `{"spec": {"selector": {"app": "wbe"}}}`)
	var found incident.Incident
	awaitState := func(state incident.State) {
		testenv.Eventually(t, func() error {
			story, err := dev.incident()
			if found = story.Incident; err == nil && found.State != state {
				err = fmt.Errorf("it is %s: %s", found.State, found.Title)
			}
			return err
		})
	}
	awaitState(incident.Ongoing)
	if loud := slices.DeleteFunc(d.alerts(t), func(a alert.Alert) bool { return a.Severity == alert.Info }); len(loud) != 1 {
		t.Fatalf("want one alert: %+v", loud)
	}
	if found.Responsible.User != controlplane.Dev || !strings.Contains(found.Title, "changed the selector of service web") {
		t.Fatalf("%+v", found)
	}
	dev.awaitOutput(found.NextSteps[1].Command, "wbe")
	dev.awaitOutput(found.NextSteps[0].Command+" | kubectl replace -f -", "replaced")
	c.awaitServing(t, "web", 2)
	awaitState(incident.Recovered)
}

// awaitServing waits until a Service in shop has so many ready endpoints, all of its newest pods.
func (c *cluster) awaitServing(t *testing.T, name string, pods int) {
	t.Helper()
	testenv.Eventually(t, func() error {
		var deployment struct {
			Metadata struct{ Generation int }
			Status   struct{ ObservedGeneration, Replicas, UpdatedReplicas int }
		}
		found, _ := c.admin.Get().AbsPath("/apis/apps/v1/namespaces/shop/deployments", name).DoRaw(t.Context())
		_ = json.Unmarshal(found, &deployment) // It may have been deleted.
		if s := deployment.Status; s.ObservedGeneration != deployment.Metadata.Generation || s.Replicas != pods || s.UpdatedReplicas != pods {
			return fmt.Errorf("deployment %s is at %+v", name, s)
		}
		list, err := c.admin.Get().AbsPath("/apis/discovery.k8s.io/v1/namespaces/shop/endpointslices").
			Param("labelSelector", "kubernetes.io/service-name="+name).DoRaw(t.Context())
		if err == nil && strings.Count(string(list), `"ready":true`) != pods {
			err = fmt.Errorf("the endpoints of %s are %s", name, list)
		}
		return err
	})
}

// runPods stands in for the kubelet of node-1, until the test ends: it reports its node, and each new pod, as ready.
func runPods(t *testing.T, c *cluster, namespace string) {
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan struct{})
	t.Cleanup(func() { stop(); <-done })
	setStatus := func(path, status string) {
		// A pod may have gone meanwhile, and whatever else fails is tried again in the next round.
		c.admin.Patch(types.MergePatchType).AbsPath("/api/v1", path, "status").Body([]byte(`{"status": ` + status + "}")).Do(ctx)
	}
	go func() {
		defer close(done)
		tick := time.NewTicker(50 * time.Millisecond)
		defer tick.Stop()
		for round := 0; ctx.Err() == nil; round++ {
			if now := must.Get(json.Marshal(<-tick.C)); round%100 == 0 {
				setStatus("nodes/node-1", fmt.Sprintf(`{"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": %s}]}`, now))
			}
			var pods core.PodList
			if c.admin.Get().Namespace(namespace).Resource("pods").Param("fieldSelector", "status.phase=Pending").Do(ctx).Into(&pods) != nil {
				continue
			}
			for i, pod := range pods.Items {
				setStatus("namespaces/"+namespace+"/pods/"+pod.Name,
					fmt.Sprintf(`{"phase": "Running", "podIP": "10.0.%d.%d", "conditions": [{"type": "Ready", "status": "True"}]}`, round%250, i+1))
			}
		}
	}()
}
