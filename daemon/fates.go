package daemon

import (
	"context"
	"time"

	"github.com/kubewitness/kubewitness/daemon/internal/live"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// settleFates is the step of Start that lets cluster access settle the fates that the log leaves unknown.
func (d *Daemon) settleFates(context.Context) error {
	for cluster, collector := range d.collectors {
		settler := collector.NewSettler()
		d.background(func(ctx context.Context) {
			for {
				select {
				case <-ctx.Done():
					return
				case <-time.After(live.SettleEvery):
				}
				if checks := settler.Settle(ctx, d.lostIn(ctx, cluster)); len(checks) > 0 {
					// What is not stored is asked again.
					_ = d.rules.Append(ctx, d.journal, cluster, rules.CheckEntry(time.Now().Add(d.fleet.ClockOffset()), checks))
				}
			}
		})
	}
	return nil
}

// lostIn gives the objects of the cluster's incidents that await something, if this replica correlates it.
func (d *Daemon) lostIn(ctx context.Context, cluster string) (lost []incident.Object) {
	var ids []string
	for in := range d.runner.Followed() {
		isOpen := in.State == incident.Ongoing || in.State == incident.Stopped
		if in.Cluster == cluster && isOpen && (len(in.Unknown) > 0 || len(in.StillGone) > 0 && in.Severity != alert.Info) {
			ids = append(ids, in.ID)
		}
	}
	for _, id := range ids {
		objects, _ := d.answers.Objects(ctx, cluster, id, nil) // The next round tries again.
		lost = append(lost, objects...)
	}
	return lost
}
