package daemon

import (
	"context"
	"time"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/fleet"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/sinks"
)

// addDelivery adds the job that runs all sinks.
func (d *Daemon) addDelivery(context.Context) error {
	options := sinks.Options{
		JS: d.broker.JS, AlertStream: store.AlertStream, IncidentStream: store.IncidentStream, Replicas: d.store.Replicas,
		Config: func() *config.Config { return d.rules.Current().Config }, Silences: d.silences, Metrics: sinks.NewMetrics(d.registry), Log: d.log,
		Actions: d.recorder, Holds: d.holds, Reader: lookup.New(d.answers), Correlating: d.correlating, Outlook: d.planner.Outlook,
	}
	deliver := func(ctx context.Context, _ *store.Lease) error { return sinks.Run(ctx, options) }
	d.fleet.Add(fleet.Job{Name: store.JobLease("delivery"), Stage: fleet.Delivering, Work: fleet.UntilStopped(deliver)})
	d.background(d.shareProgress)
	return nil
}

// correlating decides whether the heartbeat is sent.
func (d *Daemon) correlating(context.Context) error {
	if err := d.ready(); err != nil {
		return err
	}
	return d.fleet.Correlating()
}

// quietFor is how long without any event stops the heartbeat. Firehose holds events for five minutes.
const quietFor = 10 * time.Minute

// shareProgress tells the replica that delivers how this one is getting on.
func (d *Daemon) shareProgress(ctx context.Context) {
	ticks := time.NewTicker(time.Second)
	defer ticks.Stop()
	for {
		d.fleet.SetProgress(fleet.Progress{Receiving: d.ingester.ReceivedWithin(quietFor), Stalled: d.watchdog.Check() != nil})
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
	}
}
