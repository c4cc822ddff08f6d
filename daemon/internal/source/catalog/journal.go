package catalog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/ingest"
	"github.com/kubewitness/kubewitness/daemon/internal/source"
)

// Journal joins one source to the ingest step. It implements source.Journal.
type Journal struct {
	Name     string
	Settings config.Source
	Ingester *ingest.Ingester
	// SetFailing tells all replicas whether deadlines must wait for a source.
	SetFailing func(source string, failing bool)
	Names      *Names
}

func (j Journal) batch(ctx context.Context) ingest.Batch {
	batch := ingest.Batch{
		Cluster: cmp.Or(j.Settings.Cluster, config.DefaultCluster),
		Source:  ingest.Source{Name: j.Name, Delay: j.Settings.UsualDelay()},
	}
	switch {
	case j.Settings.Cluster != "":
	case j.Settings.LongNames:
		batch.ClusterOf = func(managed audit.ManagedCluster) (string, error) { return managed.LongName(), nil }
	default:
		batch.ClusterOf = func(managed audit.ManagedCluster) (string, error) { return j.Names.Of(ctx, managed) }
	}
	return batch
}

// Write journals the messages together, which takes one write to disk for each cluster.
func (j Journal) Write(ctx context.Context, messages [][]byte) (source.Receipt, error) {
	batch := j.batch(ctx)
	batch.Messages = messages
	stats, err := j.Ingester.Ingest(ctx, batch)
	if !isHopeless(err) {
		return receipt(stats), err
	}
	// One event is too large for the journal. Taking the messages one by one loses only its own.
	var all audit.Stats
	for _, message := range messages {
		stats, err := j.ingestOne(ctx, bytes.NewReader(message))
		if err != nil {
			return source.Receipt{}, err
		}
		audit.AddStats(&all, stats)
	}
	return receipt(all), nil
}

// WriteStream journals one message as it is read.
func (j Journal) WriteStream(ctx context.Context, message io.Reader) (source.Receipt, error) {
	stats, err := j.ingestOne(ctx, message)
	return receipt(stats), err
}

func (j Journal) ingestOne(ctx context.Context, message io.Reader) (audit.Stats, error) {
	batch := j.batch(ctx)
	batch.Body = message
	stats, err := j.Ingester.Ingest(ctx, batch)
	if isHopeless(err) {
		return audit.Stats{Skipped: 1, FirstSkip: err.Error()}, nil
	}
	return stats, err
}

// isHopeless reports whether another try would fail in the same way.
func isHopeless(err error) bool {
	return errors.Is(err, ingest.ErrUnreadable) || errors.Is(err, ingest.ErrTooLarge)
}

func receipt(stats audit.Stats) source.Receipt {
	return source.Receipt{Latest: stats.Latest, Unreadable: stats.Skipped, FirstUnreadable: stats.FirstSkip}
}

// HoldDeadlines passes the source's state on to the fleet.
func (j Journal) HoldDeadlines(wait bool) { j.SetFailing(j.Name, wait) }
