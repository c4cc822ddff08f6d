package vault

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/restore"
)

const (
	// maxWaiting bounds the sealed bytes that wait to be written.
	maxWaiting = 32 << 20
	// groupSize is how much of that goes into one parcel, and so shares one sync.
	groupSize = 900 << 10
	// slowWrite is how long a batch waits for a write, beyond Options.Patience.
	slowWrite = 3 * time.Second
)

var (
	errBehind  = errors.New("writes are not keeping up")
	errStopped = errors.New("the daemon is stopping")

	keeping = restore.NewScopeForKeeping()
	packers = sync.Pool{New: func() any { return new(packer) }}
)

// Wants is the filter for the events that a Batch should be given.
func Wants(h *audit.Head) bool { return keeping.Wants(h) }

// Batch gathers changes for the inbox. It is for one goroutine. A nil Vault gives one to which nothing may be added.
type Batch struct {
	vault  *Vault
	packer *packer // nil while it holds nothing
	// followed are the followers of the clusters that the packer has changes of.
	followed map[string]Follower
	sent     []*group
}

// NewBatch starts a batch.
func (v *Vault) NewBatch() Batch { return Batch{vault: v} }

// AddEvent takes what an event tells of objects.
func (b *Batch) AddEvent(cluster string, e *audit.Event) {
	keeping.EachChange(e, func(c *restore.Change) { b.Add(cluster, c) })
}

// Add takes a copy of a change.
func (b *Batch) Add(cluster string, c *restore.Change) {
	if b.packer == nil {
		b.packer = packers.Get().(*packer)
	}
	b.packer.add(&entry{cluster: cluster, Change: *c})
	if follower := b.vault.followers[cluster]; follower != nil {
		if b.followed == nil {
			b.followed = map[string]Follower{}
		}
		b.followed[cluster] = follower
		if c.LacksBody() {
			follower.Wanted(c.Key.Clone(), c.Time)
		}
	}
	if b.packer.isFull() {
		b.Send()
	}
}

// Send starts to write what has been added, and does not wait.
func (b *Batch) Send() {
	if b.packer == nil {
		return
	}
	entries := b.packer.entries
	b.sent = append(b.sent, b.vault.enqueue(b.packer.seal(b.vault.Key, quick), entries, b.followed))
	if cap(b.packer.bodies) <= 2*blockSize {
		packers.Put(b.packer)
	}
	b.packer, b.followed = nil, nil
}

// Wait sends what is left, and returns when all is on disk or cannot be. While the vault is failing
// it returns at once, so that a broken vault slows nothing down. The error is only for callers that
// want to try again: it has been logged and counted.
func (b *Batch) Wait(ctx context.Context) error {
	if b.Send(); len(b.sent) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, b.vault.Patience+slowWrite, errBehind)
	defer cancel()
	var failure error
	for _, g := range b.sent {
		if err := b.vault.writer.failure(); err != nil && !errors.Is(err, store.ErrFull) {
			return err
		}
		select {
		case <-g.done:
			failure = errors.Join(failure, g.err)
		case <-ctx.Done():
			if errors.Is(context.Cause(ctx), errBehind) {
				b.vault.noteWrite(errBehind)
			}
			return context.Cause(ctx)
		}
	}
	b.sent = nil
	return failure
}

// writer has the blocks that wait for the inbox. Those that come during one write all go in the next.
type writer struct {
	wake chan struct{}

	mu      sync.Mutex
	queue   []*group
	waiting int // bytes
	stopped bool
	err     error // of the last write
}

// group is the blocks of one parcel. err may be read once done is closed.
type group struct {
	blocks    [][]byte
	size      int
	entries   int
	followers []Follower
	done      chan struct{}
	err       error
}

func (w *writer) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

func (v *Vault) enqueue(block []byte, entries int, followers map[string]Follower) *group {
	w := &v.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	g := &group{done: make(chan struct{})}
	switch last := len(w.queue) - 1; {
	case w.stopped:
		defer v.finish(g, errStopped)
	case w.waiting > maxWaiting:
		defer v.finish(g, errBehind)
	case last >= 0 && w.queue[last].size+len(block) <= groupSize:
		g, w.waiting = w.queue[last], w.waiting+len(block)
	default:
		w.queue, w.waiting = append(w.queue, g), w.waiting+len(block)
	}
	g.blocks, g.size, g.entries = append(g.blocks, block), g.size+len(block), g.entries+entries
	for _, follower := range followers {
		g.followers = append(g.followers, follower)
	}
	select {
	case w.wake <- struct{}{}:
	default:
	}
	return g
}

// write stores the groups, one at a time, until ctx ends.
func (v *Vault) write(ctx context.Context) {
	for {
		g := v.writer.next(ctx.Err() != nil)
		switch {
		case g != nil:
			err := v.store(ctx, store.Parcel{Subject: v.Key.id, Data: bytes.Join(g.blocks, nil)})
			if ctx.Err() == nil {
				v.noteWrite(err)
			}
			v.finish(g, err)
		case ctx.Err() != nil:
			v.writer.next(true)
			return
		default:
			select {
			case <-v.writer.wake:
			case <-ctx.Done():
			}
		}
	}
}

// next takes the oldest group off the queue, or returns nil. With stop, no more may join the queue.
func (w *writer) next(stop bool) *group {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = stop
	if len(w.queue) == 0 {
		return nil
	}
	g := w.queue[0]
	w.queue[0], w.queue, w.waiting = nil, w.queue[1:], w.waiting-g.size
	return g
}

func (v *Vault) store(ctx context.Context, parcel store.Parcel) error {
	for deadline := time.Now().Add(v.Patience); ; {
		err := v.inbox.Append(ctx, parcel)
		if err == nil || errors.Is(err, store.ErrFull) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (v *Vault) finish(g *group, err error) {
	if err == nil {
		v.stored.Add(float64(g.entries))
	} else {
		v.lost.Add(float64(g.entries))
		for _, follower := range g.followers {
			follower.Missed()
		}
	}
	g.blocks, g.err = nil, err
	close(g.done)
}

// noteWrite remembers how a write went, and logs a change for better or worse.
func (v *Vault) noteWrite(err error) {
	v.writer.mu.Lock()
	before := v.writer.err
	v.writer.err = err
	v.writer.mu.Unlock()
	switch {
	case err != nil && before == nil:
		v.Log.Error("the vault cannot be written; alerts go on, but what changes from now on may not be restorable", "error", err)
	case err == nil && before != nil:
		v.Log.Info("the vault can be written again")
	}
}
