package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/rules/alert"
)

// Alertmanager says how to reach every peer of one Alertmanager cluster.
type Alertmanager struct {
	URLs []string `yaml:"urls"`
	// Send is "alerts", which is the default, or "incidents".
	Send           string            `yaml:"send"`
	Severities     []alert.Severity  `yaml:"severities"`
	Labels         map[string]string `yaml:"labels"`
	ResendInterval time.Duration     `yaml:"resendInterval"`
	Timeout        time.Duration     `yaml:"timeout"`
	BearerToken    Secret            `yaml:"bearerToken"`
	Username       string            `yaml:"username"`
	Password       Secret            `yaml:"password"`
	CAFile         string            `yaml:"caFile"`
	CertFile       string            `yaml:"certFile"`
	KeyFile        string            `yaml:"keyFile"`
}

// SendsIncidents reports whether Alertmanager gets one alert for each incident, which fires until
// the incident has recovered or is closed.
func (a *Alertmanager) SendsIncidents() bool { return a.Send == "incidents" }

var (
	alertmanagerLabel = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_]*$`)
	ownAlertLabels    = []string{"alertname", "alert_id", "cluster", "escalation", "incident", "namespace", "severity", "source"}
)

func (c *Config) checkAlertmanager() error {
	a := &c.Alertmanager
	errs := []error{
		c.checkSecret("alertmanager.bearerToken", &a.BearerToken), c.checkSecret("alertmanager.password", &a.Password),
		c.checkSeverities("alertmanager.severities", a.Severities),
		c.checkSinkDuration("alertmanager.timeout", a.Timeout, time.Minute),
		c.checkSinkDuration("alertmanager.resendInterval", a.ResendInterval, time.Hour),
	}
	fail := func(path, message string) { errs = append(errs, c.doc.Errorf("alertmanager."+path, "%s", message)) }
	if a.Send != "" && a.Send != "alerts" && !a.SendsIncidents() {
		fail("send", "want alerts or incidents")
	}
	for i, address := range a.URLs {
		path := fmt.Sprintf("urls[%d]", i)
		errs = append(errs, c.checkSinkURL("alertmanager."+path, address))
		a.URLs[i] = strings.TrimSuffix(strings.TrimSuffix(address, "/"), "/api/v2/alerts")
		if strings.ContainsAny(address, "?#") {
			fail(path, "want a URL with no query or fragment")
		} else if slices.Contains(a.URLs[:i], a.URLs[i]) {
			fail(path, "is listed twice")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(a.Labels)) {
		if !alertmanagerLabel.MatchString(name) {
			fail("labels."+name, "want a name of letters, digits and _, that starts with a letter")
		} else if slices.Contains(ownAlertLabels, name) {
			fail("labels."+name, "kubewitness sets this label itself")
		}
	}
	switch {
	case a.BearerToken.IsSet() && a.Username != "":
		fail("username", "give bearerToken or username, not both")
	case a.Password.IsSet() != (a.Username != ""):
		fail("username", "username and password go together")
	case (a.CertFile == "") != (a.KeyFile == ""):
		fail("certFile", "certFile and keyFile go together")
	}
	a.CAFile, a.CertFile, a.KeyFile = c.resolve(a.CAFile), c.resolve(a.CertFile), c.resolve(a.KeyFile)
	return errors.Join(errs...)
}
