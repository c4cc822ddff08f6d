package web

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/rules/incident"
)

const (
	incidentsPerPage = 100
	// usualPeriod is how far back a page looks until it is told otherwise.
	usualPeriod = "7d"
)

// listPage lists incidents, below a chart of deletions.
type listPage struct {
	frame
	Form  form
	Chart *chart
	lookup.IncidentList
	// Older is the query of the page that goes on from this one. It is empty on the last page.
	Older string
	// InFull are the incidents that a file shows below its list.
	InFull []*incidentView
}

func (s *server) list(r *http.Request, f frame) (page, error) {
	f.Template, f.Title = "list", "Incidents"
	p := &listPage{frame: f, Form: readForm(r, "text", "severity", "state", "since", "until", "cluster", "namespace", "user")}
	p.Form.Set("since", cmp.Or(p.Form.Get("since"), usualPeriod))
	q := lookup.IncidentQuery{Limit: incidentsPerPage}
	if p.Problem = p.Form.fill(lookup.IncidentParameters(&q)); p.Problem != "" {
		return p, nil
	}
	if err := p.read(r.Context(), s.Reader, q); err != nil {
		return nil, err
	}
	if p.Truncated {
		p.Older = p.Form.olderThan(p.Incidents[len(p.Incidents)-1].StartsAt)
	}
	return p, nil
}

// read fills in the list and the chart. The chart follows the filters that a deletion can have too.
func (p *listPage) read(ctx context.Context, reader lookup.Reader, q lookup.IncidentQuery) (err error) {
	if p.IncidentList, err = reader.Incidents(ctx, q); err != nil {
		return err
	}
	deletions := history.Query{
		Cluster: q.Cluster, Namespace: q.Namespace, User: q.User, Since: q.Since, Until: cmp.Or(q.Until, p.Now), HideEvents: true,
	}
	if n := len(p.Incidents); q.Since.IsZero() && n > 0 {
		deletions.Since = p.Incidents[n-1].StartsAt.Add(-time.Minute)
	}
	if deletions.Since.IsZero() || deletions.Until.Before(deletions.Since) {
		return nil
	}
	counts, err := reader.DeletionChart(ctx, deletions, chartBars)
	if err == nil && len(counts.Bars) > 0 {
		p.Chart = newChart(counts, deletions, p.Incidents)
	}
	return err
}

// Link is the address of an incident's page. In a file it is empty unless the file shows that incident.
func (p *listPage) Link(in *incident.Incident) string {
	if !p.File {
		return p.Root + "incidents/" + url.PathEscape(in.ID)
	}
	for _, shown := range p.InFull {
		if shown.ID == in.ID {
			return "#incident-" + in.ID
		}
	}
	return ""
}

// fill sets a query from the form. It returns what is wrong with the form, if anything.
func (f form) fill(query lookup.Parameters) (problem string) {
	if err := query.Parse(f.Encode()); err != nil {
		return "Check the field " + err.Error() + "."
	}
	return ""
}

// olderThan gives the query of the page that goes on from the last time shown. That time is included,
// so that nothing which happened at the same instant is skipped, unless the page began there too.
func (f form) olderThan(last time.Time) string {
	if f.Get("until") == last.UTC().Format(time.RFC3339Nano) {
		last = last.Add(-time.Nanosecond)
	}
	return f.With("until", last.UTC().Format(time.RFC3339Nano))
}
