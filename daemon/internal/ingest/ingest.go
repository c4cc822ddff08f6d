// Package ingest is the one way in for audit events. The webhook and every other source hand it
// bytes and a cluster's name. It decodes the events, keeps what the rules need of them, and
// returns when the journal has that on disk, and the vault has their bodies.
//
// A source may therefore acknowledge a batch, or move its position past it, as soon as Ingest
// returns nil. After an error, part of the batch may be in the journal. Sending the whole batch
// again is safe, because the engine recognizes an event that it has seen.
package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/coverage"
	"github.com/kubewitness/kubewitness/daemon/internal/health"
	"github.com/kubewitness/kubewitness/daemon/internal/ruleset"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/daemon/internal/vault"
)

// maxClusters is how many clusters may send events to one replica.
const maxClusters = 5000

// These errors say that the fault lies in the batch, so that another try would fail too. Any other
// error is worth trying again. Test for them with errors.Is.
var (
	ErrUnreadable = errors.New("the batch cannot be read")
	ErrTooLarge   = errors.New("the batch is too large")
)

// ErrTooManyClusters refuses a new cluster once the replica knows as many as it may.
var ErrTooManyClusters = fmt.Errorf("this deployment has its limit of %d clusters", maxClusters)

// badBatch keeps the words of its cause, and matches its kind in errors.Is.
type badBatch struct{ kind, cause error }

func (b badBatch) Error() string   { return b.cause.Error() }
func (b badBatch) Unwrap() []error { return []error{b.kind, b.cause} }

// Batch is some audit events as a source received them.
type Batch struct {
	// Cluster is the cluster that the events belong to.
	Cluster string
	// Source is where the batch came from. The webhook leaves it empty.
	Source Source
	// Body holds the events, in any shape that the audit package reads. If reading it fails, Ingest
	// returns that error unchanged.
	Body io.Reader
	// BeforeLarge is called before a large object in Body is taken into memory. It may be nil.
	BeforeLarge func()
	// Messages are read in place of Body if that is nil. Each is in any shape that Body could be, and
	// one that cannot be read counts as one skipped event. All share one write to the journal.
	Messages [][]byte
	// ClusterOf lets a provider's envelope name each event's cluster. It is given what the envelope
	// says, and returns the cluster to use, or "" for Cluster. If it is nil, envelopes are ignored.
	// It must be nil when the sender's credential is for one cluster only.
	ClusterOf func(audit.ManagedCluster) (string, error)
	// Covers are times in which the sender's log has no more events than it has sent.
	Covers coverage.Spans
}

// Source tells the engine how late a source's events may be.
type Source struct {
	// Name is the name under which the source tells the fleet that it is failing.
	Name string
	// Delay is how long the source usually takes to bring an event. It is added to the grace, and to
	// the time for which the cluster may be silent.
	Delay time.Duration
}

// Options are an Ingester's parts.
type Options struct {
	Journal *store.Journal
	Rules   *ruleset.Active
	Health  *health.Metrics
	Log     *slog.Logger
	// Vault is given the bodies. It may be nil.
	Vault *vault.Vault
	// Coverage is told which times each batch covered. It may be nil.
	Coverage *coverage.Tracker
	// ClockOffset corrects this replica's clock. It may be nil.
	ClockOffset func() time.Duration
}

// Ingester is safe for concurrent use.
type Ingester struct {
	Options
	heartbeats sync.WaitGroup
	lastEvents atomic.Pointer[time.Time]

	mu       sync.Mutex
	clusters map[string]*cluster
}

// New makes an Ingester. Call Wait before the journal is closed.
func New(o Options) *Ingester { return &Ingester{Options: o, clusters: map[string]*cluster{}} }

// ReceivedWithin reports whether this replica has accepted any event, wanted or not, in the last d.
func (in *Ingester) ReceivedWithin(d time.Duration) bool {
	last := in.lastEvents.Load()
	return last != nil && time.Since(*last) < d
}

// now is the time that the replicas agree on.
func (in *Ingester) now() time.Time {
	if in.ClockOffset == nil {
		return time.Now()
	}
	return time.Now().Add(in.ClockOffset())
}

// Wait returns when the heartbeats of finished batches have been written.
func (in *Ingester) Wait() { in.heartbeats.Wait() }

// Ingest returns once the journal has what the rules need of the batch. An event that cannot be
// read is skipped and counted, and costs the others nothing.
func (in *Ingester) Ingest(ctx context.Context, batch Batch) (audit.Stats, error) {
	r := &reading{Ingester: in, ctx: ctx, batch: batch, rules: in.Rules.Current(), bodies: in.Vault.NewBatch()}
	return r.run()
}

// Admit says whether a batch for the cluster would be turned away unread, with ErrTooManyClusters
// or store.ErrOverShare. Ingest checks this too; a source calls it to avoid receiving a body in vain.
func (in *Ingester) Admit(name string) error {
	_, err := in.admit(name)
	return err
}

func (in *Ingester) admit(name string) (*cluster, error) {
	in.mu.Lock()
	c := in.clusters[name]
	in.mu.Unlock()
	if c == nil {
		var err error
		if c, err = in.register(name); err != nil {
			return nil, err
		}
	}
	return c, in.Journal.Admit(name)
}

func (in *Ingester) register(name string) (*cluster, error) {
	// The name becomes part of a NATS subject.
	if err := config.CheckClusterName(name); err != nil {
		return nil, badBatch{ErrUnreadable, err}
	}
	in.mu.Lock()
	c := in.clusters[name]
	if c == nil && len(in.clusters) < maxClusters {
		c = newCluster(strings.Clone(name), in.Health)
		in.clusters[c.name] = c
	}
	in.mu.Unlock()
	if c == nil {
		return nil, ErrTooManyClusters
	}
	// A counter that starts at zero shows its first rise.
	in.Health.EventsSkipped.WithLabelValues(c.name)
	return c, nil
}
