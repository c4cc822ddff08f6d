package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go"
)

var (
	// ErrHeld means that a live replica has the lease.
	ErrHeld = errors.New("another replica holds the lease")
	// ErrFenced means that the lease has passed to another replica, and nothing was written.
	ErrFenced = errors.New("another replica has taken the lease")
)

const (
	// MaxBookmark is the size of the largest bookmark.
	MaxBookmark = 512 << 10
	// maxOutdatedBytes is how much of a lease's earlier records may pile up before they are removed.
	maxOutdatedBytes = 64 << 10
	// jobPrefix starts the name of every lease that is not a cluster's. No cluster's name can start so.
	jobPrefix = "_"
)

// JobLease names the lease of a job other than correlating a cluster, such as
// JobLease("source", "prod-logs"). The lease keeps the job's bookmark, so the name must stay the same.
func JobLease(words ...string) string { return jobPrefix + token(strings.Join(words, "-")) }

// Lease is the right to do a job that one replica must do alone, such as correlating a cluster.
// It lasts while its holder tells the other replicas that it is at work, so it is never renewed.
// It is safe for concurrent use, except that its outputs and NotePublished are for one goroutine.
type Lease struct {
	// Name is a cluster's name, or comes from JobLease.
	Name string
	// Inherited is true if the lease has been held before.
	Inherited bool

	store  *Store
	term   string
	alone  bool
	record atomic.Pointer[leaseRecord] // as last written
	// published has, by stream, the last output that was published since NotePublished was called.
	published map[string]storedOutputID

	// Each write depends on the one before, so writers take turns. The turn guards the fields below.
	turn          chan struct{}
	seq           uint64 // of the record in the state stream
	outdatedBytes int
}

// LeasedClusters lists the clusters that have ever been correlated.
func (s *Store) LeasedClusters(ctx context.Context) ([]string, error) {
	info, err := s.info(ctx, stateStream, statePrefix+"*.lease")
	if err != nil {
		return nil, err
	}
	var names []string
	for subject := range info.State.Subjects {
		if name := clusterOf(subject); !strings.HasPrefix(name, jobPrefix) {
			names = append(names, name)
		}
	}
	return names, nil
}

// Acquire takes a lease that is free, is the holder's own already, or belongs to a replica that is not at work on it.
func (s *Store) Acquire(ctx context.Context, name, holder string, atWork func(holder string) bool) (*Lease, error) {
	l := &Lease{Name: name, store: s, term: rand.Text(), published: map[string]storedOutputID{}, turn: make(chan struct{}, 1)}
	found, seq, err := l.read(ctx)
	if err != nil {
		return nil, err
	}
	if found.Holder != holder && atWork(found.Holder) {
		return nil, ErrHeld
	}
	l.record.Store(&found)
	l.seq, l.Inherited = seq, seq > 0
	return l, l.update(ctx, func(r *leaseRecord) { r.Format, r.Holder, r.Term = max(r.Format, firstLeaseFormat), holder, l.term })
}

// AcquireAlone is Acquire for a replica that can have no rival, because NATS runs in its own process.
// Such a lease is never lost and nobody waits for it, so Verify and Release have nothing to do.
func (s *Store) AcquireAlone(ctx context.Context, name, holder string) (*Lease, error) {
	l, err := s.Acquire(ctx, name, holder, func(string) bool { return false })
	if err != nil {
		return nil, err
	}
	l.alone = true
	return l, nil
}

// Bookmark is what SaveBookmark last stored under this lease's name, on any replica. It is nil at first.
func (l *Lease) Bookmark() []byte { return slices.Clone(l.record.Load().Bookmark) }

// SaveBookmark stores how far the job has got, and returns once that is on disk. It fails with
// ErrFenced if another replica has taken the lease. After any error the job should end, so that it
// starts again from what is stored.
func (l *Lease) SaveBookmark(ctx context.Context, bookmark []byte) error {
	if len(bookmark) > MaxBookmark {
		return fmt.Errorf("a bookmark of %d bytes is over the limit of %d", len(bookmark), MaxBookmark)
	}
	return l.update(ctx, func(r *leaseRecord) { r.Bookmark = slices.Clone(bookmark) })
}

// NotePublished records how far the outputs that have subscribers have got. Call it after a flush.
//
// An appender normally learns that from the cluster's last message. But a full stream drops its
// oldest messages, and a noisy cluster can push out all of a quiet one's. Without this record, a
// restart would then publish the quiet cluster's revisions a second time.
func (l *Lease) NotePublished(ctx context.Context) error {
	if len(l.published) == 0 {
		return nil
	}
	defer clear(l.published)
	return l.update(ctx, func(r *leaseRecord) {
		all := map[string]storedOutputID{}
		maps.Copy(all, r.Published)
		maps.Copy(all, l.published)
		r.Published = all
	})
}

// Verify proves that nobody else has held the lease since Acquire, and so that the journal has
// had no gaps. What was computed before the call is then right, however late it is written.
func (l *Lease) Verify(ctx context.Context) error {
	if l.alone {
		return nil
	}
	r, _, err := l.read(ctx)
	if err == nil && r.Term != l.term {
		return ErrFenced
	}
	return err
}

// Release frees the lease for a replica that is waiting for it.
func (l *Lease) Release(ctx context.Context) error {
	if l.alone {
		return nil
	}
	return l.update(ctx, func(r *leaseRecord) { r.Holder, r.Term = "", "" })
}

func (l *Lease) subject(kind string) string { return statePrefix + l.Name + "." + kind }

func (l *Lease) read(ctx context.Context) (leaseRecord, uint64, error) {
	m, err := l.store.get(ctx, stateStream, selector{LastFor: l.subject("lease")})
	if m == nil || err != nil {
		return leaseRecord{}, 0, err
	}
	r, err := decodeLeaseRecord(m.data)
	if errors.Is(err, errDamagedLease) {
		// To refuse it would leave the job undone for good. It counts as free, with no progress.
		l.store.reportUnreadable(m)
	} else if err != nil {
		return r, 0, fmt.Errorf("lease record: %w", err)
	}
	return r, m.seq, nil
}

// update stores a changed copy of the record, if nobody else has written one since this lease did.
func (l *Lease) update(ctx context.Context, change func(*leaseRecord)) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	record := *l.record.Load()
	change(&record)
	m := nats.NewMsg(l.subject("lease"))
	var err error
	if m.Data, err = json.Marshal(record); err != nil {
		return err
	}
	seq, err := l.store.publish(ctx, expect(m, m.Subject, l.seq))
	if conflict(err) {
		return ErrFenced
	} else if err != nil {
		return fmt.Errorf("writing the lease: %w", err)
	}
	l.record.Store(&record)
	previous := l.seq
	l.seq = seq
	l.outdatedBytes += len(m.Data)
	// A checkpoint removes the earlier records too. A job without any does so when it takes the lease.
	firstWithoutCheckpoint := l.outdatedBytes == len(m.Data) && len(record.Chunks) == 0
	if l.outdatedBytes < maxOutdatedBytes && !firstWithoutCheckpoint {
		return nil
	}
	l.outdatedBytes = len(m.Data)
	// The previous record is kept, and stands in for this one if that is damaged.
	return l.store.purge(ctx, stateStream, m.Subject, previous)
}
