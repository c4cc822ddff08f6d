package daemon

import (
	"context"
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/daemon/internal/coverage"
	"github.com/kubewitness/kubewitness/daemon/internal/runner"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// openCoverage is the step of Start that opens the record of which times the logs cover.
func (d *Daemon) openCoverage(ctx context.Context) (err error) {
	// The runner does not exist yet, but will before any gap is told.
	d.coverage, err = coverage.Open(ctx, coverage.Options{
		JS: d.broker.JS, Replicas: d.store.Replicas, Alone: d.broker.Embedded(),
		Keep:      max(d.cfg.Storage.HistoryAge, d.cfg.Storage.ActivityAge),
		Now:       func() time.Time { return time.Now().Add(d.fleet.ClockOffset()) },
		Accepting: d.journal.Ready,
		Tells:     func(cluster string) bool { return d.started.Load() && d.runner.Correlates(cluster) },
		Stored:    d.storedIncident,
		Publish: func(ctx context.Context, revision incident.Incident) error {
			return d.rules.Append(ctx, d.journal, revision.Cluster, runner.IncidentEntry(revision))
		},
		Counted: d.countGaps, Damage: d.damage, Log: d.log,
	})
	if err == nil {
		d.background(d.coverage.Run)
	}
	return err
}

func (d *Daemon) storedIncident(ctx context.Context, cluster, id string) (*incident.Incident, error) {
	found, err := d.store.FindIncidents(ctx, func(s *lookup.Summary) bool { return s.ID == id && s.Cluster == cluster }, nil)
	if err != nil {
		return nil, err
	}
	stored, err := d.store.LoadIncidents(ctx, found, nil)
	if len(stored) == 0 {
		return nil, err
	}
	return &stored[0], nil
}

func (d *Daemon) countGaps(cluster string, gaps int) {
	if gaps == 0 {
		d.health.Gaps.DeleteLabelValues(cluster)
	} else {
		d.health.Gaps.WithLabelValues(cluster).Set(float64(gaps))
	}
}

// reader answers questions from the store and the vault, and names the gaps in the time that each answer covers.
func (d *Daemon) reader() lookup.Reader {
	return lookup.VisitGaps(d.planner.Reader(lookup.New(d.answers)), func(ctx context.Context, covered lookup.Period, gaps *[]api.Gap) (err error) {
		*gaps, err = d.coverage.Gaps(ctx, covered.Cluster, covered.Since, covered.Until)
		return err
	})
}
