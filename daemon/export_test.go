package daemon

import "github.com/kubewitness/kubewitness/daemon/internal/watchdog"

// Watchdog lets a test add a task that stands still.
func (d *Daemon) Watchdog() *watchdog.Watchdog { return &d.watchdog }
