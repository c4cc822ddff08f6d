package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/internal/terminal"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// WriteAlertList writes two lines or so for each alert, as WriteList does for incidents.
func WriteAlertList(page *terminal.Page, alerts []alert.Alert, now time.Time) {
	for i := range alerts {
		a := &alerts[i]
		if i > 0 {
			page.Line("")
		}
		writeListItem(page, a.ID, a.Severity, a.StartsAt, a.Cluster+"  "+a.Rule+"  "+alertStatus(a, now), a.Summary)
	}
}

// alertStatus says for how long an alert has fired. Its summary may give an age too, but that was
// its age at the last revision.
func alertStatus(a *alert.Alert, now time.Time) string {
	status := string(a.Status)
	if a.Status == alert.Firing {
		status += " for " + text.Duration(max(now.Sub(a.StartsAt), 0))
	} else if !a.EndsAt.IsZero() {
		status += " after " + text.Duration(a.EndsAt.Sub(a.StartsAt))
	}
	if a.Silenced != nil && a.Status == alert.Resolved || a.Silenced.InForce(now) {
		status += ", silenced"
	}
	return status
}

// WriteAlert writes one alert with its evidence.
func WriteAlert(page *terminal.Page, a *alert.Alert, now time.Time) {
	writeHeadline(page, a.Severity, a.Summary)
	writeFacts(page, alertFacts(a, now))
	writeSteps(page, factPrefix("next"), a.NextSteps)
	page.Line("")
	page.Line("Evidence (objects and audit IDs are samples)")
	writeFacts(page, alertEvidence(a))
	if a.Exception != nil {
		page.Line("")
		page.Line("If this is expected, add to the config file:")
		page.Line("")
		for line := range strings.Lines(alert.ExceptionsYAML([]alert.Exception{*a.Exception})) {
			page.Line(strings.TrimSuffix(line, "\n"))
		}
	}
}

func alertFacts(a *alert.Alert, now time.Time) []Fact {
	var f facts
	f.add("when", wording.Time(a.StartsAt)+" UTC, "+alertStatus(a, now))
	f.add("rule", a.Rule)
	if c := a.Cause; c != nil {
		f.add("cause", fmt.Sprintf("%s at %s (%s)", c.Text, c.Time.UTC().Format(time.TimeOnly), c.Certainty),
			wording.Client(c.User, c.Impersonated, c.SourceIP, c.UserAgent, nil))
	}
	var callers []string
	for _, actor := range a.Actors {
		callers = append(callers, wording.Client(actor.User, actor.Impersonated, actor.SourceIP, actor.UserAgent, actor.Extra))
	}
	f.add("by", callers...)
	for _, name := range slices.Sorted(maps.Keys(a.Details)) {
		f.add(wording.Spaced(name), a.Details[name])
	}
	if a.Silenced != nil {
		f.add("silenced", describeSilence(a.Silenced))
	}
	return f
}

func alertEvidence(a *alert.Alert) []Fact {
	count := "unknown"
	if a.Count != nil {
		count = strconv.Itoa(*a.Count)
	} else if a.AtLeast > 0 {
		count = "at least " + strconv.Itoa(a.AtLeast)
	}
	var f facts
	f.add("id", fmt.Sprintf("%s, revision %d", a.ID, a.Revision))
	f.add("incident", a.Incident)
	f.add("cluster", a.Cluster)
	f.add("count", count)
	f.add("outcome", string(a.Outcome))
	f.add("namespaces", a.Namespaces...)
	f.add("objects", a.Objects...)
	f.add("audit IDs", a.AuditIDs...)
	if a.Cause != nil {
		f.add("cause's ID", a.Cause.AuditID)
	}
	return f
}
