package slack

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/guard"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/restore"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
	"github.com/kubewitness/kubewitness/sinks/internal/outbox"
)

// view is all that a message is made from.
type view struct {
	outbox.View
	linker   delivery.Linker
	mentions []string
	why      string // Why a channel that knows of the incident is told afresh.
	buttons  bool
	undo     *restore.Outlook // It may be nil.
}

// headline is a message's first line. It is green only when everything is back.
func headline(inc *incident.Incident, why string) string {
	icon := map[alert.Severity]string{alert.Critical: "🔴", alert.Warning: "🟠", alert.Info: "🔵"}[inc.Severity]
	switch {
	case inc.MergedInto != "":
		icon = "➡️"
	case inc.State == incident.Recovered:
		icon = "✅"
	case inc.State == incident.Closed:
		icon = "⚪"
	}
	return icon + " " + wording.Headline(inc, why, inc.Cluster != config.DefaultCluster)
}

// whyAfresh says what kind of news a delivery brings. It is empty for the first.
func whyAfresh(d *outbox.Delivery) string {
	switch {
	case d.Reason != outbox.News || d.Told.News == 0:
		return ""
	case d.Told.Over:
		return "begun again"
	}
	return "escalated"
}

// message is the incident's own message: who, how, what was lost, and what to do next.
func (v *view) message() message {
	inc := v.Incident
	title := headline(inc, v.why)
	m := message{text: inert(title)}
	m.add(prose(title))
	m.ping(v.mentions)
	if inc.MergedInto != "" {
		m.add(v.pointer()...)
		return m
	}
	m.add(v.facts())
	if len(inc.Chain) > 0 {
		m.add(prose("Chain: " + wording.Chain(inc)))
	}
	if lines := v.details(); len(lines) > 0 {
		m.add(prose(lines...))
	}
	if sentence := v.undo.Sentence(inc); sentence != "" {
		m.add(prose("Undo: " + text.Cut(sentence, 700)))
	}
	m.addMarkup(losses(inc))
	if lines := totals(inc); len(lines) > 0 {
		m.add(prose(lines...))
	}
	m.addMarkup(stuck(inc))
	m.addMarkup(v.sample())
	if inc.State != incident.Recovered {
		m.add(nextSteps(v.steps())...)
	}
	if lines := v.otherAlerts(); len(lines) > 0 {
		m.add(markup("*Alerts*"), prose(lines...))
	}
	m.addMarkup(marks(inc))
	if v.buttons {
		m.add(buttonsFor(v.View))
	}
	links := v.linker.For(inc)
	m.addMarkup(join("  ·  ", link(links.Page, "Open the incident"), link(links.Runbook, "Runbook"), link(links.Dashboard, "Dashboard")))
	m.add(footnote(join("  ·  ", text.List(codes(inc.Rules), 5), after("cluster", code(inc.Cluster)), code(v.command()))))
	return m
}

// command shows more of the incident. The daemon does not know an incident that is only a summary.
func (v *view) command() string {
	if v.Summary {
		return "kubewitness alerts " + v.Alerts[0].ID
	}
	return "kubewitness incidents " + v.Incident.ID
}

// pointer leads from a merged incident to the one that holds its deletions now.
func (v *view) pointer() []slack.Block {
	id, words := v.Incident.MergedInto, "Later evidence showed this to be part of another incident."
	if v.Successor != nil {
		id, words = v.Successor.ID, "Later evidence showed this to be part of: "+v.Successor.Title
	}
	return []slack.Block{prose(words), markup(join("  ·  ", link(v.linker.Page(id), "Open that incident"), code("kubewitness incidents "+id)))}
}

var outcomes = map[alert.Outcome]string{
	alert.Timeout:     "Timed out: the objects may be gone",
	alert.Interrupted: "Failed midway: some of the objects may be gone",
	alert.Denied:      "Denied: nothing was deleted",
	alert.Failed:      "Failed",
}

func (v *view) facts() slack.Block {
	inc := v.Incident
	who, client := field("Responsible", "Nobody is named"), ""
	if p := inc.Responsible; p != nil {
		title := "Responsible"
		if p.Certainty == alert.Likely {
			title = "Likely responsible"
		}
		who = field(title, join(" ", code(wording.Person(p.User, p.Extra)), after("as", code(p.Impersonated))))
		client = field("Client", code(p.UserAgent), after("from", code(p.SourceIP)))
	}
	ended, outcome := "", ""
	if inc.State != incident.Ongoing && !inc.EndsAt.IsZero() {
		ended = "until " + when(inc.EndsAt)
	}
	// The guard's own words say what it refused, and some of a deletecollection may have gone before that.
	if len(v.Alerts) > 0 && v.Alerts[0].Rule != guard.RefusedRule {
		outcome = outcomes[v.Alerts[0].Outcome]
	}
	return fields(who, client, field("Namespaces", text.List(codes(inc.Namespaces), 5)),
		field("When", when(inc.StartsAt), ended), field("Outcome", outcome))
}

// toldByAlerts is true of an incident that lists no objects, such as a shell opened in a pod. Its
// weightiest alert then supplies the evidence.
func (v *view) toldByAlerts() bool {
	return len(v.Incident.Losses) == 0 && len(v.Incident.Stuck) == 0 && len(v.Alerts) > 0
}

func (v *view) details() []string {
	details := map[string]string{}
	if v.toldByAlerts() {
		maps.Copy(details, v.Alerts[0].Details)
	}
	maps.Copy(details, v.Incident.Details)
	return wording.DetailLines(details, 700)
}

func (v *view) sample() string {
	if !v.toldByAlerts() {
		return ""
	}
	a := v.Alerts[0]
	title, shown := "Objects", min(len(a.Objects), 5)
	if shown < len(a.Objects) || a.Count == nil || shown < *a.Count {
		title = "Some of the objects"
	}
	return field(title, codes(a.Objects[:shown])...)
}

// A message lists this many lost objects, stuck objects, alerts and steps. The incident's page has them all.
const (
	maxShownLosses = 10
	maxShownStuck  = 5
	maxShownAlerts = 3
	maxShownSteps  = 3
)

func losses(inc *incident.Incident) string {
	var lines []string
	for _, o := range wording.WorstLosses(inc, maxShownLosses) {
		lines = append(lines, code(wording.Located(o.Ref))+" "+inert(wording.Outcome(o.Fate)))
	}
	return field("Lost, worst first", lines...)
}

func totals(inc *incident.Incident) []string {
	var lines []string
	add := func(title string, counts map[string]int) {
		if list := wording.Counts(inc, counts); len(list) > 0 {
			lines = append(lines, title+": "+text.List(list, 8))
		}
	}
	add("Removed in all", inc.Removed)
	add("Still gone", inc.StillGone)
	add("The log cannot show whether these are back", inc.Unknown)
	return lines
}

func stuck(inc *incident.Incident) string {
	var lines []string
	for _, s := range inc.Stuck[:min(len(inc.Stuck), maxShownStuck)] {
		name := wording.Located(incident.Ref{Resource: s.Resource, Namespace: s.Namespace, Name: s.Name})
		lines = append(lines, join(" ", code(name), "since", when(s.Since), after("on", code(s.Blocker))))
	}
	if len(inc.Stuck) > maxShownStuck {
		lines = append(lines, "and more")
	}
	return field("Stuck", lines...)
}

// otherAlerts gives a line for each alert that says something that the headline does not.
func (v *view) otherAlerts() []string {
	var lines []string
	for _, a := range v.Alerts {
		if a.Summary != v.Incident.Title && !slices.Contains(lines, text.Cut(a.Summary, 300)) {
			lines = append(lines, text.Cut(a.Summary, 300))
		}
	}
	if len(lines) > maxShownAlerts {
		return append(lines[:maxShownAlerts], fmt.Sprintf("and %d more", len(lines)-maxShownAlerts))
	}
	return lines
}

// steps are the next steps, but for the one whose command ends every message.
func (v *view) steps() []alert.Step {
	return slices.DeleteFunc(slices.Clone(v.undo.Steps(v.Incident)), func(step alert.Step) bool { return step.Command == v.command() })
}

func nextSteps(steps []alert.Step) []slack.Block {
	if len(steps) == 0 {
		return nil
	}
	blocks := []slack.Block{markup("*Next steps*")}
	for i, step := range steps[:min(len(steps), maxShownSteps)] {
		blocks = append(blocks, prose(fmt.Sprintf("%d. %s", i+1, text.Cut(step.Text, 500))))
		if step.Command != "" && fitsCodeBlock(step.Command) { // Half a command is worse than none.
			blocks = append(blocks, codeBlock(step.Command))
		}
	}
	return blocks
}

// marks shows what people have said about the incident.
func marks(inc *incident.Incident) string {
	var lines []string
	add := func(label string, m *incident.Mark) {
		if m != nil {
			lines = append(lines, join(" · ", label+" by "+marker(m)+", "+when(m.Time), code(m.Note)))
		}
	}
	add("👀 Acknowledged", inc.Acknowledged)
	add("📝 Marked as expected", inc.Expected)
	if inc.State == incident.Closed { // One that has begun again is closed no longer.
		add("⚪ Closed", inc.Closed)
	}
	if s := inc.Silenced; s != nil {
		who, why := wording.Silencer(s.By, s.Author), code(s.Reason)
		if memberOf(who.By) != "" {
			why = ""
		}
		lines = append(lines, join(" · ", "🔕 Silenced by "+marker(who)+" until "+when(s.Until), why, code("kubewitness silence remove "+s.ID)))
	}
	return strings.Join(lines, "\n")
}

func marker(m *incident.Mark) string {
	if id := memberOf(m.By); id != "" {
		return mention(id)
	}
	return code(wording.Marker(m))
}
