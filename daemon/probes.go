package daemon

import "errors"

// ready says why this replica should get no batches now. It answers /readyz.
func (d *Daemon) ready() error {
	if !d.started.Load() {
		return errors.New("starting")
	}
	if d.stopping.Load() {
		return errors.New("stopping")
	}
	// The watchdog comes first, since a deadlock may hold the journal's lock.
	if err := d.watchdog.Check(); err != nil {
		return err
	}
	return d.journal.Ready()
}
