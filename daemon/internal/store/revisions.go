package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/kubewitness/kubewitness/internal/product/api"
	"github.com/kubewitness/kubewitness/internal/product/lookup"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// This file finds and fetches the latest revisions of alerts and incidents. A summary's position is
// its revision's sequence in the stream, or zero for one that only a running engine still has.

func newAlertIndex() *index[lookup.AlertSummary] {
	return &index[lookup.AlertSummary]{
		turn: semaphore.NewWeighted(1), saving: semaphore.NewWeighted(1),
		stream: AlertStream, pageSubject: indexPrefix + "alerts.1",
		summarize: func(m *message) *lookup.AlertSummary {
			var a alert.Alert
			if json.Unmarshal(m.data, &a) != nil {
				return nil
			}
			return lookup.SummarizeAlert(m.seq, m.time, &a)
		},
		locate: func(s *lookup.AlertSummary) (revisionKey, uint64) { return revisionKey{s.Cluster, s.ID}, s.Position },
	}
}

func newIncidentIndex() *index[lookup.Summary] {
	return &index[lookup.Summary]{
		turn: semaphore.NewWeighted(1), saving: semaphore.NewWeighted(1),
		stream: IncidentStream, pageSubject: indexPrefix + "incidents.1",
		summarize: func(m *message) *lookup.Summary {
			var in incident.Incident
			if json.Unmarshal(m.data, &in) != nil {
				return nil
			}
			return lookup.Summarize(m.seq, &in)
		},
		locate: func(s *lookup.Summary) (revisionKey, uint64) { return revisionKey{s.Cluster, s.ID}, s.Position },
	}
}

// Alerts gives alerts at their latest revisions: firing ones first, then the last changed first.
// Of the alerts known to be firing, it adds those that have stood unchanged for longer than the stream keeps them.
func (s *Store) Alerts(ctx context.Context, q lookup.AlertQuery, firing []alert.Alert) (api.AlertList, error) {
	live, liveSummaries := map[revisionKey]*alert.Alert{}, make([]*lookup.AlertSummary, len(firing))
	for i := range firing {
		a := &firing[i]
		live[revisionKey{a.Cluster, a.ID}], liveSummaries[i] = a, lookup.SummarizeAlert(0, a.UpdatedAt, a)
	}
	found, err := s.alertIndex.find(ctx, s, liveSummaries, q.Matches)
	if err != nil {
		return api.AlertList{}, err
	}
	lookup.SortAlerts(found)
	alerts, err := fetchRevisions(ctx, s, s.alertIndex, found[:min(len(found), q.Limit)], live)
	return api.AlertList{Alerts: alerts, Truncated: len(found) > q.Limit}, err
}

// FindIncidents gives the summaries that match. Of the incidents that an engine still follows, it
// adds those that have stood unchanged for longer than the stream keeps them.
func (s *Store) FindIncidents(ctx context.Context, match func(*lookup.Summary) bool, followed []incident.Incident) ([]*lookup.Summary, error) {
	live := make([]*lookup.Summary, len(followed))
	for i := range followed {
		live[i] = lookup.Summarize(0, &followed[i])
	}
	return s.incidentIndex.find(ctx, s, live, match)
}

// LoadIncidents gives the incidents that FindIncidents has found, in the same order.
func (s *Store) LoadIncidents(ctx context.Context, summaries []*lookup.Summary, followed []incident.Incident) ([]incident.Incident, error) {
	live := map[revisionKey]*incident.Incident{}
	for i := range followed {
		live[revisionKey{followed[i].Cluster, followed[i].ID}] = &followed[i]
	}
	return fetchRevisions(ctx, s, s.incidentIndex, summaries, live)
}

// parallelFetches is how many revisions are asked for at a time, which hides most of the round trips.
const parallelFetches = 16

// fetchRevisions leaves out any revision that has aged out since it was summarized.
func fetchRevisions[S, R any](ctx context.Context, s *Store, x *index[S], summaries []*S, live map[revisionKey]*R) ([]R, error) {
	fetched := make([]*R, len(summaries))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for i, summary := range summaries {
		key, seq := x.locate(summary)
		if seq == 0 {
			fetched[i] = live[key]
			continue
		}
		group.Go(func() error {
			data, err := s.fetch(ctx, x.stream, seq)
			if data == nil || err != nil {
				return err
			}
			fetched[i] = new(R)
			return json.Unmarshal(data, fetched[i])
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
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
