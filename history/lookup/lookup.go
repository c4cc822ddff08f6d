// Package lookup answers people's questions about what has happened: which incidents there were,
// what each one removed, who deleted an object, and what else they did.
//
// The command line and the web pages ask through a Reader. The daemon's store and a replayed log
// file are each a Source, and New puts the same logic on top of either, so both give the same
// answers. Remote is a Reader that asks a daemon over its admin API.
package lookup

import (
	"context"
	"errors"
	"fmt"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// Reader answers the questions. A query with no limit gets history.DefaultLimit.
type Reader interface {
	// Incidents lists incidents, the latest to start first. Merged ones are left out.
	Incidents(ctx context.Context, q IncidentQuery) (IncidentList, error)
	// Incident gives the incident whose ID starts with id. It does not follow a merge; Follow does.
	Incident(ctx context.Context, id string) (Story, error)
	// Deletions says who deleted what. The query's incident ID may be cut short.
	Deletions(ctx context.Context, q history.Query) (history.Answer, error)
	// DeletionChart counts deletions in about the given number of bars. The query must have Since and Until.
	DeletionChart(ctx context.Context, q history.Query, bars int) (history.Chart, error)
	// Activity lists the writes of people and programs.
	Activity(ctx context.Context, q history.Query) (history.Activity, error)
	// Alerts lists alerts at their latest revisions: firing ones first, then the last changed first.
	Alerts(ctx context.Context, q AlertQuery) (api.AlertList, error)
	// Actions lists what people did in kubewitness. A log file has none.
	Actions(ctx context.Context, q actions.Query) (actions.List, error)
}

// Source holds the data that the questions are about.
type Source interface {
	// FindIncidents gives the summaries that match, in any order. The caller must not change them.
	FindIncidents(ctx context.Context, match func(*Summary) bool) ([]*Summary, error)
	// LoadIncidents gives the summarized incidents in the same order, but for any that have aged out.
	LoadIncidents(ctx context.Context, summaries []*Summary) ([]incident.Incident, error)
	// Objects gives the objects that an incident removed, in any order, in a list that the caller may
	// change. Unless names is nil, it gives only the objects with those names.
	Objects(ctx context.Context, cluster, id string, names map[string]bool) ([]incident.Object, error)
	// SearchDeletions and SearchWrites feed a search with every block that could matter to it.
	SearchDeletions(ctx context.Context, search *history.Search) error
	SearchWrites(ctx context.Context, search *history.Search) error
	// Alerts and Actions are as in Reader. Their queries always have a limit.
	Alerts(ctx context.Context, q AlertQuery) (api.AlertList, error)
	Actions(ctx context.Context, q actions.Query) (actions.List, error)
}

// These kinds of error mean that the question is at fault. Test for them with errors.Is.
var (
	// ErrNotFound means that nothing has the ID that was asked for.
	ErrNotFound = errors.New("not found")
	// ErrBadQuery means that the question cannot be answered as it was put.
	ErrBadQuery = errors.New("bad query")
)

// mistake is an error whose message is for people, and whose kind is for programs.
type mistake struct {
	kind    error
	message string
}

func (m mistake) Error() string { return m.message }
func (m mistake) Unwrap() error { return m.kind }

// NotFound makes an error of the kind ErrNotFound.
func NotFound(format string, args ...any) error {
	return mistake{ErrNotFound, fmt.Sprintf(format, args...)}
}

// BadQuery makes an error of the kind ErrBadQuery.
func BadQuery(format string, args ...any) error {
	return mistake{ErrBadQuery, fmt.Sprintf(format, args...)}
}

// Local is a Reader over a Source in the same process.
type Local struct{ source Source }

// New answers questions from a source.
func New(source Source) *Local { return &Local{source} }

// Alerts implements Reader.
func (l *Local) Alerts(ctx context.Context, q AlertQuery) (api.AlertList, error) {
	q.Limit = limitOrDefault(q.Limit)
	return l.source.Alerts(ctx, q)
}

// Actions implements Reader.
func (l *Local) Actions(ctx context.Context, q actions.Query) (actions.List, error) {
	q.Limit = limitOrDefault(q.Limit)
	if q.Incident != "" {
		// The log outlives incidents, so an ID that is not found is taken as it is.
		found, err := l.find(ctx, q.Incident)
		if err == nil {
			q.Incident = found.ID
		} else if !errors.Is(err, ErrNotFound) {
			return actions.List{}, err
		}
	}
	return l.source.Actions(ctx, q)
}

// Activity implements Reader.
func (l *Local) Activity(ctx context.Context, q history.Query) (history.Activity, error) {
	search := history.NewSearch(q)
	err := l.source.SearchWrites(ctx, search)
	return search.Activity(), err
}

func limitOrDefault(limit int) int {
	if limit <= 0 {
		return history.DefaultLimit
	}
	return limit
}
