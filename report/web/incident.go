package web

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/report"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
)

const (
	// objectsPerPage keeps a page quick however many objects its incident has.
	objectsPerPage = 25
	// maxEntries is the most lines of a timeline that a page shows.
	maxEntries = 300
)

// refreshSeconds says how often an open page looks for news. What has stopped can still come back, or begin again.
var refreshSeconds = map[incident.State]int{incident.Ongoing: 3, incident.Stopped: 15}

// incidentPage shows one incident.
type incidentPage struct {
	frame
	View *incidentView
	// MergedFrom is the ID that was asked for, if that incident has been merged into this one.
	MergedFrom string
}

// incidentView is an incident with what only a page shows of it.
type incidentView struct {
	*report.Incident
	Root    string
	File    bool
	Drawing *drawing
	Objects objectTable

	undoMarks map[incident.Ref]string // made on first use
}

// UndoSentence says how much can be put back.
func (v *incidentView) UndoSentence() string { return v.Undo.Sentence(&v.Story.Incident) }

// objectTable is one page of the objects that match a search.
type objectTable struct {
	Form form
	Rows []objectRow
	// All is every row. It is set only in a file, whose script does the searching.
	All []objectRow
	// Spellings has the names by which each resource can be searched for.
	Spellings                map[string][]string
	Fates                    []choice
	First, Last, Matches     int
	PerPage                  int
	PreviousQuery, NextQuery string
}

// objectRow holds an object's cells: name, namespace, fate, the fate's note, time, caller and cause.
// It is an array, so that 100,000 of them make a small file.
type objectRow [7]string

func (s *server) incident(r *http.Request, f frame) (page, error) {
	id := r.PathValue("id")
	story, err := lookup.Follow(r.Context(), s.Reader, id)
	if err != nil {
		return nil, err
	}
	p := newIncidentPage(f, &story, readForm(r, "q", "fate", "page"))
	p.Refresh = refreshSeconds[story.State]
	if !strings.HasPrefix(story.ID, id) {
		p.MergedFrom = id
	}
	return p, nil
}

func newIncidentPage(f frame, story *lookup.Story, search form) *incidentPage {
	f.Template, f.Title = "incident", story.Title
	in := report.NewIncident(story, f.Now)
	view := &incidentView{Incident: in, Root: f.Root, File: f.File, Drawing: draw(in)}
	view.Objects = view.searchObjects(search)
	return &incidentPage{frame: f, View: view}
}

// ShownEntries are the first lines of the timeline.
func (v *incidentView) ShownEntries() []report.Entry {
	return v.Entries[:min(len(v.Entries), maxEntries)]
}

// HiddenEntries counts the lines that ShownEntries leaves out.
func (v *incidentView) HiddenEntries() int { return max(len(v.Entries)-maxEntries, 0) }

// searchObjects finds the objects that have all of the words searched for. The script of a file does the same.
func (v *incidentView) searchObjects(search form) objectTable {
	t := objectTable{Form: search, PerPage: objectsPerPage, Fates: []choice{{Label: "Any fate"}}}
	fate := incident.Fate(search.Get("fate"))
	counts := v.CountFates()
	for _, f := range report.Fates {
		if counts[f] > 0 || f == fate {
			t.Fates = append(t.Fates, choice{string(f), wording.Capital(string(f)) + " (" + wording.Number(counts[f]) + ")", f == fate})
		}
	}
	t.Spellings = map[string][]string{}
	for i := range v.Timeline.Objects {
		if resource := v.Timeline.Objects[i].Resource; t.Spellings[resource] == nil {
			t.Spellings[resource] = kube.ParseQualified(resource).Spellings()
		}
	}
	words := strings.Fields(strings.ToLower(strings.ReplaceAll(search.Get("q"), `"`, " ")))
	words = slices.DeleteFunc(words, func(word string) bool { return word == "in" }) // as in "deployment web in shop"
	matches := slices.DeleteFunc(slices.Clone(v.WorstFirst()), func(o *incident.Object) bool {
		return fate != "" && o.Fate != fate || len(words) > 0 && !v.row(o).hasAll(words, t.Spellings)
	})

	pages := max((len(matches)+objectsPerPage-1)/objectsPerPage, 1)
	number, _ := strconv.Atoi(search.Get("page")) // Anything else means the first page.
	number = min(max(number, 1), pages)
	start := (number - 1) * objectsPerPage
	t.First, t.Last, t.Matches = start+1, min(start+objectsPerPage, len(matches)), len(matches)
	for _, o := range matches[start:t.Last] {
		t.Rows = append(t.Rows, v.row(o))
	}
	if number > 1 {
		t.PreviousQuery = search.With("page", strconv.Itoa(number-1))
	}
	if number < pages {
		t.NextQuery = search.With("page", strconv.Itoa(number+1))
	}
	if v.File {
		for _, o := range matches {
			t.All = append(t.All, v.row(o))
		}
	}
	return t
}

func (v *incidentView) row(o *incident.Object) objectRow {
	var cause string
	if o.Cause != nil {
		cause = "because of " + wording.Object(o.Cause.Resource, o.Cause.Name)
	}
	if v.undoMarks == nil {
		v.undoMarks = v.Undo.Marks()
	}
	note := strings.TrimPrefix(strings.TrimSuffix(report.FateNote(o)+"; "+v.undoMarks[o.Ref], "; "), "; ")
	row := objectRow{o.Resource + "/" + report.Name(o.Name), o.Namespace, string(o.Fate), note, wording.Time(o.DeletedAt), v.Who(o.DeletedBy), cause}
	for i, cell := range row {
		row[i] = text.Plain(cell)
	}
	return row
}

// hasAll looks for each word in the cells. A word may also be a kind, or a name after its kind or its namespace and a slash.
func (row objectRow) hasAll(words []string, spellings map[string][]string) bool {
	cells := strings.ToLower(strings.Join(row[:], " "))
	resource, name, _ := strings.Cut(strings.ToLower(row[0]), "/")
	return !slices.ContainsFunc(words, func(word string) bool {
		where, start, _ := strings.Cut(word, "/")
		isNamed := (where == row[1] || slices.Contains(spellings[resource], where)) && strings.HasPrefix(name, start)
		return !isNamed && !strings.Contains(cells, word)
	})
}
