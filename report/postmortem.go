package report

import (
	"io"
	"strings"

	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// maxMarkdownObjects is the most objects that a post-mortem lists one by one, unless all are asked for.
const maxMarkdownObjects = 200

// WriteMarkdown writes the first draft of a post-mortem: all that the audit log can tell, and
// headings for what only people can.
func (in *Incident) WriteMarkdown(w io.Writer, everyName bool) error {
	m := newMarkdown(w)
	m.linef("# %s\n", in.Title)
	m.linef("- **Severity:** %s", string(in.Severity))
	for _, fact := range in.Summary() {
		m.linef("- **%s:** %s", wording.Capital(fact.Label), strings.Join(fact.Values, "; "))
	}
	m.linef("- **As of:** %s UTC", wording.Time(in.Now))

	m.section("Timeline")
	m.linef("Times are in UTC. An indented line was caused by the one above it.\n")
	for _, e := range in.Entries {
		m.linef(strings.Repeat("  ", e.Depth)+"- %s **%s** %s"+strings.Repeat("<br>%s", len(e.MoreLines)),
			append([]string{wording.Time(e.Time), e.Tag(), e.Brief()}, e.MoreLines...)...)
	}
	if legend := in.Legend(); len(legend) > 0 {
		m.linef("\nKey: %s.", strings.Join(legend, "; "))
	}
	in.markdownChanges(m)
	in.markdownLosses(m, everyName)

	if steps := in.FurtherSteps(); len(steps) > 0 {
		m.section("Next steps")
		for _, step := range steps {
			m.linef("- [ ] %s", step.Text)
			if step.Command != "" {
				m.command(step.Command)
			}
		}
	}
	for _, title := range []string{"What users noticed", "Why it happened", "What we will change"} {
		m.section(title)
		m.linef("_To be filled in._")
	}
	return m.Flush()
}

func (in *Incident) markdownLosses(m markdown, everyName bool) {
	var rows [][]string
	for _, loss := range in.LossesByResource() {
		rows = append(rows, []string{loss.Resource, wording.Number(loss.Removed), wording.Number(loss.StillGone), wording.Number(loss.Unknown)})
	}
	if len(rows) == 0 {
		return
	}
	m.section("What was removed")
	m.table([]string{"Resource", "Removed", "Still gone", "Unknown"}, rows)

	rows = nil
	for _, o := range in.WorstFirst() {
		if !everyName && (o.Fate == incident.Managed || len(rows) == maxMarkdownObjects) {
			break
		}
		rows = append(rows, []string{o.Resource + "/" + Name(o.Name), o.Namespace, FateOf(o), wording.Time(o.DeletedAt), in.Who(o.DeletedBy)})
	}
	if len(rows) > 0 {
		m.linef("")
		m.table([]string{"Object", "Namespace", "Fate", "Deleted", "By"}, rows)
	}
	if left := len(in.Timeline.Objects) - len(rows); left > 0 {
		m.linef("\nThis leaves out %s, which `--all` adds.", wording.Count(left, "objects"))
	}
}
