package sinks_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/internal/testenv/fakeslack"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

func TestBotKeepsOneMessageForAnIncident(t *testing.T) {
	r := newRig(t)
	a := newAlert("eve", alert.Warning)
	b := sibling(a, "mass-pod-removal")
	r.publish(a, b)
	const yaml = bot + "  mentions: ['@here', S123]\n"
	first := r.start(yaml)
	if m := r.message("Warning: eve deleted 10 pods", "`bulk-delete`", "`mass-pod-removal`"); len(m.Pings) > 0 {
		t.Errorf("a warning pinged %v", m.Pings)
	}
	r.publish(counted(a, 30), counted(b, 30))
	m := r.message("eve deleted 30 pods")
	if replies := r.slack.Replies(m); len(replies) > 0 {
		t.Errorf("a count alone made replies: %q", replies)
	}

	first.stop()
	r.publish(escalated(a), escalated(b))
	r.start(yaml)
	reply := r.reply(m, "Escalated, critical: eve deleted 100 pods")
	if !reply.Broadcast || !slices.Equal(reply.Pings, []string{"!here", "!subteam^S123"}) {
		t.Errorf("the escalation has broadcast %v and pings %v", reply.Broadcast, reply.Pings)
	}
	r.publish(resolved(a), resolved(b))
	if reply := r.reply(m, "Resolved: eve deleted 100 pods"); reply.Broadcast {
		t.Error("the end was broadcast")
	}
	r.publish(counted(a, 104)) // a late batch
	r.message("Resolved: eve deleted 104 pods")

	stuck := sibling(a, "namespace-stuck-terminating")
	stuck.Severity, stuck.Summary = alert.Warning, "Namespace shop is stuck"
	r.publish(stuck)
	if reply := r.reply(m, "New warning alert: Namespace shop is stuck"); !reply.Broadcast {
		t.Error("an alert that joined a resolved incident did not notify")
	}
	r.message("Warning: Namespace shop is stuck", "Also in this incident")
	r.expect("🟠 Warning: Namespace shop is stuck")
}

func TestWebhookTellsFiringEscalationAndEnd(t *testing.T) {
	r := newRig(t)
	a := newAlert("eve", alert.Warning)
	b := sibling(a, "mass-pod-removal")
	r.publish(a, b, newAlert("quiet", alert.Info))
	first := r.start(webhook)
	r.message("10 pods")
	r.publish(counted(a, 50), counted(b, 50))
	r.expect("🟠 Warning: eve deleted 10 pods in shop")
	first.stop()
	r.publish(escalated(a), escalated(b))
	r.start(webhook)
	r.message("100 pods")
	r.publish(resolved(counted(a, 120)), resolved(counted(b, 120)))
	r.message("Resolved")
	r.publish(counted(a, 121))
	want := []string{
		"🟠 Warning: eve deleted 10 pods in shop", "🔴 Escalated, critical: eve deleted 100 pods in shop", "✅ Resolved: eve deleted 120 pods in shop",
	}
	r.expect(want...)
	a.Status = alert.Firing
	r.publish(counted(a, 130))
	r.expect(append(want, "🔴 Critical: eve deleted 130 pods in shop")...)
}

func TestRoutes(t *testing.T) {
	r := newRig(t)
	change := func(name string, severity alert.Severity, edit func(*alert.Alert)) *alert.Alert {
		a := newAlert(name, severity)
		edit(a)
		return a
	}
	r.publish(
		newAlert("plain", alert.Critical), newAlert("unwanted", alert.Info),
		change("both", alert.Critical, func(a *alert.Alert) { a.Cluster, a.Namespaces = "prod-1", []string{"other", "pay-eu"} }),
		change("mild", alert.Warning, func(a *alert.Alert) { a.Cluster = "prod-1" }),
		change("chatty", alert.Info, func(a *alert.Alert) { a.Rule = "crd-deleted" }),
	)
	r.start(bot + `  mentions: ['@here']
  routes:
    - {namespaces: [pay-*], channel: '#pay', mentions: [U111]}
    - {clusters: [prod-*], severities: [critical], channel: '#oncall'}
    - {clusters: [prod-1], severities: [critical], channel: '#oncall', mentions: [U222]}
    - {rules: [crd-deleted], severities: [info], webhookURL: {file: hook}}
`)
	var got []string
	for _, m := range r.settled() {
		_, words, _ := strings.Cut(m.Text, ": ")
		got = append(got, fmt.Sprint(m.Channel, " ", strings.Fields(words)[0], " ", m.Pings))
	}
	slices.Sort(got)
	want := []string{"#alerts mild []", "#alerts plain [!here]", "#oncall both [!here @U222]", "#pay both [@U111]", "webhook chatty []"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
	r.message("#pay", "Critical in cluster prod-1: both deleted")
}

func TestStormSendsCriticalFirstAndFoldsTheRest(t *testing.T) {
	r := newRig(t)
	var all []*alert.Alert
	for i := range 500 {
		severity := alert.Warning
		if i%100 == 99 {
			severity = alert.Critical
		}
		all = append(all, newAlert(fmt.Sprint("user", i), severity))
	}
	// Slack is down while the storm is read, so that the order does not hang on this machine's speed.
	r.slack.Fail(fakeslack.Fault{Error: "ratelimited"})
	r.publish(all...)
	first := r.start(bot)
	r.eventually(func() error {
		consumer, err := r.js.Consumer(t.Context(), stream, "sink-slack")
		if err == nil && consumer.CachedInfo().AckFloor.Stream < 500 {
			err = fmt.Errorf("read up to %d", consumer.CachedInfo().AckFloor.Stream)
		}
		return err
	})
	first.stop()
	r.slack.Mend()
	second := r.start(bot)
	r.eventually(func() error {
		if n := len(r.slack.Messages()); n < 5 {
			return fmt.Errorf("%d messages", n)
		}
		return nil
	})
	r.slack.Fail(fakeslack.Fault{Method: "chat.postMessage", Times: 1, Status: 502, Late: true})
	r.message("Digest: 495 incidents", "495 × `bulk-delete`", "And 465 more")
	second.kill()
	r.start(bot)
	r.publish(escalated(all[0]), resolved(all[1]))
	r.message("Critical: user0 deleted 100 pods")
	r.logged("alert resolved", "user1 ")
	r.metricIs(0, "sink_pending_alerts", "slack")
	messages := r.slack.Messages()
	if len(messages) != 7 {
		t.Fatalf("%d messages, want 5 critical, a digest and an escalation: %q", len(messages), messages)
	}
	for i, m := range messages[:5] {
		if !strings.Contains(m.Text, "Critical") {
			t.Errorf("message %d is %q", i, m.Text)
		}
	}
}

func TestSilencedAlertWaitsForTheSilenceToEnd(t *testing.T) {
	r := newRig(t)
	remove := r.silence(silence.Matchers{Users: []string{"ci-*"}})
	lasting, brief := newAlert("ci-lasting", alert.Critical), newAlert("ci-brief", alert.Critical)
	r.publish(lasting, brief)
	r.publish(resolved(brief))
	r.start(bot)
	r.expect()
	r.logged("alert firing", "ci-lasting", "silence=")
	remove()
	r.expect("🔴 Critical: ci-lasting deleted 10 pods in shop")
}

func (r *rig) press(m fakeslack.Message, label, member string) {
	r.Helper()
	r.eventually(func() error { return r.slack.Press(m, label, member) })
}

func TestAcknowledgementLastsUntilEscalation(t *testing.T) {
	r := newRig(t)
	const yaml = buttons + "  allowedUsers: [U111]\n"
	first := r.start(yaml)
	a := newAlert("eve", alert.Warning)
	r.publish(a)
	m := r.message("[Acknowledge] [Silence for an hour] [Silence for a day] [Mark as expected]")
	r.press(m, "Acknowledge", "U999")
	if refusal := r.await(r.slack.Ephemeral, []string{"slack.allowedUsers"}); refusal.OnlyFor != "U999" {
		t.Errorf("the refusal went to %q", refusal.OnlyFor)
	}
	r.slack.Disconnect()
	r.press(m, "Acknowledge", "U111")
	r.message("Acknowledged by <@U111>")
	r.reply(m, "<@U111> acknowledged")

	first.stop()
	r.start(yaml)
	r.publish(counted(a, 20))
	r.message("20 pods", "Acknowledged by <@U111>")
	r.publish(escalated(a))
	if m := r.message("100 pods", "[Acknowledge]"); strings.Contains(m.String(), "Acknowledged") {
		t.Errorf("the acknowledgement outlived an escalation:\n%s", m)
	}
}

func TestAButtonWorksBeforeSlackHasAnswered(t *testing.T) {
	r := newRig(t)
	r.slack.Fail(fakeslack.Fault{Method: post, Times: 1, Hang: true, Late: true})
	r.start(buttons)
	r.publish(newAlert("eve", alert.Warning))
	m := r.message("[Acknowledge]")
	r.press(m, "Acknowledge", "U111")
	r.message("Acknowledged by <@U111>")
	r.reply(m, "<@U111> acknowledged")
}

func TestSilenceAndExpectedButtons(t *testing.T) {
	r := newRig(t)
	r.start(buttons)
	a := newAlert("ev*", alert.Warning)
	r.publish(a)
	m := r.message("ev* deleted")
	r.press(m, "Mark as expected", "U111")
	r.reply(m, alert.ExceptionsYAML([]alert.Exception{*a.Exception}))
	r.press(m, "Silence for an hour", "U222")
	r.message("Marked as expected by <@U111>", "Silenced by <@U222>")
	hour := *a
	r.silences.Mark(&hour)
	r.press(m, "Silence for a day", "U333")
	r.message("Silenced by <@U333>")
	day := *a
	r.silences.Mark(&day)
	if more := day.Silenced.Until.Sub(hour.Silenced.Until).Hours(); more < 23 || more > 24 || day.Silenced.Author != "slack:U333 member" {
		t.Errorf("the silences are %+v and %+v", hour.Silenced, day.Silenced)
	}

	again := newAlert("ev*", alert.Warning)
	again.ID, again.Incident = "again", "again"
	r.publish(again, newAlert("eve", alert.Warning))
	r.expect("🟠 Warning: ev* deleted 10 pods in shop", "🟠 Warning: eve deleted 10 pods in shop")
	r.publish(escalated(a))
	r.reply(m, "Escalated, critical") // a warning's silence hides nothing worse
}
