package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubewitness/kubewitness/guard"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/controlplane"
	"github.com/kubewitness/kubewitness/internal/testenv/fakeslack"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// restart stops the daemon, calls meanwhile, and starts the daemon again with the same data.
func (d *daemon) restart(t *testing.T, owner testing.TB, meanwhile func()) {
	t.Helper()
	d.Stop(t)
	meanwhile()
	cmd := exec.Command(testenv.Binary(t), "serve", "--config", d.config, "--data-dir", d.dataDir, "--listen", d.webhook, "--admin-listen", d.admin, "--nats-listen", d.nats)
	cmd.Env = []string{}
	d.Process = controlplane.Run(owner, cmd)
	testenv.Eventually(t, func() error {
		_, err := get("http://" + d.admin + "/readyz")
		return err
	})
}

// testHolds has an operator purge pods. The daemon starts with no access to the cluster, and outlives the subtest with owner.
func testHolds(t *testing.T, owner testing.TB, c *cluster, d *daemon, chat *fakeslack.Server, s shell) {
	pods := c.createPods(t, "purged", 30)
	elsewhere := c.createPods(t, "elsewhere", 1)
	for _, name := range pods[:12] {
		must.OK(t, c.operator.Pods("purged").Delete(t.Context(), name))
	}
	var list struct{ Incidents []incident.Incident }
	testenv.Eventually(t, func() error {
		if err := getJSON("http://"+d.admin+"/api/v1/incidents", &list); err != nil || len(list.Incidents) == 0 {
			return fmt.Errorf("no incident yet: %w", err)
		}
		return nil
	})
	id := list.Incidents[0].ID
	const purge = "kubectl --as " + controlplane.Operator + " --as-group system:masters delete pod worker-29 -n purged --dry-run=server"
	const refusal, passes = "kubewitness holds this account's deletions in purged", "deleted"

	// With no access, the commands print what does the same.
	out, err := s.try("kubewitness incidents hold "+id[:8], "")
	lines := strings.Split(out, "\n")
	if err == nil || len(lines) != 5 || !strings.Contains(lines[4], "nothing was changed") {
		t.Fatalf("with no access: %s", out)
	}
	s.run(lines[1])
	s.await(purge, refusal)
	out, _ = s.try(purge, "")
	_, withoutDaemon, _ := strings.Cut(out, "If the daemon is gone: ")
	if withoutDaemon != strings.TrimSpace(lines[3]) {
		t.Errorf("the refusal offers %q, and the command %q", withoutDaemon, lines[3])
	}
	s.run(withoutDaemon)
	s.await(purge, passes)

	// These are the rights that the manual gives.
	s.run(`kubectl -n kube-system create role kubewitness-holds --verb get,patch --resource configmaps --resource-name kubewitness-holds
		kubectl -n kube-system create rolebinding kubewitness-holds --role kubewitness-holds --user kubewitness`)
	d.restart(t, owner, func() {
		write(t, d.config, string(must.Get(os.ReadFile(d.config)))+"clusters: {default: {kubeconfig: "+c.Kubeconfig(owner, controlplane.Reader)+"}}")
	})
	press := func(label string, among func() []fakeslack.Message) (m fakeslack.Message) {
		testenv.Eventually(t, func() error {
			for _, m = range among() {
				if strings.Contains(m.String(), "["+label+"]") && (m.Thread != "" || strings.Contains(m.String(), id)) {
					return chat.Press(m, label, "U111")
				}
			}
			return fmt.Errorf("no message has the button %q", label)
		})
		return m
	}
	stopped := purgeSlowly(t, c, "purged")
	message := press("Hold for 30 minutes", chat.Messages)
	began := time.Now()
	if err := <-stopped; !strings.Contains(err.Error(), refusal) {
		t.Fatalf("the purge ended with: %v", err)
	}
	t.Logf("The purge stopped %v after the button was pressed.", time.Since(began))
	press("Release", func() []fakeslack.Message { return chat.Replies(message) })
	s.await(purge, passes)
	s.await("kubewitness actions --output csv | grep -c slack:U111", "2")

	t.Log(s.run("kubewitness incidents hold " + id))
	if err := c.operator.Pods("purged").Delete(t.Context(), pods[12]); !strings.Contains(fmt.Sprint(err), refusal) {
		t.Errorf("a delete after the hold: %v", err)
	}
	eviction := c.operator.Post().Namespace("purged").Resource("pods").Name(pods[12]).SubResource("eviction").
		Body([]byte(`{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":"` + pods[12] + `"}}`))
	if err := eviction.Do(t.Context()).Error(); !strings.Contains(fmt.Sprint(err), refusal) {
		t.Errorf("an eviction after the hold: %v", err)
	}
	must.OK(t, c.dev.Pods("purged").Delete(t.Context(), pods[12]))
	must.OK(t, c.operator.Pods("elsewhere").Delete(t.Context(), elsewhere[0]))
	s.run("kubewitness guard | kubectl apply -f -")
	s.await(purge, refusal)
	t.Log(s.run("kubewitness incidents release " + id))
	s.await(purge, passes)

	_, _ = s.try("kubewitness incidents hold --for 5s "+id, "") // On a slow machine it may end before it is seen to work.
	d.restart(t, owner, func() {})
	s.await(purge, passes)
	s.await("kubewitness actions --output csv | cut -d, -f2 | xargs", "hold-expired hold release hold release hold")

	for _, damage := range []string{
		`kubectl patch configmap kubewitness-holds -n kube-system --type merge -p '{"data":{"` + id + `":"{user=\u0000"},"binaryData":{"a":"/w=="}}'`,
		"kubectl delete configmap kubewitness-holds -n kube-system",
	} {
		s.run("kubewitness incidents hold " + id + "; " + damage)
		s.await(purge, passes)
	}
}

// purgeSlowly has the operator delete a few pods a second, until the first failure, which it sends.
func purgeSlowly(t *testing.T, c *cluster, namespace string) <-chan error {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	stopped := make(chan error, 1)
	go func() {
		pod := &core.Pod{ObjectMeta: meta.ObjectMeta{Name: "next"}, Spec: core.PodSpec{Containers: []core.Container{{Name: "app", Image: "example.com/app"}}}}
		for range time.Tick(200 * time.Millisecond) {
			if err := errors.Join(c.admin.Pods(namespace).Create(ctx, pod), c.operator.Pods(namespace).Delete(ctx, pod.Name)); err != nil {
				stopped <- err
				return
			}
		}
	}()
	return stopped
}

// BenchmarkWhatThePoliciesAddToADelete sends the same deletes in turn to an apiserver with no policy,
// and to one with all of them. It reports the ratio of the median times.
func BenchmarkWhatThePoliciesAddToADelete(b *testing.B) {
	bare, guarded := controlplane.Start(b), controlplane.Start(b)
	s := newShell(b, guarded)
	s.run("kubewitness guard | kubectl apply -f -")
	var clients []controlplane.Client
	for _, c := range []*controlplane.ControlPlane{bare, guarded} {
		clients = append(clients, must.Get(controlplane.NewClient(c.Config(controlplane.Admin))))
		newShell(b, c).run(`for n in plain guarded; do kubectl create namespace $n; kubectl create serviceaccount default -n $n; done
			kubectl label namespace guarded kubewitness/guard=enforce`)
	}
	s.await("kubectl delete namespace guarded --dry-run=server", "kubewitness guards")

	measure := func(name, namespace string) {
		b.Run(name, func(b *testing.B) {
			var times [2][]time.Duration
			for b.Loop() {
				first := len(times[0]) % 2 // Whichever goes second meets the other's after-work.
				for _, i := range []int{first, 1 - first} {
					client := clients[i]
					createDatabasePods(b, client, namespace, 1)
					began := time.Now()
					must.OK(b, client.Verb(http.MethodDelete).Namespace(namespace).Resource("pods").Name("db-0").Do(b.Context()).Error())
					times[i] = append(times[i], time.Since(began))
				}
			}
			median := func(times []time.Duration) float64 {
				return slices.Sorted(slices.Values(times))[len(times)/2].Seconds()
			}
			b.ReportMetric(median(times[1])/median(times[0]), "times")
			b.ReportMetric(1000*median(times[0]), "bare-ms")
		})
	}
	measure("no label", "plain")
	measure("guarded", "guarded")
	for n := range guard.MaxHolds {
		hold := guard.Hold{Incident: fmt.Sprint(n), Accounts: []string{controlplane.Operator}, Namespaces: []string{"guarded"}}
		s.run(must.Get(guard.ParseConfigMap(guard.DefaultHolds)).Command("", hold.Place()))
	}
	measure("guarded with 20 holds", "guarded")
}
