package lookup

import (
	"context"
	"net/url"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/actions"
)

// Remote is a Reader that asks a daemon. The function fetches a path of the admin API, and decodes
// the JSON answer into its last argument.
type Remote func(ctx context.Context, path string, answer any) error

func get[Answer any](ctx context.Context, r Remote, path string, p Parameters) (Answer, error) {
	var answer Answer
	if query := p.Encode(); query != "" {
		path += "?" + query
	}
	err := r(ctx, "/api/v1/"+path, &answer)
	return answer, err
}

// Incidents implements Reader.
func (r Remote) Incidents(ctx context.Context, q IncidentQuery) (IncidentList, error) {
	return get[IncidentList](ctx, r, "incidents", IncidentParameters(&q))
}

// Incident implements Reader.
func (r Remote) Incident(ctx context.Context, id string) (Story, error) {
	return get[Story](ctx, r, "incidents/"+url.PathEscape(id), nil)
}

// Deletions implements Reader.
func (r Remote) Deletions(ctx context.Context, q history.Query) (history.Answer, error) {
	return get[history.Answer](ctx, r, "deletions", DeletionParameters(&q))
}

// DeletionChart implements Reader.
func (r Remote) DeletionChart(ctx context.Context, q history.Query, bars int) (history.Chart, error) {
	return get[history.Chart](ctx, r, "deletions/chart", ChartParameters(&q, &bars))
}

// Activity implements Reader.
func (r Remote) Activity(ctx context.Context, q history.Query) (history.Activity, error) {
	if q.Values {
		return get[history.Activity](ctx, r, "activity/diff", ActivityParameters(&q))
	}
	return get[history.Activity](ctx, r, "activity", ActivityParameters(&q))
}

// Alerts implements Reader. With no Since, the daemon leaves out alerts that resolved over an hour ago.
func (r Remote) Alerts(ctx context.Context, q AlertQuery) (api.AlertList, error) {
	return get[api.AlertList](ctx, r, "alerts", AlertParameters(&q))
}

// Actions implements Reader.
func (r Remote) Actions(ctx context.Context, q actions.Query) (actions.List, error) {
	return get[actions.List](ctx, r, "actions", ActionParameters(&q))
}
