package lookup

import (
	"context"
	"maps"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// Join gives one Reader over the finished logs of several clusters.
func Join(logs []*Log) *Local {
	all := rules.Result{Objects: map[string][]incident.Object{}}
	for _, log := range logs {
		all.Alerts = append(all.Alerts, log.result.Alerts...)
		all.Incidents = append(all.Incidents, log.result.Incidents...)
		maps.Copy(all.Objects, log.result.Objects)
	}
	joined := joinedLogs{Log: new(Log), clusters: logs}
	joined.Finish(all)
	return New(joined)
}

// joinedLogs holds every cluster's alerts and incidents in one Log, since each of those names its
// cluster. Deletions and writes do not, so they stay in their own cluster's log.
type joinedLogs struct {
	*Log
	clusters []*Log
}

// SearchDeletions implements Source.
func (j joinedLogs) SearchDeletions(ctx context.Context, search *history.Search) error {
	for _, log := range j.clusters {
		if err := log.SearchDeletions(ctx, search); err != nil {
			return err
		}
	}
	return nil
}

// SearchWrites implements Source.
func (j joinedLogs) SearchWrites(ctx context.Context, search *history.Search) error {
	for _, log := range j.clusters {
		if err := log.SearchWrites(ctx, search); err != nil {
			return err
		}
	}
	return nil
}
