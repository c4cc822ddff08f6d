package internal_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

const module = "github.com/kubewitness/kubewitness/"

// layers go from the bottom up. A package belongs to the longest folder here that holds it, and
// may import only from its own layer and those below.
var layers = [][]string{
	{"internal"}, // The small helpers.
	{"kube", "guard"},
	{"audit"},
	{"rules"},
	{"config", "api"},
	{"restore"},
	{"history", "rules/ruletest"}, // A rule test may hold a config.
	{"report"},
	{"sinks"},
	{"daemon"},
	{"cli"},
	{"internal/testenv", "daemon/internal/store/storetest", "bench", "e2e", "deploy"}, // None is in the program.
}

func layerOf(pkg string) (layer int) {
	longest := 0
	for i, folders := range layers {
		for _, folder := range folders {
			if strings.HasPrefix(pkg+"/", folder+"/") && len(folder) > longest {
				layer, longest = i, len(folder)
			}
		}
	}
	return layer
}

func TestImportsPointDownwards(t *testing.T) {
	list := exec.Command("go", "list", "-C", testenv.Root(), "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, ".")
	checked := 0
	for line := range strings.Lines(string(must.Get(list.Output()))) {
		if !strings.HasPrefix(line, module) {
			continue
		}
		ours := slices.DeleteFunc(strings.Fields(line), func(pkg string) bool { return !strings.HasPrefix(pkg, module) })
		importer := strings.TrimPrefix(ours[0], module)
		for _, imported := range ours[1:] {
			imported = strings.TrimPrefix(imported, module)
			if layerOf(imported) > layerOf(importer) {
				t.Errorf("%s imports %s, which is above it", importer, imported)
			}
			checked++
		}
	}
	if checked == 0 {
		t.Error("found no imports")
	}
}
