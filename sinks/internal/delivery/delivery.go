// Package delivery holds what every sink needs, whether or not it has an outbox: reading a stream
// from a stored position, starting again after a fault, HTTP calls and their failures, links,
// route matching and metrics.
package delivery

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/sinks/silence"
)

// Env is what the daemon lends to the code that runs a sink. It holds no config.
type Env struct {
	JS       jetstream.JetStream
	Replicas int
	// AlertStream and IncidentStream name the streams of revisions.
	AlertStream, IncidentStream string

	Silences *silence.Store
	Outlook  Outlook
	Metrics  *Metrics
	Log      *slog.Logger
}

// KeepRunning calls run until ctx ends. After a fault it calls run again, which must start from
// what is stored.
func KeepRunning(ctx context.Context, env Env, sink string, run func(context.Context, Env) error) {
	env.Log = env.Log.With("sink", sink)
	env.Metrics.start(sink)
	defer env.Metrics.stop(sink)
	for failures := 0; ; failures++ {
		began := time.Now()
		err := run(ctx, env)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > time.Minute {
			failures = 0
		}
		env.Metrics.SetFailing(sink, storeRoute, true)
		env.Log.Warn("delivery interrupted; starting again from stored state", "error", err)
		Sleep(ctx, min(Backoff(failures), 5*time.Second))
	}
}

// Backoff is the wait after a failure that follows so many others: about a second, doubling up to 30.
func Backoff(earlierFailures int) time.Duration {
	d := min(time.Second<<min(earlierFailures, 8), 30*time.Second)
	return d - rand.N(d/4)
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
