// Command bench measures a real kubewitness serve, and the apiserver's own codec on the same
// batches in the same run. It needs Linux, for /proc.
package main

import (
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
)

var (
	only          = flag.String("only", "cpu,latency,fleet,fleet-memory,replay-days,alerts,history", "the `parts` to run; there are also cpu-variants, vault, files, replay and growth")
	scenarioNames = flag.String("scenarios", "", "the `scenarios` of growth or the loads of cpu to run, such as churn,backlog; the default is all")
	ownLogs       = flag.String("logs", "", "have cpu and files also take the audit logs that match this `pattern`, which are JSON lines and may be gzipped")
	soak          = flag.Duration("soak", 30*time.Second, "how long to hold 20,000 events/s for latency and memory")
	rounds        = flag.Int("rounds", 5, "how often to repeat each measure of CPU or time; the median is given")
	logSize       = flag.Int64("log-mb", 2000, "the size of the log to replay")
	stored        = flag.Int("deletions", 5_000_000, "how many deletions to store for who")
	clusters      = flag.Int("clusters", 1000, "how many clusters the fleet has")
	fleetTime     = flag.Duration("fleet-time", 20*time.Second, "how long to measure the fleet's CPU, and then its latency")
	alerts        = flag.Int("alerts", 50_000, "how many alerts to store for the first list")
	binary        = flag.String("binary", "", "measure this `program` instead of building one")
	extraEnv      = flag.String("env", "", "give the daemon these `NAME=VALUE` pairs, with spaces between them")
	profile       = flag.String("profile", "", "write the daemon's profiles to this `folder`")
)

// bench holds what the parts share.
type bench struct {
	binary, dir   string
	mix, deletion *corpus
}

func main() {
	flag.Parse()
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	b := &bench{binary: *binary}
	if b.dir, err = os.MkdirTemp("", "kubewitness-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.binary == "" {
		b.binary = filepath.Join(b.dir, "kubewitness")
		if out, err := exec.Command("go", "build", "-C", testenv.Root(), "-o", b.binary, ".").CombinedOutput(); err != nil {
			return fmt.Errorf("go build: %w\n%s", err, out)
		}
	}
	if b.mix, b.deletion, err = loadCorpora(); err != nil {
		return err
	}
	fmt.Printf("%s on %d cores. The mix has %d events of %d bytes on average; its deletions, %d.\n",
		runtime.Version(), runtime.NumCPU(), b.mix.events, b.mix.bytes/b.mix.events, b.deletion.bytes/b.deletion.events)
	parts := map[string]func() error{
		"cpu": b.cpu, "cpu-variants": b.cpuVariants, "latency": b.latency, "fleet": b.fleet, "fleet-memory": b.fleetMemory,
		"files": b.files, "replay": b.replay, "replay-days": b.replayDays, "alerts": b.alertList, "history": b.history, "growth": b.growth, "vault": b.vaultCost,
	}
	for name := range strings.SplitSeq(*only, ",") {
		part, known := parts[name]
		if !known {
			return fmt.Errorf("there is no part %q; choose from %s", name, strings.Join(slices.Sorted(maps.Keys(parts)), ", "))
		}
		began := time.Now()
		if err := part(); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		fmt.Printf("(%s took %s)\n\n", name, time.Since(began).Round(time.Second))
	}
	return nil
}

func report(measure, format string, args ...any) {
	fmt.Printf("%-52s %s\n", measure, fmt.Sprintf(format, args...))
}

// quantile sorts values.
func quantile[T time.Duration | float64](values []T, q float64) T {
	slices.Sort(values)
	return values[int(q*float64(len(values)-1)+0.5)]
}

func isChosen(scenario string) bool {
	return *scenarioNames == "" || slices.Contains(strings.Split(*scenarioNames, ","), scenario)
}
