package terraform_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// The providers come from the folder that conda-forge's packages put beside OpenTofu, so nothing is
// downloaded. They only give their schemas and checks: each module's test mocks every call to a cloud.
func TestModulesValidateAndPlan(t *testing.T) {
	tofu := testenv.Program(t, "tofu")
	plugins := filepath.Join(filepath.Dir(tofu), "..", "plugins")
	for module, provider := range map[string]string{"eks": "aws", "gke": "google", "aks": "azurerm"} {
		t.Run(module, func(t *testing.T) {
			installed := must.Get(filepath.Glob(filepath.Join(plugins, "*", "hashicorp", provider, "*", "*")))
			if len(installed) == 0 {
				testenv.Lacks(t, fmt.Sprintf("conda-forge's terraform-provider-%s is not installed beside tofu", provider))
			}
			// A mirror's top folder is the name of a registry, and OpenTofu's own is not the one in the package.
			mirror, dir := t.TempDir(), t.TempDir()
			version, platform := filepath.Split(installed[0])
			mirrored := filepath.Join(mirror, "registry.opentofu.org", "hashicorp", provider, filepath.Base(version))
			must.OK(t, os.MkdirAll(mirrored, 0o755))
			must.OK(t, os.Symlink(installed[0], filepath.Join(mirrored, platform)))
			must.OK(t, os.CopyFS(dir, os.DirFS(module)))

			for _, args := range [][]string{{"fmt", "-check", "-diff"}, {"init", "-plugin-dir", mirror}, {"validate"}, {"test"}} {
				command := exec.CommandContext(t.Context(), tofu, append(args, "-no-color")...)
				command.Dir = dir
				out, err := command.CombinedOutput()
				if err != nil || args[0] == "test" && bytes.Contains(out, []byte(" 0 passed")) {
					t.Fatalf("tofu %s: %v\n%s", args[0], err, out)
				}
			}
		})
	}
}
