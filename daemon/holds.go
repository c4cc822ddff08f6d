package daemon

import (
	"context"
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/daemon/internal/holds"
	"github.com/kubewitness/kubewitness/history/lookup"
)

// openHolds is the step of Start that lets people place holds, and lifts each when its time is up.
func (d *Daemon) openHolds(context.Context) error {
	cluster := func(name string) holds.Cluster {
		c := holds.Cluster{ConfigMap: d.cfg.Clusters[name].HoldsAt(), Context: d.cfg.Rules.KubectlContexts[name]}
		if client := d.clients[name]; client != nil {
			c.Client = client
		}
		return c
	}
	withAccess := slices.Collect(maps.Keys(d.clients))
	d.holds = holds.New(holds.Options{Cluster: cluster, Incidents: lookup.New(d.answers), Record: d.recorder.Record, Log: d.log}, withAccess)
	for _, name := range withAccess {
		d.background(func(ctx context.Context) { d.holds.Watch(ctx, name) })
	}
	return nil
}
