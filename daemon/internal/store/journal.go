package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrOverShare refuses a cluster that is filling the journal, while there is still room for the others.
var ErrOverShare = errors.New("this cluster has more than its share of the journal waiting to be processed")

// Journal takes entries from any replica and hands them, in order, to the one that correlates.
// Entries normally arrive on a plain subscription as they are stored. A reader that finds a gap
// fetches what it missed, so the server keeps nothing per reader and an idle cluster costs no calls.
//
// It calls nothing while it holds its lock, so any part of the daemon may call it at any time.
type Journal struct {
	// Found signals that NewClusters has something to give.
	Found chan struct{}

	store    *Store
	writable func() error
	feed     *nats.Subscription

	mu          sync.Mutex
	clusters    map[string]*backlog
	newClusters []string
	seen        uint64 // the feed's last sequence
	last        uint64 // the stream's, at the last poll
	highest     uint64 // the highest position that is known to have been used
	bytes       uint64
	queued      int  // bytes in all cursors, and in early entries
	missed      bool // the feed has not brought everything since the last poll
	pollErr     error
	refused     time.Time
}

// backlog is one cluster's part of the journal.
type backlog struct {
	messages uint64  // at the last poll, if that counted them
	meanSize float64 // of recent ones
	cursor   *Cursor
	// A new cluster's first entries come before it has a reader. They wait in early for a while, since
	// to fetch them again would cost far more.
	found time.Time
	early []Entry
}

// OpenJournal follows the journal. writable says, without I/O, why a write is sure to fail.
func (s *Store) OpenJournal(ctx context.Context, writable func() error) (*Journal, error) {
	j := &Journal{store: s, writable: writable, Found: make(chan struct{}, 1), clusters: map[string]*backlog{}, missed: true}
	var err error
	if j.feed, err = s.js.Conn().Subscribe(feedPrefix+"*", j.deliver); err != nil {
		return nil, err
	}
	if err := j.Poll(ctx); err != nil {
		return nil, err
	}
	used, err := s.highestUsedPosition(ctx)
	if err == nil {
		err = j.ContinueAfter(ctx, used)
	}
	if err != nil {
		return nil, err
	}
	return j, j.feed.SetPendingLimits(-1, 32<<20)
}

// Append returns the entry's position once it is on disk.
func (j *Journal) Append(ctx context.Context, cluster string, entry []byte) (uint64, error) {
	var position uint64
	err := j.writable()
	if err == nil {
		position, err = j.write(ctx, cluster, entry)
	}
	if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, nats.ErrMaxPayload) {
		j.mu.Lock()
		j.refused = time.Now()
		j.mu.Unlock()
	}
	return position, err
}

func (j *Journal) write(ctx context.Context, cluster string, entry []byte) (uint64, error) {
	used := j.highestPosition()
	position, err := j.store.publish(ctx, &nats.Msg{Subject: journalPrefix + cluster, Data: entry})
	if err != nil {
		return 0, err
	}
	if position <= used {
		// NATS has lost entries while the daemon ran (recovery.go).
		return 0, errors.Join(errPositionReused, j.fillUpTo(ctx, used))
	}
	j.notePosition(position)
	return position, nil
}

// MaxEntry is the size of the largest entry that fits.
func (j *Journal) MaxEntry() int { return j.store.maxMessage }

// LastRefusal is when an Append last failed.
func (j *Journal) LastRefusal() time.Time {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.refused
}

// Admit keeps the journal's last quarter for the clusters that hold less than an equal part of the rest.
func (j *Journal) Admit(cluster string) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	shared, own := float64(j.store.limits.JournalSize)*3/4, j.clusters[cluster]
	if float64(j.bytes) < shared || own == nil {
		return nil
	}
	var total, busy float64
	for _, b := range j.clusters {
		if b.messages > 0 {
			total, busy = total+float64(b.messages)*b.meanSize, busy+1
		}
	}
	if own.messages > 0 && float64(own.messages)*own.meanSize*busy >= total {
		return ErrOverShare
	}
	return nil
}

// Ready says why batches are being refused, if they are. It does no I/O.
func (j *Journal) Ready() error {
	if err := j.writable(); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.bytes+uint64(j.store.maxMessage) > uint64(j.store.limits.JournalSize) {
		return errors.New("the journal is full")
	}
	return j.pollErr
}

// Size gives the bytes in the journal at the last poll, and its limit.
func (j *Journal) Size() (bytes, limit uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.bytes, uint64(j.store.limits.JournalSize)
}

// Poll measures the journal, and wakes the readers if the feed has lost its newest entries.
// Call it about once a second.
func (j *Journal) Poll(ctx context.Context) error {
	info, err := j.store.info(ctx, journalStream, "")
	if err == nil && j.claimCount(info.State.Bytes) {
		info, err = j.store.info(ctx, journalStream, ">")
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if err != nil {
		j.missed = true
		j.pollErr = fmt.Errorf("the journal does not answer: %w", err)
		return j.pollErr
	}
	j.pollErr = nil
	if j.last > j.seen {
		j.seen = j.last
		j.resyncAll()
	}
	j.last, j.bytes = info.State.LastSeq, info.State.Bytes
	j.highest = max(j.highest, j.last)
	for _, b := range j.clusters {
		b.messages = 0
		if b.early != nil && time.Since(b.found) > earlyEntriesWait {
			j.takeEarly(b) // Another replica has the cluster, or it is slow to start and will fetch them.
		}
	}
	for subject, messages := range info.State.Subjects {
		j.backlog(clusterOf(subject)).messages = messages
	}
	return nil
}

// claimCount reports whether each cluster's entries must be counted, which in a fleet costs much.
// The counts show the clusters and entries that the feed has missed, and who is filling the journal.
func (j *Journal) claimCount(bytes uint64) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	needed := j.missed || bytes > uint64(j.store.limits.JournalSize)/2
	j.missed = false
	for _, b := range j.clusters {
		needed = needed || b.cursor != nil && b.cursor.mayLack
	}
	return needed
}

// NewClusters lists the clusters that have appeared in the journal since the last call.
func (j *Journal) NewClusters() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	clusters := j.newClusters
	j.newClusters = nil
	return clusters
}

// signal wakes whoever waits on a channel with room for one signal. It never blocks.
func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// backlog finds or adds a cluster. The caller holds the lock.
func (j *Journal) backlog(cluster string) *backlog {
	b := j.clusters[cluster]
	if b == nil {
		b = &backlog{found: time.Now()}
		j.clusters[cluster] = b
		if journalPrefix+cluster != fillerSubject {
			j.newClusters = append(j.newClusters, cluster)
			signal(j.Found)
		}
	}
	return b
}

func (j *Journal) deliver(m *nats.Msg) {
	entry := Entry{Position: number(m.Header, jetstream.SequenceHeader), Data: m.Data, previous: number(m.Header, nats.JSLastSequence)}
	j.mu.Lock()
	defer j.mu.Unlock()
	if entry.Position > j.seen+1 {
		j.resyncAll()
	}
	j.seen, j.highest = max(j.seen, entry.Position), max(j.highest, entry.Position)
	b := j.backlog(clusterOf(m.Subject))
	b.meanSize += (float64(len(m.Data)) - b.meanSize) / 16
	if b.cursor != nil {
		b.cursor.offer(entry)
	} else if time.Since(b.found) < earlyEntriesWait && j.queued+len(entry.Data) <= maxQueuedAll {
		b.early = append(b.early, entry)
		j.queued += len(entry.Data)
	}
}

// takeEarly removes a cluster's early entries. The caller holds the lock.
func (j *Journal) takeEarly(b *backlog) []Entry {
	early := b.early
	b.early = nil
	for _, entry := range early {
		j.queued -= len(entry.Data)
	}
	return early
}

func (j *Journal) resyncAll() {
	j.missed = true
	for _, b := range j.clusters {
		if b.cursor != nil {
			b.cursor.resync()
		}
	}
}

// Lag is the number of entries that wait for each cluster that this replica reads.
func (j *Journal) Lag() map[string]uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	lag := map[string]uint64{}
	for cluster, b := range j.clusters {
		if c := b.cursor; c != nil {
			lag[cluster] = uint64(len(c.queue))
			if c.mayLack && b.messages > c.untrimmed {
				lag[cluster] = max(lag[cluster], b.messages-c.untrimmed)
			}
		}
	}
	return lag
}
