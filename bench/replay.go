package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
)

// jqFilter is what people use today to find deletions in an audit log.
const jqFilter = `select(.stage == "ResponseComplete" and (.verb == "delete" or .verb == "deletecollection")) | [.user.username, .objectRef.name]`

// replay times a tenth of a large log and then the whole, each beside jq.
func (b *bench) replay() error {
	log := filepath.Join(b.dir, "audit.log")
	defer os.Remove(log)
	for _, megabytes := range []int64{*logSize / 10, *logSize} {
		if err := b.writeLog(log, megabytes*1e6); err != nil {
			return err
		}
		if err := timed(fmt.Sprintf("replay of %d MB", megabytes), b.binary, "replay", "--output", "json", log); err != nil {
			return err
		}
		if _, err := exec.LookPath("jq"); err != nil {
			report("jq", "not installed")
		} else if err := timed(fmt.Sprintf("jq on %d MB", megabytes), "jq", "-c", jqFilter, log); err != nil {
			return err
		}
	}
	return nil
}

// replayDays replays 6 and then 60 days of a cluster that deletes a pod every ten seconds.
func (b *bench) replayDays() error {
	log := filepath.Join(b.dir, "days.log")
	defer os.Remove(log)
	for _, days := range []int{6, 60} {
		if err := writeDays(log, days); err != nil {
			return err
		}
		if err := timed(fmt.Sprintf("replay of %d days", days), b.binary, "replay", "--output", "json", log); err != nil {
			return err
		}
	}
	return nil
}

func writeDays(name string, days int) error {
	f, err := os.Create(name)
	if err != nil {
		return err
	}
	w, first := bufio.NewWriter(f), time.Now().AddDate(0, 0, -days)
	for n := 0; n < days*int(24*time.Hour/deletionInterval) && err == nil; n++ {
		event := appendDeletion(nil, n, first.Add(time.Duration(n)*deletionInterval))
		// In a log file, each event says its kind.
		_, err = fmt.Fprintf(w, `{"kind":"Event","apiVersion":"audit.k8s.io/v1",%s`+"\n", event[1:])
	}
	return errors.Join(err, w.Flush(), f.Close())
}

// writeLog writes the mix over and over, on the clock of a cluster that logs 1,000 events a second.
func (b *bench) writeLog(name string, size int64) error {
	var chunks []*batch
	for lines := range slices.Chunk(b.mix.lines, batchSize) {
		chunks = append(chunks, newBatch(append(bytes.Join(lines, []byte("\n")), '\n'), len(lines)))
	}
	f, err := os.Create(name)
	if err != nil {
		return err
	}
	w, clock := bufio.NewWriter(f), time.Now().AddDate(0, 0, -1)
	for n := 0; size > 0 && err == nil; n++ {
		chunk := chunks[n%len(chunks)]
		chunk.refresh(n/len(chunks), clock)
		_, err = w.Write(chunk.body)
		size, clock = size-int64(len(chunk.body)), clock.Add(time.Duration(chunk.events)*time.Millisecond)
	}
	return errors.Join(err, w.Flush(), f.Sync(), f.Close())
}

// byteCounter counts what is written to it.
type byteCounter int

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

// timed runs a program, and reports its time, its peak memory and the size of its output.
func timed(measure, program string, args ...string) error {
	cmd, began := exec.Command(program, args...), time.Now()
	var output byteCounter
	cmd.Stdout = &output
	if err := cmd.Start(); err != nil {
		return err
	}
	peak, err := peakUntil(cmd, cmd.Wait)
	wall, cpu := time.Since(began), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
	report(measure, "%.2f s on %.1f cores, %d MiB, for %d KiB of output", wall.Seconds(), cpu.Seconds()/wall.Seconds(), int(peak), output>>10)
	return err
}

// peakUntil gives a running program's peak memory in MiB, once end has returned. The peak that the
// kernel reports at the exit will not do: it includes this process's own memory, from before the exec.
func peakUntil(cmd *exec.Cmd, end func() error) (peak float64, err error) {
	pid, done := cmd.Process.Pid, make(chan error)
	go func() { done <- end() }()
	for {
		if now, err := testenv.Memory(pid, "VmHWM"); err == nil { // It may have just ended.
			peak = now
		}
		select {
		case err := <-done:
			return peak, err
		case <-time.After(10 * time.Millisecond):
		}
	}
}
