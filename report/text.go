package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/terminal"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// WriteText writes the whole incident for a terminal. Unless everyName is set, long lists of names are cut short.
func (in *Incident) WriteText(page *terminal.Page, everyName bool) {
	writeHeadline(page, in.Severity, in.Title)
	writeFacts(page, in.Summary())
	page.Line("")
	in.writeTimeline(page, everyName)
	in.writeChanges(page)
	if steps := in.FurtherSteps(); len(steps) > 0 {
		page.Line("")
		page.Line("Next steps")
		writeSteps(page, "  ", steps)
	}
}

// WriteBrief writes the incident and its alerts, without the timeline.
func (in *Incident) WriteBrief(page *terminal.Page) {
	var lines []string
	for _, e := range alerts(slices.DeleteFunc(slices.Clone(in.Timeline.Alerts), func(a alert.Alert) bool { return a.Summary == in.Title })) {
		lines = append(lines, e.Text)
	}
	f := facts(in.Summary())
	f.add("alerts", lines...)
	writeHeadline(page, in.Severity, in.Title)
	writeFacts(page, f)
	writeSteps(page, factPrefix("next"), in.NextSteps)
}

func writeHeadline(page *terminal.Page, severity alert.Severity, title string) {
	page.Wrap(strings.ToUpper(string(severity))+"  ", title)
}

func writeFacts(page *terminal.Page, facts []Fact) {
	for _, fact := range facts {
		label := fact.Label
		for _, value := range fact.Values {
			page.Wrap(factPrefix(label), value)
			label = ""
		}
	}
}

func factPrefix(label string) string { return fmt.Sprintf("  %-12s ", label) }

// writeSteps writes next steps after a prefix. A command stays on one line, so that it can be copied.
func writeSteps(page *terminal.Page, prefix string, steps []alert.Step) {
	indent := strings.Repeat(" ", len(prefix))
	for _, step := range steps {
		if step.Command == "" && strings.Contains(step.Text, "kubectl ") {
			page.Line(prefix + step.Text) // A command that changes the cluster is part of its step's text.
		} else {
			page.Wrap(prefix, step.Text)
		}
		if step.Command != "" {
			page.Line(indent + "  $ " + step.Command)
		}
		prefix = indent
	}
}

func (in *Incident) writeTimeline(page *terminal.Page, everyName bool) {
	tagWidth := 0
	for _, e := range in.Entries {
		tagWidth = max(tagWidth, len(e.Tag()))
	}
	var day string
	for _, e := range in.Entries {
		at := e.Time.UTC()
		if date := at.Format(time.DateOnly); day == "" {
			day = date
			page.Line("Timeline of " + day + ", in UTC")
		} else if date != day {
			day = date
			page.Line(day)
		}
		prefix := fmt.Sprintf("  %s  %-*s  ", at.Format(time.TimeOnly), tagWidth, e.Tag())
		if e.Depth > 0 {
			prefix += strings.Repeat("  ", e.Depth-1) + "└ "
		}
		if everyName {
			page.Wrap(prefix, e.Sentence(math.MaxInt))
		} else {
			page.Wrap(prefix, e.Brief())
		}
		for _, line := range e.MoreLines {
			page.Wrap(strings.Repeat(" ", len(prefix)), line)
		}
	}
	if legend := in.Legend(); len(legend) > 0 {
		page.Line("")
		for _, line := range legend {
			page.Wrap("  ", line)
		}
	}
}

// Legend explains the fates in this incident that do not explain themselves. It also gives the whole
// name of each account that the timeline calls something else, since anyone can name an account "karpenter".
func (in *Incident) Legend() []string {
	var lines []string
	counts := in.CountFates()
	for _, fate := range []incident.Fate{incident.Emptied, incident.Unknown, incident.Managed} {
		if counts[fate] > 0 {
			lines = append(lines, tagOf(fate)+" = "+Meaning(fate))
		}
	}
	var accounts notes
	for i := range in.Timeline.Objects {
		if user := in.Timeline.Objects[i].DeletedBy; kube.IsServiceAccount(user) {
			accounts.add(user)
		}
	}
	for _, user := range accounts.lines {
		// A label of the form namespace/name already says all that the account does.
		if label := in.Who(user); label != wording.Account(user) {
			lines = append(lines, label+" = "+user)
		}
	}
	return lines
}

// WriteList writes two lines or so for each incident: what and when it is, and then its title.
func WriteList(page *terminal.Page, incidents []incident.Incident, now time.Time) {
	for i := range incidents {
		in := &incidents[i]
		if i > 0 {
			page.Line("")
		}
		writeListItem(page, in.ID, in.Severity, in.StartsAt, in.Cluster+"  "+status(in, now), in.Title)
	}
}

func writeListItem(page *terminal.Page, id string, severity alert.Severity, start time.Time, more, title string) {
	page.Hang("", "  ", fmt.Sprintf("%s  %-8s  %s UTC  %s", id, strings.ToUpper(string(severity)), wording.Time(start), more))
	page.Wrap("  ", title)
}

// status is an incident's state, with how long it has been stuck and what has been done about it.
func status(in *incident.Incident, now time.Time) string {
	s := StateNow(in, now)
	if handled := Handled(in, now); handled != "" {
		s += "; " + handled
	}
	return s
}

// StateNow is an incident's state, with the age of what has been stuck longest.
func StateNow(in *incident.Incident, now time.Time) string {
	s := wording.State(in)
	if in.State == incident.Ongoing && len(in.Stuck) > 0 {
		s += " for " + text.Duration(max(now.Sub(in.Stuck[0].Since), 0))
	}
	return s
}

// Handled says in a few words what has been done about an incident. It is empty if nothing has.
func Handled(in *incident.Incident, now time.Time) string {
	var parts []string
	if taken := lookup.ReviewIncident(*in).Taken; taken != nil && (taken != in.Closed || in.State != incident.Closed) {
		parts = append(parts, "taken by "+wording.Marker(taken))
	}
	if in.Closed != nil && in.State == incident.Closed { // One that has begun again is closed no longer.
		parts = append(parts, "closed by "+wording.Marker(in.Closed))
	}
	if in.Expected != nil {
		parts = append(parts, "expected")
	}
	if in.Silenced.InForce(now) {
		parts = append(parts, "silenced")
	} else if in.Silenced != nil {
		parts = append(parts, "was silenced")
	}
	if in.Routine {
		parts = append(parts, "routine")
	}
	return strings.Join(parts, ", ")
}

// Tally counts incidents by severity: "3 incidents (1 critical, 2 warning)".
func Tally(incidents []incident.Incident) string {
	counts := map[alert.Severity]int{}
	for i := range incidents {
		counts[incidents[i].Severity]++
	}
	var parts []string
	for _, severity := range []alert.Severity{alert.Critical, alert.Warning, alert.Info} {
		if counts[severity] > 0 {
			parts = append(parts, wording.Number(counts[severity])+" "+string(severity))
		}
	}
	if len(parts) == 0 {
		return "no incidents"
	}
	return wording.Count(len(incidents), "incidents") + " (" + strings.Join(parts, ", ") + ")"
}
