// Package daemon is kubewitness serve. It connects the parts that have a clock, a socket or a disk.
//
// Start runs a list of steps (wiring.go). Each step builds its parts from those of the steps before
// it, and says how to undo itself. Stop undoes the steps in reverse.
package daemon

import (
	"context"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/admin"
	"github.com/kubewitness/kubewitness/daemon/internal/broker"
	"github.com/kubewitness/kubewitness/daemon/internal/coverage"
	"github.com/kubewitness/kubewitness/daemon/internal/damage"
	"github.com/kubewitness/kubewitness/daemon/internal/fleet"
	"github.com/kubewitness/kubewitness/daemon/internal/health"
	"github.com/kubewitness/kubewitness/daemon/internal/holds"
	"github.com/kubewitness/kubewitness/daemon/internal/ingest"
	"github.com/kubewitness/kubewitness/daemon/internal/live"
	"github.com/kubewitness/kubewitness/daemon/internal/pki"
	"github.com/kubewitness/kubewitness/daemon/internal/recorder"
	"github.com/kubewitness/kubewitness/daemon/internal/ruleset"
	"github.com/kubewitness/kubewitness/daemon/internal/runner"
	"github.com/kubewitness/kubewitness/daemon/internal/source"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/daemon/internal/undo"
	"github.com/kubewitness/kubewitness/daemon/internal/vault"
	"github.com/kubewitness/kubewitness/daemon/internal/watchdog"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

// Daemon is a running daemon.
type Daemon struct {
	cfg       *config.Config
	log       *slog.Logger
	dir       string
	startedAt time.Time
	registry  *prometheus.Registry
	health    *health.Metrics
	damage    *damage.Reporter
	watchdog  watchdog.Watchdog
	rules     *ruleset.Active
	clients   map[string]*live.Client // for the clusters to which there is read access
	pki       *pki.Server             // nil with --insecure

	webhookPort, adminPort net.Listener

	broker   *broker.Broker
	store    *store.Store
	silences *silence.Store
	answers  *admin.Source
	recorder *recorder.Recorder
	holds    *holds.Keeper
	journal  *store.Journal
	coverage *coverage.Tracker
	ingester *ingest.Ingester
	fleet    *fleet.Fleet
	runner   *runner.Runner

	vault      *vault.Vault // nil if it is off
	collectors map[string]*live.Collector
	planner    *undo.Planner

	sourceMetrics *source.Metrics

	started  atomic.Bool
	stopping atomic.Bool
	stopOnce sync.Once
	undo     []func() // Stop runs these last to first
}

// Start returns once the daemon takes batches. ctx bounds the start only; Stop ends the daemon.
func Start(ctx context.Context, cfg *config.Config, log *slog.Logger) (*Daemon, error) {
	d := &Daemon{cfg: cfg, startedAt: time.Now().UTC(), log: log, registry: prometheus.NewRegistry()}
	d.health = health.New(d.registry)
	d.damage = damage.NewReporter(log, d.health.Damaged)
	// What can be wrong in the config comes first, before anything is written.
	for _, step := range []func(context.Context) error{
		d.readConfig, d.lockDataDir, d.listen, d.writeFiles,
		d.openStore, d.openJournal, d.openAnswers,
		d.joinFleet, d.openVault, d.openCoverage, d.openIngest, d.addCorrelation, d.openHolds, d.addDelivery, d.addSources, d.settleFates, d.runFleet,
		d.answerReplicas, d.serveAdmin, d.serveWebhook, d.awaitJobs,
	} {
		if err := step(ctx); err != nil {
			d.Stop()
			return nil, err
		}
	}
	return d, nil
}

// Stop finishes the requests under way, works off and checkpoints the journal, and frees the data directory.
func (d *Daemon) Stop() {
	d.stopOnce.Do(func() {
		d.stopping.Store(true)
		for _, undo := range slices.Backward(d.undo) {
			undo()
		}
	})
}

// Reload loads the config's rules and sinks, and the rule files, again, as a change to them does.
func (d *Daemon) Reload() { d.rules.Reload() }

// WebhookURL is where the default cluster posts its events.
func (d *Daemon) WebhookURL() string { return d.origin() + "/audit" }

// AdminURL is the root of the admin port.
func (d *Daemon) AdminURL() string { return "http://" + reachable(d.adminPort.Addr()) }

// NATSURL is where alerts can be subscribed to. It has no credentials, and is empty if nothing listens.
func (d *Daemon) NATSURL() string { return d.broker.URL }

// Kubeconfig is the path of the file for the apiserver's --audit-webhook-config-file.
func (d *Daemon) Kubeconfig() string { return filepath.Join(d.dir, "webhook.kubeconfig") }

// AuditPolicy is the path of the file for the apiserver's --audit-policy-file.
func (d *Daemon) AuditPolicy() string { return filepath.Join(d.dir, "audit-policy.yaml") }

func (d *Daemon) origin() string { return pki.Origin(&d.cfg.Webhook, d.webhookPort.Addr().String()) }

// background runs work until Stop reaches it, and waits for it there.
func (d *Daemon) background(work func(ctx context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	d.undo = append(d.undo, func() { cancel(); running.Wait() })
}
