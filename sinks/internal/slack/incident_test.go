package slack

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/internal/testenv/fakeslack"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
)

func admit(inc *incident, a *alert.Alert, now time.Time) *post {
	if inc.Posts == nil {
		inc.Alerts, inc.Posts = map[string]*alert.Alert{}, map[string]*post{"c": {Alerts: map[string]*seen{}}}
	}
	p := inc.Posts["c"]
	a.Revision, a.Status = 1, alert.Firing
	inc.Alerts[a.ID], p.Alerts[a.ID] = a, &seen{}
	inc.observe(p, now)
	return p
}

func TestAlertThatJoinsAFiringIncident(t *testing.T) {
	for _, c := range []struct {
		rule     string
		severity alert.Severity
		later    time.Duration
		news     bool
	}{
		{"other", alert.Warning, 5 * time.Second, false},
		{"other", alert.Critical, 5 * time.Second, true},
		{"other", alert.Warning, 10 * time.Minute, true},
		{"first", alert.Warning, 10 * time.Minute, false},
	} {
		inc, now := &incident{}, time.Now()
		p := admit(inc, &alert.Alert{ID: "a", Rule: "first", Severity: alert.Warning}, now)
		p.Told, inc.Acked = p.Want, &press{}
		admit(inc, &alert.Alert{ID: "b", Rule: c.rule, Severity: c.severity}, now.Add(c.later))
		if p.hasNews() != c.news || (inc.Acked == nil) != c.news {
			t.Errorf("%+v: news %v, acknowledgement %v", c, p.hasNews(), inc.Acked)
		}
	}
}

func TestTwoRulesThatEscalateMomentsApartNotifyOnce(t *testing.T) {
	inc, now := &incident{}, time.Now()
	a, b := &alert.Alert{ID: "a", Severity: alert.Warning, AtLeast: 10}, &alert.Alert{ID: "b", Severity: alert.Warning, AtLeast: 10}
	admit(inc, a, now)
	p := admit(inc, b, now)
	for i, step := range []struct {
		alert *alert.Alert
		size  int
		news  bool
	}{{a, 100, true}, {b, 110, false}, {b, 1100, true}, {a, 1000, false}} {
		p.Told = p.Want
		step.alert.Revision++
		step.alert.Escalation++
		step.alert.AtLeast = step.size
		if inc.observe(p, now.Add(time.Duration(i)*5*time.Second)); p.hasNews() != step.news {
			t.Errorf("step %d: news is %v", i, p.hasNews())
		}
	}
}

func TestHugeIncidentKeepsItsGravestAlerts(t *testing.T) {
	for _, padding := range []int{1, 20_000} {
		inc := &incident{}
		admit(inc, &alert.Alert{ID: "grave", Severity: alert.Critical, Objects: []string{"pods/a/b"}}, time.Now())
		for i := range 300 {
			admit(inc, &alert.Alert{ID: fmt.Sprint(i), Severity: alert.Warning, Key: strings.Repeat("k", padding)}, time.Now())
		}
		inc.shrink()
		heard := inc.heard(inc.Posts["c"])
		if len(heard) != len(inc.Alerts) || len(heard) > maxAlerts || inc.tooLarge() || heard[0].ID != "grave" || heard[0].Objects == nil {
			t.Errorf("padding %d: %d alerts of %d shown, led by %s", padding, len(heard), len(inc.Alerts), heard[0].ID)
		}
	}
}

// overdue is the context of a process that has just been resumed: its timer has yet to run.
type overdue struct{ context.Context }

func (overdue) Deadline() (time.Time, bool) { return time.Now().Add(-time.Second), true }

func TestPausedHolderDoesNotActOnItsOldIntent(t *testing.T) {
	fake := fakeslack.New(t)
	t.Setenv("TEST_SLACK_WEBHOOK", fake.WebhookURL())
	c, target := newClient(&config.Slack{APIURL: fake.APIURL()}), config.SlackTarget{WebhookURL: config.Secret{Env: "TEST_SLACK_WEBHOOK"}}
	_, err := c.send(t.Context(), target, message{text: "in time"})
	must.OK(t, err)
	if _, err := c.send(overdue{t.Context()}, target, message{text: "late"}); err == nil || len(fake.Messages()) != 1 {
		t.Errorf("error %v, messages %q", err, fake.Messages())
	}
}
