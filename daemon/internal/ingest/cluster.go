package ingest

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/rules"
)

// heartbeatEvery is how often the journal hears of a cluster whose events no rule wants. Without
// that, the cluster would look silent.
const heartbeatEvery = 5 * time.Second

// cluster is what the Ingester remembers of one cluster between batches.
type cluster struct {
	name string
	// warnings keeps a source that sends bad events in every batch from flooding the log.
	warnings *rate.Limiter

	mu         sync.Mutex
	journalled time.Time // when the journal last had word of the cluster
	lastEvent  time.Time
}

func newCluster(name string) *cluster {
	return &cluster{name: name, warnings: rate.NewLimiter(rate.Every(10*time.Second), 3)}
}

func (c *cluster) noteJournalled(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.journalled = now
}

// noteEvent returns the time of the cluster's newest event, and whether this is its first.
func (c *cluster) noteEvent(at time.Time) (newest time.Time, first bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	first = c.lastEvent.IsZero()
	if at.After(c.lastEvent) {
		c.lastEvent = at
	}
	return c.lastEvent, first
}

// claimHeartbeat reports whether a heartbeat is due. If so, the caller must write it.
func (c *cluster) claimHeartbeat(now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.journalled) < heartbeatEvery {
		return false
	}
	c.journalled = now
	return true
}

// countFlaws tells of the events in an accepted batch that had no time or could not be read.
func (in *Ingester) countFlaws(c *cluster, stats audit.Stats) {
	if stats.Undated > 0 && c.warnings.Allow() {
		in.Log.Warn("gave events without a time that of the event before them, or of their arrival", "cluster", c.name, "count", stats.Undated)
	}
	if stats.Skipped == 0 {
		return
	}
	in.Health.EventsSkipped.WithLabelValues(c.name).Add(float64(stats.Skipped))
	if c.warnings.Allow() {
		in.Log.Warn("skipped events that could not be read", "cluster", c.name, "count", stats.Skipped, "first", stats.FirstSkip)
	}
}

// countReceived counts a cluster's events in an accepted batch, wanted or not, and writes a
// heartbeat if one is due.
func (in *Ingester) countReceived(c *cluster, events int, latest time.Time) {
	in.Health.EventsReceived.WithLabelValues(c.name).Add(float64(events))
	if events == 0 {
		return
	}
	now := time.Now()
	if latest.IsZero() || latest.After(now) {
		latest = now
	}
	newest, first := c.noteEvent(latest)
	if first {
		in.Log.Info("receiving audit events", "cluster", c.name)
	}
	in.Health.LastEvent.WithLabelValues(c.name).Set(float64(newest.UnixMilli()) / 1000)
	if c.claimHeartbeat(now) {
		// The sender need not wait for a heartbeat. If this one fails, the failure holds the
		// cluster's deadlines back, and another heartbeat follows.
		in.heartbeats.Go(func() { _ = in.Rules.Append(context.Background(), in.Journal, c.name, rules.Heartbeat(now)) })
	}
}
