// Package sinks tells the outside world about alerts and incidents: the log, Slack, Alertmanager,
// webhooks and a dead man's switch.
//
// Each sink runs on its own and at its own pace, so one that fails delays no other. A sink that calls
// out is one Send method over an outbox, which stores what is owed and retries. startConfigured
// lists them all, and gives each its own part of the config. "Adding a sink" in docs/architecture.md
// lists the files to change for a new one.
package sinks

import (
	"context"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/sinks/internal/alertmanager"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
	"github.com/kubewitness/kubewitness/sinks/internal/heartbeat"
	"github.com/kubewitness/kubewitness/sinks/internal/logsink"
	"github.com/kubewitness/kubewitness/sinks/internal/slack"
	"github.com/kubewitness/kubewitness/sinks/internal/undo"
	"github.com/kubewitness/kubewitness/sinks/internal/webhook"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

// Options is what Run needs. Every field must be set.
type Options struct {
	JS jetstream.JetStream
	// These streams hold one alert.Alert or incident.Incident, as JSON, for each revision.
	AlertStream, IncidentStream string
	Replicas                    int // This many copies are kept of the buckets that hold the sinks' state.
	// Config gives the latest config that has loaded.
	Config   func() *config.Config
	Silences *silence.Store
	Metrics  *Metrics
	Log      *slog.Logger

	// Actions takes down what people say through Slack's buttons.
	Actions slack.Recorder
	// Holds places and lifts holds for those buttons.
	Holds slack.Holds
	// Reader gives what the weekly review tells of.
	Reader lookup.Reader
	// Outlook says how much of an incident can be put back.
	Outlook delivery.Outlook
	// Correlating returns nil if events are being correlated, and otherwise says why not.
	Correlating func(context.Context) error
}

// Metrics tell how delivery is going. They outlast a call of Run.
type Metrics struct{ delivery *delivery.Metrics }

// NewMetrics registers the delivery metrics.
func NewMetrics(r prometheus.Registerer) *Metrics { return &Metrics{delivery.NewMetrics(r)} }

// Run delivers to each configured sink, at its own pace, and returns nil when ctx ends.
// One replica should run it at a time; a short overlap sends nothing twice.
func Run(ctx context.Context, o Options) error {
	always := o.newGroup(ctx)
	defer always.stop()
	always.start(logsink.Name, logsink.New(o.Log, o.Metrics.delivery).Run)
	always.start(silencesName, tendSilences)
	if o.Outlook != nil {
		always.start(undo.Name, undo.Run)
	}

	// All that a sink knows is stored, so a change of config is just a stop and a start.
	for cfg := o.Config(); ctx.Err() == nil; cfg = o.Config() {
		configured := o.newGroup(ctx)
		o.startConfigured(configured, cfg)
		o.awaitChange(ctx, cfg)
		configured.stop()
	}
	return nil
}

func (o Options) startConfigured(g *group, cfg *config.Config) {
	linker := delivery.Linker{Links: cfg.Links, PublicURL: cfg.Admin.PublicURL}
	if cfg.Slack.Enabled() {
		g.start(slack.Name, func(ctx context.Context, env delivery.Env) error {
			return slack.Run(ctx, env, &cfg.Slack, linker, o.Actions, o.Holds)
		})
	}
	if cfg.Slack.WeeklyReview.Name() != "" {
		g.start(slack.ReviewName, func(ctx context.Context, env delivery.Env) error {
			return slack.RunReview(ctx, env, &cfg.Slack, linker, o.Reader)
		})
	}
	if c := &cfg.Alertmanager; len(c.URLs) > 0 {
		g.start(alertmanager.Name, func(ctx context.Context, env delivery.Env) error {
			return alertmanager.Run(ctx, env, c, linker)
		})
	}
	if len(cfg.Webhooks) > 0 {
		g.start(webhook.Name, func(ctx context.Context, env delivery.Env) error {
			return webhook.Run(ctx, env, cfg.Webhooks, linker)
		})
	}
	if cfg.Heartbeat.URL.IsSet() {
		g.start(heartbeat.Name, func(ctx context.Context, env delivery.Env) error {
			return heartbeat.Run(ctx, env, cfg.Heartbeat, o.Correlating)
		})
	}
}

// awaitChange returns when the sinks' part of the config differs from cfg's, or ctx ends.
func (o Options) awaitChange(ctx context.Context, cfg *config.Config) {
	for ctx.Err() == nil {
		latest := o.Config()
		if latest != cfg && (!reflect.DeepEqual(latest.Sinks, cfg.Sinks) || latest.Admin.PublicURL != cfg.Admin.PublicURL) {
			o.Log.Info("reloading the sinks, since their config has changed")
			return
		}
		cfg = latest
		delivery.Sleep(ctx, 500*time.Millisecond)
	}
}

// group is some sinks that run, and that stop together.
type group struct {
	start func(name string, run func(context.Context, delivery.Env) error)
	stop  func()
}

func (o Options) newGroup(ctx context.Context) *group {
	env := delivery.Env{
		JS: o.JS, Replicas: o.Replicas, AlertStream: o.AlertStream, IncidentStream: o.IncidentStream,
		Silences: o.Silences, Outlook: o.Outlook, Metrics: o.Metrics.delivery, Log: o.Log,
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	return &group{
		start: func(name string, run func(context.Context, delivery.Env) error) {
			running.Go(func() { delivery.KeepRunning(ctx, env, name, run) })
		},
		stop: func() { cancel(); running.Wait() },
	}
}
