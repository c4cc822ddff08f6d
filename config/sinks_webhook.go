package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/config/webhookbody"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
)

// WebhookSink is a URL that incidents are posted to, such as a pager's.
type WebhookSink struct {
	// Name stands for the webhook in logs, metrics and stored state.
	Name string `yaml:"name"`
	// URL may be left out for the template "pagerduty", which has a default.
	URL Secret `yaml:"url"`
	// Template names a built-in body, and Body is a template of one's own. With neither, the body is
	// the incident's JSON.
	Template string `yaml:"template"`
	Body     string `yaml:"body"`
	// APIKey is for a service that wants its key in the body. A template has it as .APIKey.
	APIKey      Secret `yaml:"apiKey"`
	BearerToken Secret `yaml:"bearerToken"`
	// SigningKey signs each request as the Standard Webhooks specification says.
	SigningKey Secret `yaml:"signingKey"`
	// Routes pick the incidents. With none, the webhook takes all that have one of Severities.
	Routes     []Route          `yaml:"routes"`
	Severities []alert.Severity `yaml:"severities"`
	Timeout    time.Duration    `yaml:"timeout"`
}

// Heartbeat is a dead man's switch: a URL that expects to be called, and raises an alarm if it is not.
type Heartbeat struct {
	URL      Secret        `yaml:"url"`
	Interval time.Duration `yaml:"interval"`
}

const (
	maxWebhookSinks  = 50
	maxWebhookRoutes = 200
)

var webhookSinkName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$`)

// checkWebhookSinks also fills in the defaults, so that each webhook has at least one route.
func (c *Config) checkWebhookSinks() error {
	if len(c.Webhooks) > maxWebhookSinks {
		return c.doc.Errorf("webhooks", "at most %d webhooks", maxWebhookSinks)
	}
	var errs []error
	for i := range c.Webhooks {
		w, path := &c.Webhooks[i], fmt.Sprintf("webhooks[%d]", i)
		if !webhookSinkName.MatchString(w.Name) {
			errs = append(errs, c.doc.Errorf(path, "needs a name of up to 63 letters, digits, dots, - and _"))
		} else if slices.ContainsFunc(c.Webhooks[:i], func(other WebhookSink) bool { return other.Name == w.Name }) {
			errs = append(errs, c.doc.Errorf(path+".name", "another webhook has this name"))
		}
		w.Timeout = cmp.Or(w.Timeout, 10*time.Second)
		errs = append(errs,
			c.checkSecret(path+".url", &w.URL), c.checkSecret(path+".apiKey", &w.APIKey),
			c.checkSecret(path+".bearerToken", &w.BearerToken), c.checkSecret(path+".signingKey", &w.SigningKey),
			c.checkSinkDuration(path+".timeout", w.Timeout, time.Minute),
			c.checkWebhookBody(path, w), c.checkWebhookRoutes(path, w))
	}
	return errors.Join(errs...)
}

func (c *Config) checkWebhookBody(path string, w *WebhookSink) error {
	switch {
	case w.Template != "" && w.Body != "":
		return c.doc.Errorf(path+".body", "give template or body, not both")
	case w.Template != "" && !slices.Contains(webhookbody.BuiltIn, w.Template):
		return c.doc.Errorf(path+".template", "unknown template; %s", text.Choices(w.Template, webhookbody.BuiltIn))
	case w.Template == webhookbody.PagerDuty && !w.APIKey.IsSet():
		return c.doc.Errorf(path, "needs apiKey, which holds PagerDuty's integration key")
	case w.Template != webhookbody.PagerDuty && !w.URL.IsSet():
		return c.doc.Errorf(path, "needs a url, as {file: PATH} or {env: NAME}")
	}
	template, err := webhookbody.New(w.Template, w.Body)
	if err == nil {
		err = template.Check()
	}
	if err != nil {
		return c.doc.Errorf(path+".body", "%v", err)
	}
	return nil
}

func (c *Config) checkWebhookRoutes(path string, w *WebhookSink) error {
	if len(w.Routes) > maxWebhookRoutes {
		return c.doc.Errorf(path+".routes", "at most %d routes", maxWebhookRoutes)
	}
	errs := []error{c.checkSeverities(path+".severities", w.Severities)}
	if len(w.Severities) == 0 {
		w.Severities = []alert.Severity{alert.Warning, alert.Critical}
	}
	if len(w.Routes) == 0 {
		w.Routes = []Route{{}}
	}
	for i := range w.Routes {
		r := &w.Routes[i]
		errs = append(errs, c.checkRoute(fmt.Sprintf("%s.routes[%d]", path, i), *r))
		if len(r.Severities) == 0 {
			r.Severities = w.Severities
		}
	}
	return errors.Join(errs...)
}

func (c *Config) checkHeartbeat() error {
	h := &c.Heartbeat
	if c.doc.Has("heartbeat.interval") && !h.URL.IsSet() {
		return c.doc.Errorf("heartbeat", "needs a url, as {file: PATH} or {env: NAME}")
	}
	return errors.Join(c.checkSecret("heartbeat.url", &h.URL), c.checkSinkDuration("heartbeat.interval", h.Interval, time.Hour))
}
