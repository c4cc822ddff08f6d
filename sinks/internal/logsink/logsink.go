// Package logsink writes alerts to the daemon's log, so that they show with no other sink set up.
package logsink

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
)

// Name labels the sink's metrics and its consumer.
const Name = "log"

// maxRemembered alerts are known by ID.
const maxRemembered = 20_000

// Sink logs an alert when it fires, escalates and resolves, and not for each rise in its count.
type Sink struct {
	log     *slog.Logger
	metrics *delivery.Metrics
	told    recent.Map[string, told]
}

type told struct {
	revision, escalation int
	status               alert.Status
}

// New makes the sink.
func New(log *slog.Logger, metrics *delivery.Metrics) *Sink {
	return &Sink{log: log, metrics: metrics}
}

// Run logs the alerts of a stream until ctx ends or the stream cannot be read. Writing to the log
// neither waits nor fails, so this sink needs no outbox.
func (s *Sink) Run(ctx context.Context, env delivery.Env) error {
	feed, err := delivery.OpenFeed(ctx, env, Name, env.AlertStream)
	if err != nil {
		return err
	}
	env.Metrics.Opened(Name)
	return feed.Read(ctx, func(ctx context.Context, batch []delivery.Revision) error {
		s.accept(ctx, batch)
		s.metrics.SetPending(Name, feed.Unread())
		return nil
	})
}

// accept logs the revisions that are news.
func (s *Sink) accept(ctx context.Context, batch []delivery.Revision) {
	for _, rev := range batch {
		a := rev.Alert
		if a == nil || rev.Past {
			continue
		}
		last, known := s.told.Get(a.ID)
		if known && a.Revision <= last.revision {
			continue
		}
		s.told.Put(a.ID, told{a.Revision, a.Escalation, a.Status}, maxRemembered)
		switch {
		case a.Status == alert.Resolved && last.status != alert.Resolved:
			s.write(ctx, "alert resolved", a)
		case !known && a.Revision > 1:
			s.write(ctx, "alert still firing", a) // It may have been logged before a restart.
		case a.Status != last.status:
			s.write(ctx, "alert firing", a)
		case a.Escalation > last.escalation:
			s.write(ctx, "alert escalated", a)
		}
	}
}

// write leaves all that a client chose in attributes, which every slog handler quotes.
func (s *Sink) write(ctx context.Context, message string, a *alert.Alert) {
	level := slog.LevelInfo
	var attrs []slog.Attr
	add := func(key, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(key, value))
		}
	}
	add("summary", a.Summary)
	add("severity", string(a.Severity))
	add("rule", a.Rule)
	add("cluster", a.Cluster)
	if a.Status == alert.Firing {
		if a.Silenced == nil && a.Severity != alert.Info {
			level = slog.LevelWarn
		}
		if len(a.Actors) > 0 {
			add("user", a.Actors[0].User)
			add("impersonated", a.Actors[0].Impersonated)
			add("userAgent", a.Actors[0].UserAgent)
			add("sourceIP", a.Actors[0].SourceIP)
		}
		if a.Cause != nil {
			add("cause", a.Cause.Text)
		}
		for _, key := range slices.Sorted(maps.Keys(a.Details)) {
			add("details."+key, a.Details[key])
		}
	}
	if a.Silenced != nil {
		add("silence", a.Silenced.ID)
	}
	add("id", a.ID)
	s.log.LogAttrs(ctx, level, message, attrs...)
	s.metrics.Count(Name, delivery.Sent, 1)
}
