package ruleset

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/kubewitness/kubewitness/daemon/internal/store"
)

// announcement is what this replica has told one cluster's journal about the rules.
type announcement struct {
	// turn lets one goroutine at a time write the rules. The others wait, unless their context ends.
	turn    chan struct{}
	version atomic.Pointer[string] // nil if it is not known what the journal has
}

func (known *announcement) is(rules *Rules) bool {
	version := known.version.Load()
	return version != nil && *version == rules.version
}

// Announce journals the current rules for a cluster, unless this replica has done so already.
func (a *Active) Announce(ctx context.Context, journal *store.Journal, cluster string) error {
	stored, ok := a.announced.Load(cluster)
	if !ok {
		stored, _ = a.announced.LoadOrStore(cluster, &announcement{turn: make(chan struct{}, 1)})
	}
	known := stored.(*announcement)
	if known.is(a.Current()) {
		return nil
	}
	select {
	case known.turn <- struct{}{}:
		defer func() { <-known.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	current := a.Current()
	if known.is(current) {
		return nil
	}
	known.version.Store(nil) // A write that fails may still have been stored.
	_, err := journal.Append(ctx, cluster, current.Entry(time.Now()))
	if err == nil {
		known.version.Store(&current.version)
	}
	return err
}

// Append journals an entry, after the rules that it is to be read by.
func (a *Active) Append(ctx context.Context, journal *store.Journal, cluster string, entry []byte) error {
	if err := a.Announce(ctx, journal, cluster); err != nil {
		return err
	}
	_, err := journal.Append(ctx, cluster, entry)
	return err
}

// Forget makes the next Announce write, since another replica may have announced other rules.
func (a *Active) Forget(cluster string) { a.announced.Delete(cluster) }
