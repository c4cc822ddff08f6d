package admin

import (
	"context"
	"errors"
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/history/lookup"
)

const (
	maxSearches = 2
	// searchTime bounds a question, including its wait for a turn.
	searchTime = 50 * time.Second
)

var errBusy = errors.New("too many searches are running")

// Throttle makes a Reader answer only a few questions at a time, so that they cannot crowd out the
// webhook. The API and the web pages share one.
func Throttle(reader lookup.Reader) lookup.Reader {
	return &throttled{reader, make(chan struct{}, maxSearches)}
}

type throttled struct {
	reader  lookup.Reader
	running chan struct{}
}

func inTurn[Query, Answer any](ctx context.Context, t *throttled, ask func(context.Context, Query) (Answer, error), q Query) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	// A request that Spool serves keeps its turn until its answer is written.
	turn, spooled := ctx.Value(requestTurnKey{}).(*requestTurn)
	if !spooled {
		turn = &requestTurn{}
		defer turn.end()
	}
	if err := turn.take(ctx, t.running); err != nil {
		var none Answer
		return none, err
	}
	return ask(ctx, q)
}

func (t *throttled) Incidents(ctx context.Context, q lookup.IncidentQuery) (lookup.IncidentList, error) {
	return inTurn(ctx, t, t.reader.Incidents, q)
}

func (t *throttled) Incident(ctx context.Context, id string) (lookup.Story, error) {
	return inTurn(ctx, t, t.reader.Incident, id)
}

func (t *throttled) Deletions(ctx context.Context, q history.Query) (history.Answer, error) {
	return inTurn(ctx, t, t.reader.Deletions, q)
}

func (t *throttled) DeletionChart(ctx context.Context, q history.Query, bars int) (history.Chart, error) {
	count := func(ctx context.Context, q history.Query) (history.Chart, error) {
		return t.reader.DeletionChart(ctx, q, bars)
	}
	return inTurn(ctx, t, count, q)
}

func (t *throttled) Activity(ctx context.Context, q history.Query) (history.Activity, error) {
	return inTurn(ctx, t, t.reader.Activity, q)
}

func (t *throttled) Alerts(ctx context.Context, q lookup.AlertQuery) (api.AlertList, error) {
	return inTurn(ctx, t, t.reader.Alerts, q)
}

func (t *throttled) Actions(ctx context.Context, q actions.Query) (actions.List, error) {
	return inTurn(ctx, t, t.reader.Actions, q)
}
