package sinks_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/fakeslack"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

const post = "chat.postMessage"

func TestBotPostsOnceWhateverFails(t *testing.T) {
	t.Parallel()
	for name, faults := range map[string][]fakeslack.Fault{
		"429":                 {{Method: post, Times: 1, Status: 429, RetryAfter: 3}},
		"5xx":                 {{Method: post, Times: 1, Status: 503}},
		"hang":                {{Method: post, Times: 1, Hang: true}},
		"posted, then hang":   {{Method: post, Times: 1, Hang: true, Late: true}},
		"posted, then fatal":  {{Method: post, Times: 1, Error: "fatal_error", Late: true}},
		"history is down too": {{Method: post, Times: 1, Status: 500, Late: true}, {Method: "conversations.history", Times: 2, Status: 503}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.slack.Fail(faults...)
			r.start(bot)
			a := newIncident("eve", alert.Warning)
			r.revise(a)
			r.message("eve deleted 10")
			r.revise(recovered(grown(a, 12)))
			r.message("Recovered: eve deleted 12")
			r.expect("✅ Recovered: eve deleted 12 secrets in shop")
			if r.metric("sink_deliveries_total", "slack", "retry") < 1 {
				t.Error("no retry was counted")
			}
		})
	}
}

func TestCrashDuringAPostOrAReplyRepeatsNeither(t *testing.T) {
	r := newRig(t)
	a := newIncident("eve", alert.Warning)
	r.slack.Fail(fakeslack.Fault{Method: post, Times: 1, Hang: true, Late: true})
	first := r.start(bot)
	r.revise(a)
	m := r.message("eve")
	first.kill()
	second := r.start(bot)
	r.revise(grown(a, 11))
	r.message("eve deleted 11")

	r.slack.Fail(fakeslack.Fault{Method: post, Times: 1, Hang: true, Late: true})
	r.revise(worsened(a))
	r.reply(m, "Escalated")
	second.kill()
	r.start(bot)
	r.message("eve deleted 100")
	r.expect("🔴 Critical: eve deleted 100 secrets in shop")
	if replies := r.slack.Replies(m); len(replies) != 1 {
		t.Errorf("replies: %q", replies)
	}
}

func TestBotThatMayNotReadHistoryStillDelivers(t *testing.T) {
	r := newRig(t)
	r.slack.Fail(fakeslack.Fault{Method: post, Times: 1, Status: 500}, fakeslack.Fault{Method: "conversations.history", Error: "missing_scope"})
	r.start(bot)
	r.revise(newIncident("eve", alert.Warning))
	r.message("eve")
	r.logged("may appear twice", "missing_scope")
}

func TestBotWhoseHistoryIsBrokenStillDelivers(t *testing.T) {
	for _, status := range []int{200, 500, 501} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			r := newRig(t)
			r.slack.Fail(fakeslack.Fault{Method: post, Times: 1, Status: 500}, fakeslack.Fault{Method: "conversations.history", Status: status})
			r.start(bot)
			r.revise(newIncident("eve", alert.Warning))
			r.message("eve")
		})
	}
}

func TestRateLimitOnTheHistoryHoldsBackNoOtherIncident(t *testing.T) {
	r := newRig(t)
	r.slack.Fail(fakeslack.Fault{Method: post, Times: 1, Status: 500}, fakeslack.Fault{Method: "conversations.history", Status: 429, RetryAfter: 600})
	r.start(bot)
	r.revise(newIncident("ann", alert.Critical))
	r.called("conversations.history", 1)
	r.revise(newIncident("bob", alert.Warning))
	r.message("bob")
}

func TestWebhookIsAtLeastOnce(t *testing.T) {
	r := newRig(t)
	r.slack.Fail(fakeslack.Fault{Times: 1, Status: 429, RetryAfter: 3}, fakeslack.Fault{Times: 1, Hang: true, Late: true})
	r.start(webhook)
	r.revise(newIncident("eve", alert.Critical))
	r.expect("🔴 Critical: eve deleted 10 secrets in shop", "🔴 Critical: eve deleted 10 secrets in shop")
}

func TestOutageLosesNothingAndDelaysNoOtherSink(t *testing.T) {
	r := newRig(t)
	r.slack.Fail(fakeslack.Fault{Status: 503})
	first := r.start(webhook)
	a, b := newIncident("ann", alert.Warning), newIncident("bob", alert.Critical)
	r.revise(a, b)
	r.metricIs(1, "sink_failing", "slack", "hook")
	// Once dan's incident counts as pending, the outbox has also stored the revision before it.
	r.revise(recovered(grown(a, 40)), newIncident("dan", alert.Warning))
	r.publish(newAlert("cat", alert.Info))
	r.logged("alert firing", "cat deleted")
	r.metricIs(3, "sink_pending_alerts", "slack")
	first.kill()
	r.slack.Mend()
	r.start(webhook)
	r.message("ann")
	r.message("bob")
	r.message("dan")
	r.expect("🔴 Critical: bob deleted 10 secrets in shop", "✅ Recovered: ann deleted 40 secrets in shop", "🟠 Warning: dan deleted 10 secrets in shop")
	r.metricIs(0, "sink_failing", "slack", "hook")
}

func TestPermanentErrorShowsOnceAndBlocksNoOtherRoute(t *testing.T) {
	r := newRig(t)
	r.slack.Fail(fakeslack.Fault{Channel: "#typo", Error: "channel_not_found"})
	const routes = bot + "  routes: [{severities: critical, channel: '%s'}]\n"
	r.start(fmt.Sprintf(routes, "#typo"))
	a := newIncident("ann", alert.Critical)
	r.revise(a, newIncident("bob", alert.Warning))
	r.revise(recovered(a))
	r.message("#alerts", "bob")
	r.called(post, 4)
	r.metricIs(1, "sink_failing", "#typo")
	r.metricIs(0, "sink_failing", "#alerts")
	if n := strings.Count(r.log.String(), "channel_not_found"); n != 1 || r.metric("sink_deliveries_total", "slack", "permanent") < 2 {
		t.Errorf("the error was logged %d times, or not counted", n)
	}
	r.reload(fmt.Sprintf(routes, "#oncall"))
	r.message("#oncall", "Recovered: ann")
}

func TestMendedTokensNeedNoRestart(t *testing.T) {
	r := newRig(t)
	r.write("bot", "xoxb-revoked")
	r.write("app", "xapp-revoked")
	r.start(buttons)
	r.revise(newIncident("eve", alert.Warning))
	r.logged("level=ERROR", "alerts are kept", "invalid_auth")
	r.metricIs(1, "sink_failing", "buttons")
	r.write("bot", fakeslack.BotToken)
	r.write("app", fakeslack.AppToken)
	r.press(r.message("eve"), "Acknowledge", "U111")
	r.message("Acknowledged")
	r.metricIs(0, "sink_failing", "buttons")
}

func TestRefusedOrDeletedMessageBlocksNothing(t *testing.T) {
	r := newRig(t)
	r.slack.Fail(fakeslack.Fault{Method: post, Times: 3, Error: "invalid_blocks"})
	r.start(bot)
	r.revise(newIncident("ann", alert.Critical))
	r.metricIs(1, "sink_deliveries_total", "slack", "dropped")
	a := newIncident("bob", alert.Warning)
	r.revise(a)
	m := r.message("bob")
	if m.String() != m.Text {
		t.Errorf("want the first line alone, got:\n%s", m)
	}
	r.slack.Delete(m)
	r.revise(grown(a, 20))
	r.called("chat.update", 1)
	r.revise(worsened(a))
	r.expect("🔴 Escalated, critical: bob deleted 100 secrets in shop")
}

func TestLockedThreadBlocksNothingAndLosesNoNews(t *testing.T) {
	t.Parallel()
	for _, code := range []string{"restricted_action_thread_locked", "a_code_that_slack_adds_next_year"} {
		t.Run(code, func(t *testing.T) {
			r := newRig(t)
			r.start(bot)
			a := newIncident("ann", alert.Warning)
			r.revise(a)
			m := r.message("ann")
			r.slack.Fail(fakeslack.Fault{Method: post, Message: m.TS, Error: code})
			r.revise(stopped(a))
			r.message("Stopped, 3 of 10 still gone: ann") // Its note is refused, and the edits go on.
			r.called(post, 2)
			r.revise(worsened(a), newIncident("bob", alert.Warning))
			r.message("Escalated, critical: ann")
			r.expect("🟠 Stopped, 3 of 10 still gone: ann deleted 10 secrets in shop",
				"🔴 Escalated, critical: ann deleted 100 secrets in shop", "🟠 Warning: bob deleted 10 secrets in shop")
			r.metricIs(0, "sink_failing", "#alerts")
		})
	}
}

func TestMessageThatSlackAlwaysFailsOnBlocksNoOther(t *testing.T) {
	r := newRig(t)
	r.start(bot)
	a := newIncident("ann", alert.Critical)
	r.revise(a)
	r.slack.Fail(fakeslack.Fault{Message: r.message("ann").TS, Status: 500})
	r.revise(worsened(a))
	r.metricIs(1, "sink_failing", "#alerts")
	for _, name := range []string{"bob", "cat"} {
		r.revise(newIncident(name, alert.Warning))
		r.message(name)
	}
	r.slack.Mend()
	r.reply(r.message("ann"), "Escalated")
}

func TestMessageThatIsNoRevisionIsSkipped(t *testing.T) {
	r := newRig(t)
	_, err := r.js.Publish(t.Context(), "incidents", []byte(`{"schema":`))
	must.OK(t, err)
	r.start(bot)
	r.expect()
	r.metricIs(1, "sink_deliveries_total", "slack", "dropped")
}

// freeAddress is for a NATS server that must know its port beforehand. It picks below the range
// that the kernel hands out, where another test's server could take the port first.
func freeAddress(t *testing.T) (address *net.TCPAddr) {
	testenv.Eventually(t, func() error {
		address = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 20000 + rand.N(10000)}
		l, err := net.ListenTCP("tcp", address)
		if err != nil {
			return err
		}
		return l.Close()
	})
	return address
}

// Two replicas deliver at once, as when one has lost its lease and does not know it yet.
func TestOverlappingReplicasOnAClusterPostOnce(t *testing.T) {
	t.Parallel()
	var routes []*url.URL
	var ports []int
	for range 3 {
		address := freeAddress(t)
		routes, ports = append(routes, &url.URL{Scheme: "nats", Host: address.String()}), append(ports, address.Port)
	}
	var nodes []*server.Server
	var addresses []string
	for i, port := range ports {
		node := startNATS(t, &server.Options{ServerName: fmt.Sprint("n", i), Routes: routes, Cluster: server.ClusterOpts{Name: "c", Host: "127.0.0.1", Port: port}})
		nodes, addresses = append(nodes, node), append(addresses, node.ClientURL())
	}
	r := rigOn(t, strings.Join(addresses, ","), 3)
	// Each replica keeps its own pace, so the incidents are spread over channels.
	yaml, names := bot+"  routes:\n", []string{"ann", "bob", "cat", "dan"}
	for _, name := range names {
		yaml += fmt.Sprintf("    - {rules: %s, channel: '#%[1]s'}\n", name)
	}
	former := r.start(yaml)
	r.start(yaml)
	var all []*incident.Incident
	for _, name := range names {
		a := newIncident(name, alert.Warning)
		a.Rules, all = []string{name}, append(all, a)
	}
	r.revise(all...)
	r.logged("stored state must be read again")
	r.message("deleted")
	former.stop()
	nodes[0].Shutdown()
	for _, a := range all {
		r.revise(recovered(grown(a, 15)))
	}
	for _, name := range names {
		r.message("Recovered: " + name + " deleted 15")
	}
	if messages := r.slack.Messages(); len(messages) != len(names) {
		t.Errorf("messages: %q", messages)
	}
}

func TestDeliveryOutlivesNATS(t *testing.T) {
	t.Parallel()
	for name, keepsData := range map[string]bool{"restarted": true, "wiped": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := server.Options{Port: freeAddress(t).Port, StoreDir: t.TempDir()}
			first := startNATS(t, o.Clone())
			r := rigOn(t, first.ClientURL(), 1)
			r.start(webhook)
			r.expect()
			first.Shutdown()
			first.WaitForShutdown()
			if !keepsData {
				o.StoreDir = t.TempDir()
			}
			startNATS(t, o.Clone())
			r.createStreams()
			r.revise(newIncident("eve", alert.Warning))
			r.publish(newAlert("cat", alert.Info))
			r.logged("alert firing", "cat")
			r.expect("🟠 Warning: eve deleted 10 secrets in shop")
			r.silence(silence.Matchers{Users: []string{"bob"}})
			r.eventually(func() error {
				a := newIncident("bob", alert.Warning)
				if r.silences.MarkIncident(a); a.Silenced == nil {
					return errors.New("a new silence has no effect")
				}
				return nil
			})
		})
	}
}

func TestSendTest(t *testing.T) {
	r := newRig(t)
	r.slack.Fail(fakeslack.Fault{Channel: "#private", Error: "not_in_channel"})
	dead := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer dead.Close()
	r.write("dead", dead.URL+"/services/fake-webhook-secret")
	var out strings.Builder
	err := sinks.SendTest(t.Context(), r.config(buttons+"  routes: [{channel: '#private'}, {webhookURL: {file: hook}}, {webhookURL: {file: dead}}]\n"), &out)
	if err == nil || err.Error() != "2 of 5 tests failed" {
		t.Errorf("error: %v", err)
	}
	if !testenv.ContainsAll(out.String(), "ok    slack #alerts: sent a test message and read it back", "FAIL  slack #private: not_in_channel: invite the app",
		"hook: sent a test message", "FAIL  slack "+r.dir+"/dead: ", "ok    slack buttons") || strings.Contains(out.String(), "secret") {
		t.Errorf("output:\n%s", &out)
	}
	if messages := r.slack.Messages(); len(messages) != 2 {
		t.Errorf("messages: %q", messages)
	}
}
