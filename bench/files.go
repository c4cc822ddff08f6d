package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
)

// files times each command that reads saved logs, on one recorded outage, on 200 MB of the mix, and on any of -logs.
func (b *bench) files() error {
	mix := filepath.Join(b.dir, "mix.log")
	defer os.Remove(mix)
	own, err := filepath.Glob(*ownLogs)
	if err == nil {
		err = b.writeLog(mix, 200e6)
	}
	if err != nil {
		return err
	}
	outage := filepath.Join(testenv.Root(), "testdata", "incidents", "real-argo-application-deleted.jsonl.gz")
	for _, log := range append([]string{outage, mix}, own...) {
		for _, line := range []string{
			"replay", "who --file", "incidents --output html --file", "activity --file", "activity --diff --file", "restore --since 2000-01-01 --file",
		} {
			took := make([]time.Duration, *rounds)
			for i := range took {
				cmd, began := exec.Command(b.binary, append(strings.Fields(line), log)...), time.Now()
				if err := cmd.Run(); err != nil {
					return fmt.Errorf("%s %s: %w", line, log, err)
				}
				took[i] = time.Since(began)
			}
			report(line+" "+filepath.Base(log), "%.2f s", quantile(took, 0.5).Seconds())
		}
	}
	return nil
}
