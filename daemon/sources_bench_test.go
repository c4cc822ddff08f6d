package daemon_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/fakecloudwatch"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// BenchmarkSources has a real daemon read a backlog from each source, and then ten deletions that raise an alert.
// The CPU time is the daemon's, from its start to its stop. The providers are stand-ins, so the network costs nothing.
func BenchmarkSources(b *testing.B) {
	starts := providerStarts(slices.Sorted(maps.Keys(recordedClusters)), fakecloudwatch.Options{})
	for _, name := range slices.Sorted(maps.Keys(starts)) {
		for _, copies := range []int{1, 50} {
			if name == "pubsub" && copies > 1 {
				continue // Its stand-in hands out only a hundred messages a second.
			}
			events := repeatedWrites(anHourBehind(b), copies)
			b.Run(fmt.Sprint(name, "/", len(events)), func(b *testing.B) {
				var backlog, alert, cpu time.Duration
				for b.Loop() {
					var d *served
					p := starts[name](b, func() string { return d.webhook })
					d = serve(b, b.TempDir(), "startHold: 1s\nsources: "+p.sources, "", sdkEnvironment...)
					d.kill()
					p.publish(events)
					began := time.Now()
					d.start()
					d.awaitAtLeast("kubewitness_source_messages_total", float64(len(events)))
					backlog += time.Since(began)
					timeToAlert(d, p, "adam") // This one may wait for the engine to work off the backlog.
					alert += timeToAlert(d, p, "eve")
					must.OK(b, d.terminate())
					cpu += d.cmd.ProcessState.UserTime() + d.cmd.ProcessState.SystemTime()
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(backlog.Seconds()/float64(b.N), "backlog-s")
				b.ReportMetric(cpu.Seconds()/float64(b.N), "CPU-s")
				b.ReportMetric(alert.Seconds()/float64(b.N), "alert-s")
			})
		}
	}
}

// repeatedWrites gives each write so many times, each time as another request. CloudWatch would not hand out the reads.
func repeatedWrites(events []logged, copies int) (all []logged) {
	identifier := regexp.MustCompile(`("(?:auditID|uid)":")[0-9a-f]{8}`)
	read := regexp.MustCompile(`"verb":"(get|list|watch)"`)
	for _, e := range slices.DeleteFunc(events, func(e logged) bool { return read.MatchString(e.line) }) {
		for n := range copies {
			all = append(all, logged{e.cluster, e.at, identifier.ReplaceAllString(e.line, fmt.Sprintf("${1}%08x", n))})
		}
	}
	return all
}

func timeToAlert(d *served, p provider, user string) time.Duration {
	var events []logged
	for _, line := range podDeletes(user, 0, 10) {
		events = append(events, logged{"quiet", time.Now(), line})
	}
	began := time.Now()
	p.publish(events)
	testenv.Eventually(d.t, func() error { return d.get("/api/v1/alerts?user="+user).is(200, "mass-pod-removal") })
	return time.Since(began)
}
