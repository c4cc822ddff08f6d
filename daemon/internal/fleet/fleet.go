// Package fleet gives each job, such as correlating a cluster or reading a source, to one replica.
//
// Replicas announce themselves once a second (presence.go). From the list of live replicas, each
// works out for itself which jobs are its own, takes their leases, and hands over the others. Two
// replicas may briefly disagree; the lease makes that harmless.
//
// The fleet calls nothing outside this package while it holds its lock.
package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/daemon/internal/watchdog"
)

const (
	// handoverTime is how long a job may take to finish its work when asked to stop.
	handoverTime = 15 * time.Second
	maxBackoff   = 30 * time.Second
)

// Options are a Fleet's parts.
type Options struct {
	Conn  *nats.Conn
	Store *store.Store
	// Alone is true if there can be no other replica.
	Alone bool
	// LastRefusal is when this replica last refused a batch.
	LastRefusal func() time.Time
	Log         *slog.Logger
}

// Fleet is this replica's view of the others, and its share of the jobs.
type Fleet struct {
	Options
	id   string
	wake chan struct{}
	// An outage interrupts every job, again and again, and must not flood the log.
	warnings    *rate.Limiter
	clockOffset atomic.Int64 // a time.Duration

	mu             sync.Mutex
	jobs           map[string]*jobState
	members        map[string]member
	listeningSince time.Time
	refused        time.Time
	leaving        bool
	progress       Progress
	failing        []string // this replica's sources that are failing
}

// jobState is how a job stands on this replica.
type jobState struct {
	Job
	turn      *turnState // nil unless this replica is at it
	notBefore time.Time
	backoff   time.Duration
	tried     atomic.Bool // it has got going here, or failed to
}

// turnState controls the goroutine of one Turn.
type turnState struct {
	stop  func()
	abort context.CancelFunc
	done  chan struct{}
	held  atomic.Bool // the lease has been acquired
}

// New makes a fleet that does nothing until Run.
func New(o Options) *Fleet {
	host, _ := os.Hostname() // only a label for people
	return &Fleet{
		Options: o, id: host + "-" + rand.Text()[:10], wake: make(chan struct{}, 1),
		warnings: rate.NewLimiter(rate.Every(2*time.Second), 20),
		jobs:     map[string]*jobState{}, members: map[string]member{},
	}
}

// Add makes a job known, unless one of that name is known already. It does not block.
func (f *Fleet) Add(job Job) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.jobs[job.Name] == nil {
		f.jobs[job.Name] = &jobState{Job: job}
		select {
		case f.wake <- struct{}{}:
		default:
		}
	}
}

// Settled reports whether this replica knows its share of the jobs, and has tried each.
func (f *Fleet) Settled() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, j := range f.jobs {
		if !j.tried.Load() && f.mine(name) {
			return false
		}
	}
	return f.inTouch(time.Now())
}

// Join starts listening for the other replicas, until the connection closes.
func (f *Fleet) Join() error {
	_, err := f.Conn.Subscribe(presenceSubject, f.hear)
	return err
}

// Run takes and gives up jobs until ctx ends. It then hands over all that it holds.
func (f *Fleet) Run(ctx context.Context, task *watchdog.Task) {
	defer task.End()
	left := make(chan struct{})
	context.AfterFunc(ctx, func() {
		defer close(left)
		for _, stage := range []Stage{Reading, Correlating, Delivering} {
			f.handOver(stage)
		}
	})
	beats, rounds := time.NewTicker(beatEvery), time.NewTicker(beatEvery/4)
	defer beats.Stop()
	defer rounds.Stop()
	f.announce(false)
	for {
		f.assign()
		task.Beat()
		select {
		case <-left:
			f.announce(true)
			return
		case <-beats.C:
			f.announce(false)
		case <-rounds.C:
		case <-f.wake:
		}
	}
}

// assign starts the jobs that are this replica's, and stops those that no longer are.
func (f *Fleet) assign() {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	inTouch := f.inTouch(now)
	for name, j := range f.jobs {
		switch {
		case j.turn == nil:
			if inTouch && !f.leaving && !now.Before(j.notBefore) && f.mine(name) {
				f.start(j)
			}
		case !inTouch:
			j.turn.abort()
		case !f.mine(name):
			j.turn.stop()
		}
	}
}

// handOver stops the jobs of one stage, and waits for them.
func (f *Fleet) handOver(stage Stage) {
	var turns []*turnState
	f.mu.Lock()
	f.leaving = true
	for _, j := range f.jobs {
		if j.turn != nil && j.Stage == stage {
			j.turn.stop()
			turns = append(turns, j.turn)
		}
	}
	f.mu.Unlock()
	for _, turn := range turns {
		<-turn.done
	}
}

// start begins a turn at a job. The caller holds the lock.
func (f *Fleet) start(j *jobState) {
	ctx, abort := context.WithCancel(context.Background())
	stop := make(chan struct{})
	turn := &turnState{abort: abort, done: make(chan struct{}), stop: sync.OnceFunc(func() {
		close(stop)
		time.AfterFunc(handoverTime, abort)
	})}
	j.turn = turn
	go func() {
		defer close(turn.done)
		defer abort()
		began := time.Now()
		err := f.work(ctx, j, turn, stop)
		failed := err != nil && ctx.Err() == nil
		if failed && !errors.Is(err, store.ErrHeld) && f.warnings.Allow() {
			f.Log.Warn("interrupted; will go on from what is stored", "lease", j.Name, "error", err)
		}
		// A fault in the job itself may last. One in NATS must not slow the failover that follows it.
		f.endTurn(j, failed && turn.held.Load() && time.Since(began) < time.Second)
	}()
}

func (f *Fleet) endTurn(j *jobState, backOff bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if backOff {
		j.backoff = min(2*j.backoff+time.Second, maxBackoff)
	} else {
		j.backoff = beatEvery / 2
	}
	j.turn, j.notBefore = nil, time.Now().Add(j.backoff)
	j.tried.Store(true)
}

// work takes the job's lease, does the job, and releases the lease.
func (f *Fleet) work(ctx context.Context, j *jobState, turn *turnState, stop <-chan struct{}) error {
	lease, err := f.acquire(ctx, j.Name)
	if err != nil {
		return err
	}
	turn.held.Store(true)
	if !f.Alone {
		f.Log.Info("took a lease", "lease", j.Name)
	}
	if err := j.Work(ctx, Turn{Lease: lease, Stop: stop, Started: func() { j.tried.Store(true) }}); err != nil {
		return err
	}
	return lease.Release(ctx)
}

func (f *Fleet) acquire(ctx context.Context, name string) (*store.Lease, error) {
	if f.Alone {
		return f.Store.AcquireAlone(ctx, name, f.id)
	}
	return f.Store.Acquire(ctx, name, f.id, func(holder string) bool { return f.worksAt(holder, name) })
}
