// Package vault keeps the recent versions of objects' bodies, sealed, so that undoing needs no preparation.
//
// It stores what package restore makes of each event, a Change, and gives the same back. A change moves
// through three places:
//
//	ingest ─▶ inbox ─▶ a shelf ─▶ the shelf's older versions
//
// The inbox takes each batch's changes as they come, before the batch is acknowledged (inbox.go). One
// replica files them on shelves, by namespace and name, so that a search reads only a small part of the
// vault (file.go). When a shelf has doubled, it is tidied: what restoring needs stays, and the rest moves
// to the older versions, which only a question about the past reads (tidy.go). At the size limit those
// go first (room.go).
//
// What always holds:
//
//   - Nothing is written to NATS unsealed, and the data of a Secret is not written at all.
//   - A change is written to its next place before it is removed from the last, and readers go through
//     the places in the same order. So a crash, or two replicas at work, can only store a change twice,
//     and readers drop repeats. No write needs a fence.
//   - A failure is counted and logged, and is never a batch's failure.
package vault

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/daemon/internal/damage"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/restore"
)

// Options are a Vault's parts.
type Options struct {
	Store *store.Store
	Key   *Key
	// Size bounds all that is stored. Age bounds older versions and deleted objects.
	Size int64
	Age  time.Duration
	// Patience is how long a write that fails is tried again, while its batch waits. It should cover
	// the election of a new leader in NATS, and be zero where there are no elections.
	Patience time.Duration
	// OpenLosses says what the open incidents have lost, which is kept for as long as live objects are.
	OpenLosses func(context.Context) ([]Loss, error)
	Registry   prometheus.Registerer
	Damage     *damage.Reporter
	Log        *slog.Logger
}

// Loss stands for the deletions in some namespaces of a cluster, and outside any, in a period.
type Loss struct {
	Cluster      string
	Namespaces   []string // empty for all
	Since, Until time.Time
}

// Vault is safe for concurrent use.
type Vault struct {
	Options
	inbox, shelves *store.Parcels
	writer         writer
	// followers are by cluster. They are set before the first batch.
	followers map[string]Follower
	// reported has the damaged parcels that have been reported, since every search meets them again.
	reported sync.Map

	usage atomic.Pointer[usage]

	stored, lost prometheus.Counter
	dropped      *prometheus.CounterVec
}

// usage is what the streams held when they were last measured.
type usage struct {
	bytes, limit uint64
	// otherKey is set if some of that was sealed with another key than ours.
	otherKey bool
}

// Open makes the vault's streams. If it cannot, the vault says so in its status, and Run tries again.
func Open(ctx context.Context, o Options) *Vault {
	v := &Vault{Options: o, followers: map[string]Follower{}}
	v.inbox, v.shelves = o.Store.Vault()
	v.writer.wake = make(chan struct{}, 1)
	v.usage.Store(&usage{})
	v.register(promauto.With(o.Registry))
	v.check(ctx)
	return v
}

func (v *Vault) register(metrics promauto.Factory) {
	v.stored = metrics.NewCounter(prometheus.CounterOpts{Name: "kubewitness_vault_versions_stored_total", Help: "Versions of objects that the vault has taken."})
	v.lost = metrics.NewCounter(prometheus.CounterOpts{Name: "kubewitness_vault_versions_lost_total", Help: "Versions of objects that the vault could not take."})
	v.dropped = metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "kubewitness_vault_versions_dropped_total", Help: "Last versions of deleted or live objects that the vault gave up to stay within its size.",
	}, []string{"object"})
	v.dropped.WithLabelValues(ofDeleted)
	v.dropped.WithLabelValues(ofLive)
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "kubewitness_vault_bytes", Help: "The size of the vault."},
		func() float64 { return float64(v.usage.Load().bytes) })
}

// Run writes the batches' changes, and watches the streams, until ctx ends. Every replica runs it.
func (v *Vault) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { v.write(ctx) })
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(10 * time.Second):
			v.check(ctx)
		}
	}
}

// MinSize is the smallest vault that has room to work in.
const MinSize = 16 << 20

// check makes the streams if they are missing, and measures them.
func (v *Vault) check(ctx context.Context) {
	const inboxShare = 4
	var err error
	if v.usage.Load().limit == 0 || v.writer.failure() != nil {
		err = errors.Join(
			v.inbox.Ensure(ctx, v.Size/inboxShare, MinSize/inboxShare),
			v.shelves.Ensure(ctx, v.Size-v.Size/inboxShare, MinSize-MinSize/inboxShare))
	}
	if err == nil {
		_, err = v.measure(ctx)
	}
	if err != nil && ctx.Err() == nil {
		v.noteWrite(err)
	}
}

func (v *Vault) measure(ctx context.Context) (*usage, error) {
	var total usage
	for _, stream := range []*store.Parcels{v.inbox, v.shelves} {
		u, err := stream.Usage(ctx, true)
		if err != nil {
			return nil, err
		}
		total.bytes, total.limit = total.bytes+u.Bytes, total.limit+u.Limit
		total.otherKey = total.otherKey || len(v.otherKeys(u)) > 0
	}
	before := v.usage.Swap(&total)
	if total.otherKey && !before.otherKey {
		v.Log.Error(otherKeyProblem)
	}
	if before.limit == 0 && total.limit < uint64(v.Size) {
		v.Log.Warn("NATS has too little storage for storage.vaultSize, so the vault keeps less", "bytes", total.limit)
	}
	return &total, nil
}

const otherKeyProblem = "part of the vault was sealed with another key, and cannot be read. " +
	"Put back the earlier vault.key in the data directory, or give every replica the same vault.key in the config"

// otherKeys gives the IDs of the other keys that have sealed something in a stream.
func (v *Vault) otherKeys(u store.Usage) map[string]bool {
	ids := map[string]bool{}
	for subject := range u.BySubject {
		if id, _, _ := strings.Cut(subject, "."); id != v.Key.id {
			ids[id] = true
		}
	}
	return ids
}

// Status says how the vault stands. It does no I/O, and its sizes are up to ten seconds old.
func (v *Vault) Status() api.VaultStatus {
	u := v.usage.Load()
	status := api.VaultStatus{State: api.VaultOn, Bytes: u.bytes, Limit: u.limit}
	if err := v.writer.failure(); err != nil {
		status.State, status.Problem = api.VaultFailing, "the vault cannot be written: "+err.Error()
	} else if u.otherKey {
		status.Problem = otherKeyProblem
	}
	return status
}

// A namespace's objects are spread over one row of shelves, so that even a huge namespace makes no huge
// shelf. The numbers and the hash are part of the stored format.
const (
	rows         = 32
	shelvesInRow = 8
	shelfCount   = rows * shelvesInRow
)

// rowOf gives the first shelf of a namespace's row. The namespace is empty for objects outside any.
func rowOf(cluster, namespace string) int {
	return int(xxhash.Sum64String(cluster+"/"+namespace)%rows) * shelvesInRow
}

func placeInRow(name string) int { return int(xxhash.Sum64String(name) % shelvesInRow) }

// shelvesOf gives the range of shelves that an entry belongs on. What can delete a namespace's objects
// without naming them is on the whole row, so that each shelf can be tidied by itself.
func shelvesOf(e *entry) (first, end int) {
	first = rowOf(e.cluster, e.Key.Home())
	if e.Key.Name == "" || e.Key.Home() != e.Key.Namespace {
		return first, first + shelvesInRow
	}
	first += placeInRow(e.Key.Name)
	return first, first + 1
}

func (v *Vault) shelfSubject(shelf int) string { return fmt.Sprintf("%s.shelf.%d", v.Key.id, shelf) }
func (v *Vault) olderSubject(shelf int) string { return fmt.Sprintf("%s.older.%d", v.Key.id, shelf) }

// Follower hears what a cluster's events leave out, so that it can ask the cluster. Its methods must not block.
type Follower interface {
	// Wanted tells of a write, at the given time, that was logged without a whole body.
	Wanted(key restore.Key, at time.Time)
	// Missed says that some changes could not be stored.
	Missed()
	// Heard says that the cluster has sent events.
	Heard()
}

// Heard tells a cluster's follower that it has sent events. The vault may be nil.
func (v *Vault) Heard(cluster string) {
	if v != nil && v.followers[cluster] != nil {
		v.followers[cluster].Heard()
	}
}

// Follow sets a cluster's follower. Call it before the first batch.
func (v *Vault) Follow(cluster string, f Follower) { v.followers[cluster] = f }
