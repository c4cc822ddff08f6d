package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
)

// Sinks says where incidents and alerts go.
type Sinks struct {
	Slack        Slack         `yaml:"slack"`
	Alertmanager Alertmanager  `yaml:"alertmanager"`
	Webhooks     []WebhookSink `yaml:"webhooks"`
	Heartbeat    Heartbeat     `yaml:"heartbeat"`
	Links        Links         `yaml:"links"`
}

// Links are put in notifications. They may hold placeholders such as {rule}.
type Links struct {
	Runbook   string `yaml:"runbook"`
	Dashboard string `yaml:"dashboard"`
}

func defaultSinks() Sinks {
	return Sinks{
		Slack: Slack{Timeout: 10 * time.Second, Severities: []alert.Severity{alert.Warning, alert.Critical}},
		Alertmanager: Alertmanager{
			Timeout: 10 * time.Second, ResendInterval: time.Minute,
			Severities: []alert.Severity{alert.Info, alert.Warning, alert.Critical},
		},
		Heartbeat: Heartbeat{Interval: time.Minute},
	}
}

func (c *Config) checkSinks() error {
	return errors.Join(c.checkSlack(), c.checkAlertmanager(), c.checkWebhookSinks(), c.checkHeartbeat(),
		c.checkLink("links.runbook", c.Links.Runbook), c.checkLink("links.dashboard", c.Links.Dashboard), c.checkPublicURL())
}

// checkPublicURL also removes a slash from the end, so that a path can be appended.
func (c *Config) checkPublicURL() error {
	const path = "admin.publicURL"
	c.Admin.PublicURL = strings.TrimSuffix(c.Admin.PublicURL, "/")
	if strings.ContainsAny(c.Admin.PublicURL, "?#{}") {
		return c.doc.Errorf(path, "want a URL with no query, fragment or placeholder")
	}
	return c.checkLink(path, c.Admin.PublicURL)
}

// For fills in the placeholders from an alert.
func (l Links) For(a *alert.Alert) Links {
	namespace, to := "", "now"
	if len(a.Namespaces) > 0 {
		namespace = a.Namespaces[0]
	}
	const margin = 15 * time.Minute
	if a.Status == alert.Resolved {
		to = strconv.FormatInt(a.EndsAt.Add(margin).UnixMilli(), 10)
	}
	pairs := []string{
		"{cluster}", a.Cluster, "{rule}", a.Rule, "{namespace}", namespace, "{id}", a.ID, "{incident}", a.Incident,
		"{from}", strconv.FormatInt(a.StartsAt.Add(-margin).UnixMilli(), 10), "{to}", to,
	}
	for i := 1; i < len(pairs); i += 2 {
		pairs[i] = strings.ReplaceAll(url.QueryEscape(pairs[i]), "+", "%20")
	}
	fill := strings.NewReplacer(pairs...)
	return Links{fill.Replace(l.Runbook), fill.Replace(l.Dashboard)}
}

var placeholder = regexp.MustCompile(`\{[A-Za-z_]+\}`)

func (c *Config) checkLink(path, link string) error {
	if link == "" {
		return nil
	}
	filled := Links{Runbook: link}.For(&alert.Alert{Cluster: "c", Rule: "r", Namespaces: []string{"n"}}).Runbook
	if unknown := placeholder.FindString(filled); unknown != "" {
		return c.doc.Errorf(path, "unknown placeholder %s; known: {cluster}, {rule}, {namespace}, {id}, {incident}, {from}, {to}", unknown)
	}
	if len(link) > 1000 || strings.ContainsAny(link, "<>| \n") {
		return c.doc.Errorf(path, "want at most 1000 characters, with spaces, <, > and | percent-encoded")
	}
	return c.checkSinkURL(path, filled)
}

func (c *Config) checkSinkURL(path, address string) error {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return c.doc.Errorf(path, "want a URL that starts with http:// or https://")
	}
	if u.User != nil {
		return c.doc.Errorf(path, "a URL may not hold a user or a password")
	}
	return nil
}

func (c *Config) checkSeverities(path string, severities []alert.Severity) error {
	i := slices.IndexFunc(severities, func(s alert.Severity) bool { return s.Rank() == 0 })
	if i < 0 {
		return nil
	}
	return c.doc.Errorf(fmt.Sprintf("%s[%d]", path, i), "unknown severity; %s",
		text.Choices(string(severities[i]), []string{"info", "warning", "critical"}))
}

func (c *Config) checkSinkDuration(path string, d, most time.Duration) error {
	if d < time.Second || d > most {
		return c.doc.Errorf(path, "want between 1s and %s", text.Duration(most))
	}
	return nil
}

// source names where a secret is kept, which is itself no secret.
func (s Secret) source() string { return cmp.Or(s.Env, s.File) }
