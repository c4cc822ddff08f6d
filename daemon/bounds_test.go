package daemon_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/fakeslack"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// insist posts until the daemon takes the body, and allows no refusal but "come back later".
func (d *served) insist(path string, body func() io.Reader) (refusals int) {
	for deadline := time.Now().Add(5 * time.Minute); time.Now().Before(deadline); time.Sleep(300 * time.Millisecond) {
		switch r := send(plainClient, http.MethodPost, d.webhook+path, body()); {
		case r.code == http.StatusOK:
			return refusals
		case r.code == 0: // the refusal came while the body was being sent
		case r.header.Get("Retry-After") == "":
			d.t.Errorf("got %d %s", r.code, r.body)
			return refusals
		}
		refusals++
	}
	d.t.Error("never accepted")
	return refusals
}

func bytesOf(body []byte) func() io.Reader { return func() io.Reader { return bytes.NewReader(body) } }

// underFlood checks that a real incident in a flood's midst alerts, and that memory stays bounded.
func underFlood(t *testing.T, flood func(d *served)) {
	d := serve(t, t.TempDir(), "", "", "GOMEMLIMIT=460MiB") // as the chart sets it under a limit of 512 MiB
	sub := subscribe(t, d.nats)
	var flooding sync.WaitGroup
	flooding.Go(func() { flood(d) })
	for i := range 12 {
		time.Sleep(100 * time.Millisecond)
		d.insist("", bytesOf(batch(podDeletes("real-incident", i, i+1)...)))
	}
	flooding.Wait()
	for rules := map[string]bool{}; !rules["bulk-delete"] || !rules["mass-pod-removal"]; {
		if _, a := nextAlert(t, sub); strings.Contains(a.Summary, "real-incident") {
			rules[a.Rule] = true
		}
	}
	d.awaitMetric("kubewitness_journal_lag_messages", 0)
	peak := d.memory(t, "VmHWM")
	if t.Logf("peak memory %.0f MiB", peak); peak > 512 {
		t.Error("that is over 512 MiB")
	}
}

func TestFloodOfUserAgents(t *testing.T) {
	t.Parallel()
	underFlood(t, func(d *served) {
		agents := quickOrLong(60_000, 1_000_000)
		for n := 0; n < agents; {
			var events []event
			for end := n + 400; n < end; n++ {
				events = append(events, request{user: "flood", agent: fmt.Sprint("agent-", n), resource: "pods", ns: "flood", name: fmt.Sprint("pod-", n)}.event())
			}
			d.insist("", bytesOf(batch(events...)))
		}
		t.Logf("%d user agents", agents)
	})
}

func TestHugeDeleteCollection(t *testing.T) {
	t.Parallel()
	const pods = 100_000
	underFlood(t, func(d *served) {
		whole := string(batch(request{user: "operator", verb: "deletecollection", resource: "pods", ns: "huge", response: `{"kind":"PodList","items":[ITEMS]}`}.event()))
		before, after, _ := strings.Cut(whole, "ITEMS")
		padding := strings.Repeat("x", quickOrLong(300, 1400))
		d.insist("", func() io.Reader {
			var items bytes.Buffer
			for i := range pods {
				fmt.Fprintf(&items, `,{"metadata":{"name":"pod-%d","namespace":"huge","uid":"%036d"},"spec":{"containers":[{"image":"%s"}]},"status":{"phase":"Running"}}`, i, i, padding)
			}
			t.Logf("one event of %d MB", items.Len()/1e6)
			return io.MultiReader(strings.NewReader(before), bytes.NewReader(items.Bytes()[1:]), strings.NewReader(after))
		})
		d.awaitAlert("mass-pod-removal", `"count":100000`)
		testenv.Eventually(t, func() error { return d.get("/api/v1/deletions?name=pod-99999").is(200, `"user":"operator"`) })
	})
}

func TestManyLargePostsAtOnce(t *testing.T) {
	t.Parallel()
	// 100 events of 100 KiB, as an apiserver sends at its truncation limit.
	var events []event
	for i := range 100 {
		events = append(events, request{user: "bulky", resource: "configmaps", ns: "bulky", name: fmt.Sprint("item-", i),
			response: `{"kind":"ConfigMap","metadata":{},"data":{"x":"` + strings.Repeat("x", 100<<10) + `"}}`}.event())
	}
	body := batch(events...)
	underFlood(t, func(d *served) {
		var senders sync.WaitGroup
		var refusals atomic.Int64
		posts := quickOrLong(60, 200)
		for i := range posts {
			senders.Go(func() { refusals.Add(int64(d.insist([]string{"", "/a", "/b"}[i%3], bytesOf(body)))) })
		}
		senders.Wait()
		t.Logf("%d posts of %d MB, with %d refusals", posts, len(body)/1e6, refusals.Load())
	})
}

func TestManyClusters(t *testing.T) {
	t.Parallel()
	d := serve(t, t.TempDir(), "", "")
	clusters := quickOrLong(100, 1000)
	for i := range clusters {
		d.insist(fmt.Sprint("/c", i), bytesOf(batch(podDeletes("eve", 0, 10)...)))
	}
	d.awaitMetric("kubewitness_alerts_firing", float64(2*clusters))
	if *long {
		time.Sleep(5 * time.Second)
		before := d.metric("process_cpu_seconds_total")
		time.Sleep(20 * time.Second)
		t.Logf("%d idle clusters: %.0f MiB, %.1f%% of a core", clusters, d.memory(t, "VmRSS"), (d.metric("process_cpu_seconds_total")-before)*5)
	}
	stopped := time.Now()
	must.Do(d.terminate())
	started := time.Now()
	d.start()
	d.awaitMetric("kubewitness_correlator_active", float64(clusters))
	t.Logf("stopped in %.1fs, and correlating all again in %.1fs", started.Sub(stopped).Seconds(), time.Since(started).Seconds())
	if strings.Contains(d.process.log.String(), "interrupted") {
		t.Error("a cluster was interrupted")
	}
}

func TestSlackDownDelaysNothingElse(t *testing.T) {
	t.Parallel()
	slack := fakeslack.New(t)
	slack.Fail(fakeslack.Fault{Status: http.StatusServiceUnavailable})
	d := serve(t, t.TempDir(), "", "", slack.BotEnv()...)
	sub := subscribe(t, d.nats)
	incidents := quickOrLong(4, 15)
	for i := range incidents {
		user := fmt.Sprint("user-", i, "-")
		d.post(podDeletes(user+"x", 0, 10)...)
		for _, a := nextAlert(t, sub); !strings.Contains(a.Summary, user); {
			_, a = nextAlert(t, sub)
		}
		d.awaitMetric("kubewitness_alerts_total", float64(2*(i+1)))
	}
	testenv.Eventually(t, func() error {
		if d.metric(`kubewitness_sink_deliveries_total{result="retry",sink="slack"}`) == 0 {
			return errors.New("no attempt on Slack yet")
		}
		return nil
	})
	d.kill()
	d.start()
	if n := len(slack.Messages()); n > 0 {
		t.Fatalf("Slack is down, and has %d messages", n)
	}
	slack.Mend()
	testenv.Eventually(t, func() error {
		if n := len(slack.Messages()); n != incidents {
			return fmt.Errorf("%d messages for %d incidents", n, incidents)
		}
		return nil
	})
}
