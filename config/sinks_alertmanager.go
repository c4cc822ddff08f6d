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

	// LabelsFromNamespaceLabels and LabelsFromNamespaceAnnotations let Alertmanager route by owner. Each
	// maps a label's name to the key that gives its value. A label of that name in Labels is the default.
	LabelsFromNamespaceLabels      map[string]string `yaml:"labelsFromNamespaceLabels"`
	LabelsFromNamespaceAnnotations map[string]string `yaml:"labelsFromNamespaceAnnotations"`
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
	errs = append(errs, c.checkAlertmanagerLabels())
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

func (c *Config) checkAlertmanagerLabels() error {
	a := &c.Alertmanager
	var errs []error
	fail := func(path, message string) { errs = append(errs, c.doc.Errorf("alertmanager."+path, "%s", message)) }
	checkName := func(path, name string) {
		if !alertmanagerLabel.MatchString(name) {
			fail(path, "want a name of letters, digits and _, that starts with a letter")
		} else if slices.Contains(ownAlertLabels, name) {
			fail(path, "kubewitness sets this label itself")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(a.Labels)) {
		checkName("labels."+name, name)
	}
	for _, name := range slices.Sorted(maps.Keys(a.LabelsFromNamespaceLabels)) {
		path := "labelsFromNamespaceLabels." + name
		checkName(path, name)
		if a.LabelsFromNamespaceLabels[name] == "" {
			fail(path, "want the key of a namespace's label, such as example.com/team")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(a.LabelsFromNamespaceAnnotations)) {
		path := "labelsFromNamespaceAnnotations." + name
		checkName(path, name)
		if _, twice := a.LabelsFromNamespaceLabels[name]; twice {
			fail(path, "labelsFromNamespaceLabels sets this label too")
		} else if !c.Rules.KeepsAnnotation(a.LabelsFromNamespaceAnnotations[name]) {
			fail(path, "this annotation is not kept, so the label would never be set; list it under rules.namespaceAnnotations")
		}
	}
	return errors.Join(errs...)
}
