package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// scenario is work that a cluster has from time to time. Ten times as much should cost about ten times the CPU.
type scenario struct {
	name, unit string
	usual      int
	// run does n of the work. It may stop the daemon and start it again.
	run func(t *trial, n int) error
}

var scenarios = []scenario{
	{"node-pool", "nodes", 50, func(t *trial, n int) error { return t.send(nodePoolUpgrade(n), 40) }},
	{"backlog", "resources", 400, func(t *trial, n int) error { return t.send(operatorBacklog(n), 40) }},
	{"namespaces", "namespaces", 400, func(t *trial, n int) error { return t.send(shortLivedNamespaces(n), 40) }},
	{"churn", "pods", 20_000, func(t *trial, n int) error {
		return errors.Join(t.send(podChurn(n), batchSize), t.stop(), t.start())
	}},
	{"catch-up", "MB", 40, catchUp},
}

// growth runs each scenario at its usual size and at ten times that, under the chart's memory limit.
func (b *bench) growth() error {
	for _, s := range scenarios {
		if !isChosen(s.name) {
			continue
		}
		var usualCPU time.Duration
		for _, n := range []int{s.usual, 10 * s.usual} {
			t := &trial{bench: b, name: fmt.Sprint(s.name, "-", n)}
			if err := t.measure(s, n); err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
			usualCPU = cmp.Or(usualCPU, t.cpu)
			report(fmt.Sprintf("%s, %d %s", s.name, n, s.unit), "%.1f CPU-s (%.1f times), a peak of %d MiB",
				t.cpu.Seconds(), t.cpu.Seconds()/usualCPU.Seconds(), int(t.peak))
		}
	}
	return nil
}

// trial is one run of a scenario. Its figures cover all of the daemon's processes, from start to exit.
type trial struct {
	*bench
	name   string
	args   []string
	server *server
	cpu    time.Duration
	peak   float64
}

func (t *trial) measure(s scenario, n int) error {
	defer os.RemoveAll(filepath.Join(t.dir, t.name))
	if err := t.start(); err != nil {
		return err
	}
	err := s.run(t, n)
	if t.server != nil {
		err = errors.Join(err, t.checkAlerting(), t.server.saveProfile(t.name, "heap?gc=1"), t.stop())
	}
	return err
}

func (t *trial) start() (err error) {
	t.server, err = t.serveWith([]string{"GOMEMLIMIT=460MiB"}, t.name, append(t.args, "--insecure")...)
	return err
}

func (t *trial) stop() error {
	s := t.server
	t.server = nil
	peak, err := peakUntil(s.cmd, s.stop)
	t.peak, t.cpu = max(t.peak, peak), t.cpu+s.cmd.ProcessState.UserTime()+s.cmd.ProcessState.SystemTime()
	return err
}

func (t *trial) send(events []generated, perBatch int) error {
	slices.SortStableFunc(events, func(a, b generated) int { return a.at.Compare(b.at) })
	for batch := range slices.Chunk(events, perBatch) {
		lines := make([][]byte, len(batch))
		for i := range batch {
			lines[i] = batch[i].encode()
		}
		if err := t.server.post(eventList(lines)); err != nil {
			return err
		}
	}
	return t.server.awaitEmptyJournal()
}

// checkAlerting shows that the work has been done, and that the daemon still raises the next critical alert.
func (t *trial) checkAlerting() error {
	var outage []generated
	for i := range 12 {
		outage = append(outage, generated{at: time.Now(), user: "mallory", verb: "delete", resource: "pods", namespace: "prod", name: fmt.Sprint("db-", i)})
	}
	if err := t.send(outage, len(outage)); err != nil {
		return err
	}
	return t.await("/api/v1/alerts?user=mallory&rule=mass-pod-removal", func(answer []byte) bool { return bytes.Contains(answer, []byte("mallory")) })
}

func (t *trial) await(path string, done func(answer []byte) bool) error {
	for deadline := time.Now().Add(5 * time.Minute); time.Now().Before(deadline); time.Sleep(time.Second) {
		if answer, err := t.server.get(path); err != nil || done(answer) {
			return err
		}
	}
	return fmt.Errorf("gave up waiting for %s", path)
}

// catchUp has a followed file grow by so many megabytes of the mix while the daemon is stopped.
func catchUp(t *trial, megabytes int) error {
	log := filepath.Join(t.dir, t.name+".log")
	defer os.Remove(log)
	t.args = []string{"--follow", log}
	if err := errors.Join(t.stop(), os.WriteFile(log, nil, 0o600), t.start()); err != nil {
		return err
	}
	if err := errors.Join(t.stop(), t.writeLog(log, int64(megabytes)*1e6), t.start()); err != nil {
		return err
	}
	written, err := os.ReadFile(log)
	if err != nil {
		return err
	}
	lines, read := float64(bytes.Count(written, []byte("\n"))), regexp.MustCompile(`(?m)^kubewitness_source_messages_total\S* (\S+)`)
	return t.await("/metrics", func(metrics []byte) bool {
		found := read.FindSubmatch(metrics)
		if found == nil {
			return false
		}
		n, _ := strconv.ParseFloat(string(found[1]), 64)
		return n >= lines
	})
}
