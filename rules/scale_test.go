package rules_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/ruletest"
)

func addDeletion(r *rules.Replay, at time.Duration, resource, namespace, name string) {
	t := noon.Add(at)
	e := &audit.Event{AuditID: fmt.Sprint(at), Received: t, Time: t, Namespace: namespace, Name: name}
	e.Stage, e.Verb, e.Resource, e.Username = "ResponseComplete", "delete", resource, "ci"
	e.Code = 200
	if m, ok := r.Match(e); ok {
		r.Add(m)
	}
}

// The time for each namespace should not grow with their number.
func BenchmarkStuckNamespaces(b *testing.B) {
	set := load(b, "", "")
	for _, n := range []int{1600, 16000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				r := must.Get(set.NewReplay(rules.ReplayOptions{}))
				for i := range n {
					name := fmt.Sprint("pr-", i)
					addDeletion(r, time.Duration(i)*2*time.Minute, "namespaces", name, name)
				}
				r.Finish(noon)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/namespace")
		})
	}
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // The second collection empties the pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// A log that raises no alert should take no more memory for being longer.
func BenchmarkMemoryOfAQuietReplay(b *testing.B) {
	set := load(b, "rules: {exceptions: [{users: [ci], upTo: 200}]}", "")
	for _, days := range []int{6, 60} {
		b.Run(fmt.Sprint(days, " days"), func(b *testing.B) {
			for b.Loop() {
				before := liveHeap()
				r := must.Get(set.NewReplay(rules.ReplayOptions{SkipObjects: true}))
				for i := range days * 24 * 360 {
					addDeletion(r, time.Duration(i)*10*time.Second, "pods", fmt.Sprint("ci-", i/60), fmt.Sprint("job-", i))
				}
				b.ReportMetric((liveHeap()-before)/(1<<20), "MiB")
				b.ReportMetric(float64(len(r.Finish(noon).Alerts)), "alerts")
			}
		})
	}
}

// copies gives engines that have each read the whole journal.
func (l *live) copies(n int) []*rules.Engine {
	fleet := make([]*rules.Engine, n)
	for i := range fleet {
		fleet[i] = rules.NewEngine("default")
		for _, entry := range l.journal {
			must.Get(fleet[i].Apply(entry))
		}
	}
	return fleet
}

// A fleet has many clusters that had a burst some hours ago, and have sent only heartbeats since.
func BenchmarkMemoryOfAnIdleEngine(b *testing.B) {
	const engines = 100
	set := load(b, "", "")
	for _, burst := range []int{0, 1000} {
		b.Run(fmt.Sprint("after ", burst, " deletions"), func(b *testing.B) {
			l := newLive(b, set, noon)
			if burst > 0 {
				l.send(podDeletes(0, burst, "p"))
			}
			for l.now.Before(noon.Add(3 * time.Hour)) {
				l.until(l.now.Add(time.Minute))
				l.apply(rules.Heartbeat(l.now))
			}
			for b.Loop() {
				before := liveHeap()
				fleet := l.copies(engines)
				b.ReportMetric((liveHeap()-before)/engines/1024, "KiB/engine")
				b.ReportMetric(float64(len(must.Get(fleet[0].Snapshot())))/1024, "KiB/snapshot")
			}
		})
	}
}

// A runner that deletes a burst of pods every ten minutes is loud for three days, and routine after that.
func BenchmarkAWeekOfBursts(b *testing.B) {
	const bursts, pods = 7 * 144, 30
	set := load(b, "", "")
	for b.Loop() {
		r := must.Get(set.NewReplay(rules.ReplayOptions{SkipObjects: true}))
		for i := range bursts * pods {
			at := time.Duration(i/pods)*10*time.Minute + time.Duration(i%pods)*100*time.Millisecond
			addDeletion(r, at, "pods", fmt.Sprint("ci-", i/pods), fmt.Sprint("job-", i))
		}
		r.Finish(noon)
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*bursts*pods), "µs/deletion")
}

// A cluster in ordinary use holds the deletions of its last 40 minutes, in case a slow purge turns out to
// have begun among them. Here there is one every ten seconds, by twenty programs.
func BenchmarkMemoryOfABusyEngine(b *testing.B) {
	const engines, deletions = 100, 240
	l := newLive(b, load(b, "", ""), noon)
	for i := range deletions {
		l.send(ruletest.Event{
			At: time.Duration(i) * 10 * time.Second, User: fmt.Sprint("job-", i%20), UserAgent: fmt.Sprintf("job-%d/v1", i%20),
			Verb: "delete", Resource: "pods", Namespace: fmt.Sprint("team-", i%30), Name: fmt.Sprintf("web-7d9c8b-%05d", i),
		})
	}
	for b.Loop() {
		before := liveHeap()
		fleet := l.copies(engines)
		b.ReportMetric((liveHeap()-before)/engines/deletions, "B/deletion")
		b.ReportMetric(float64(fleet[0].Size())/deletions, "estimated-B/deletion")
		saved := must.Get(fleet[0].Snapshot())
		b.ReportMetric(float64(len(saved))/deletions, "stored-B/deletion")
		for i := range fleet {
			fleet[i] = must.Get(rules.RestoreEngine(saved))
		}
		b.ReportMetric((liveHeap()-before)/engines/deletions, "restored-B/deletion")
		runtime.KeepAlive(fleet)
	}
}

// The inventory is full at a million objects.
func BenchmarkMemoryOfTheInventory(b *testing.B) {
	set := load(b, "", "")
	for _, n := range []int{100_000, 1_000_000, 1_500_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				before := liveHeap()
				r := must.Get(set.NewReplay(rules.ReplayOptions{SkipObjects: true}))
				for i := range n {
					t := noon.Add(time.Duration(i) * 50 * time.Millisecond)
					e := &audit.Event{AuditID: fmt.Sprint(i), Received: t, Time: t, Namespace: fmt.Sprint("team-", i%2000), Name: fmt.Sprint("payments-settings-", i)}
					e.Stage, e.Verb, e.Resource, e.Username, e.Code = "ResponseComplete", "create", "configmaps", operator, 201
					if m, ok := r.Match(e); ok {
						r.Add(m)
					}
				}
				held := liveHeap() - before
				b.ReportMetric(held/(1<<20), "MiB")
				b.ReportMetric(held/float64(n), "B/object")
				r.Finish(noon)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/object")
		})
	}
}
