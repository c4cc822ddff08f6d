// Package recorder takes down what people do in kubewitness: actions on incidents, changes to
// silences, and reloads of the rules.
//
// An action or a change to a silence is written to the action log before it takes effect, and is
// refused if it cannot be written. So the log may show an attempt that then failed, but nothing
// ever happens without a trace.
package recorder

import (
	"context"
	"log/slog"
	"time"

	"github.com/kubewitness/kubewitness/daemon/internal/ruleset"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/rules/incident"
)

const (
	// maxChores bounds the work that waits while NATS is away.
	maxChores = 256
	// retryEvery is how often a chore that failed is tried again.
	retryEvery = 2 * time.Second
	// lastTry is how long a stop waits for the chores that are left.
	lastTry = 2 * time.Second
)

// Options are a Recorder's parts.
type Options struct {
	Store   *store.Store
	Journal *store.Journal
	Rules   *ruleset.Active
	// Incidents finds the incidents that people act on.
	Incidents lookup.Source
	// MarkSilenced notes on an incident that a silence covers it now.
	MarkSilenced func(*incident.Incident)
	Log          *slog.Logger
}

// Recorder is safe for concurrent use.
type Recorder struct {
	Options
	chores chan chore
}

// chore is work that nobody waits for, and that is tried until it succeeds.
type chore struct {
	what string
	do   func(context.Context) error
}

// New makes a Recorder. Reloads are logged only while its Run is running.
func New(o Options) *Recorder { return &Recorder{Options: o, chores: make(chan chore, maxChores)} }

func (r *Recorder) later(what string, do func(context.Context) error) {
	select {
	case r.chores <- chore{what, do}:
	default:
		r.Log.Error("gave up recording, since too much is waiting already", "what", what)
	}
}

// Run does the chores in order, until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	for {
		select {
		case c := <-r.chores:
			if !r.insist(ctx, c) {
				r.finish(ctx, c)
				return
			}
		case <-ctx.Done():
			r.finish(ctx)
			return
		}
	}
}

// insist tries a chore until it succeeds, and reports false if ctx ends first.
func (r *Recorder) insist(ctx context.Context, c chore) bool {
	for try := 1; ; try++ {
		err := c.do(ctx)
		if err == nil {
			return true
		}
		if try == 1 && ctx.Err() == nil {
			r.Log.Warn("cannot record yet, and will keep trying", "what", c.what, "error", err)
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(retryEvery):
		}
	}
}

// finish gives the chores that are left one more try.
func (r *Recorder) finish(ctx context.Context, left ...chore) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastTry)
	defer cancel()
	for len(r.chores) > 0 {
		left = append(left, <-r.chores)
	}
	for _, c := range left {
		if err := c.do(ctx); err != nil {
			r.Log.Error("stopping without having recorded", "what", c.what, "error", err)
		}
	}
}
