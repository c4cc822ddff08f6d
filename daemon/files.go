package daemon

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/pki"
)

func (d *Daemon) lockDataDir(context.Context) (err error) {
	if d.dir, err = filepath.Abs(d.cfg.DataDir); err == nil {
		err = os.MkdirAll(d.dir, 0o700)
	}
	lock, locked := flock.New(filepath.Join(d.dir, "lock")), false
	if err == nil {
		locked, err = lock.TryLock()
	}
	if err != nil {
		return fmt.Errorf("data directory: %w; choose another with --data-dir", err)
	} else if !locked {
		return fmt.Errorf("another kubewitness is using the data directory %s; stop it, or choose another with --data-dir", d.dir)
	}
	d.undo = append(d.undo, func() { lock.Close() })
	return nil
}

// writeFiles makes what the apiserver needs: certificates, a kubeconfig and an audit policy.
func (d *Daemon) writeFiles(context.Context) error {
	var authority *pki.Authority
	if !d.cfg.Webhook.Insecure {
		var err error
		if authority, _, err = pki.OpenAuthority(&d.cfg.Server); err != nil {
			return err
		}
		if d.pki, err = pki.NewServer(&d.cfg.Server); err != nil {
			return err
		}
	}
	if changed, err := authority.EnsureKubeconfig(d.Kubeconfig(), d.origin()); err != nil {
		return err
	} else if changed {
		d.log.Warn("the kubeconfig has changed; an apiserver reads it only when it starts", "file", d.Kubeconfig())
	}
	return d.writePolicy()
}

// writePolicy brings the audit policy in the data directory up to date. A change is logged and shows in the
// status, because an apiserver that keeps the old one may leave out requests, and nothing else could show that.
func (d *Daemon) writePolicy() error {
	policy := d.rules.Current().Policy()
	if old, err := os.ReadFile(d.AuditPolicy()); err == nil && !bytes.Equal(old, policy) {
		d.log.Warn("the rules need another audit policy than before; an apiserver reads its policy only when it starts", "file", d.AuditPolicy())
		if err := pki.WriteFile(d.previousPolicy(), old); err != nil {
			return err
		}
	}
	return pki.WriteFile(d.AuditPolicy(), policy)
}

func (d *Daemon) previousPolicy() string { return filepath.Join(d.dir, "audit-policy.previous.yaml") }

// policyChanged gives when the audit policy last changed, if that was in the last week.
func (d *Daemon) policyChanged() time.Time {
	if file, err := os.Stat(d.previousPolicy()); err == nil && time.Since(file.ModTime()) < 7*24*time.Hour {
		return file.ModTime().UTC()
	}
	return time.Time{}
}

// Issued is a cluster's kubeconfig.
type Issued struct {
	Kubeconfig []byte
	// NewAuthority is true if the data directory had no certificate authority, and now has one.
	NewAuthority bool
}

// IssueKubeconfig makes the file for a cluster's --audit-webhook-config-file. It needs no running
// daemon. A validity of zero is two years.
func IssueKubeconfig(cfg *config.Config, cluster string, validity time.Duration) (issued Issued, err error) {
	if err := errors.Join(config.CheckClusterName(cluster), cfg.Check()); err != nil {
		return issued, err
	}
	var authority *pki.Authority
	if !cfg.Webhook.Insecure {
		if authority, issued.NewAuthority, err = pki.OpenAuthority(&cfg.Server); err != nil {
			return issued, err
		}
	}
	if validity == 0 {
		validity = pki.ClientValidity
	}
	issued.Kubeconfig, err = authority.Kubeconfig(pki.Origin(&cfg.Webhook, cfg.Webhook.Listen), cluster, validity)
	return issued, err
}
