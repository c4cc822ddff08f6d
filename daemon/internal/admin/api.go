package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/internal/product/api"
	"github.com/kubewitness/kubewitness/internal/product/history"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
)

const (
	maxSearches = 2
	searchTime  = 50 * time.Second
	maxLimit    = 100_000
	// recently is how long a resolved alert is listed when the request does not say.
	recently = time.Hour
)

type searcher struct {
	Options
	searches chan struct{}
}

// mistake is an error in the request.
type mistake struct {
	code   int
	reason string
}

func (m mistake) Error() string { return m.reason }

func badRequest(format string, args ...any) error {
	return mistake{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

// answer runs a few searches at a time, so that they cannot crowd out the webhook.
func answer[T any](a *searcher, search func(context.Context, *http.Request) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), searchTime)
		defer cancel()
		select {
		case a.searches <- struct{}{}:
		case <-ctx.Done():
			api.Fail(w, http.StatusTooManyRequests, "too many searches are running")
			return
		}
		value, err := func() (T, error) {
			defer func() { <-a.searches }()
			return search(ctx, r)
		}()
		if m, ok := errors.AsType[mistake](err); ok {
			api.Fail(w, m.code, m.reason)
		} else if err != nil {
			api.Fail(w, http.StatusServiceUnavailable, err.Error())
		} else {
			api.Write(w, http.StatusOK, value)
		}
	})
}

// parameters are those that every list takes.
type parameters struct {
	url.Values
	cluster string
	since   time.Time
	limit   int
}

// parse refuses a parameter that it does not know: to ignore one would answer another question.
func parse(r *http.Request, more ...string) (p parameters, err error) {
	if p.Values, err = url.ParseQuery(r.URL.RawQuery); err != nil {
		return p, badRequest("%v", err)
	}
	known := append([]string{"cluster", "since", "limit"}, more...)
	for name := range p.Values {
		if !slices.Contains(known, name) {
			return p, badRequest("unknown parameter %q; %s", name, text.Choices(name, known))
		}
	}
	if p.cluster = p.Get("cluster"); p.cluster != "" {
		if err := config.CheckClusterName(p.cluster); err != nil {
			return p, badRequest("cluster: %v", err)
		}
	}
	if p.since, err = text.ParseSince(p.Get("since")); err != nil {
		return p, badRequest("since: want a duration such as 24h, or an RFC 3339 time")
	}
	if limit := p.Get("limit"); limit != "" {
		if p.limit, err = strconv.Atoi(limit); err != nil || p.limit < 0 || p.limit > maxLimit {
			return p, badRequest("limit: want a number up to %d", maxLimit)
		}
	}
	if p.limit == 0 {
		p.limit = history.DefaultLimit
	}
	return p, nil
}

func (a *searcher) deletions(ctx context.Context, r *http.Request) (history.Answer, error) {
	p, err := parse(r, "resource", "name", "namespace")
	if err != nil {
		return history.Answer{}, err
	}
	return a.Store.Deletions(ctx, history.Query{
		Cluster: p.cluster, Resource: p.Get("resource"), Name: p.Get("name"), Namespace: p.Get("namespace"), Since: p.since, Limit: p.limit,
	})
}

func (a *searcher) alerts(ctx context.Context, r *http.Request) (api.AlertList, error) {
	p, err := parse(r, "status")
	if err != nil {
		return api.AlertList{}, err
	}
	q := store.AlertQuery{Cluster: p.cluster, Status: alert.Status(p.Get("status")), Since: p.since, Limit: p.limit}
	if q.Status != "" && q.Status != alert.Firing && q.Status != alert.Resolved {
		return api.AlertList{}, badRequest("status: want firing or resolved")
	}
	if q.Since.IsZero() {
		q.Since = time.Now().Add(-recently)
	}
	return a.find(ctx, q)
}

func (a *searcher) alert(ctx context.Context, r *http.Request) (alert.Alert, error) {
	id := r.PathValue("id")
	list, err := a.find(ctx, store.AlertQuery{IDPrefix: id, Limit: 2})
	switch {
	case err != nil:
		return alert.Alert{}, err
	case len(list.Alerts) == 0:
		return alert.Alert{}, mistake{http.StatusNotFound, fmt.Sprintf("no alert has the ID %q", id)}
	case len(list.Alerts) > 1:
		return alert.Alert{}, badRequest("more than one alert's ID starts with %q", id)
	}
	return list.Alerts[0], nil
}

func (a *searcher) find(ctx context.Context, q store.AlertQuery) (list api.AlertList, err error) {
	list.Alerts, list.Truncated, err = a.Store.Alerts(ctx, q, a.Firing())
	// A silence may have begun or ended since a firing alert's last revision.
	for i := range list.Alerts {
		if found := &list.Alerts[i]; found.Status == alert.Firing {
			a.Mark(found)
		}
	}
	return list, err
}
