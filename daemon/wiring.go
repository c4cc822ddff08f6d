package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/api/access"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/admin"
	"github.com/kubewitness/kubewitness/daemon/internal/broker"
	"github.com/kubewitness/kubewitness/daemon/internal/fleet"
	"github.com/kubewitness/kubewitness/daemon/internal/ingest"
	"github.com/kubewitness/kubewitness/daemon/internal/live"
	"github.com/kubewitness/kubewitness/daemon/internal/metrics"
	"github.com/kubewitness/kubewitness/daemon/internal/ruleset"
	"github.com/kubewitness/kubewitness/daemon/internal/runner"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/daemon/internal/webhook"
)

// Start, in daemon.go, lists its steps in order. This file holds most of them. The others are in
// files.go, ports.go, answers.go, delivery.go, holds.go, sources.go and vault.go.

// readConfig finds what is wrong in the config, the rules and the secrets that they name.
func (d *Daemon) readConfig(context.Context) (err error) {
	if err := d.cfg.Check(); err != nil {
		return err
	}
	if d.rules, err = ruleset.Load(d.cfg, d.health, d.log); err != nil {
		return err
	}
	d.clients, err = readCredentials(d.cfg, d.log)
	return err
}

// readCredentials tries the tokens, and gives a client for each cluster to which there is access.
func readCredentials(cfg *config.Config, log *slog.Logger) (clients map[string]*live.Client, err error) {
	if err := access.Check(&cfg.Admin, log); err != nil {
		return nil, err
	}
	clients = map[string]*live.Client{}
	for _, name := range slices.Sorted(maps.Keys(cfg.Clusters)) {
		cluster := cfg.Clusters[name]
		if _, err := cluster.Token.Read(); err != nil {
			return nil, fmt.Errorf("clusters.%s.token: %w", name, err)
		}
		if cluster.InCluster || cluster.Kubeconfig != "" {
			if clients[name], err = live.New(cluster.Kubeconfig); err != nil {
				return nil, fmt.Errorf("clusters.%s: %w", name, err)
			}
		}
	}
	return clients, nil
}

// CheckFiles says why Start would fail on this machine, for want of a file that the config names. It writes and calls nothing.
func CheckFiles(cfg *config.Config) error {
	_, err := readCredentials(cfg, slog.New(slog.DiscardHandler))
	if files := cfg.Webhook.TLS; !cfg.Webhook.Insecure {
		for _, file := range []string{files.CAFile, files.CAKeyFile, files.CertFile, files.KeyFile, files.ClientCAFile, files.ServerCAFile} {
			if file == "" {
				continue
			}
			if _, unreadable := os.ReadFile(file); unreadable != nil {
				return errors.Join(err, fmt.Errorf("webhook.tls: %w", unreadable))
			}
		}
	}
	return err
}

// openStore connects to NATS, and opens the streams.
func (d *Daemon) openStore(ctx context.Context) (err error) {
	if d.broker, err = broker.Open(&d.cfg.Server, d.log, d.damage); err != nil {
		return err
	}
	d.undo = append(d.undo, d.broker.Close)
	replicas := d.cfg.NATS.Replicas
	if d.broker.Embedded() {
		replicas = 1
	}
	if d.store, err = store.Open(ctx, d.broker.JS, d.cfg.Storage, replicas, d.damage); err != nil {
		return errors.Join(err, d.broker.Writable())
	}
	return nil
}

func (d *Daemon) openJournal(ctx context.Context) (err error) {
	d.journal, err = d.store.OpenJournal(ctx, d.broker.Writable)
	return err
}

// joinFleet starts listening for other replicas. The steps up to runFleet add the jobs that they share.
func (d *Daemon) joinFleet(context.Context) error {
	d.fleet = fleet.New(fleet.Options{
		Conn: d.broker.JS.Conn(), Store: d.store, Alone: d.broker.Embedded(), LastRefusal: d.journal.LastRefusal, Log: d.log,
	})
	return d.fleet.Join()
}

// openIngest opens the way in for events, which all sources share.
func (d *Daemon) openIngest(context.Context) error {
	d.ingester = ingest.New(ingest.Options{
		Journal: d.journal, Rules: d.rules, Health: d.health, Log: d.log, Vault: d.vault, Coverage: d.coverage, ClockOffset: d.fleet.ClockOffset,
	})
	d.undo = append(d.undo, d.ingester.Wait)
	return nil
}

// addCorrelation adds a job for each cluster that is known now, and for each that appears later.
func (d *Daemon) addCorrelation(ctx context.Context) error {
	listers := map[string]runner.Lister{}
	for cluster, client := range d.clients {
		listers[cluster] = client
	}
	d.runner = runner.New(runner.Options{
		Journal: d.journal, Rules: d.rules, Listers: listers,
		IsFailing: d.fleet.IsFailing, ClockOffset: d.fleet.ClockOffset,
		Hold: d.cfg.StartHold, LastOutage: d.fleet.LastOutage, MarkSilenced: d.silences.Mark, MarkIncident: d.silences.MarkIncident,
		Metrics: metrics.New(d.registry), Health: d.health, Damage: d.damage, Watchdog: &d.watchdog, Log: d.log,
	})
	d.addClusters(slices.Collect(maps.Keys(d.clients)))
	d.addClusters(d.journal.NewClusters())
	d.background(func(ctx context.Context) {
		for {
			select {
			case <-ctx.Done():
				return
			case <-d.journal.Found:
				d.addClusters(d.journal.NewClusters())
			}
		}
	})
	return d.addLeasedClusters(ctx)
}

// addLeasedClusters adds the clusters that have nothing in the journal now, but may have deadlines.
func (d *Daemon) addLeasedClusters(ctx context.Context) error {
	clusters, err := d.store.LeasedClusters(ctx)
	d.addClusters(clusters)
	return err
}

func (d *Daemon) addClusters(clusters []string) {
	for _, cluster := range clusters {
		d.fleet.Add(d.runner.Job(cluster))
	}
}

// runFleet starts this replica's share of the jobs, and the chores that every replica does.
func (d *Daemon) runFleet(context.Context) error {
	d.background(func(ctx context.Context) { d.watchdog.LogStalls(ctx, d.log) })
	d.background(func(ctx context.Context) { d.fleet.Run(ctx, d.watchdog.Watch("sharing out the jobs")) })
	d.background(func(ctx context.Context) { d.rules.Watch(ctx, d.recorder.RulesReloaded) })
	d.background(d.keepHouse)
	return nil
}

func (d *Daemon) serveAdmin(context.Context) error {
	loopback := config.Loopback(d.adminPort.Addr().String())
	settings := func() *config.Admin { return &d.rules.Current().Config.Admin }
	gate := access.NewGate(settings, loopback, admin.Sessions{JS: d.broker.JS, Replicas: d.store.Replicas}, d.log)
	if _, err := gate.Identify(""); errors.Is(err, access.ErrClosed) {
		d.log.Warn("the admin port has no token, and is off loopback or has a publicURL; it serves only health, and the metrics that name nobody")
	}
	d.serveHTTP(d.adminPort, nil, admin.Spool(admin.Handler(admin.Options{
		Gate: gate, Names: d.answers.Names, Reader: admin.Throttle(d.reader()), Recorder: d.recorder, Holds: d.holds,
		Watching: admin.Watching{Status: d.status, HasEvents: d.hasEvents, Forget: d.forgetCluster},
		Restore:  d.planner.Plan, LocalToken: d.LocalToken(),
		Connected: d.broker.JS.Conn().IsConnected,
		Ready:     d.ready, Live: d.watchdog.Check, Silences: d.silences.Handler(),
		Metrics: metrics.Handler(d.registry, d.runner.Metrics), NamelessMetrics: metrics.Handler(d.registry, nil),
	})))
	return nil
}

func (d *Daemon) serveWebhook(context.Context) error {
	routes := []webhook.Route{webhook.AuditRoute(d.ingester), d.firehoseRoute()}
	d.serveHTTP(d.webhookPort, d.pki, webhook.New(webhook.Options{
		Config: &d.cfg.Server, PKI: d.pki, Ingest: d.ingester, Routes: routes, Health: d.health, Log: d.log,
	}))
	return nil
}

// awaitJobs waits a while for this replica's clusters to be restored, so that a ready daemon has its gauges.
func (d *Daemon) awaitJobs(ctx context.Context) error {
	deadline := time.Now().Add(10 * time.Second)
	for !d.fleet.Settled() && time.Now().Before(deadline) && ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
	d.started.Store(true)
	return nil
}
