package slack

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/fakeslack"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
)

var update = flag.Bool("update", false, "rewrite the golden files")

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

// replayed gives a recording's incidents as the built-in rules make them, less the info alerts.
func replayed(t *testing.T, set *rules.Set, file string) (incidents [][]*alert.Alert) {
	replay, err := set.NewReplay(rules.ReplayOptions{Cluster: "default"})
	must.OK(t, err)
	stats, err := audit.ReadFiles(t.Context(), []string{file}, audit.FileOptions{}, set.Wants, replay.Match, replay.Add)
	must.OK(t, err)
	for _, a := range replay.Finish(stats.Latest).Alerts {
		if a.Severity == alert.Info {
			continue
		}
		i := slices.IndexFunc(incidents, func(list []*alert.Alert) bool { return list[0].Incident == a.Incident })
		if i < 0 {
			i, incidents = len(incidents), append(incidents, nil)
		}
		incidents[i] = append(incidents[i], &a)
		slices.SortFunc(incidents[i], byWeight)
	}
	return incidents
}

func TestRecordedIncidents(t *testing.T) {
	cfg := config.Config{Rules: rules.DefaultConfig()}
	set, err := cfg.LoadRules()
	must.OK(t, err)
	files, err := filepath.Glob(filepath.Join(testenv.Root(), "testdata", "recordings", "*.jsonl.gz"))
	must.OK(t, err)
	links := config.Links{Runbook: "https://wiki.example/{rule}", Dashboard: "https://grafana.example/d/x?from={from}&var-cluster={cluster}"}
	fake, shown := fakeslack.New(t), map[string]string{}
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".jsonl.gz")
		for _, alerts := range replayed(t, set, file) {
			v := view{alerts: alerts, links: links, buttons: "key"}
			m := through(t, fake, alerts[0].ID+name, v.message())
			own := links.For(alerts[0])
			if len(m.Pings) > 0 || !slices.Equal(m.Links, []string{own.Dashboard, own.Runbook}) {
				t.Errorf("%s pings %q and links to %q", name, m.Pings, m.Links)
			}
			shown[name] += strings.ReplaceAll(m.String(), alerts[0].ID, "ID") + "\n"
		}
	}
	for _, name := range []string{"cascade-from-deployment", "impersonated-markup-agent", "namespace-stuck-on-apiservice"} {
		golden := filepath.Join("testdata", name+".txt")
		if *update {
			must.OK(t, os.WriteFile(golden, []byte(shown[name]), 0o644))
		}
		want, err := os.ReadFile(golden)
		must.OK(t, err)
		if diff := cmp.Diff(string(want), shown[name]); diff != "" {
			t.Errorf("%s differs; if that is meant, run this test with -update:\n%s", golden, diff)
		}
	}
}

func everywhere(s string, n int) *alert.Alert {
	a := &alert.Alert{
		ID: s, Cluster: s, Rule: s, Severity: alert.Critical, Status: alert.Firing, Summary: s, Details: map[string]string{},
		Cause:     &alert.Cause{User: s, Impersonated: s, UserAgent: s, SourceIP: s, Text: s},
		Silenced:  &alert.Silenced{ID: s, Author: byButton + s, Reason: s},
		Exception: &alert.Exception{Users: []string{s}},
	}
	for i := range n {
		v := strings.Repeat("x", i) + s
		a.Actors = append(a.Actors, alert.Actor{User: v, Impersonated: v, UserAgent: v, SourceIP: v, Extra: map[string]string{v: v}})
		a.Namespaces, a.Objects, a.Details[v] = append(a.Namespaces, v), append(a.Objects, v), v
		a.NextSteps = append(a.NextSteps, alert.Step{Text: v, Command: "kubectl get " + strings.ReplaceAll(v, "/", "")})
	}
	return a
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
		var alerts []*alert.Alert
		for i := range 1 + seed%8 {
			alerts = append(alerts, everywhere(s+strings.Repeat("y", i), seed%12))
		}
		v := view{alerts: alerts, buttons: "key"}
		for i, m := range []message{
			v.message(), digestMessage(slices.Repeat(alerts, 10)),
			v.reply(slices.Repeat([]note{{Text: s, Code: exceptionsText(exceptions(alerts))}}, maxNotes), true),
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
	v := view{}
	shown := through(t, fakeslack.New(t), "c", v.reply([]note{{Text: "x", Code: exceptionsText(want)}}, false)).String()
	var got struct {
		Rules struct{ Exceptions []alert.Exception }
	}
	must.OK(t, yaml.Unmarshal([]byte(strings.Split(shown, "```")[1]), &got))
	if diff := cmp.Diff(want, got.Rules.Exceptions); diff != "" {
		t.Error(diff)
	}
}
