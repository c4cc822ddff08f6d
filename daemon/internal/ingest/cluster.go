package ingest

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/daemon/internal/health"
	"github.com/kubewitness/kubewitness/rules"
)

// cluster is what the Ingester remembers of one cluster between batches.
type cluster struct {
	name string
	// warnings keeps a source that sends bad events in every batch from flooding the log.
	warnings *rate.Limiter
	// These give the series that every batch sets, without a search. A series appears at its first use.
	received              func() prometheus.Counter
	usualDelay, lastHeard func() prometheus.Gauge

	mu         sync.Mutex
	journalled rules.Arrival // the last that the journal had word of
	lastEvent  time.Time
	shortfalls shortfallNotes
}

func newCluster(name string, metrics *health.Metrics) *cluster {
	return &cluster{
		name: name, warnings: rate.NewLimiter(rate.Every(10*time.Second), 3),
		received:   sync.OnceValue(func() prometheus.Counter { return metrics.EventsReceived.WithLabelValues(name) }),
		usualDelay: sync.OnceValue(func() prometheus.Gauge { return metrics.UsualDelay.WithLabelValues(name) }),
		lastHeard:  sync.OnceValue(func() prometheus.Gauge { return metrics.LastEvent.WithLabelValues(name) }),
	}
}

func (c *cluster) noteJournalled(arrival rules.Arrival) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.journalled = arrival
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

// claimHeartbeat reports whether a heartbeat is due. If so, the caller must write it, or a cluster
// whose events no rule wants would look silent. One is due when the journal has not heard of the
// cluster for the interval, or the events' own time has moved on by that much, as it does while a
// source catches up.
func (c *cluster) claimHeartbeat(arrival rules.Arrival, interval time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The difference is negative if the clock has been set back.
	if arrival.Arrived.Sub(c.journalled.Arrived).Abs() < interval && arrival.Latest.Sub(c.journalled.Latest) < interval {
		return false
	}
	c.journalled = arrival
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
func (in *Ingester) countReceived(c *cluster, events int, arrival rules.Arrival) {
	c.received().Add(float64(events))
	if events == 0 {
		return
	}
	in.lastEvents.Store(new(time.Now()))
	in.Vault.Heard(c.name)
	latest := arrival.Latest
	if latest.IsZero() || latest.After(arrival.Arrived) {
		latest = arrival.Arrived
	}
	if arrival.Arrived.Sub(latest) > rules.NotifyWithin && c.warnings.Allow() {
		in.Log.Warn("these events are over a day old, so they go to history and raise no alert", "cluster", c.name, "newest", latest)
	}
	newest, first := c.noteEvent(latest)
	if first {
		in.Log.Info("receiving audit events", "cluster", c.name)
	}
	c.usualDelay().Set(arrival.Delay.Seconds())
	c.lastHeard().Set(float64(newest.UnixMilli()) / 1000)
	if c.claimHeartbeat(arrival, in.Rules.Current().HeartbeatEvery) {
		// The sender need not wait for a heartbeat. If this one fails, the failure holds the
		// cluster's deadlines back, and another heartbeat follows.
		in.heartbeats.Go(func() { _ = in.Rules.Append(context.Background(), in.Journal, c.name, arrival.Heartbeat()) })
	}
}
