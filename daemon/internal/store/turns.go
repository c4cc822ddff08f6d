package store

import (
	"context"
	"errors"
	"time"
)

// NATS syncs a stream's messages one at a time. If a thousand clusters wrote at once, the last writes
// would time out in its queue and still be stored. Each would be sent again, the queue would grow,
// and soon no write would be answered in time. So only a few writes are under way at once, and the
// others wait here, where giving up costs nothing.

const (
	maxWritesAtOnce = 32
	// A batch's sender will try again, so it waits less than a job, which would have to start afresh.
	journalPatience = 5 * time.Second
	jobPatience     = 20 * time.Second
)

var errTooManyWrites = errors.New("too many writes are waiting for the disk")

// writeTurns limits the writes that are under way.
type writeTurns struct {
	taken    chan struct{}
	patience time.Duration
}

func newWriteTurns(patience time.Duration) writeTurns {
	return writeTurns{make(chan struct{}, maxWritesAtOnce), patience}
}

// take waits for a turn. Unless it fails, the caller must call end.
func (t writeTurns) take(ctx context.Context) error {
	select {
	case t.taken <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(t.patience):
		return errTooManyWrites
	}
}

func (t writeTurns) end() { <-t.taken }
