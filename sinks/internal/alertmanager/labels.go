package alertmanager

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/restore"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
)

// maxValue bounds the bytes of a label or an annotation whose text comes from a cluster.
const maxValue = 2000

func alertLabels(a *alert.Alert, c *config.Alertmanager) map[string]string {
	l := map[string]string{
		"alertname": a.Rule, "source": "kubewitness", "cluster": a.Cluster, "severity": string(a.Severity),
		"alert_id": a.ID, "incident": a.Incident, "escalation": strconv.Itoa(a.Escalation),
	}
	if len(a.Namespaces) == 1 {
		l["namespace"] = text.Plain(a.Namespaces[0])
	}
	maps.Copy(l, c.Labels)
	for name, key := range c.LabelsFromNamespaceLabels {
		setFromNamespaces(l, name, a, func(m alert.NamespaceMetadata) string { return m.Labels[key] })
	}
	for name, key := range c.LabelsFromNamespaceAnnotations {
		setFromNamespaces(l, name, a, func(m alert.NamespaceMetadata) string { return m.Annotations[key] })
	}
	return l
}

// setFromNamespaces sets a label to the distinct values of an alert's namespaces, sorted and with
// commas between them, so that a route can match any owner. A namespace with no value gives the
// label's default. For example, shop has team=payments, tmp has no team, and the default is platform.
// An alert about both then has team="payments,platform".
func setFromNamespaces(labels map[string]string, name string, a *alert.Alert, valueOf func(alert.NamespaceMetadata) string) {
	var values []string
	for _, namespace := range a.Namespaces {
		if value := cmp.Or(text.Plain(valueOf(a.NamespaceMetadata[namespace])), labels[name]); value != "" {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	if len(values) > 0 {
		labels[name] = text.Cut(strings.Join(slices.Compact(values), ","), maxValue)
	}
}

func incidentLabels(inc *incident.Incident, c *config.Alertmanager) map[string]string {
	l := alertLabels(&alert.Alert{
		Rule: "kubewitness-incident", Cluster: inc.Cluster, Severity: inc.Severity,
		Incident: inc.ID, Escalation: inc.Escalation, Namespaces: inc.Namespaces, NamespaceMetadata: inc.NamespaceMetadata,
	}, c)
	delete(l, "alert_id")
	return l
}

type annotations map[string]string

// add leaves out an empty value.
func (n annotations) add(name, value string) {
	if value != "" {
		n[name] = text.Cut(text.Plain(value), maxValue)
	}
}

// addMark names who made a mark, if anyone has. It is no label, because a new label would page again.
func (n annotations) addMark(name string, mark *incident.Mark) {
	if mark != nil {
		n.add(name, wording.Marker(mark))
	}
}

// describe writes the details, the next steps and a command that tells more, each on a line.
func (n annotations) describe(details map[string]string, steps []alert.Step, command string) {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(details)) {
		lines = append(lines, text.Plain(key+": "+details[key]))
	}
	for _, step := range steps {
		lines = append(lines, text.Plain(strings.TrimSpace(step.Text+" "+step.Command)))
	}
	n["description"] = text.Cut(strings.Join(append(lines, command), "\n"), 8000)
}

func alertAnnotations(a *alert.Alert, linker delivery.Linker) annotations {
	n := annotations{}
	n.add("summary", a.Summary)
	n.add("outcome", string(a.Outcome))
	n.add("namespaces", strings.Join(a.Namespaces, ", "))
	n.add("objects", strings.Join(a.Objects[:min(len(a.Objects), 5)], ", "))
	if a.Count != nil {
		n.add("count", strconv.Itoa(*a.Count))
	}
	if len(a.Actors) > 0 {
		n.add("user", a.Actors[0].User)
		n.add("impersonated", a.Actors[0].Impersonated)
		n.add("user_agent", a.Actors[0].UserAgent)
		n.add("source_ip", a.Actors[0].SourceIP)
	}
	if a.Cause != nil {
		n.add("cause", a.Cause.Text)
	}
	links := linker.Links.For(a)
	n.add("runbook_url", links.Runbook)
	n.add("dashboard_url", links.Dashboard)
	n.add("incident_url", linker.Page(a.Incident))
	n.describe(a.Details, a.NextSteps, "kubewitness alerts "+a.ID)
	return n
}

func incidentAnnotations(inc *incident.Incident, links delivery.Links) annotations {
	n := annotations{}
	n.add("summary", inc.Title)
	n.add("state", wording.State(inc))
	n.add("chain", wording.Chain(inc))
	n.add("namespaces", strings.Join(inc.Namespaces, ", "))
	n.add("removed", strings.Join(wording.Counts(inc, inc.Removed), ", "))
	n.add("still_gone", strings.Join(wording.Counts(inc, inc.StillGone), ", "))
	n.add("undo", inc.Details[restore.DetailUndo])
	n.addMark("acknowledged_by", inc.Acknowledged)
	n.addMark("expected_by", inc.Expected)
	if p := inc.Responsible; p != nil {
		n.add("responsible", wording.Qualified(wording.Person(p.User, p.Extra), p.Certainty))
		n.add("user", p.User)
		n.add("impersonated", p.Impersonated)
		n.add("user_agent", p.UserAgent)
		n.add("source_ip", p.SourceIP)
	}
	n.add("runbook_url", links.Runbook)
	n.add("dashboard_url", links.Dashboard)
	n.add("incident_url", links.Page)
	n.describe(inc.Details, inc.NextSteps, "kubewitness incidents "+inc.ID)
	return n
}
