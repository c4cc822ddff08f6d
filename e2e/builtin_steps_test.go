package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

var placeholder = regexp.MustCompile(`\{\{ *([\w.]+).*?\}\}`)

// sampleValues stand in for the placeholders of the built-in steps, by the variable that each begins with.
var sampleValues = map[string]string{
	"alert.namespace": "default", "event.namespace": "default", "ns.name": "default", "party.asFlags": "--as=ann --as-group=developers",
	"event.resource": "serviceaccounts", "ns.blockerResource": "configmaps", "event.name": "sample", "ns.blockerName": "sample",
	"object.ownerName": "sample", "probe.pod": "sample", "probe.container": "main",
	"party.resource": "validatingwebhookconfigurations", "party.name": "sample", "party.namespace": "default",
	"object.name": "widgets.example.com", // One step takes this for a kind, so it names a definition that exists.
}

// checkEveryBuiltInCommand covers the rules that no test can provoke without a kubelet or a broken
// cluster. It fills each kubectl command with sample values, and lets it fail only because the
// object that it names is missing.
func checkEveryBuiltInCommand(t *testing.T, shell func(command string) *exec.Cmd) {
	commands := builtInKubectlCommands(t)
	if len(commands) == 0 {
		t.Fatal("the built-in rules suggest no kubectl command")
	}
	missingObject := regexp.MustCompile(`\(NotFound\): \S+ "\S+" not found`)
	for _, command := range commands {
		out, err := shell(strings.Replace(command, "kubectl", "kubectl --context=test", 1)).CombinedOutput()
		grepFoundNothing := strings.Contains(command, "| grep") && len(out) == 0
		if err != nil && !missingObject.Match(out) && !grepFoundNothing {
			t.Errorf("%s: %v\n%s", command, err, out)
		}
	}
}

func builtInKubectlCommands(t *testing.T) (commands []string) {
	fill := func(found string) string {
		value, known := sampleValues[placeholder.FindStringSubmatch(found)[1]]
		if !known {
			t.Fatalf("add a sample value for %s", found)
		}
		return value
	}
	for _, path := range must.Get(filepath.Glob(filepath.Join(testenv.Root(), "rules", "builtin", "*.yaml"))) {
		var file struct {
			Rules []struct{ Next []struct{ Command string } }
		}
		must.OK(t, yaml.Unmarshal(must.Get(os.ReadFile(path)), &file))
		for _, rule := range file.Rules {
			for _, step := range rule.Next {
				if strings.HasPrefix(step.Command, "kubectl ") {
					commands = append(commands, placeholder.ReplaceAllStringFunc(step.Command, fill))
				}
			}
		}
	}
	slices.Sort(commands)
	return slices.Compact(commands)
}
