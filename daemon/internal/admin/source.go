package admin

import (
	"context"
	"iter"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

// Source is the daemon's lookup.Source: the store, with what only a running daemon knows added to it.
type Source struct {
	*store.Store
	// Firing and Followed give this replica's live alerts and incidents, some of which may have
	// outlived their streams' retention.
	Firing   func() iter.Seq[*alert.Alert]
	Followed func() iter.Seq[*incident.Incident]
	// Silences tell how a stored mark stands now.
	Silences func() *silence.Store
	// Configured gives the clusters and the rules that the config names now.
	Configured func() lookup.Names
}

// FindIncidents implements lookup.Source.
func (s *Source) FindIncidents(ctx context.Context, match func(*lookup.Summary) bool) ([]*lookup.Summary, error) {
	return s.Store.FindIncidents(ctx, match, s.Followed())
}

// LoadIncidents implements lookup.Source.
func (s *Source) LoadIncidents(ctx context.Context, summaries []*lookup.Summary) ([]incident.Incident, error) {
	incidents, err := s.Store.LoadIncidents(ctx, summaries, s.Followed())
	for i := range incidents {
		in := &incidents[i]
		// The mark of a silence that has ended stays, since it tells why nobody was notified.
		if in.Silenced = s.Silences().Refresh(in.Silenced); in.Silenced != nil && in.State == incident.Ongoing {
			s.Silences().MarkIncident(in)
		}
	}
	return incidents, err
}

// Alerts implements lookup.Source.
func (s *Source) Alerts(ctx context.Context, q lookup.AlertQuery) (api.AlertList, error) {
	list, err := s.Store.Alerts(ctx, q, s.Firing())
	// A silence may have begun or ended since a firing alert's last revision.
	for i := range list.Alerts {
		if found := &list.Alerts[i]; found.Status == alert.Firing {
			s.Silences().Mark(found)
		} else {
			found.Silenced = s.Silences().Refresh(found.Silenced)
		}
	}
	return list, err
}

// Names lists the clusters, rules and resources that the daemon knows of.
func (s *Source) Names(ctx context.Context) (lookup.Names, error) {
	known := s.Configured()
	leased, err := s.LeasedClusters(ctx)
	if err != nil {
		return known, err
	}
	known.Clusters = append(known.Clusters, leased...)
	return lookup.NamesIn(ctx, s, known)
}
