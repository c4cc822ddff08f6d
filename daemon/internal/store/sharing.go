package store

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// NATS syncs each message by itself, unless it is part of an atomic batch. A fleet's clusters all store
// their few new rows of history on the same beat, so their messages go in one batch and share its syncs.
//
// Say that clusters a, b and c write at the same moment. Nothing is under way when a comes, so it writes
// at once, and a daemon with one cluster never waits. Then b finds a at work and opens a group, which c
// joins, and which is written after gatherTime.
//
// Each message still names the one that it expects to follow. If one of them is wrong, NATS refuses the
// whole batch and stores none of it. Each is then written alone, so that only its own cluster fails.

const (
	gatherTime = 20 * time.Millisecond
	// maxSharedBytes is the size of the largest message that waits for others. It bounds a group to 2 MB.
	maxSharedBytes = 4 << 10
)

// sharedWrites gathers the messages that different clusters write to one stream. The stream must allow atomic batches.
type sharedWrites struct {
	store *Store

	mu      sync.Mutex
	writers int    // the calls of publish that are under way
	open    *group // the group that may still be joined, if there is one
}

// group is the messages of one batch. The fields after done may be read once that is closed.
type group struct {
	messages []*nats.Msg
	done     chan struct{}

	first uint64 // the sequence of the first message, or zero if the group was not stored
	err   error  // set if it is not known whether the group was stored
}

// publish is Store.publish, except that the message may share its sync.
func (w *sharedWrites) publish(ctx context.Context, m *nats.Msg) (uint64, error) {
	g, index := w.join(m)
	defer w.leave()
	if g == nil {
		return w.store.publish(ctx, m)
	}
	select {
	case <-g.done:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	switch {
	case g.err != nil:
		return 0, g.err
	case g.first == 0:
		return w.store.publish(ctx, m)
	}
	return g.first + uint64(index), nil // Nothing comes between the messages of a batch.
}

// join gives the group that m is now in, and its index there. The group is nil if m is to go alone.
func (w *sharedWrites) join(m *nats.Msg) (*group, int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writers++
	if w.writers == 1 || len(m.Data) > maxSharedBytes || m.Header.Get(jetstream.MsgRollup) != "" {
		return nil, 0
	}
	if w.open == nil || len(w.open.messages) == maxBatch {
		g := &group{done: make(chan struct{})}
		w.open = g
		time.AfterFunc(gatherTime, func() { w.write(g) })
	}
	w.open.messages = append(w.open.messages, m)
	return w.open, len(w.open.messages) - 1
}

func (w *sharedWrites) leave() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writers--
}

// write closes a group to newcomers, and stores it if it is large enough to be worth a batch.
func (w *sharedWrites) write(g *group) {
	defer close(g.done)
	w.mu.Lock()
	if w.open == g {
		w.open = nil
	}
	w.mu.Unlock()
	if len(g.messages) < minBatch {
		return
	}
	// The group is no one cluster's, so none may cancel it. The write has deadlines of its own.
	last, err := w.store.publishBatch(context.Background(), g.messages)
	if err == nil {
		g.first = last + 1 - uint64(len(g.messages))
	} else if !isRefusal(err) {
		g.err = err
	}
}

// isRefusal reports whether NATS has answered that it did not store a write.
func isRefusal(err error) bool {
	_, refused := errors.AsType[*jetstream.APIError](err)
	return refused
}
