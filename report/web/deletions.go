package web

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/report"
)

const deletionsPerPage = 200

// deletionsPage answers "who deleted this?".
type deletionsPage struct {
	frame
	Form      form
	Deletions []report.Deletion
	// Older is the query of the page that goes on from this one. It is empty on the last page.
	Older string
}

func (s *server) deletions(r *http.Request, f frame) (page, error) {
	f.Template, f.Title = "deletions", "Who deleted this?"
	p := &deletionsPage{frame: f, Form: readForm(r, "name", "resource", "namespace", "user", "cluster", "incident", "since", "until")}
	p.Form.Set("since", cmp.Or(p.Form.Get("since"), usualPeriod))
	// People paste an object as kubectl prints it.
	if resource, name, both := strings.Cut(p.Form.Get("name"), "/"); both {
		p.Form.Set("resource", resource)
		p.Form.Set("name", name)
	}
	q := history.Query{HideEvents: true, Limit: deletionsPerPage}
	if p.Problem = p.Form.fill(lookup.DeletionParameters(&q)); p.Problem != "" {
		return p, nil
	}
	answer, err := s.Reader.Deletions(r.Context(), q)
	if err != nil {
		return nil, err
	}
	for i := range answer.Deletions {
		p.Deletions = append(p.Deletions, report.Deletion{Row: &answer.Deletions[i]})
	}
	if n := len(answer.Deletions); answer.Truncated && n > 0 {
		p.Older = p.Form.olderThan(answer.Deletions[n-1].Time)
	}
	return p, nil
}
