package daemon

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/daemon/internal/admin"
	"github.com/kubewitness/kubewitness/daemon/internal/recorder"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

// openAnswers is the step of Start that opens what people ask and act through: the source of
// answers, the action log, and the silences, whose changes go to that log.
func (d *Daemon) openAnswers(ctx context.Context) (err error) {
	if len(d.store.Shrunk) > 0 {
		d.log.Warn("NATS has too little storage for the configured limits, so less will be kept", "streams", strings.Join(d.store.Shrunk, "; "))
	}
	// The runner and the silences do not exist yet, but will before anyone can ask or act.
	d.answers = &admin.Source{
		Store:    d.store,
		Firing:   func() iter.Seq[*alert.Alert] { return d.runner.Firing() },
		Followed: func() iter.Seq[*incident.Incident] { return d.runner.Followed() },
		Silences: func() *silence.Store { return d.silences },
		Configured: func() lookup.Names {
			return lookup.Names{Clusters: slices.Collect(maps.Keys(d.cfg.Clusters)), Rules: append(d.rules.Current().Names(), api.GapRule)}
		},
	}
	d.recorder = recorder.New(recorder.Options{
		Store: d.store, Journal: d.journal, Rules: d.rules, Incidents: d.answers, Log: d.log,
		MarkSilenced: func(in *incident.Incident) { d.silences.MarkIncident(in) },
	})
	if d.silences, err = silence.Open(ctx, d.broker.JS, d.store.Replicas, d.recorder.SilenceChanging); err != nil {
		return err
	}
	d.recorder.RulesLoaded()
	d.background(d.recorder.Run)
	d.background(d.keepIndexes)
	d.background(d.keepRoom)
	return nil
}

// keepIndexes fills the indexes, and then keeps history's outlines close behind it, so that the first
// question after a restart is quick. They are only a cache, so a failure needs no more than another try.
func (d *Daemon) keepIndexes(ctx context.Context) {
	const every, atStop = 2 * time.Second, time.Second
	_ = d.store.LoadIndexes(ctx) // The first question tries again.
	for ctx.Err() == nil {
		_ = d.store.SaveIndexes(ctx)
		select {
		case <-ctx.Done():
		case <-time.After(every):
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), atStop)
	defer cancel()
	_ = d.store.SaveIndexes(ctx)
}
