package daemon

import (
	"context"
	"time"

	"github.com/kubewitness/kubewitness/daemon/internal/store"
)

// keepHouse does the small chores that come round by the clock.
func (d *Daemon) keepHouse(ctx context.Context) {
	var certificateTrouble string
	var lagging map[string]uint64
	inUse := d.rules.Current()
	seconds := time.NewTicker(time.Second)
	defer seconds.Stop()
	// Each round takes the locks that every batch needs, so a deadlock there stops it too.
	task := d.watchdog.Watch("watching the journal")
	defer task.End()
	for n := 0; ; n++ {
		task.Beat()
		// While NATS is away the gauges keep their values, and /readyz gives the reason.
		if d.journal.Poll(ctx) == nil && n%10 == 0 {
			if bytes, err := d.store.HistoryBytes(ctx); err == nil {
				d.health.HistoryBytes.Set(float64(bytes))
			}
			_ = d.addLeasedClusters(ctx) // tried again in ten seconds
		}
		lagging = d.measureJournal(lagging)
		if d.pki != nil && n%2 == 0 {
			certificateTrouble = d.reloadCertificates(certificateTrouble)
		}
		if current := d.rules.Current(); current != inUse {
			inUse = current
			if err := d.writePolicy(); err != nil {
				d.log.Warn("cannot bring the audit policy up to date", "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-seconds.C:
		}
	}
}

func (d *Daemon) measureJournal(before map[string]uint64) map[string]uint64 {
	bytes, limit := d.journal.Size()
	d.health.JournalBytes.Set(float64(bytes))
	d.health.JournalLimit.Set(float64(limit))
	lag := d.journal.Lag()
	for cluster, n := range lag {
		if was, known := before[cluster]; !known || was != n {
			d.health.Lag.WithLabelValues(cluster).Set(float64(n))
		}
	}
	for cluster := range before {
		if _, held := lag[cluster]; !held {
			d.health.Lag.DeleteLabelValues(cluster)
		}
	}
	return lag
}

// reloadCertificates logs a trouble once, and returns it.
func (d *Daemon) reloadCertificates(known string) (trouble string) {
	if err := d.pki.Reload(); err != nil {
		trouble = err.Error()
		if trouble != known {
			d.log.Error("keeping the certificates in use, since the new ones do not load", "error", err)
		}
	}
	ca, serving := d.pki.Expiry()
	d.health.CertificateExpiry.WithLabelValues("ca").Set(float64(ca.Unix()))
	d.health.CertificateExpiry.WithLabelValues("server").Set(float64(serving.Unix()))
	return trouble
}

// keepRoom makes room for new alerts and incidents, and counts those that had to go for it.
func (d *Daemon) keepRoom(ctx context.Context) {
	d.store.KeepRoom(ctx, store.RoomReports{
		PushedOut: func(cluster, what string, n int) { d.health.PushedOut.WithLabelValues(cluster, what).Add(float64(n)) },
		Failed:    func(err error) { d.log.Warn("the oldest messages may go, whichever cluster's they are", "error", err) },
	})
}
