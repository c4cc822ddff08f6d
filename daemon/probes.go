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
	return d.journal.Ready()
}
