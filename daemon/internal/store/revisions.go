package store

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	fastjson "github.com/goccy/go-json"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// This file finds and fetches the latest revisions of alerts and incidents. A summary's position is
// its revision's sequence in the stream, or zero for one that only a running engine still has.

func newAlertIndex() *index[lookup.AlertSummary] {
	return &index[lookup.AlertSummary]{
		turn: semaphore.NewWeighted(1), stream: AlertStream,
		summarize: func(m *message) *lookup.AlertSummary {
			var a alert.Alert
			if fastjson.Unmarshal(m.data, &a) != nil {
				return nil
			}
			s := lookup.SummarizeAlert(m.seq, m.time, &a)
			detach([]*string{&s.ID, &s.Cluster, &s.Rule, &s.Incident}, s.Users)
			return s
		},
		locate: func(s *lookup.AlertSummary) (revisionKey, uint64) { return revisionKey{s.Cluster, s.ID}, s.Position },
	}
}

func newIncidentIndex() *index[lookup.Summary] {
	return &index[lookup.Summary]{
		turn: semaphore.NewWeighted(1), stream: IncidentStream,
		summarize: func(m *message) *lookup.Summary {
			var in incident.Incident
			if fastjson.Unmarshal(m.data, &in) != nil {
				return nil
			}
			s := lookup.Summarize(m.seq, &in)
			detach([]*string{&s.ID, &s.Cluster, &s.Title, &s.MergedInto, (*string)(&s.State), (*string)(&s.Severity)},
				s.Users, s.Namespaces, s.Rules, s.Resources)
			return s
		},
		locate: func(s *lookup.Summary) (revisionKey, uint64) { return revisionKey{s.Cluster, s.ID}, s.Position },
	}
}

// detach replaces strings with copies. The strings that fastjson makes point into its copy of the
// message, so a summary that kept them would keep the whole revision in memory.
func detach(fields []*string, lists ...[]string) {
	for _, field := range fields {
		*field = strings.Clone(*field)
	}
	for _, list := range lists {
		for i := range list {
			list[i] = strings.Clone(list[i])
		}
	}
}

// live holds the alerts or the incidents that this replica's engines have now. One of them can stand
// unchanged for longer than its stream keeps its last revision, and must still be listed.
type live[S, R any] struct {
	// all may be nil, which stands for none.
	all       iter.Seq[*R]
	key       func(*R) revisionKey
	summarize func(*R) *S
}

func liveAlerts(firing iter.Seq[*alert.Alert]) live[lookup.AlertSummary, alert.Alert] {
	return live[lookup.AlertSummary, alert.Alert]{
		all:       firing,
		key:       func(a *alert.Alert) revisionKey { return revisionKey{a.Cluster, a.ID} },
		summarize: func(a *alert.Alert) *lookup.AlertSummary { return lookup.SummarizeAlert(0, a.UpdatedAt, a) },
	}
}

func liveIncidents(followed iter.Seq[*incident.Incident]) live[lookup.Summary, incident.Incident] {
	return live[lookup.Summary, incident.Incident]{
		all:       followed,
		key:       func(in *incident.Incident) revisionKey { return revisionKey{in.Cluster, in.ID} },
		summarize: func(in *incident.Incident) *lookup.Summary { return lookup.Summarize(0, in) },
	}
}

// missingFrom summarizes those that an index lacks. There are usually none.
func (l live[S, R]) missingFrom(indexed map[revisionKey]*S) []*S {
	if l.all == nil {
		return nil
	}
	var missing []*S
	for revision := range l.all {
		if indexed[l.key(revision)] == nil {
			missing = append(missing, l.summarize(revision))
		}
	}
	return missing
}

// fill puts each wanted revision at its place in a list.
func (l live[S, R]) fill(list []*R, places map[revisionKey]int) {
	if l.all == nil || len(places) == 0 {
		return
	}
	for revision := range l.all {
		if place, wanted := places[l.key(revision)]; wanted {
			list[place] = revision
		}
	}
}

// Alerts gives alerts at their latest revisions: firing ones first, then the last changed first.
// Of the alerts known to be firing, it adds those that have stood unchanged for longer than the stream keeps them.
func (s *Store) Alerts(ctx context.Context, q lookup.AlertQuery, firing iter.Seq[*alert.Alert]) (api.AlertList, error) {
	found, err := s.alertIndex.find(ctx, s, liveAlerts(firing).missingFrom, q.Matches)
	if err != nil {
		return api.AlertList{}, err
	}
	lookup.SortAlerts(found)
	alerts, err := fetchRevisions(ctx, s, s.alertIndex, found[:min(len(found), q.Limit)], liveAlerts(firing))
	return api.AlertList{Alerts: alerts, Truncated: len(found) > q.Limit}, err
}

// FindIncidents gives the summaries that match. Of the incidents that an engine still follows, it
// adds those that have stood unchanged for longer than the stream keeps them.
func (s *Store) FindIncidents(ctx context.Context, match func(*lookup.Summary) bool, followed iter.Seq[*incident.Incident]) ([]*lookup.Summary, error) {
	return s.incidentIndex.find(ctx, s, liveIncidents(followed).missingFrom, match)
}

// LoadIncidents gives the incidents that FindIncidents has found, in the same order.
func (s *Store) LoadIncidents(ctx context.Context, summaries []*lookup.Summary, followed iter.Seq[*incident.Incident]) ([]incident.Incident, error) {
	return fetchRevisions(ctx, s, s.incidentIndex, summaries, liveIncidents(followed))
}

// parallelFetches is how many revisions are asked for at a time, which hides most of the round trips.
const parallelFetches = 16

// fetchRevisions leaves out any revision that has aged out since it was summarized.
func fetchRevisions[S, R any](ctx context.Context, s *Store, x *index[S], summaries []*S, running live[S, R]) ([]R, error) {
	fetched, unstored := make([]*R, len(summaries)), map[revisionKey]int{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for i, summary := range summaries {
		key, seq := x.locate(summary)
		if seq == 0 {
			unstored[key] = i
			continue
		}
		group.Go(func() error {
			data, err := s.fetch(ctx, x.stream, seq)
			if data == nil || err != nil {
				return err
			}
			fetched[i] = new(R)
			return fastjson.Unmarshal(data, fetched[i])
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	running.fill(fetched, unstored)
	revisions := make([]R, 0, len(fetched))
	for _, revision := range slices.DeleteFunc(fetched, func(r *R) bool { return r == nil }) {
		revisions = append(revisions, *revision)
	}
	return revisions, nil
}

// fetch gives a message's data, or nil if the stream no longer has it. It asks any replica first,
// which is much cheaper, and the leader only if that replica may be behind.
func (s *Store) fetch(ctx context.Context, stream string, seq uint64) ([]byte, error) {
	direct, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := s.js.Conn().RequestWithContext(direct, jetstream.DefaultAPIPrefix+"DIRECT.GET."+stream, fmt.Appendf(nil, `{"seq":%d}`, seq))
	if err == nil && reply.Header.Get("Status") == "" {
		return reply.Data, nil
	}
	m, err := s.get(ctx, stream, selector{Seq: seq})
	if m == nil {
		return nil, err
	}
	return m.data, err
}
