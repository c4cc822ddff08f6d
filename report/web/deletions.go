package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/report"
)

const deletionsPerPage = 200

// deletionsPage answers "who deleted this?".
type deletionsPage struct {
	frame
	Form      form
	Deletions []report.Deletion
	// Unlisted are requests that may have removed the object asked for.
	Unlisted []report.Deletion
	// Older is the query of the page that goes on from this one. It is empty on the last page.
	Older string
}

func (s *server) deletions(r *http.Request, f frame) (page, error) {
	f.Template, f.Title = "deletions", "Who deleted this?"
	p := &deletionsPage{frame: f, Form: s.readFilters(r, "name", "resource", "incident")}
	q := history.Query{HideEvents: true, Limit: deletionsPerPage + p.Form.skipped()}
	if p.Problem = p.Form.fill(lookup.DeletionParameters(&q)); p.Problem != "" {
		return p, nil
	}
	answer, err := findMentioned(r.Context(), q, s.Reader.Deletions, func(a history.Answer) int { return len(a.Deletions) })
	if err != nil {
		return p, p.blameForm(err)
	}
	rows, older := turnPage(p.Form, answer.Deletions, answer.Truncated, func(row *history.Row) time.Time { return row.Time })
	p.Deletions, p.Unlisted, p.Older = inWords(rows), inWords(answer.Unlisted), older
	return p, nil
}

// findMentioned tries each way to read the query's name, such as "cm/web" or "shop/web", until one finds something.
// What the name says goes before the other fields.
func findMentioned[Answer any](ctx context.Context, q history.Query, ask func(context.Context, history.Query) (Answer, error), rows func(Answer) int) (Answer, error) {
	var empty *Answer // that of the likeliest reading which makes sense
	var unknown error
	for _, m := range kube.ParseMention(q.Name) {
		read := q
		read.Resource, read.Namespace, read.Name = cmp.Or(m.Resource, q.Resource), cmp.Or(m.Namespace, q.Namespace), m.Name
		answer, err := ask(ctx, read)
		switch {
		case errors.Is(err, lookup.ErrNotFound):
			unknown = err
		case err != nil || rows(answer) > 0:
			return answer, err
		case empty == nil:
			empty = &answer
		}
	}
	if empty == nil {
		return *new(Answer), unknown
	}
	return *empty, nil
}

func inWords(rows []history.Row) (deletions []report.Deletion) {
	for i := range rows {
		deletions = append(deletions, report.Deletion{Row: &rows[i]})
	}
	return deletions
}
