package report

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// reviewSection lists the incidents that were handled in one way.
type reviewSection struct {
	handling lookup.Handling
	title    string
	// columns and cells are what the section adds to the columns that all have.
	columns []string
	cells   func(*lookup.Reviewed) []string
}

// reviewSections are in the order in which a review should take them up.
var reviewSections = []reviewSection{
	{handling: lookup.Unattended, title: "Nobody looked at"},
	{lookup.Taken, "Taken", []string{"Taken by", "After", "What was said"}, func(in *lookup.Reviewed) []string {
		var said []string
		for _, fact := range (&Incident{Story: &lookup.Story{Incident: in.Incident}}).Response() {
			said = append(said, fact.Label+" "+strings.Join(fact.Values, " / "))
		}
		return []string{wording.Marker(in.Taken), text.Duration(in.TakenAfter), strings.Join(said, "; ")}
	}},
	{lookup.Silenced, "Silenced", []string{"Silenced"}, func(in *lookup.Reviewed) []string { return []string{describeSilence(in.Silenced)} }},
	{handling: lookup.WouldRefuse, title: "The guard would have refused"},
	{handling: lookup.Routine, title: "Learned as routine"},
	{handling: lookup.Informational, title: "For information"},
}

// WriteReviewMarkdown writes the review of a period: what fired, who took it and how soon, what was
// silenced or learned as routine, and what nobody looked at. A log file does not show what people
// did about an incident, so a review from files claims nothing about that.
func WriteReviewMarkdown(w io.Writer, review *lookup.Review, now time.Time, fromFiles bool) error {
	m := newMarkdown(w)
	m.linef("# Incidents %s\n", describePeriod(review.Since, cmp.Or(review.Until, now)))
	incidents := make([]incident.Incident, len(review.Incidents))
	for i := range incidents {
		incidents[i] = review.Incidents[i].Incident
	}
	m.linef("%s. Times are in UTC.", wording.Capital(Tally(incidents)))
	if review.Truncated {
		m.linef("\n**This is not all of them.** Raise `--limit`, or review a shorter period.")
	}
	if fromFiles {
		m.linef("\nThis comes from log files, which do not show who took an incident or what was silenced.")
	} else if len(incidents) > 0 {
		writeReviewTotals(m, review)
	}
	writeWhatFired(m, incidents)
	for _, section := range reviewSections {
		if fromFiles && section.handling == lookup.Unattended {
			section.title = "Asked for attention"
		}
		section.write(m, review.With(section.handling), now)
	}
	writeOtherActions(m, review.Actions)
	return m.Flush()
}

func describePeriod(since, until time.Time) string {
	const layout = "2006-01-02 15:04"
	if since.IsZero() {
		return "up to " + until.UTC().Format(layout)
	}
	return "from " + since.UTC().Format(layout) + " to " + until.UTC().Format(layout)
}

func writeReviewTotals(m markdown, review *lookup.Review) {
	m.linef("")
	for _, section := range reviewSections {
		total := wording.Number(len(review.With(section.handling)))
		if section.handling == lookup.WouldRefuse && total == "0" {
			continue // Most clusters are not trying the guard out.
		}
		if section.handling == lookup.Taken && total != "0" {
			total += ", after a median of " + text.Duration(review.MedianTimeToTake())
		}
		m.linef("- **%s:** %s", section.title, total)
	}
}

func writeWhatFired(m markdown, incidents []incident.Incident) {
	byRule := map[string][]incident.Incident{}
	for _, in := range incidents {
		for _, rule := range in.Rules {
			byRule[rule] = append(byRule[rule], in)
		}
	}
	rules := slices.Sorted(maps.Keys(byRule))
	slices.SortStableFunc(rules, func(a, b string) int { return len(byRule[b]) - len(byRule[a]) })
	var rows [][]string
	for _, rule := range rules {
		rows = append(rows, []string{rule, Tally(byRule[rule])})
	}
	if len(rows) > 0 {
		m.section("What fired")
		m.table([]string{"Rule", "Fired in"}, rows)
	}
}

func (s reviewSection) write(m markdown, incidents []lookup.Reviewed, now time.Time) {
	if len(incidents) == 0 {
		return
	}
	slices.SortStableFunc(incidents, func(a, b lookup.Reviewed) int { return b.Severity.Rank() - a.Severity.Rank() })
	var rows [][]string
	for i := range incidents {
		in := &incidents[i]
		row := []string{wording.Time(in.StartsAt), string(in.Severity), in.Cluster, in.Title, StateNow(&in.Incident, now)}
		if s.cells != nil {
			row = append(row, s.cells(in)...)
		}
		rows = append(rows, append(row, in.ID))
	}
	m.section(s.title)
	m.table(slices.Concat([]string{"Started", "Severity", "Cluster", "Incident", "State"}, s.columns, []string{"ID"}), rows)
}

// writeOtherActions lists the silences and reloads of the period. A silence that was added and removed
// again shows here even if it caught no incident.
func writeOtherActions(m markdown, log []actions.Entry) {
	var rows [][]string
	for i := range log {
		if entry := &log[i]; entry.Incident == "" {
			rows = append(rows, []string{wording.Time(entry.Time), DescribeAction(entry, "")})
		}
	}
	if len(rows) > 0 {
		m.section("Silences and rule changes")
		m.table([]string{"Time", "What was done"}, rows)
	}
}
