package fleet

import (
	"context"

	"github.com/kubewitness/kubewitness/daemon/internal/store"
)

// Job is work that one replica at a time must do. Every replica that could do it must add it.
type Job struct {
	// Name is that of the job's lease: a cluster's name, or one from store.JobLease.
	Name  string
	Stage Stage
	Work  Work
	// Local marks a job that not every replica has, such as reading one machine's files. It goes
	// only to a replica that has added it.
	Local bool
}

// Stage is a job's place on the way from event to alert. A replica that is stopping ends its jobs
// stage by stage, so that each stage can finish what the one before has handed to it.
type Stage int

// The stages, in order.
const (
	Reading Stage = iota
	Correlating
	Delivering
)

// Work does a job for one turn. It finishes tidily when turn.Stop is closed, and at once when ctx
// ends. Whenever it returns, it is started again from what is stored, after a pause that grows
// while it keeps failing quickly.
type Work func(ctx context.Context, turn Turn) error

// Turn is one replica's time at a job, from taking the lease to giving it up.
type Turn struct {
	Lease *store.Lease
	Stop  <-chan struct{}
	// Started tells the fleet that the job has got going. The daemon's start waits a while for that.
	Started func()
}

// UntilStopped makes Work of a function that has nothing to prepare or to finish. Its context ends
// when the job is to stop, and it should then return nil.
func UntilStopped(work func(ctx context.Context, lease *store.Lease) error) Work {
	return func(ctx context.Context, turn Turn) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		go func() {
			select {
			case <-turn.Stop:
				cancel()
			case <-ctx.Done():
			}
		}()
		turn.Started()
		return work(ctx, turn.Lease)
	}
}
