package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/controlplane"
	"github.com/kubewitness/kubewitness/internal/testenv/fakeslack"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// This takes about two minutes, nearly all of it waiting, so it runs beside the others.
func TestAGapFromARealApiserver(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "kube-apiserver")
	slack := fakeslack.New(t)
	d := serve(t, controlplane.FreeAddress(t), "{}", slack.BotEnv()...)
	log := filepath.Join(t.TempDir(), "audit.log")
	c := controlplane.Start(t, "--audit-policy-file="+filepath.Join(d.dataDir, "audit-policy.yaml"), "--audit-log-path="+log,
		"--audit-webhook-config-file="+d.kubeconfig(), "--audit-webhook-batch-max-wait=100ms", "--audit-webhook-initial-backoff=10ms")
	admin := must.Get(controlplane.NewClient(c.Config(controlplane.Admin)))
	ask := func(args ...string) string { return run(t, testenv.Binary(t), append(args, "--server", d.admin)...) }
	within := func(limit time.Duration, want string, get func() string) {
		t.Helper()
		for deadline := time.Now().Add(limit); !strings.Contains(get(), want); time.Sleep(time.Second) {
			if time.Now().After(deadline) {
				t.Fatalf("want %q in: %s", want, get())
			}
		}
	}
	create := func(name string) {
		must.OK(t, admin.Namespaces().Create(t.Context(), &core.Namespace{ObjectMeta: meta.ObjectMeta{Name: name}}))
	}
	create("shop")
	within(time.Minute, "shop", func() string { return ask("activity") })

	d.Stop(t)
	must.OK(t, admin.Delete().AbsPath("/api/v1/namespaces/shop").Do(t.Context()).Error())
	time.Sleep(20 * time.Second) // The length of the outage is what is being tested.
	cmd := exec.Command(testenv.Binary(t), "serve", "--config", d.config, "--data-dir", d.dataDir, "--listen", d.webhook, "--admin-listen", d.admin, "--nats-listen", "off")
	cmd.Env = slack.BotEnv()
	d.Process = controlplane.Run(t, cmd)
	testenv.Eventually(t, func() error {
		_, err := get("http://" + d.admin + "/readyz")
		return err
	})
	create("after")

	within(time.Minute, "has a gap of", func() string { return ask("status") })
	if who := ask("who", "ns/shop"); !testenv.ContainsAll(who, "No such deletion", "has a gap of", "kubewitness fill") {
		t.Errorf("who says: %s", who)
	}
	within(3*time.Minute, "The audit log has a gap", func() string { return fmt.Sprint(slack.Messages()) })

	var status api.Status
	must.OK(t, json.Unmarshal([]byte(ask("status", "--output", "json")), &status))
	fill := strings.NewReplacer("webhook.kubeconfig", d.kubeconfig(), "audit.log", log).Replace(status.Clusters[0].Gaps[0].Fill)
	run(t, testenv.Binary(t), strings.Fields(fill)[1:]...)
	within(time.Minute, "namespaces/shop", func() string { return ask("who", "ns/shop") })
	if answers := ask("who", "ns/shop") + ask("status"); strings.Contains(answers, "has a gap") {
		t.Errorf("it is still named: %s", answers)
	}
	within(time.Minute, "has been filled", func() string { return fmt.Sprint(slack.Messages()) })
	if n := strings.Count(fmt.Sprint(slack.Messages()), "audit-gap"); n != 1 {
		t.Errorf("it was told %d times: %v", n, slack.Messages())
	}
}
