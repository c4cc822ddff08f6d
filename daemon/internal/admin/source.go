package admin

import (
	"context"
	"iter"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// Source is the daemon's lookup.Source: the store, with what only a running daemon knows added to it.
type Source struct {
	*store.Store
	// Firing and Followed give this replica's live alerts and incidents, some of which may have
	// outlived their streams' retention.
	Firing   func() iter.Seq[*alert.Alert]
	Followed func() iter.Seq[*incident.Incident]
	// MarkSilenced notes on an alert which silence covers it now, if any.
	MarkSilenced func(*alert.Alert)
}

// FindIncidents implements lookup.Source.
func (s *Source) FindIncidents(ctx context.Context, match func(*lookup.Summary) bool) ([]*lookup.Summary, error) {
	return s.Store.FindIncidents(ctx, match, s.Followed())
}

// LoadIncidents implements lookup.Source.
func (s *Source) LoadIncidents(ctx context.Context, summaries []*lookup.Summary) ([]incident.Incident, error) {
	return s.Store.LoadIncidents(ctx, summaries, s.Followed())
}

// Alerts implements lookup.Source.
func (s *Source) Alerts(ctx context.Context, q lookup.AlertQuery) (api.AlertList, error) {
	list, err := s.Store.Alerts(ctx, q, s.Firing())
	// A silence may have begun or ended since a firing alert's last revision.
	for i := range list.Alerts {
		if found := &list.Alerts[i]; found.Status == alert.Firing {
			s.MarkSilenced(found)
		}
	}
	return list, err
}
