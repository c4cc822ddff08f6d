package daemon

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/fleet"
	"github.com/kubewitness/kubewitness/daemon/internal/live"
	"github.com/kubewitness/kubewitness/daemon/internal/pki"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/daemon/internal/undo"
	"github.com/kubewitness/kubewitness/daemon/internal/vault"
)

// electionTime is how long an outside NATS may take to give a stream a new leader.
const electionTime = 10 * time.Second

// openVault is the step of Start that opens the vault, and what fills it from the clusters to which there
// is access. Only a mistake in the config stops the start.
func (d *Daemon) openVault(ctx context.Context) error {
	if _, err := ownSecret(d.LocalToken()); err != nil {
		d.log.Error("cannot write the daemon's own token, so restoring needs one with access: change", "error", err)
	}
	key, off, err := d.vaultKey()
	if err != nil {
		return err
	}
	if key != nil {
		options := vault.Options{
			Store: d.store, Key: key, Size: int64(d.cfg.Storage.VaultSize), Age: d.cfg.Storage.VaultAge,
			OpenLosses: func(ctx context.Context) ([]vault.Loss, error) { return undo.OpenLosses(ctx, d.answers) },
			Registry:   d.registry, Damage: d.damage, Log: d.log,
		}
		if !d.broker.Embedded() {
			options.Patience = electionTime
		}
		d.vault = vault.Open(ctx, options)
		d.background(d.vault.Run)
		keep := func(ctx context.Context, _ *store.Lease) error { d.vault.Keep(ctx); return nil }
		// It is local because a replica that has no key cannot do it.
		d.fleet.Add(fleet.Job{Name: store.JobLease("vault"), Stage: fleet.Reading, Local: true, Work: fleet.UntilStopped(keep)})
		d.addCollectors()
	} else if d.cfg.Vault.Enabled {
		d.log.Warn("the vault is off, so nothing can be restored from it", "reason", off)
	}
	d.planner = undo.New(undo.Options{
		LogGaps: func(ctx context.Context, cluster string, since, until time.Time) ([]api.Gap, error) {
			return d.coverage.Gaps(ctx, cluster, since, until)
		},
		Vault: d.vault, Off: off, Source: d.answers, Clusters: d.store.LeasedClusters,
	})
	return nil
}

func (d *Daemon) addCollectors() {
	d.collectors = map[string]*live.Collector{}
	for cluster, client := range d.clients {
		collector := live.NewCollector(client, cluster, d.vault, d.health.AccessErrors.WithLabelValues(cluster), d.log)
		d.collectors[cluster] = collector
		d.vault.Follow(cluster, collector)
	}
	for _, collector := range d.collectors {
		d.background(collector.Run)
	}
}

// vaultKey gives the vault's key, or else the reason why the vault is off.
func (d *Daemon) vaultKey() (key *vault.Key, off string, err error) {
	var secret string
	switch file := filepath.Join(d.dir, "vault.key"); {
	case !d.cfg.Vault.Enabled:
		return nil, "vault.enabled is false", nil
	case d.cfg.Vault.Key.IsSet():
		if secret, err = d.cfg.Vault.Key.Read(); err == nil {
			key, err = vault.NewKey(secret)
		}
		if err != nil {
			return nil, "", fmt.Errorf("vault.key: %w", err)
		}
	case !d.broker.Embedded():
		return nil, "replicas on an outside NATS must share a key; give each the same one in vault.key or $" + config.VaultKeyVariable, nil
	default:
		if secret, err = ownSecret(file); err == nil {
			key, err = vault.NewKey(secret)
		}
		if err != nil {
			return nil, fmt.Sprintf("its key in %s cannot be used (%v); put back a copy, or remove the file to start afresh", file, err), nil
		}
	}
	return key, "", nil
}

// ownSecret reads a secret from a file, which it first makes if there is none.
func ownSecret(file string) (string, error) {
	if _, err := os.Lstat(file); errors.Is(err, fs.ErrNotExist) {
		if err := pki.WriteFile(file, []byte(rand.Text()+rand.Text()+"\n")); err != nil {
			return "", err
		}
	}
	return config.Secret{File: file}.Read()
}

// LocalToken is the path of the file with the daemon's own token, which lets its bearer read objects' bodies.
func (d *Daemon) LocalToken() string { return filepath.Join(d.dir, api.LocalTokenFile) }

// VaultStatus says how the vault stands, as this replica sees it. It does no I/O.
func (d *Daemon) VaultStatus() api.VaultStatus {
	if d.vault == nil {
		return api.VaultStatus{State: api.VaultOff, Problem: d.planner.Off}
	}
	status := d.vault.Status()
	status.Unreadable = map[string][]string{}
	for cluster, collector := range d.collectors {
		if resources := collector.Unreadable(); len(resources) > 0 {
			status.Unreadable[cluster] = resources
		}
	}
	return status
}
