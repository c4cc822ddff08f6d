package lookup

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

const (
	// MaxLogBytes bounds the memory for a log's deletions, and again for its other writes. It is
	// room for about four million of each. Beyond it the oldest are dropped.
	MaxLogBytes     = 256 << 20
	maxLogResources = 10_000
	// logBlockBytes is the size at which a block is closed.
	logBlockBytes = 256 << 10
)

// Log is a Source that holds what a replay of audit logs found.
//
//	log := lookup.NewLog("default", history.Query{})
//	replay, err := set.NewReplay(log.Options())
//	// ... feed the replay ...
//	reader := log.Finish(replay.Finish(end))
type Log struct {
	cluster           string
	wanted            *history.Search
	deletions, writes blocks
	result            rules.Result
	summaries         []*Summary
	// resources has those of all pieces, wanted or not.
	resources map[kube.Resource]bool
}

// NewLog starts an empty log. It keeps only the deletions and writes that have the resource, name,
// namespace and time that only asks for, so that one narrow question about a huge log needs little memory.
func NewLog(cluster string, only history.Query) *Log {
	return &Log{cluster: cluster, wanted: history.NewSearch(only), resources: map[kube.Resource]bool{}}
}

// Options are those of a replay that fills the log.
func (l *Log) Options() rules.ReplayOptions {
	return rules.ReplayOptions{
		Cluster:    l.cluster,
		OnDeletion: func(d rules.Deletion) { l.keep(&l.deletions, history.Pieces([]rules.Deletion{d})) },
		OnWrite:    func(w rules.Write) { l.keep(&l.writes, history.FromWrites(w)) },
	}
}

func (l *Log) keep(in *blocks, pieces iter.Seq[*rules.Deletion]) {
	for piece := range pieces {
		if len(l.resources) < maxLogResources {
			plural, _, _ := strings.Cut(piece.Resource, "/")
			l.resources[kube.Resource{Group: piece.Group, Name: plural}] = true
		}
		if l.wanted.CouldMatch(piece) {
			in.add(piece)
		}
	}
}

// Finish takes in the replay's result, and gives a Reader over the log. The Reader is safe for concurrent use.
func (l *Log) Finish(result rules.Result) *Local {
	l.result = result
	l.deletions.close()
	l.writes.close()
	for i := range result.Incidents {
		l.summaries = append(l.summaries, Summarize(uint64(i), &result.Incidents[i]))
	}
	return New(l)
}

// Resources lists those that the log shows to have been written or deleted, named as in an incident.
func (l *Log) Resources() (names []string) {
	for r := range l.resources {
		names = append(names, kube.Qualified(r.Group, r.Name))
	}
	slices.Sort(names)
	return names
}

// Overflowed reports whether the oldest deletions or writes were dropped to keep within MaxLogBytes.
func (l *Log) Overflowed() bool { return l.deletions.overflowed || l.writes.overflowed }

// FindIncidents implements Source.
func (l *Log) FindIncidents(_ context.Context, match func(*Summary) bool) ([]*Summary, error) {
	return slices.DeleteFunc(slices.Clone(l.summaries), func(s *Summary) bool { return !match(s) }), nil
}

// LoadIncidents implements Source.
func (l *Log) LoadIncidents(_ context.Context, summaries []*Summary) ([]incident.Incident, error) {
	incidents := make([]incident.Incident, len(summaries))
	for i, s := range summaries {
		incidents[i] = l.result.Incidents[s.Position]
	}
	return incidents, nil
}

// Objects implements Source.
func (l *Log) Objects(_ context.Context, _, id string, names map[string]bool) ([]incident.Object, error) {
	unwanted := func(o incident.Object) bool { return names != nil && !names[o.Name] }
	return slices.DeleteFunc(slices.Clone(l.result.Objects[id]), unwanted), nil
}

// SearchDeletions implements Source.
func (l *Log) SearchDeletions(_ context.Context, search *history.Search) error {
	return l.deletions.search(l.cluster, search)
}

// SearchWrites implements Source.
func (l *Log) SearchWrites(_ context.Context, search *history.Search) error {
	return l.writes.search(l.cluster, search)
}

// Alerts implements Source.
func (l *Log) Alerts(_ context.Context, q AlertQuery) (api.AlertList, error) {
	var found []*AlertSummary
	for i := range l.result.Alerts {
		a := &l.result.Alerts[i]
		if s := SummarizeAlert(uint64(i), a.UpdatedAt, a); q.Matches(s) {
			found = append(found, s)
		}
	}
	SortAlerts(found)
	list := api.AlertList{Alerts: []alert.Alert{}, Truncated: len(found) > q.Limit}
	for _, s := range found[:min(len(found), q.Limit)] {
		list.Alerts = append(list.Alerts, l.result.Alerts[s.Position])
	}
	return list, nil
}

// Actions implements Source. An audit log does not show what people did in kubewitness.
func (l *Log) Actions(context.Context, actions.Query) (actions.List, error) {
	return actions.List{Actions: []actions.Entry{}}, nil
}

// blocks holds history blocks in memory, oldest first.
type blocks struct {
	closed     [][]byte
	open       history.Block
	bytes      int
	overflowed bool
}

func (b *blocks) add(d *rules.Deletion) {
	b.open.Add(d)
	if b.open.Size() >= logBlockBytes {
		b.close()
	}
}

func (b *blocks) close() {
	if b.open.Size() == 0 {
		return
	}
	block := b.open.Bytes()
	b.closed, b.bytes, b.open = append(b.closed, block), b.bytes+len(block), history.Block{}
	for b.bytes > MaxLogBytes {
		b.bytes -= len(b.closed[0])
		b.closed, b.overflowed = slices.Delete(b.closed, 0, 1), true
	}
}

// search goes from the newest block back, so that a search that is full can pass over the older ones.
func (b *blocks) search(cluster string, search *history.Search) error {
	for _, block := range slices.Backward(b.closed) {
		if err := search.AddBlock(cluster, block); err != nil {
			return err
		}
	}
	return nil
}
