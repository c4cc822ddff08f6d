package web

import (
	"net/http"
	"net/url"
	"time"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/report"
)

const (
	changesPerPage = 100
	// around is how far before and after a given time the page looks.
	around = 30 * time.Minute
)

// changesPage answers "what changed?". The pages need no token that may read bodies, so it has only harmless values.
type changesPage struct {
	frame
	Form form
	Rows changeRows
	// Since and Until are set if a time was given to look around.
	Since, Until time.Time
	// Older is the query of the page that goes on from this one. It is empty on the last page.
	Older string
}

// changeRows are writes as a table shows them. Root is empty in a file, which has nothing to link to.
type changeRows struct {
	Writes []report.Write
	Root   string
}

// Link is the address of the page about a write's object.
func (r changeRows) Link(w report.Write) string {
	if r.Root == "" || w.Name == "" {
		return ""
	}
	return r.Root + "changes?" + url.Values{"cluster": {w.Cluster}, "namespace": {w.Namespace}, "name": {w.Object()}, "since": {"30d"}}.Encode()
}

func (s *server) changes(r *http.Request, f frame) (page, error) {
	f.Template, f.Title = "changes", "What changed?"
	p := &changesPage{frame: f, Form: s.readFilters(r, "name", "resource", "around")}
	q := history.Query{Limit: changesPerPage + p.Form.skipped()}
	var at time.Time
	if p.Problem = p.Form.fill(lookup.ActivityParameters(&q).WithTime("around", &at)); p.Problem != "" {
		return p, nil
	}
	if !at.IsZero() {
		if q.Since = at.Add(-around); q.Until.IsZero() {
			q.Until = at.Add(around)
		}
		p.Since, p.Until = q.Since, q.Until
	}
	activity, err := findMentioned(r.Context(), q, s.Reader.Activity, func(a history.Activity) int { return len(a.Writes) })
	if err != nil {
		return p, p.blameForm(err)
	}
	writes, older := turnPage(p.Form, activity.Writes, activity.Truncated, func(w *history.Write) time.Time { return w.Time })
	p.Rows, p.Older = changeRows{report.Writes(writes), f.Root}, older
	return p, nil
}

func (v *incidentView) rows(writes []report.Write) changeRows {
	if v.File {
		return changeRows{Writes: writes}
	}
	return changeRows{writes, v.Root}
}

// CauseRows and ContextRows are the incident's writes.
func (v *incidentView) CauseRows() changeRows   { return v.rows(v.Causes()) }
func (v *incidentView) ContextRows() changeRows { return v.rows(v.Context()) }

// ContextLink is the address of the page with all that changed around the incident's start.
func (v *incidentView) ContextLink() string {
	query := url.Values{"cluster": {v.Cluster}, "around": {v.StartsAt.UTC().Format(time.DateTime)}}
	if len(v.Namespaces) == 1 {
		query.Set("namespace", v.Namespaces[0])
	}
	return v.Root + "changes?" + query.Encode()
}
