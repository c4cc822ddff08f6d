package store

import (
	"context"
	"errors"
	"time"
)

// These bound the bytes that wait in memory for one reader, and for all. The rest is fetched later.
const (
	maxQueued    = 4 << 20
	maxQueuedAll = 16 << 20
)

// earlyEntriesWait is how long a new cluster's entries are kept for a reader that has yet to come.
const earlyEntriesWait = 5 * time.Second

// Entry is one message of the journal.
type Entry struct {
	Position uint64
	Data     []byte
	previous uint64 // the cluster's entry before this one, or zero if that has been trimmed
}

// Cursor reads one cluster's entries in order, for one goroutine. It cannot see that another
// replica has trimmed the journal: verify the lease before acting on what it gave.
type Cursor struct {
	// Wake signals that Next may have more.
	Wake chan struct{}

	journal  *Journal
	cluster  string
	position uint64

	// The journal's mutex guards these.
	queue     []Entry
	queued    int
	mayLack   bool   // the stream may have entries that the queue lacks
	untrimmed uint64 // entries that have been read and are still in the stream
}

// Follow reads on from after position. A cluster has one cursor at a time.
func (j *Journal) Follow(cluster string, position uint64) *Cursor {
	c := &Cursor{Wake: make(chan struct{}, 1), journal: j, cluster: cluster, position: position}
	j.mu.Lock()
	defer j.mu.Unlock()
	b := j.backlog(cluster)
	b.cursor = c
	for _, entry := range j.takeEarly(b) {
		c.offer(entry)
	}
	c.resync()
	return c
}

// Close stops the queueing of entries.
func (c *Cursor) Close() {
	c.journal.mu.Lock()
	defer c.journal.mu.Unlock()
	c.journal.clusters[c.cluster].cursor = nil
	c.journal.queued -= c.queued
	c.queue, c.queued = nil, 0
}

func (c *Cursor) offer(entry Entry) {
	if c.queued > maxQueued || c.queued > 0 && c.journal.queued > maxQueuedAll {
		c.resync()
		return
	}
	c.queue, c.queued = append(c.queue, entry), c.queued+len(entry.Data)
	c.journal.queued += len(entry.Data)
	signal(c.Wake)
}

// resync is Resync for a caller that holds the lock.
func (c *Cursor) resync() {
	c.mayLack, c.journal.missed = true, true
	signal(c.Wake)
}

// Resync makes the next reads ask the stream, so that they see all that has been acknowledged by now.
func (c *Cursor) Resync() {
	c.journal.mu.Lock()
	defer c.journal.mu.Unlock()
	c.resync()
}

// Next returns the next entry, or nil if there is none yet.
func (c *Cursor) Next(ctx context.Context) (*Entry, error) {
	entry, gap, ask := c.pop()
	if entry == nil && ask {
		m, err := c.journal.store.get(ctx, journalStream, selector{Seq: c.position + 1, NextFor: journalPrefix + c.cluster})
		if err != nil {
			return nil, err
		}
		if m == nil && gap {
			return nil, errors.New("the journal was trimmed by another replica")
		}
		if m != nil {
			entry = &Entry{Position: m.seq, Data: m.data}
			c.Resync()
		}
	}
	if entry != nil {
		c.position = entry.Position
		c.journal.mu.Lock()
		c.untrimmed++
		c.journal.mu.Unlock()
		signal(c.Wake) // the caller may stop short of the end
	}
	return entry, nil
}

// pop takes the next entry from the queue. If there is none, ask says whether the stream may have
// one, and gap whether it must, because the queue holds a later one.
func (c *Cursor) pop() (entry *Entry, gap, ask bool) {
	c.journal.mu.Lock()
	defer c.journal.mu.Unlock()
	for len(c.queue) > 0 && c.queue[0].previous <= c.position {
		head := c.queue[0]
		c.queue[0] = Entry{}
		c.queue, c.queued = c.queue[1:], c.queued-len(head.Data)
		c.journal.queued -= len(head.Data)
		if head.Position > c.position {
			return &head, false, false
		}
	}
	gap = len(c.queue) > 0
	ask, c.mayLack = gap || c.mayLack, false
	return nil, gap, ask
}

// Trim removes the entries up to position, of which there are count. A saved checkpoint must cover them.
func (c *Cursor) Trim(ctx context.Context, position, count uint64) error {
	if err := c.journal.store.purge(ctx, journalStream, journalPrefix+c.cluster, position+1); err != nil {
		return err
	}
	c.journal.mu.Lock()
	defer c.journal.mu.Unlock()
	c.untrimmed -= min(count, c.untrimmed)
	return nil
}
