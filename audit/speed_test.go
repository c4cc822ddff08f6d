//go:build unix

package audit_test

import (
	"bytes"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/unwrap"
)

// cpuTime counts the garbage collector too, and leaves out whatever else the machine does.
func cpuTime(work func()) time.Duration {
	var before, after syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &before)
	work()
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &after)
	return time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano())
}

// likeTheRules keeps about what the built-in rules do.
func likeTheRules(h *audit.Head) bool {
	switch {
	case h.Stage != audit.StageResponseComplete:
		return false
	case h.Verb == "create", h.Verb == "update", h.Verb == "patch":
		return h.Subresource == "eviction" || h.Subresource == "scale" || h.Resource == "namespaces" || h.Resource == "nodes" || h.Resource == "deployments" ||
			h.Resource == "events" || h.Resource == "replicasets" || h.Resource == "pods"
	}
	return h.Verb == "delete" || h.Verb == "deletecollection"
}

// BenchmarkRead reports how many times as many events as the apiserver's codec Read takes in
// one CPU-second, in batches of 400, alone and with Object called on each kept response.
func BenchmarkRead(b *testing.B) {
	var mix, deletions []string
	for _, name := range recordings(b) {
		mix = append(mix, recorded(b, name)...)
	}
	for _, e := range mix {
		if strings.Contains(e, `"verb":"delete"`) && strings.Contains(e, `"stage":"ResponseComplete"`) {
			deletions = append(deletions, e)
		}
	}
	b.Run("mix", func(b *testing.B) { againstCodec(b, mix) })
	b.Run("deletions", func(b *testing.B) { againstCodec(b, deletions) })
}

func againstCodec(b *testing.B, events []string) {
	var batches [][]byte
	for items := range slices.Chunk(events, 400) {
		batches = append(batches, []byte(list(items...)))
	}
	pass := func(decode func([]byte) error) time.Duration {
		return cpuTime(func() {
			for _, batch := range batches {
				if err := decode(batch); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	ours := func(emit func(*audit.Event)) time.Duration {
		return pass(func(batch []byte) error {
			_, err := unwrap.Read(bytes.NewReader(batch), decode.Options{Want: likeTheRules, Emit: emit})
			return err
		})
	}
	var theirs, alone, withObject time.Duration
	var kept int
	for b.Loop() {
		theirs += pass(func(batch []byte) error {
			_, err := byCodec(batch)
			return err
		})
		runtime.GC() // or the codec's garbage is charged to Read
		alone += ours(func(*audit.Event) { kept++ })
		withObject += ours(func(e *audit.Event) { e.Response.Object() })
	}
	n := float64(b.N * len(events))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*float64(kept)/n, "%kept")
	b.ReportMetric(n/alone.Seconds(), "events/cpu-s")
	b.ReportMetric(theirs.Seconds()/alone.Seconds(), "x-codec")
	b.ReportMetric(theirs.Seconds()/withObject.Seconds(), "x-codec-with-Object")
}
