package e2e

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/controlplane"
)

func TestAlertingRules(t *testing.T) {
	run(t, testenv.Program(t, "promtool"), "test", "rules", filepath.Join(testenv.Root(), "deploy/prometheus/rules_test.yaml"))
}

func TestTheExampleConfigLoads(t *testing.T) {
	run(t, testenv.Binary(t), "check", "--config", filepath.Join(testenv.Root(), "deploy/config.yaml"))
}

// A real apiserver is started with kubeadm's flags. The other copies must not drift from those.
func TestEverySetUpHasTheSameFlags(t *testing.T) {
	d := serve(t, controlplane.FreeAddress(t), "{}")
	testenv.Eventually(t, func() error {
		if !strings.Contains(d.Output(), "--audit-policy-file") {
			return errors.New("serve has not printed the flags")
		}
		return nil
	})
	printed := strings.NewReplacer(d.dataDir, "/etc/kubernetes/audit", "audit-policy.yaml", "policy.yaml").Replace(d.Output())
	for name, text := range map[string]string{
		"kind.yaml":         strings.NewReplacer(": ", "=", `"`, "").Replace(read(t, "deploy/setup/kind.yaml")),
		"k3s.yaml":          read(t, "deploy/setup/k3s.yaml"),
		"setup.md":          read(t, "docs/setup.md"),
		"what serve prints": printed,
	} {
		for _, arg := range kubeadmArgs(t) {
			if flag := arg.Name + "=" + arg.Value + "\n"; !strings.Contains(text, flag) {
				t.Errorf("%s lacks %s", name, flag)
			}
		}
	}
}
