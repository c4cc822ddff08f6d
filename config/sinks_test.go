package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/rules/alert"
)

// loadSinks loads a file, with only the given KUBEWITNESS_SLACK_ variables set.
func loadSinks(t *testing.T, yaml string, env ...string) (*Config, error) {
	for _, name := range []string{"WEBHOOK_URL", "BOT_TOKEN", "APP_TOKEN", "CHANNEL", "API_URL"} {
		t.Setenv(slackVariable+name, "")
	}
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(slackVariable+name, value)
	}
	path := filepath.Join(t.TempDir(), "c.yaml")
	if err := os.WriteFile(path, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestSlackFromTheEnvironment(t *testing.T) {
	for _, c := range []struct{ yaml, env, want string }{
		{"", "", ""},
		{"", "WEBHOOK_URL=x", "KUBEWITNESS_SLACK_WEBHOOK_URL"},
		{"", "WEBHOOK_URL=x CHANNEL=#a", "KUBEWITNESS_SLACK_WEBHOOK_URL"},
		{"", "WEBHOOK_URL=x CHANNEL=#a BOT_TOKEN=x", "#a"},
		{"slack: {channel: '#file'}", "CHANNEL=#a BOT_TOKEN=x", "#file"},
		{"slack: {webhookURL: {env: MINE}}", "WEBHOOK_URL=x CHANNEL=#a BOT_TOKEN=x", "MINE"},
	} {
		cfg, err := loadSinks(t, c.yaml, strings.Fields(c.env)...)
		if err != nil {
			t.Errorf("%+v: %v", c, err)
		} else if cfg.Slack.Name() != c.want || cfg.Slack.Enabled() != (c.want != "") {
			t.Errorf("%+v: the target is %q", c, cfg.Slack.Name())
		}
	}
}

func TestSinkMistakesAreLocated(t *testing.T) {
	const bot = "slack:\n  botToken: {env: T}\n"
	for yaml, want := range map[string]string{
		bot + "  channel: #alerts":                                       "slack.channel: a bot token needs a channel: set this (in quotes",
		bot + "  channel: a, b":                                          "c.yaml:3:12: slack.channel: want one channel",
		bot + "  channel: a\n  webhookURL: {env: W}":                     "not both",
		bot + "  channel: a\n  mentions: ['@here', '@oncall']":           "c.yaml:4:23: slack.mentions[1]: want",
		bot + "  channel: a\n  allowedUsers: [ann]":                      "slack.allowedUsers[0]: want a member ID",
		bot + "  routes:\n    - rules: x":                                "c.yaml:4:7: slack.routes[0]: needs a channel",
		bot + "  routes: {channel: a, severities: Critical}":             "did you mean critical?",
		"slack: {channel: a}":                                            "needs a bot token",
		"slack: {webhookURL: {env: W}, appToken: {env: A}}":              "buttons need a bot token",
		"slack: {webhookURL: {env: 'https://h/s3cret'}}":                 "not its value",
		"slack: {webhookURL: 'https://h/s3cret'}":                        "slack.webhookURL",
		"slack: {timeout: 0s}":                                           "between 1s and 1m",
		"alertmanager: {urls: 'am:9093'}":                                "alertmanager.urls[0]: want a URL",
		"alertmanager: {urls: 'http://u:s3cret@am'}":                     "may not hold a user",
		"alertmanager: {urls: [http://am, http://am/]}":                  "listed twice",
		"alertmanager: {labels: {severity: page}}":                       "sets this label itself",
		"alertmanager: {labels: {a-b: c}}":                               "alertmanager.labels.a-b: want a name",
		"alertmanager: {labelsFromNamespaceLabels: {cluster: c}}":        "sets this label itself",
		"alertmanager: {labelsFromNamespaceLabels: {team: ''}}":          "want the key",
		"alertmanager: {labelsFromNamespaceAnnotations: {team: owner}}":  "list it under rules.namespaceAnnotations",
		"alertmanager: {username: u}":                                    "go together",
		"alertmanager: {send: incident}":                                 "want alerts or incidents",
		bot + "  routes: {channel: a, namespaceAnnotations: {owner: x}}": "list it under rules.namespaceAnnotations",
		bot + "  weeklyReview: {channel: a, at: Monday}":                 "want a day and a time",
		"slack: {weeklyReview: {at: Monday 09:00}}":                      "needs a channel",
		"admin: {publicURL: 'https://h/?a'}":                             "no query",
		"heartbeat: {interval: 5m}":                                      "needs a url",
		"webhooks: {url: {env: U}}":                                      "needs a name",
		"webhooks: {name: a, url: 'https://h/s3cret'}":                   "webhooks[0].url",
		"webhooks: [{name: a, url: {env: U}}, {name: a}]":                "another webhook has this name",
		"webhooks: {name: a, template: PagerDuty}":                       "did you mean pagerduty?",
		"webhooks: {name: a, template: pagerduty}":                       "needs apiKey",
		"webhooks: {name: a, template: teams}":                           "needs a url",
		"webhooks: {name: a, url: {env: U}, body: '{{.Titel}}'}":         "can't evaluate field Titel",
		`webhooks: {name: a, url: {env: U}, body: '"{{.Key}}"'}`:         "put no quotes around it",
		"links: {runbook: 'https://h/{Rule}'}":                           "unknown placeholder {Rule}",
		"links: {dashboard: 'https://h/a|b'}":                            "percent-encoded",
	} {
		if _, err := loadSinks(t, yaml); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s\ngot %v\nwant %s", yaml, err, want)
		}
	}
}

func TestLinksEscapeWhatTheyAreFilledWith(t *testing.T) {
	a := &alert.Alert{Cluster: "prod", Rule: "r", Namespaces: []string{"a b&c>"}, StartsAt: time.Unix(1000, 0)}
	got := Links{Dashboard: "https://h/{cluster}/{rule}?n={namespace}&from={from}&to={to}"}.For(a).Dashboard
	if want := "https://h/prod/r?n=a%20b%26c%3E&from=100000&to=now"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWeeklyTime(t *testing.T) {
	const friday = "2026-01-30T12:00:00Z"
	for at, want := range map[string]string{
		"": "2026-01-26T09:00:00Z", ", at: friday 12:00": friday, ", at: Friday 12:01": "2026-01-23T12:01:00Z", ", at: Sunday 0:00": "2026-01-25T00:00:00Z",
	} {
		cfg, err := loadSinks(t, "slack: {weeklyReview: {webhookURL: {env: W}"+at+"}}")
		if err != nil {
			t.Fatal(err)
		}
		now, _ := time.Parse(time.RFC3339, friday)
		if got := cfg.Slack.WeeklyReview.At.Last(now).Format(time.RFC3339); got != want {
			t.Errorf("%q last fell due at %s, want %s", at, got, want)
		}
	}
}
