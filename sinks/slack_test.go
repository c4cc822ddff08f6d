package sinks_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/testenv/fakeslack"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

func TestBotKeepsOneMessageForAnIncident(t *testing.T) {
	r := newRig(t)
	inc := newIncident("eve", alert.Warning)
	r.publish(newAlert("eve", alert.Warning))
	r.revise(inc)
	const yaml = bot + "  mentions: ['@here', S123]\nadmin: {publicURL: 'https://witness.example/'}\n"
	first := r.start(yaml)
	m := r.message("Warning: eve deleted 10 secrets", "<https://witness.example/incidents/incident-eve|")
	if len(m.Pings) > 0 {
		t.Errorf("a warning pinged %v", m.Pings)
	}
	r.revise(grown(inc, 30))
	r.message("eve deleted 30 secrets")
	if replies := r.slack.Replies(m); len(replies) > 0 {
		t.Errorf("a count alone made replies: %q", replies)
	}

	first.stop()
	inc.Stuck = []incident.Stuck{{Resource: "namespaces", Name: "pay"}}
	r.revise(worsened(inc))
	r.start(yaml)
	reply := r.reply(m, "Escalated, critical: eve deleted 100 secrets", "namespace pay")
	if !reply.Broadcast || !slices.Equal(reply.Pings, []string{"!here", "!subteam^S123"}) {
		t.Errorf("the escalation has broadcast %v and pings %v", reply.Broadcast, reply.Pings)
	}
	r.revise(stopped(inc))
	if r.reply(m, "🔴 Stopped, 3 of 100 still gone: eve").Broadcast {
		t.Error("the stop was broadcast")
	}
	if m := r.message("Stopped, 3 of 100 still gone", "Still gone: 3 secrets"); strings.Contains(m.String(), "✅") {
		t.Errorf("it is green while things are gone:\n%s", m)
	}
	r.revise(recovered(inc))
	r.reply(m, "✅ Recovered: eve")
	r.expect("✅ Recovered: eve deleted 100 secrets in shop")
	inc.State = incident.Ongoing
	r.revise(grown(inc, 120))
	if !r.reply(m, "🔴 Begun again, critical: eve deleted 120").Broadcast {
		t.Error("an incident that began again notified nobody")
	}
}

func TestEditKeepsTheMentions(t *testing.T) {
	r := newRig(t)
	r.start(bot + "  mentions: ['@here']\n")
	inc := newIncident("eve", alert.Critical)
	r.revise(inc)
	r.message("10 secrets", "<!here>")
	r.revise(stopped(inc))
	r.message("Stopped", "<!here>")
}

func TestIncomingWebhookTellsNewsAndEachEnd(t *testing.T) {
	r := newRig(t)
	inc := newIncident("eve", alert.Warning)
	r.revise(inc, newIncident("quiet", alert.Info))
	first := r.start(webhook)
	r.message("10 secrets")
	r.revise(grown(inc, 50))
	r.expect("🟠 Warning: eve deleted 10 secrets in shop")
	first.stop()
	r.revise(worsened(inc))
	r.start(webhook)
	r.message("100 secrets")
	r.revise(stopped(inc))
	r.message("Stopped")
	inc.State = incident.Ongoing
	r.revise(inc)
	r.settled()
	r.revise(stopped(inc)) // A second stop is not told.
	r.settled()
	r.revise(recovered(inc))
	r.message("Recovered")
	r.expect("🟠 Warning: eve deleted 10 secrets in shop", "🔴 Escalated, critical: eve deleted 100 secrets in shop",
		"🔴 Stopped, 3 of 100 still gone: eve deleted 100 secrets in shop", "✅ Recovered: eve deleted 100 secrets in shop")
}

func TestMergedIncidentPointsToTheOtherAndHandsItsChannelOver(t *testing.T) {
	r := newRig(t)
	r.start(buttons + "  routes: [{namespaces: gitops, channel: '#gitops'}]\nadmin: {publicURL: 'https://witness.example'}\n")
	first, second := newIncident("argo", alert.Warning), newIncident("ann", alert.Warning)
	first.Namespaces = []string{"gitops"}
	r.revise(first)
	r.message("#gitops", "argo deleted")
	r.revise(merged(first, second), second)
	m := r.message("➡️ Merged: argo", "part of: ann deleted 10 secrets", "<https://witness.example/incidents/incident-ann|")
	if strings.Contains(m.String(), "[Acknowledge]") || strings.Contains(m.String(), "✅") {
		t.Errorf("a merged incident has buttons, or is green:\n%s", m)
	}
	r.message("#alerts", "Warning: ann")
	r.message("#gitops", "Warning: ann")
}

func TestRoutes(t *testing.T) {
	r := newRig(t)
	change := func(name string, severity alert.Severity, edit func(*incident.Incident)) *incident.Incident {
		inc := newIncident(name, severity)
		edit(inc)
		return inc
	}
	owned := func(inc *incident.Incident) {
		inc.Namespaces = []string{"db", "shop"}
		inc.NamespaceMetadata = map[string]alert.NamespaceMetadata{
			"db":   {Labels: map[string]string{"team": "data", "env": "dev"}, Annotations: map[string]string{"owner": "ann"}},
			"shop": {Labels: map[string]string{"team": "retail", "env": "prod"}},
		}
	}
	r.revise(
		newIncident("plain", alert.Critical), newIncident("unwanted", alert.Info), change("owned", alert.Warning, owned),
		change("both", alert.Critical, func(inc *incident.Incident) { inc.Cluster, inc.Namespaces = "prod-1", []string{"other", "pay-eu"} }),
		change("mild", alert.Warning, func(inc *incident.Incident) { inc.Cluster = "prod-1" }),
		change("chatty", alert.Info, func(inc *incident.Incident) { inc.Rules = []string{"crd-deleted"} }),
		change("mixed", alert.Warning, func(inc *incident.Incident) { inc.Rules = []string{"bulk-delete", "crd-deleted"} }),
	)
	r.start(bot + `  mentions: ['@here']
  routes:
    - {namespaces: [pay-*], channel: '#pay', mentions: [U111]}
    - {clusters: [prod-*], severities: [critical], channel: '#oncall'}
    - {clusters: [prod-1], severities: [critical], channel: '#oncall', mentions: [U222]}
    - {rules: [crd-deleted], severities: [info, warning], webhookURL: {file: hook}}
    - {namespaceLabels: {team: ret*, env: prod}, channel: '#retail'}
    - {namespaceLabels: {team: data, env: prod}, channel: '#data-prod'}
    - {namespaceAnnotations: {owner: ann}, channel: '#ann'}
rules: {namespaceAnnotations: owner}
`)
	var got []string
	for _, m := range r.settled() {
		_, words, _ := strings.Cut(m.Text, ": ")
		got = append(got, fmt.Sprint(m.Channel, " ", strings.Fields(words)[0], " ", m.Pings))
	}
	slices.Sort(got)
	want := []string{
		"#alerts mild []", "#alerts mixed []", "#alerts plain [!here]", "#ann owned []", "#oncall both [!here @U222]",
		"#pay both [@U111]", "#retail owned []", "webhook chatty []", "webhook mixed []",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
	r.message("#pay", "Critical in cluster prod-1: both deleted")
}

func TestNewRouteIsToldOfWhatIsOngoingAndNothingTwice(t *testing.T) {
	r := newRig(t)
	r.start(bot)
	ongoing, over := newIncident("ann", alert.Warning), stopped(newIncident("bob", alert.Warning))
	r.revise(ongoing, over)
	r.settled()
	r.reload(bot + "  routes: [{severities: warning, channel: '#shop'}]\n")
	r.message("#shop", "ann")
	r.revise(recovered(ongoing), recovered(over))
	r.message("#alerts", "Recovered: ann")
	r.message("#alerts", "Recovered: bob")
	r.message("#shop", "Recovered: ann")
	if messages := r.settled(); len(messages) != 3 {
		t.Errorf("messages: %q", messages)
	}
}

// storeWhileSlackIsDown has the sink read a storm before it can send any of it, so that the order of
// the messages does not hang on this machine's speed.
func (r *rig) storeWhileSlackIsDown(storm []*incident.Incident) {
	r.slack.Fail(fakeslack.Fault{Error: "ratelimited"})
	r.revise(storm...)
	reader := r.start(bot)
	r.eventually(func() error {
		consumer, err := r.js.Consumer(r.Context(), incidentStream, "sink-slack")
		if err == nil && consumer.CachedInfo().AckFloor.Stream < uint64(len(storm)) {
			err = fmt.Errorf("read up to %d", consumer.CachedInfo().AckFloor.Stream)
		}
		return err
	})
	reader.stop()
	r.slack.Mend()
}

func (r *rig) awaitMessages(n int) []fakeslack.Message {
	r.eventually(func() error {
		if got := len(r.slack.Messages()); got < n {
			return fmt.Errorf("%d messages, want %d", got, n)
		}
		return nil
	})
	return r.slack.Messages()
}

func TestStormSendsCriticalFirstAndFoldsTheRest(t *testing.T) {
	r := newRig(t)
	var all []*incident.Incident
	for i := range 200 {
		severity := alert.Warning
		if i%40 == 39 {
			severity = alert.Critical
		}
		all = append(all, newIncident(fmt.Sprint("user", i), severity))
	}
	r.storeWhileSlackIsDown(all)
	first := r.start(bot)
	r.awaitMessages(5)
	r.slack.Fail(fakeslack.Fault{Method: post, Times: 1, Status: 502, Late: true})
	r.message("Digest: 195 incidents", "195 × `bulk-delete`", "And 165 more")
	first.kill()
	r.start(bot)
	r.revise(worsened(all[0]), recovered(all[1]))
	r.message("Escalated, critical: user0 deleted 100 secrets")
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

func TestStormInOneClusterStarvesNoOther(t *testing.T) {
	r := newRig(t)
	var storm []*incident.Incident
	for i := range 50 {
		inc := newIncident(fmt.Sprint("user", i), alert.Critical)
		inc.Cluster, storm = "noisy", append(storm, inc)
	}
	r.storeWhileSlackIsDown(append(storm, newIncident("victim", alert.Warning)))
	r.start(bot)
	if first := r.awaitMessages(3)[:3]; !strings.Contains(fmt.Sprint(first), "victim") {
		t.Errorf("the quiet cluster's incident is not among the first three: %q", first)
	}
}

func TestSilencedIncidentWaitsForTheSilenceToEnd(t *testing.T) {
	r := newRig(t)
	remove := r.silence(silence.Matchers{Users: []string{"ci-*"}})
	lasting, brief := newIncident("ci-lasting", alert.Critical), newIncident("ci-brief", alert.Critical)
	r.revise(lasting, brief)
	r.revise(stopped(brief))
	r.start(bot)
	r.expect()
	remove()
	r.message("ci-lasting")
	r.revise(recovered(brief))
	r.expect("🔴 Critical: ci-lasting deleted 10 secrets in shop")
}

func (r *rig) press(m fakeslack.Message, label, member string) {
	r.Helper()
	r.eventually(func() error { return r.slack.Press(m, label, member) })
}

func TestAcknowledgeAndCloseGoOnTheRecord(t *testing.T) {
	r := newRig(t)
	r.start(buttons + "  allowedUsers: [U111]\n")
	r.revise(stopped(newIncident("eve", alert.Warning)))
	m := r.message("[Acknowledge] [Hold for 30 minutes] [Close…] [Mark as expected] [Silence for an hour] [Silence for a day]")
	r.press(m, "Acknowledge", "U999")
	if refusal := r.await(r.slack.Ephemeral, []string{"slack.allowedUsers"}); refusal.OnlyFor != "U999" {
		t.Errorf("the refusal went to %q", refusal.OnlyFor)
	}
	r.slack.Disconnect()
	r.press(m, "Acknowledge", "U111")
	r.message("Acknowledged by <@U111>")
	r.reply(m, "<@U111> acknowledged")

	r.press(m, "Close…", "U111")
	r.eventually(func() error { return r.slack.Submit("U111", "Restored, <!channel>") })
	r.reply(m, "<@U111> closed this: Restored")
	m = r.message("⚪ Closed, 3 of 10 still gone", "Closed by <@U111>", "Restored")
	if !slices.Equal(m.Pings, []string{"@U111"}) || strings.Contains(m.String(), "[Close…]") {
		t.Errorf("the closed incident pings %q:\n%s", m.Pings, m)
	}
	const want = "acknowledge incident-eve by slack:U111 member via slack: \nclose incident-eve by slack:U111 member via slack: Restored, <!channel>\n"
	if got := r.record.log.String(); got != want {
		t.Errorf("the action log is:\n%s", got)
	}
}

func TestActionFromElsewhereShowsInSlack(t *testing.T) {
	r := newRig(t)
	r.start(bot)
	r.revise(newIncident("eve", alert.Warning))
	m := r.message("eve")
	if _, err := r.record.Act(t.Context(), "incident-eve", incident.Acknowledge, incident.Mark{By: "oncall", Claimed: "ann", Via: "cli"}); err != nil {
		t.Fatal(err)
	}
	r.message("Acknowledged by `oncall`")
	r.reply(m, "oncall acknowledged this.")
}

func TestAButtonWorksBeforeSlackHasAnswered(t *testing.T) {
	r := newRig(t)
	r.slack.Fail(fakeslack.Fault{Method: post, Times: 1, Hang: true, Late: true})
	r.start(buttons)
	r.revise(newIncident("eve", alert.Warning))
	m := r.message("[Acknowledge]")
	r.press(m, "Acknowledge", "U111")
	r.message("Acknowledged by <@U111>")
	r.reply(m, "<@U111> acknowledged")
}

func TestSilenceAndExpectedButtons(t *testing.T) {
	r := newRig(t)
	r.start(buttons)
	a, inc := newAlert("ev*", alert.Warning), newIncident("ev*", alert.Warning)
	r.publish(a)
	r.revise(stopped(inc))
	m := r.message("ev* deleted 10 secrets", "ev* deleted 10 pods")
	r.press(m, "Mark as expected", "U111")
	r.reply(m, alert.ExceptionsYAML([]alert.Exception{*a.Exception}))
	r.recorded("expected incident-ev* by slack:U111 member via slack")
	r.press(m, "Silence for an hour", "U222")
	r.message("Marked as expected by <@U111>", "Silenced by <@U222>")
	r.recorded("silence added cluster=default rule=bulk-delete severity=info,warning namespace=shop user=ev* by slack:U222 member via slack, claiming \n")
	hour := *a
	r.silences.Mark(&hour)
	r.press(m, "Silence for a day", "U333")
	r.message("Silenced by <@U333>")
	day := *a
	r.silences.Mark(&day)
	if more := day.Silenced.Until.Sub(hour.Silenced.Until).Hours(); more < 23 || more > 24 {
		t.Errorf("the silences are %+v and %+v", hour.Silenced, day.Silenced)
	}

	again := newIncident("ev*", alert.Warning)
	again.ID = "again"
	r.revise(again, newIncident("eve", alert.Warning))
	r.expect("🟠 Stopped, 3 of 10 still gone: ev* deleted 10 secrets in shop", "🟠 Warning: eve deleted 10 secrets in shop")
	r.revise(worsened(inc))
	r.reply(m, "Escalated, critical") // A warning's silence hides nothing worse.
}

func TestASummaryKeepsItsMarksOverARestart(t *testing.T) {
	r := newRig(t)
	a := newAlert("eve", alert.Warning)
	r.publish(a, sibling(a, "mass-pod-removal"))
	first := r.start(buttons)
	m := r.message("Warning: eve deleted 10 pods", "`bulk-delete`", "`mass-pod-removal`")
	r.press(m, "Acknowledge", "U111")
	r.reply(m, "<@U111> acknowledged")

	first.stop()
	r.start(buttons)
	r.publish(counted(a, 20))
	r.message("20 pods", "Acknowledged by <@U111>")
}

func TestAlertWhoseIncidentIsLostIsStillTold(t *testing.T) {
	r := newRig(t)
	r.start(bot)
	r.publish(newAlert("eve", alert.Warning))
	r.message("eve deleted 10 pods", "kubewitness alerts id-eve")
	r.revise(newIncident("eve", alert.Warning))
	r.message("eve deleted 10 secrets")
	r.expect("🟠 Warning: eve deleted 10 secrets in shop")
}

// week answers the two questions that the weekly review asks.
type week struct {
	lookup.Reader
	incidents []incident.Incident
}

func (w week) Incidents(context.Context, lookup.IncidentQuery) (lookup.IncidentList, error) {
	return lookup.IncidentList{Incidents: w.incidents}, nil
}

func (week) Actions(context.Context, actions.Query) (actions.List, error) {
	return actions.List{Actions: []actions.Entry{{Action: actions.SilenceRemoved}, {Action: actions.SilenceAdded}}}, nil
}

func TestWeeklyReviewIsPostedOnceWhenItHasFallenDue(t *testing.T) {
	r := newRig(t)
	taken, routine := newIncident("ann", alert.Critical), newIncident("cron", alert.Info)
	taken.Acknowledged, routine.Routine = &incident.Mark{By: "oncall", Time: taken.StartsAt.Add(4 * time.Minute)}, true
	warned := newIncident("pruner", alert.Info)
	warned.Rules = []string{"guard-would-refuse"}
	r.daemon.Reader = week{incidents: []incident.Incident{*warned, *taken, *routine, *stopped(newIncident("<!channel>", alert.Warning))}}
	r.fill("kubewitness-slack-review", fmt.Sprintf(`{"last":{"format":1,"record":{"until":%q}}}`, time.Now().AddDate(0, 0, -8).Format(time.RFC3339)))
	const yaml = bot + "  weeklyReview: {channel: '#security'}\n"
	first := r.start(yaml)
	m := r.message("#security", "4 incidents, of which nobody looked at 1", "Taken by someone: 1, usually after 4m", "Learned as routine: 1",
		"Silences: 1 added, 1 removed, 0 expired", "<!channel> deleted 10", "(oncall, after 4m)", "the guard would have refused these*\n🔵 Info: pruner deleted")
	if len(m.Pings) > 0 {
		t.Errorf("the review pings %q", m.Pings)
	}
	r.metricIs(1, "sink_deliveries_total", "slack-review", "sent")
	first.stop()
	r.start(yaml)
	if messages := r.settled(); len(messages) != 1 {
		t.Errorf("messages: %q", messages)
	}
}
