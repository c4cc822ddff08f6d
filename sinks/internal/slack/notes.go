package slack

import (
	"fmt"
	"strings"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
	"github.com/kubewitness/kubewitness/sinks/internal/outbox"
)

// This file writes the replies in an incident's thread.

// announcement tells news in the thread and in the channel, after any notes that wait.
func (v *view) announcement(waiting []note) message {
	title := headline(v.Incident, v.why)
	m := notesMessage(waiting)
	m.text, m.broadcast = inert(title), true
	m.add(prose(title))
	m.addMarkup(stuck(v.Incident))
	m.ping(v.mentions)
	return m
}

func notesMessage(notes []note) message {
	var m message
	for _, n := range notes {
		if n.User != "" {
			m.add(markup(mention(n.User) + " " + inert(n.Text)))
		} else {
			m.add(prose(n.Text))
		}
		if n.Code != "" {
			m.add(codeBlock(n.Code))
		}
		m.text = inert(wording.Capital(n.Text))
	}
	return m
}

// markNotes tells what people have said since the channel was last told.
func markNotes(d *outbox.Delivery) []note {
	var notes []note
	inc := d.Incident
	if inc.Acknowledged != nil && d.Now.Acknowledged != d.Told.Acknowledged {
		notes = append(notes, markNote(inc.Acknowledged, "acknowledged this"))
	}
	if inc.Expected != nil && d.Now.Expected != d.Told.Expected {
		n := markNote(inc.Expected, "marked this as expected")
		if list := exceptions(d.Alerts); len(list) > 0 {
			n.Text += " To keep it quiet in future, add this to kubewitness's config file:"
			n.Code = exceptionsText(list)
		}
		notes = append(notes, n)
	}
	if inc.Silenced != nil && d.Now.Silence != d.Told.Silence {
		notes = append(notes, markNote(wording.Silencer(inc.Silenced.By, inc.Silenced.Author), "silenced this until "+wording.Time(inc.Silenced.Until)+" UTC"))
	}
	return notes
}

func markNote(m *incident.Mark, did string) note {
	if m.Note != "" {
		did += ": " + strings.TrimSuffix(m.Note, ".")
	}
	if id := memberOf(m.By); id != "" {
		return note{User: id, Text: did + "."}
	}
	return note{Text: wording.Marker(m) + " " + did + "."}
}

func endNote(inc *incident.Incident) note {
	if inc.State == incident.Closed && inc.Closed != nil && inc.MergedInto == "" {
		return markNote(inc.Closed, "closed this")
	}
	return note{Text: headline(inc, "")}
}

// exceptions would have kept these alerts quiet.
func exceptions(alerts []*alert.Alert) []alert.Exception {
	var list []alert.Exception
	known := map[string]bool{}
	for _, a := range alerts {
		if a.Exception == nil {
			continue
		}
		key := alert.ExceptionsYAML([]alert.Exception{*a.Exception})
		if !known[key] {
			known[key], list = true, append(list, *a.Exception)
		}
	}
	return list
}

// exceptionsText leaves out whole exceptions that do not fit, since one cut short would be wider.
func exceptionsText(list []alert.Exception) string {
	for n := len(list); n > 0; n-- {
		// Backticks can only be inside YAML's double quotes, which have an escape for them.
		yaml := strings.ReplaceAll(alert.ExceptionsYAML(list[:n]), "`", `\x60`)
		if n < len(list) {
			yaml += fmt.Sprintf("# and %d more: see kubewitness alerts ID\n", len(list)-n)
		}
		if fitsCodeBlock(yaml) {
			return yaml
		}
	}
	return "# too long to show here: see kubewitness alerts ID"
}
