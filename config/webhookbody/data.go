package webhookbody

import (
	"time"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// Event says why a webhook is called.
type Event string

// The events. Opened always comes first. Resolved comes only when the incident has recovered or is
// closed, or for a merged incident when the one that took it over has.
const (
	Opened       Event = "opened"
	Escalated    Event = "escalated"
	Acknowledged Event = "acknowledged"
	Stopped      Event = "stopped"
	Merged       Event = "merged"
	Updated      Event = "updated"
	Resolved     Event = "resolved"
)

// Links are the addresses for one incident. Each is empty unless the config gives it.
type Links struct {
	Page, Runbook, Dashboard string
}

// Data is what a template sees. People's templates use these names, so they never change.
//
// Apart from Incident, each text is one line of plain words and has a bounded size.
type Data struct {
	Event    Event
	Incident *incident.Incident
	// Key is the same for every event of one incident, and differs between incidents and clusters.
	Key    string
	Links  Links
	APIKey string

	Headline    string
	Responsible string
	Chain       string
	Removed     string
	StillGone   string
	Details     []string
	Losses      []string
	Stuck       []string
	NextSteps   []string
}

// NewData puts an incident into words.
func NewData(event Event, inc *incident.Incident, links Links, apiKey string) Data {
	line := func(s string, limit int) string { return text.Cut(text.Plain(s), limit) }
	why := ""
	if event == Escalated {
		why = "escalated"
	}
	d := Data{
		Event: event, Incident: inc, Key: "kubewitness/" + inc.Cluster + "/" + inc.ID, Links: links, APIKey: apiKey,
		Headline:    line(wording.Headline(inc, why, true), 1000),
		Responsible: "Nobody is named",
		Chain:       line(wording.Chain(inc), 1000),
		Removed:     line(text.List(wording.Counts(inc, inc.Removed), 8), 500),
		StillGone:   line(text.List(wording.Counts(inc, inc.StillGone), 8), 500),
		Details:     []string{}, Losses: []string{}, Stuck: []string{}, NextSteps: []string{},
	}
	if p := inc.Responsible; p != nil {
		d.Responsible = line(wording.Client(wording.Qualified(wording.Person(p.User, p.Extra), p.Certainty), p.Impersonated, p.SourceIP, p.UserAgent, nil), 500)
	}
	details := wording.DetailLines(inc.Details, 300)
	for _, detail := range details[:min(len(details), 5)] {
		d.Details = append(d.Details, line(detail, 300))
	}
	for _, o := range wording.WorstLosses(inc, 10) {
		d.Losses = append(d.Losses, line(wording.Located(o.Ref), 170)+" "+wording.Outcome(o.Fate))
	}
	for _, s := range inc.Stuck[:min(len(inc.Stuck), 5)] {
		words := wording.Located(incident.Ref{Resource: s.Resource, Namespace: s.Namespace, Name: s.Name}) + " is stuck"
		if s.Blocker != "" {
			words += " on " + s.Blocker
		}
		d.Stuck = append(d.Stuck, line(words, 200))
	}
	for _, step := range inc.NextSteps[:min(len(inc.NextSteps), 3)] {
		words := line(step.Text, 200)
		if command := text.Plain(step.Command); command != "" && len(command) <= 500 { // Half a command is worse than none.
			words += ": " + command
		}
		d.NextSteps = append(d.NextSteps, words)
	}
	return d
}

// Sample is an incident for trying a webhook out.
func Sample(id string, now time.Time) *incident.Incident {
	return &incident.Incident{
		Schema: incident.Schema, ID: id, Revision: 1, Cluster: "test", Severity: alert.Info, State: incident.Ongoing,
		Title: "This is a test from kubewitness", Rules: []string{"kubewitness-test"}, StartsAt: now, UpdatedAt: now,
	}
}

// samples gives an incident with as little as one can have, and one with every part.
func samples() []*incident.Incident {
	bare, full := Sample("bare", time.Unix(1, 0)), Sample("full", time.Unix(1, 0))
	mark := &incident.Mark{By: "alice"}
	full.Responsible, full.Acknowledged, full.Closed, full.Expected = &incident.Party{User: "alice"}, mark, mark, mark
	full.Chain, full.Namespaces = []incident.Link{{User: "alice"}, {User: "controller"}}, []string{"shop", "pay"}
	full.Removed, full.StillGone = map[string]int{"pods": 2, "services": 1}, map[string]int{"services": 1}
	full.Losses, full.Stuck = []incident.Object{{Fate: incident.Gone}, {Fate: incident.Back}}, []incident.Stuck{{}, {}}
	full.Details, full.NextSteps = map[string]string{"a": "1", "b": "2"}, []alert.Step{{Text: "Look"}, {Text: "Mend"}}
	return []*incident.Incident{bare, full}
}
