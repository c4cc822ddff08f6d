package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/internal/testenv"
)

func TestOutputThatCannotBeWrittenFailsTheCommand(t *testing.T) {
	readOnly, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer readOnly.Close()
	log := filepath.Join(testenv.Root(), "testdata", "recordings", "secrets-by-selector.jsonl.gz")
	for _, args := range [][]string{
		{"replay", log}, {"replay", "--suggest", log}, {"replay", "-o", "json", log}, {"who", "--file", log},
		{"check"}, {"policy"}, {"version"}, {"--help"},
	} {
		var stderr strings.Builder
		cmd := exec.CommandContext(t.Context(), testenv.Binary(t), args...)
		cmd.Stdout, cmd.Stderr = readOnly, &stderr
		if err := cmd.Run(); err == nil || !strings.Contains(stderr.String(), "write /dev/stdout") {
			t.Errorf("%v: error %v, and on standard error: %s", args, err, &stderr)
		}
	}
}
