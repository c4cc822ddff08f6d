package admin

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/rules/alert"
)

// These apply when a request does not say.
const (
	// defaultResolvedAge is how long a resolved alert is listed.
	defaultResolvedAge = time.Hour
	defaultChartLength = 24 * time.Hour
	defaultChartBars   = 60
)

// answer serves a question's answer as JSON.
func answer[T any](ask func(*http.Request) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		value, err := ask(r)
		if err != nil {
			refuse(w, err)
			return
		}
		api.Write(w, http.StatusOK, value)
	})
}

// refuse answers with the status that fits an error.
func refuse(w http.ResponseWriter, err error) {
	code := http.StatusServiceUnavailable
	switch {
	case errors.Is(err, lookup.ErrBadQuery):
		code = http.StatusBadRequest
	case errors.Is(err, lookup.ErrNotFound):
		code = http.StatusNotFound
	case errors.Is(err, errBusy):
		code = http.StatusTooManyRequests
	}
	api.Fail(w, code, err.Error())
}

func (o *Options) incidents(r *http.Request) (lookup.IncidentList, error) {
	var q lookup.IncidentQuery
	if err := parse(r, lookup.IncidentParameters(&q)); err != nil {
		return lookup.IncidentList{}, err
	}
	return o.Reader.Incidents(r.Context(), q)
}

func (o *Options) incident(r *http.Request) (lookup.Story, error) {
	return o.Reader.Incident(r.Context(), r.PathValue("id"))
}

func (o *Options) deletions(r *http.Request) (history.Answer, error) {
	var q history.Query
	if err := parse(r, lookup.DeletionParameters(&q)); err != nil {
		return history.Answer{}, err
	}
	return o.Reader.Deletions(r.Context(), q)
}

func (o *Options) deletionChart(r *http.Request) (history.Chart, error) {
	q, bars := history.Query{Until: time.Now()}, defaultChartBars
	if err := parse(r, lookup.ChartParameters(&q, &bars)); err != nil {
		return history.Chart{}, err
	}
	q.Since = cmp.Or(q.Since, q.Until.Add(-defaultChartLength))
	return o.Reader.DeletionChart(r.Context(), q, bars)
}

func (o *Options) activity(r *http.Request) (history.Activity, error) {
	return o.activityOf(r, history.Query{})
}

func (o *Options) activityWithValues(r *http.Request) (history.Activity, error) {
	return o.activityOf(r, history.Query{Values: true})
}

func (o *Options) activityOf(r *http.Request, q history.Query) (history.Activity, error) {
	if err := parse(r, lookup.ActivityParameters(&q)); err != nil {
		return history.Activity{}, err
	}
	return o.Reader.Activity(r.Context(), q)
}

func (o *Options) actions(r *http.Request) (actions.List, error) {
	var q actions.Query
	if err := parse(r, lookup.ActionParameters(&q)); err != nil {
		return actions.List{}, err
	}
	return o.Reader.Actions(r.Context(), q)
}

func (o *Options) alerts(r *http.Request) (api.AlertList, error) {
	var q lookup.AlertQuery
	if err := parse(r, lookup.AlertParameters(&q)); err != nil {
		return api.AlertList{}, err
	}
	if q.Since.IsZero() && q.ID == "" && q.Incident == "" {
		q.Since = cmp.Or(q.Until, time.Now()).Add(-defaultResolvedAge)
	}
	return o.Reader.Alerts(r.Context(), q)
}

func (o *Options) alert(r *http.Request) (alert.Alert, error) {
	id := r.PathValue("id")
	list, err := o.Reader.Alerts(r.Context(), lookup.AlertQuery{ID: id, Limit: 2})
	switch {
	case err != nil:
		return alert.Alert{}, err
	case len(list.Alerts) == 0:
		return alert.Alert{}, o.explainMissingAlert(r.Context(), id)
	case len(list.Alerts) > 1:
		return alert.Alert{}, lookup.BadQuery("more than one alert's ID starts with %q", id)
	}
	return list.Alerts[0], nil
}

// explainMissingAlert says that there is no such alert, and what to do if the ID is an incident's.
// Every incident has an alert that names it, and asking for that is far cheaper than for the whole incident.
func (o *Options) explainMissingAlert(ctx context.Context, id string) error {
	list, err := o.Reader.Alerts(ctx, lookup.AlertQuery{Incident: id, Limit: 1})
	if err != nil {
		return err
	}
	if len(list.Alerts) > 0 {
		return lookup.NotFound("no alert has the ID %q, but an incident has; see `kubewitness incidents %s`", id, id)
	}
	return lookup.NotFound("no alert has the ID %q", id)
}

// parse reads a request's parameters. A name that no cluster can have is a mistake, not an empty answer.
func parse(r *http.Request, into lookup.Parameters) error {
	if err := into.Parse(r.URL.RawQuery); err != nil {
		return err
	}
	if cluster := r.URL.Query().Get("cluster"); cluster != "" {
		if err := config.CheckClusterName(cluster); err != nil {
			return lookup.BadQuery("cluster: %v", err)
		}
	}
	return nil
}
