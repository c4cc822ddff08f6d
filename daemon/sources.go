package daemon

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/kubewitness/kubewitness/audit/policy"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/fleet"
	"github.com/kubewitness/kubewitness/daemon/internal/source"
	"github.com/kubewitness/kubewitness/daemon/internal/source/catalog"
	"github.com/kubewitness/kubewitness/daemon/internal/source/firehose"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/daemon/internal/webhook"
	"github.com/kubewitness/kubewitness/rules"
)

// CheckSources tries each of the config's sources with the credentials at hand, and writes a line
// for each. It needs no running daemon, takes nothing from a source, and raises no alert.
func CheckSources(ctx context.Context, cfg *config.Config, set *rules.Set, out io.Writer) error {
	return catalog.Check(ctx, cfg.Sources, set.Needs(), out)
}

// addSources is the step of Start that adds a job for each source that the daemon fetches from.
func (d *Daemon) addSources(context.Context) error {
	d.sourceMetrics = source.NewMetrics(d.registry)
	needs := func() []policy.Need { return d.rules.Current().Needs() }
	for _, entry := range catalog.List(d.cfg.Sources, needs) {
		// With the embedded NATS there is only this machine, whatever it is called after a restart.
		local := entry.Local && !d.broker.Embedded()
		lease := entry.Name
		if local {
			host, err := os.Hostname()
			if err != nil {
				return fmt.Errorf("sources.%s needs this machine's name to keep its position under: %w", entry.Name, err)
			}
			lease += "@" + host
		}
		reader := &source.Reader{
			Name: entry.Name, Kind: entry.Kind, Source: entry.Source,
			Journal: d.journalFor(entry.Name, entry.Settings), Metrics: d.sourceMetrics, Log: d.log,
		}
		read := func(ctx context.Context, lease *store.Lease) error { return reader.Run(ctx, lease) }
		d.fleet.Add(fleet.Job{Name: store.JobLease("source", lease), Stage: fleet.Reading, Local: local, Work: fleet.UntilStopped(read)})
	}
	return nil
}

func (d *Daemon) journalFor(name string, settings config.Source) source.Journal {
	return catalog.Journal{Name: name, Settings: settings, Ingester: d.ingester, SetFailing: d.fleet.SetFailing, Names: &catalog.Names{Store: d.store}}
}

func (d *Daemon) firehoseRoute() webhook.Route {
	return firehose.Route(firehose.Options{Config: d.cfg, Journal: d.journalFor, Metrics: d.sourceMetrics, Log: d.log})
}
