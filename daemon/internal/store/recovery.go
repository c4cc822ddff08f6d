package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/kubewitness/kubewitness/internal/recent"
)

// A journal that has lost its newest entries would give their positions to new ones. Checkpoints and
// outputs name the positions that they cover, so those new entries would be taken for old ones: they
// would get a 200 and never count. The journal therefore never accepts a position twice.
//
// Say that the last checkpoint is at 90, and the journal comes back ending at 80. Opening it finds
// the 90, and writes ten empty entries that nobody reads. The next batch then gets position 91.

const (
	// fillerSubject takes the empty entries. It is no cluster's.
	fillerSubject = journalPrefix + jobPrefix + "filler"
	// maxFiller is how many positions are worth filling one by one.
	maxFiller = 1_000_000
	// surveyTime bounds the search for used positions at a start. A cluster that it misses is
	// checked when its checkpoint is loaded.
	surveyTime = 20 * time.Second
)

var errPositionReused = errors.New("the journal had lost its newest entries; send the batch again")

// highestUsedPosition is the last journal position that any checkpoint or output is known to cover.
func (s *Store) highestUsedPosition(ctx context.Context) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	clusters, err := s.LeasedClusters(ctx)
	positions := make([]uint64, len(clusters))
	var group errgroup.Group
	group.SetLimit(8)
	for i, cluster := range clusters {
		group.Go(func() error {
			positions[i] = s.usedPosition(ctx, cluster)
			return nil
		})
	}
	_ = group.Wait() // None of them fails.
	var highest uint64
	for _, position := range positions {
		highest = max(highest, position)
	}
	return highest, err
}

// usedPosition reads a cluster's progress without taking its lease. It gives what it can read; the
// cluster's own job reports what it cannot.
func (s *Store) usedPosition(ctx context.Context, cluster string) uint64 {
	onlooker := &Lease{Name: cluster, store: s}
	record, _, _ := onlooker.read(ctx)
	onlooker.record.Store(&record)
	outputs, _ := onlooker.OpenOutputs(ctx)
	position := record.Position
	for _, output := range outputs {
		position = max(position, output.Position())
	}
	return position
}

// ContinueAfter makes sure that every new entry gets a higher position than used.
func (j *Journal) ContinueAfter(ctx context.Context, used uint64) error {
	if used <= j.highestPosition() {
		return nil // Append sees to it.
	}
	j.notePosition(used)
	return j.fillUpTo(ctx, used)
}

func (j *Journal) highestPosition() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.highest
}

func (j *Journal) notePosition(position uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.highest = max(j.highest, position)
}

// fillUpTo uses up the stream's positions as far as used. Several replicas may do so at once.
func (j *Journal) fillUpTo(ctx context.Context, used uint64) error {
	s := j.store
	info, err := s.info(ctx, journalStream, "")
	if err != nil || info.State.LastSeq >= used {
		return err
	}
	last := info.State.LastSeq
	s.damage.Report("", "the journal has lost its newest entries; new ones go after them", "stream", journalStream, "entries", used-last)
	if info.State.Msgs == 0 {
		// Purging an empty stream moves its sequence on at once, however far.
		return s.purge(ctx, journalStream, "", used+1)
	}
	if used-last > maxFiller {
		return errors.New("the journal is far older than the other streams; restore or remove all KUBEWITNESS streams together")
	}
	for last < used {
		if last, err = s.publish(ctx, &nats.Msg{Subject: fillerSubject}); err != nil {
			return fmt.Errorf("filling a gap in the journal: %w", err)
		}
		if last%1000 == 0 || last >= used {
			if err := s.purge(ctx, journalStream, fillerSubject, last+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// unreadableMessages remembers what has been reported, since every search meets the same messages again.
type unreadableMessages struct {
	mu       sync.Mutex
	reported recent.Map[string, bool]
}

func (u *unreadableMessages) isNew(m *message) bool {
	const maxRemembered = 10_000
	key := fmt.Sprint(m.subject, " ", m.seq)
	u.mu.Lock()
	defer u.mu.Unlock()
	_, known := u.reported.Get(key)
	u.reported.Put(key, true, maxRemembered)
	return !known
}

// reportUnreadable tells, once, of a stored message that is passed over because it does not decode.
func (s *Store) reportUnreadable(m *message) {
	if s.unreadable.isNew(m) {
		s.damage.Report("", "passing over a stored message that cannot be read", "subject", m.subject, "sequence", m.seq)
	}
}
