package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/controlplane"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// Each ConfigMap puts 100 KiB in the log, so the apiserver rotates it about every ten deletions.
func TestFollowingARealApiserversLogLosesNothing(t *testing.T) {
	logs, dataDir := t.TempDir(), t.TempDir()
	policy := write(t, filepath.Join(t.TempDir(), "policy.yaml"),
		"apiVersion: audit.k8s.io/v1\nkind: Policy\nomitStages: [RequestReceived]\nrules: [{level: RequestResponse, resources: [{resources: [configmaps]}]}]")
	c := controlplane.Start(t, "--audit-policy-file", policy, "--audit-log-path", filepath.Join(logs, "audit.log"),
		"--audit-log-maxsize=1", "--audit-log-maxbackup=1000", "--audit-log-compress")
	configMaps := must.Get(controlplane.NewClient(c.Config(controlplane.Dev))).ConfigMaps("default")

	var deleted []string
	work := func() {
		for range 25 {
			name := fmt.Sprintf("settings-%03d", len(deleted))
			settings := &core.ConfigMap{ObjectMeta: meta.ObjectMeta{Name: name}, Data: map[string]string{"padding": strings.Repeat("x", 50<<10)}}
			testenv.Eventually(t, func() error { // The namespace may not be there yet.
				return configMaps.Create(t.Context(), settings)
			})
			must.OK(t, configMaps.Delete(t.Context(), name))
			deleted = append(deleted, name)
		}
	}
	admin := controlplane.FreeAddress(t)
	follow := func() (*exec.Cmd, *controlplane.Process) {
		cmd := exec.Command(testenv.Binary(t), "serve", "--follow", filepath.Join(logs, "audit.log"), "--data-dir", dataDir,
			"--listen", "127.0.0.1:0", "--admin-listen", admin, "--nats-listen", "off")
		cmd.Env = []string{} // The developer's own may name a real Slack.
		process := controlplane.Run(t, cmd)
		testenv.Eventually(t, func() error {
			process.MustRun(t)
			_, err := get("http://" + admin + "/readyz")
			return err
		})
		return cmd, process
	}

	// The daemon is killed or stopped while it reads, and the log rotates twice before it is back.
	for round := range 4 {
		cmd, process := follow()
		work()
		if round == 2 {
			process.Stop(t)
		} else {
			must.OK(t, cmd.Process.Kill())
		}
		work()
	}
	follow()

	testenv.Eventually(t, func() error {
		var answer history.Answer
		if err := getJSON("http://"+admin+"/api/v1/deletions?limit=1000", &answer); err != nil {
			return err
		}
		var found []string
		for _, row := range answer.Deletions {
			found = append(found, row.Name)
		}
		slices.Sort(found)
		if !slices.Equal(found, deleted) {
			return fmt.Errorf("the history has %d deletions, want %d: %q", len(found), len(deleted), found)
		}
		return nil
	})
	if rotated := must.Get(filepath.Glob(filepath.Join(logs, "audit-*.log.gz"))); len(rotated) < 15 {
		t.Errorf("the log was rotated and compressed only %d times", len(rotated))
	}
}
