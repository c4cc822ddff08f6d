package slack

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/internal/testenv/fakeslack"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/internal/outbox"
)

// through posts a message to a strict fake, and gives it as it arrived.
func through(t *testing.T, fake *fakeslack.Server, channel string, m message) fakeslack.Message {
	t.Setenv("TEST_SLACK_TOKEN", fakeslack.BotToken)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	c := newClient(&config.Slack{APIURL: fake.APIURL(), BotToken: config.Secret{Env: "TEST_SLACK_TOKEN"}})
	_, err := c.sendOnce(ctx, config.SlackTarget{Channel: channel}, m)
	must.OK(t, err)
	all := fake.Messages()
	return all[len(all)-1]
}

// everywhere is an incident and an alert that have s in every place that holds text.
func everywhere(s string, n int) outbox.View {
	mark := &incident.Mark{By: s, Claimed: s + "c", Note: s}
	inc := &incident.Incident{
		ID: s, Cluster: s, Severity: alert.Critical, State: incident.Stopped, Title: s, Details: map[string]string{}, Removed: map[string]int{},
		Responsible:  &incident.Party{User: s, Impersonated: s, UserAgent: s, SourceIP: s, Extra: map[string]string{"email": s + "e"}},
		Silenced:     &alert.Silenced{ID: s, Author: memberPrefix + s, Reason: s},
		Acknowledged: mark, Closed: mark, Expected: mark,
	}
	inc.StillGone, inc.Unknown = inc.Removed, inc.Removed
	v := outbox.View{Key: "key", Incident: inc, Successor: inc}
	for i := range n {
		w := strings.Repeat("x", i) + s
		inc.Namespaces, inc.Rules, inc.Details[w], inc.Removed[w] = append(inc.Namespaces, w), append(inc.Rules, w), w, 1
		inc.Chain = append(inc.Chain, incident.Link{Label: w, Verb: w, Resource: w, Name: w})
		inc.NextSteps = append(inc.NextSteps, alert.Step{Text: w, Command: "kubectl get " + strings.ReplaceAll(w, "/", "")})
		if n%2 == 0 {
			inc.Losses = append(inc.Losses, incident.Object{Ref: incident.Ref{Resource: w, Namespace: w, Name: w}, Fate: incident.Fate(w)})
			inc.Stuck = append(inc.Stuck, incident.Stuck{Resource: w, Name: w, Blocker: w})
		}
		v.Alerts = append(v.Alerts, &alert.Alert{Summary: w, Objects: inc.Namespaces, Exception: &alert.Exception{Users: []string{w}}})
	}
	if n == 3 {
		inc.MergedInto = s
	}
	return v
}

func TestNoWordsFromAnEventPingLinkOrOverflow(t *testing.T) {
	pieces := []string{
		"<!channel>", "<@U123>", "<https://a.example|b>", "https://a.example", "www.a.example", "@here", "@everyone",
		"&", "&lt;", "<", ">", "`", "```", "*", "_", "\n", " ", "\u202e", "\x00", "\xff", "😀", "U123", "a",
	}
	words := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(t, "pieces"), ""),
			rapid.SampledFrom([]int{1, 1, 30, 700}).Draw(t, "repeats"))
	})
	fake := fakeslack.New(t)
	for seed := range 24 {
		s := words.Example(seed)
		v := view{View: everywhere(s, seed%12), buttons: true}
		notes := markNotes(&outbox.Delivery{View: v.View, Now: outbox.Status{Acknowledged: 1, Expected: 1, Silence: "s"}})
		for i, m := range []message{
			v.message(), digestMessage(slices.Repeat([]*incident.Incident{v.Incident}, 50)), v.announcement(slices.Repeat(notes, maxNotes)[:maxNotes]),
		} {
			got := through(t, fake, strings.Repeat("c", seed+1)+strings.Repeat("d", i), m)
			// A silence whose author reads as a member's ID names that member, by design.
			if pings := slices.DeleteFunc(got.Pings, func(p string) bool { return strings.HasPrefix(s, p[1:]) }); len(pings)+len(got.Links) > 0 {
				t.Fatalf("%.80q pings %.80q and links to %.80q", s, pings, got.Links)
			}
			fake.Delete(got)
		}
	}
}

func TestExceptionSurvivesItsCodeBlock(t *testing.T) {
	want := []alert.Exception{{Users: []string{"a```<b>&c"}, UpTo: 20}}
	shown := through(t, fakeslack.New(t), "c", notesMessage([]note{{Text: "x", Code: exceptionsText(want)}})).String()
	var got struct {
		Rules struct{ Exceptions []alert.Exception }
	}
	must.OK(t, yaml.Unmarshal([]byte(strings.Split(shown, "```")[1]), &got))
	if diff := cmp.Diff(want, got.Rules.Exceptions); diff != "" {
		t.Error(diff)
	}
}

// overdue is the context of a process that has just been resumed: its timer has yet to run.
type overdue struct{ context.Context }

func (overdue) Deadline() (time.Time, bool) { return time.Now().Add(-time.Second), true }

func TestPausedReplicaDoesNotMakeTheCallThatItClaimed(t *testing.T) {
	fake := fakeslack.New(t)
	t.Setenv("TEST_SLACK_TOKEN", fakeslack.BotToken)
	c := newClient(&config.Slack{APIURL: fake.APIURL(), BotToken: config.Secret{Env: "TEST_SLACK_TOKEN"}})
	m := notesMessage([]note{{Text: "words"}})
	must.Get(c.send(t.Context(), config.SlackTarget{Channel: "c"}, m))
	if _, err := c.send(overdue{t.Context()}, config.SlackTarget{Channel: "c"}, m); err == nil || len(fake.Messages()) != 1 {
		t.Errorf("error %v, messages %q", err, fake.Messages())
	}
}
