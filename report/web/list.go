package web

import (
	"cmp"
	"context"
	"errors"
	"maps"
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
	p := &listPage{frame: f, Form: s.readFilters(r, "text", "severity", "state", "rule")}
	q := lookup.IncidentQuery{Limit: incidentsPerPage + p.Form.skipped()}
	if p.Problem = p.Form.fill(lookup.IncidentParameters(&q)); p.Problem != "" {
		return p, nil
	}
	if err := p.read(r.Context(), s.Reader, q); err != nil {
		return p, p.blameForm(err)
	}
	p.Incidents, p.Older = turnPage(p.Form, p.Incidents, p.Truncated, func(in *incident.Incident) time.Time { return in.StartsAt })
	return p, nil
}

// readFilters reads the fields that both lists have, and the given ones.
func (s *server) readFilters(r *http.Request, fields ...string) form {
	f := readForm(r, append(fields, "since", "until", "skip", "cluster", "namespace", "user")...)
	f.Set("since", cmp.Or(f.Get("since"), usualPeriod))
	names, _ := s.Names(r.Context()) // Whatever keeps the names away fails the page's own question too.
	f.clusters = names.Clusters
	return f
}

// blameForm shows an unknown name beside the form, where it can be mended. It passes on any other error.
func (f *frame) blameForm(err error) error {
	if !errors.Is(err, lookup.ErrNotFound) {
		return err
	}
	f.Problem = sentence(err.Error())
	return nil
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
		p.Chart = newChart(counts, deletions)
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
	fields := maps.Clone(f.Values)
	fields.Del("skip")
	if err := query.Parse(fields.Encode()); err != nil {
		return "Check the field " + err.Error() + "."
	}
	return ""
}
