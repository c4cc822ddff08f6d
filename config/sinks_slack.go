package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/rules/alert"
)

// Slack says how to reach Slack, and which incidents go where.
type Slack struct {
	// SlackTarget takes the incidents that no route does.
	SlackTarget `yaml:",inline"`
	BotToken    Secret `yaml:"botToken"`
	// AppToken turns the buttons on.
	AppToken Secret `yaml:"appToken"`
	// AllowedUsers may press the buttons. If there are none, anyone may.
	AllowedUsers []string         `yaml:"allowedUsers"`
	Severities   []alert.Severity `yaml:"severities"`
	Mentions     []string         `yaml:"mentions"`
	Routes       []SlackRoute     `yaml:"routes"`
	APIURL       string           `yaml:"apiURL"`
	Timeout      time.Duration    `yaml:"timeout"`
	WeeklyReview WeeklyReview     `yaml:"weeklyReview"`
}

// SlackTarget is a channel that the bot posts to, or an incoming webhook.
type SlackTarget struct {
	Channel    string `yaml:"channel"`
	WebhookURL Secret `yaml:"webhookURL"`
}

// SlackRoute sends the incidents that meet all of its conditions to one target.
type SlackRoute struct {
	SlackTarget `yaml:",inline"`
	Route       `yaml:",inline"`
	Mentions    []string `yaml:"mentions"`
}

// Name stands for the target in logs, metrics and stored state. It is empty if none is set.
func (t SlackTarget) Name() string { return cmp.Or(t.Channel, t.WebhookURL.source()) }

// Enabled reports whether any incident could go to Slack.
func (s *Slack) Enabled() bool { return s.Name() != "" || len(s.Routes) > 0 }

const (
	slackVariable  = "KUBEWITNESS_SLACK_"
	maxSlackRoutes = 200
)

// fromEnvironment fills what the file left out. A bot does more than a webhook, so it wins.
func (s *Slack) fromEnvironment() {
	fill := func(secret *Secret, name string) {
		if !secret.IsSet() && strings.TrimSpace(os.Getenv(slackVariable+name)) != "" {
			secret.Env = slackVariable + name
		}
	}
	fill(&s.BotToken, "BOT_TOKEN")
	fill(&s.AppToken, "APP_TOKEN")
	if s.Name() == "" {
		s.Channel = strings.TrimSpace(os.Getenv(slackVariable + "CHANNEL"))
		if s.Channel == "" || !s.BotToken.IsSet() {
			if fill(&s.WebhookURL, "WEBHOOK_URL"); s.WebhookURL.IsSet() {
				s.Channel = ""
			}
		}
	}
	s.APIURL = cmp.Or(s.APIURL, strings.TrimSpace(os.Getenv(slackVariable+"API_URL")), "https://slack.com/api")
	s.APIURL = strings.TrimSuffix(s.APIURL, "/") + "/"
}

var (
	slackChannel = regexp.MustCompile(`^#?[^\s#,<>/]{1,80}$`)
	slackUser    = regexp.MustCompile(`^[UW][A-Z0-9]{2,20}$`)
	slackMention = regexp.MustCompile(`^(@here|@channel|[UWS][A-Z0-9]{2,20})$`)
)

func (c *Config) checkSlack() error {
	s := &c.Slack
	s.fromEnvironment()
	errs := []error{
		c.checkSecret("slack.botToken", &s.BotToken), c.checkSecret("slack.appToken", &s.AppToken),
		c.checkSlackTarget("slack", &s.SlackTarget), c.checkSeverities("slack.severities", s.Severities),
		c.checkMentions("slack.mentions", s.Mentions), c.checkSinkURL("slack.apiURL", s.APIURL),
		c.checkSinkDuration("slack.timeout", s.Timeout, time.Minute),
		c.checkWeeklyReview(),
		c.checkEach("slack.allowedUsers", s.AllowedUsers, slackUser, "a member ID, such as U024BE7LH"),
	}
	switch {
	case s.BotToken.IsSet() && !s.Enabled() && s.WeeklyReview.Name() == "":
		errs = append(errs, c.doc.Errorf("slack.channel", "a bot token needs a channel: set this (in quotes, if it starts with #) or %sCHANNEL", slackVariable))
	case s.AppToken.IsSet() && !s.BotToken.IsSet():
		errs = append(errs, c.doc.Errorf("slack.appToken", "buttons need a bot token too: set slack.botToken or %sBOT_TOKEN", slackVariable))
	case len(s.Routes) > maxSlackRoutes:
		errs = append(errs, c.doc.Errorf("slack.routes", "at most %d routes", maxSlackRoutes))
	}
	for i := range s.Routes {
		r, path := &s.Routes[i], fmt.Sprintf("slack.routes[%d]", i)
		if r.Name() == "" {
			errs = append(errs, c.doc.Errorf(path, "needs a channel or a webhookURL; put a name that starts with # in quotes"))
		}
		errs = append(errs, c.checkSlackTarget(path, &r.SlackTarget),
			c.checkRoute(path, r.Route), c.checkMentions(path+".mentions", r.Mentions))
		if len(r.Severities) == 0 {
			r.Severities = s.Severities
		}
		if r.Mentions == nil {
			r.Mentions = s.Mentions
		}
	}
	return errors.Join(errs...)
}

func (c *Config) checkSlackTarget(path string, t *SlackTarget) error {
	switch {
	case t.Channel == "":
		return c.checkSecret(path+".webhookURL", &t.WebhookURL)
	case t.WebhookURL.IsSet():
		return c.doc.Errorf(path+".channel", "give channel or webhookURL, not both: a webhook posts to its own channel")
	case !slackChannel.MatchString(t.Channel):
		return c.doc.Errorf(path+".channel", `want one channel's ID or name, such as C024BE91L or "#alerts"`)
	case !c.Slack.BotToken.IsSet():
		return c.doc.Errorf(path+".channel", "a channel needs a bot token: set slack.botToken or %sBOT_TOKEN", slackVariable)
	}
	return nil
}

func (c *Config) checkMentions(path string, mentions []string) error {
	if len(mentions) > 20 {
		return c.doc.Errorf(path, "at most 20; use a user group")
	}
	return c.checkEach(path, mentions, slackMention, `"@here", "@channel", a member ID (U…) or a user group's ID (S…)`)
}

func (c *Config) checkEach(path string, values []string, form *regexp.Regexp, want string) error {
	for i, v := range values {
		if !form.MatchString(v) {
			return c.doc.Errorf(fmt.Sprintf("%s[%d]", path, i), "want %s", want)
		}
	}
	return nil
}
