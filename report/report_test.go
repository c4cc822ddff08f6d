package report_test

import (
	"encoding/csv"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/terminal"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/internal/testenv/stories"
	"github.com/kubewitness/kubewitness/report"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

var update = flag.Bool("update", false, "write the files in testdata afresh")

var now = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

// onPage turns a function that writes to a page into one that writes to a file.
func onPage(write func(*terminal.Page)) func(io.Writer) error {
	return func(w io.Writer) error {
		page := terminal.NewPage(w)
		write(page)
		return page.Flush()
	}
}

// everyReport gives each kind of report by the name of its file in testdata.
func everyReport(t *testing.T) map[string]func(io.Writer) error {
	ctx, reader := t.Context(), stories.Reader(now, 40)
	open := func(id string) *report.Incident {
		return report.NewIncident(new(must.Get(reader.Incident(ctx, id))), now)
	}
	review := must.Get(lookup.ReadReview(ctx, reader, lookup.IncidentQuery{Since: now.AddDate(0, 0, -7)}))
	silence := &actions.Silence{ID: "s1", Matchers: "cluster=*", Until: now}
	review.Actions = []actions.Entry{
		{Action: actions.SilenceAdded, Silence: silence, Mark: incident.Mark{By: "ci", Claimed: "dana", Via: "api", Time: now.Add(-3 * time.Hour), Note: "upgrade"}},
		{Action: actions.SilenceRemoved, Silence: silence, Mark: incident.Mark{By: "ci", Via: "api", Time: now.Add(-2 * time.Hour)}},
	}
	list := must.Get(reader.Incidents(ctx, lookup.IncidentQuery{}))
	deletions := must.Get(reader.Deletions(ctx, history.Query{Until: now.Add(-time.Hour + 2*time.Second), Limit: 6}))
	old := must.Get(reader.Deletions(ctx, history.Query{Until: now.Add(-24 * time.Hour)}))
	activity := must.Get(reader.Activity(ctx, history.Query{}))
	return map[string]func(io.Writer) error{
		"shop.txt":     onPage(func(p *terminal.Page) { open(stories.Shop).WriteText(p, false) }),
		"stuck.txt":    onPage(func(p *terminal.Page) { open(stories.Stuck).WriteText(p, false) }),
		"hostile.txt":  onPage(func(p *terminal.Page) { open(stories.Hostile).WriteText(p, false) }),
		"list.txt":     onPage(func(p *terminal.Page) { report.WriteList(p, list.Incidents, now) }),
		"who.txt":      onPage(func(p *terminal.Page) { report.WriteDeletions(p, deletions.Deletions, false) }),
		"who-old.txt":  onPage(func(p *terminal.Page) { report.WriteDeletions(p, old.Deletions, true) }),
		"activity.txt": onPage(func(p *terminal.Page) { report.WriteActivity(p, activity.Writes[:2], false) }),
		"shop.md":      func(w io.Writer) error { return open(stories.Shop).WriteMarkdown(w, false) },
		"hostile.md":   func(w io.Writer) error { return open(stories.Hostile).WriteMarkdown(w, false) },
		"review.md":    func(w io.Writer) error { return report.WriteReviewMarkdown(w, &review, now, false) },
		"review.csv":   func(w io.Writer) error { return report.WriteReviewCSV(w, &review, false) },
		"hostile.csv":  open(stories.Hostile).WriteObjectsCSV,
		"activity.csv": func(w io.Writer) error { return report.WriteActivityCSV(w, activity.Writes) },
	}
}

func written(t *testing.T, write func(io.Writer) error) string {
	var out strings.Builder
	must.OK(t, write(&out))
	return out.String()
}

func TestReportsReadAsInTestdata(t *testing.T) {
	t.Setenv("COLUMNS", "120")
	for name, write := range everyReport(t) {
		got, path := written(t, write), filepath.Join("testdata", name)
		if *update {
			must.OK(t, os.WriteFile(path, []byte(got), 0o644))
		}
		if diff := cmp.Diff(string(must.Get(os.ReadFile(path))), got); diff != "" {
			t.Errorf("%s differs; if that is meant, run with -update and read the result:\n%s", name, diff)
		}
	}
}

func TestTextFitsTheTerminal(t *testing.T) {
	reports := everyReport(t)
	for _, width := range []int{60, 80, 120} {
		t.Setenv("COLUMNS", strconv.Itoa(width))
		for name, write := range reports {
			for line := range strings.SplitSeq(written(t, write), "\n") {
				if filepath.Ext(name) == ".txt" && utf8.RuneCountInString(line) > width {
					t.Errorf("%s is wider than %d: %s", name, width, line)
				}
			}
		}
	}
}

func TestTextFromEventsStaysText(t *testing.T) {
	for name, write := range everyReport(t) {
		got := written(t, write)
		forbidden := []string{"\x1b", "\u202e", "\n# heading"}
		switch filepath.Ext(name) {
		case ".md":
			forbidden = append(forbidden, "<img", "<script", "[link]", "https://", "*bold*", "`code`", ".com) | ")
		case ".csv":
			for _, row := range must.Get(csv.NewReader(strings.NewReader(got)).ReadAll()) {
				for _, cell := range row {
					if strings.HasPrefix(cell, "=") {
						t.Errorf("%s has the formula %s", name, cell)
					}
				}
			}
		}
		for _, markup := range forbidden {
			if strings.Contains(got, markup) {
				t.Errorf("%s holds %q", name, markup)
			}
		}
	}
}

func TestAHugeIncidentMakesAShortReportUnlessAllIsAskedFor(t *testing.T) {
	t.Setenv("COLUMNS", "120")
	in := report.NewIncident(new(must.Get(stories.Reader(now, 5000).Incident(t.Context(), stories.Huge))), now)
	short := written(t, onPage(func(p *terminal.Page) { in.WriteText(p, false) }))
	if strings.Count(short, "\n") > 40 || !strings.Contains(short, "5,000 pods in 500 namespaces") {
		t.Errorf("the short form is:\n%s", short)
	}
	if all := written(t, onPage(func(p *terminal.Page) { in.WriteText(p, true) })); strings.Count(all, "/job-") != 5000 {
		t.Errorf("the long form names %d pods", strings.Count(all, "/job-"))
	}
}

func TestManyLikeThingsShareALine(t *testing.T) {
	t.Setenv("COLUMNS", "200")
	start, deployment := now.Add(-time.Hour), incident.Ref{Resource: "deployments", Namespace: "ci", Name: "runner"}
	story := lookup.Story{Incident: incident.Incident{
		State: incident.Ongoing, Responsible: &incident.Party{User: "alice"},
		Chain: []incident.Link{{User: "alice", Verb: "patch", Resource: "deployments", Namespace: "ci", Name: "runner", Time: start, AuditID: "1"}},
	}}
	story.Timeline.Before = []history.Write{{User: "alice", Verb: "patch", Resource: "deployments", Namespace: "ci", Name: "runner", Time: start, AuditID: "1"}}
	for i := range 12 {
		pod := incident.Ref{Resource: "pods", Namespace: "ci", Name: "pod-" + strconv.Itoa(i)}
		story.Stuck = append(story.Stuck, incident.Stuck{Resource: "pods", Namespace: "ci", Name: pod.Name, Since: start, Blocker: "finalizer drain"})
		story.Timeline.Objects = append(story.Timeline.Objects, incident.Object{Ref: pod, Fate: incident.Terminating, DeletedAt: start, Cause: &deployment})
		story.Timeline.Alerts = append(story.Timeline.Alerts, alert.Alert{Rule: "stuck-in-deletion", StartsAt: start, Summary: pod.Name})
	}
	got := written(t, onPage(func(p *terminal.Page) { report.NewIncident(&story, now).WriteText(p, false) }))
	for _, once := range []string{"12 pods in ci (pod-0, ", "for 1h, held by finalizer drain", "alice patched deployment runner", "  origin  ", "stuck-in-deletion", "11 more such alerts"} {
		if strings.Count(got, once) != 1 {
			t.Errorf("want %q once in:\n%s", once, got)
		}
	}
}

func TestAReviewFromFilesDoesNotSayThatNobodyLooked(t *testing.T) {
	review := must.Get(lookup.ReadReview(t.Context(), stories.Reader(now, 0), lookup.IncidentQuery{}))
	got := written(t, func(w io.Writer) error { return report.WriteReviewMarkdown(w, &review, now, true) }) +
		written(t, func(w io.Writer) error { return report.WriteReviewCSV(w, &review, true) })
	if strings.Contains(got, "Nobody looked") || strings.Contains(got, "unattended") || strings.Count(got, stories.Stuck) != 2 {
		t.Errorf("got:\n%s", got)
	}
}
