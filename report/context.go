package report

import (
	"slices"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/internal/terminal"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// mostContext is how many of the writes before an incident are shown.
const mostContext = 12

// Causes are the updates and patches behind the incident.
func (in *Incident) Causes() []Write { return Writes(in.Timeline.Causes) }

// Context gives the last writes in the incident's namespaces before it began. It leaves out those that
// changed nothing, and those of which the timeline says as much.
func (in *Incident) Context() []Write {
	writes := slices.DeleteFunc(Writes(in.Timeline.Context), func(w Write) bool {
		isSame := func(shown history.Write) bool { return shown.AuditID == w.AuditID && shown.Time.Equal(w.Time) }
		return w.changedNothing() || len(w.Changes) == 0 && slices.ContainsFunc(in.Timeline.Before, isSame)
	})
	return writes[max(len(writes)-mostContext, 0):]
}

// changeLists gives the incident's writes as lines, under their headings.
func (in *Incident) changeLists(visit func(heading string, lines []string)) {
	for _, list := range []struct {
		heading string
		writes  []Write
	}{{"The change behind this", in.Causes()}, {"Changed just before (context, not blame)", in.Context()}} {
		var lines []string
		for _, w := range list.writes {
			line := wording.Time(w.Time) + "  " + w.Who() + ": " + w.Request() + " " + w.Object()
			if len(in.Namespaces) > 1 && w.Namespace != "" {
				line += " in " + w.Namespace
			}
			if len(w.Changes) > 0 {
				line += ", " + w.Changed()
			} else if w.ChangesNote != "" {
				line += " " + w.Changed()
			}
			lines = append(lines, line)
		}
		if len(lines) > 0 {
			visit(list.heading, lines)
		}
	}
}

func (in *Incident) writeChanges(page *terminal.Page) {
	in.changeLists(func(heading string, lines []string) {
		page.Line("")
		page.Line(heading)
		for _, line := range lines {
			page.Hang("  ", "      ", line)
		}
	})
}

func (in *Incident) markdownChanges(m markdown) {
	in.changeLists(func(heading string, lines []string) {
		m.section(heading)
		for _, line := range lines {
			m.linef("- %s", line)
		}
	})
}
