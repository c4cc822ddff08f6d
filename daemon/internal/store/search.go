package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/kubewitness/kubewitness/internal/product/history"
)

// clockSkew allows for NATS's clock running behind the one that stamped a deletion or an action.
const clockSkew = 5 * time.Minute

// SearchDeletions feeds a search with the blocks of deletions that could matter to it.
func (s *Store) SearchDeletions(ctx context.Context, search *history.Search) error {
	if search.TakesCounts() {
		return s.counts.feed(ctx, s, search)
	}
	return s.searchBlocks(ctx, historyStream, historyPrefix, search)
}

// SearchWrites feeds a search with the blocks of activity that could matter to it.
func (s *Store) SearchWrites(ctx context.Context, search *history.Search) error {
	return s.searchBlocks(ctx, activityStream, activityPrefix, search)
}

// searchBlocks passes over a damaged block, which must not keep the others from being found.
func (s *Store) searchBlocks(ctx context.Context, stream, prefix string, search *history.Search) error {
	visit := func(m *message) error {
		if err := search.AddBlock(m.cluster(), m.data); errors.Is(err, history.ErrDamaged) {
			s.reportUnreadable(m)
		} else if err != nil {
			return fmt.Errorf("%s, message %d: %w", stream, m.seq, err)
		}
		return nil
	}
	cluster := token(search.Cluster())
	if search.Cluster() == "" {
		cluster = "*"
	}
	return s.scanNewestFirst(ctx, stream, prefix+cluster+".>", visit, search.Oldest)
}

// scanNewestFirst visits ever longer runs of messages, from a stream's end back towards its start.
// It stops at messages that were stored before oldest(), since nothing in a message is later than
// the message itself.
func (s *Store) scanNewestFirst(ctx context.Context, stream, subjects string, visit func(*message) error, oldest func() time.Time) error {
	info, err := s.info(ctx, stream, "")
	if err != nil {
		return err
	}
	var earliest time.Time // when the oldest message read so far was stored
	noteTime := func(m *message) error {
		if earliest.IsZero() || m.time.Before(earliest) {
			earliest = m.time
		}
		return visit(m)
	}
	start := max(info.State.FirstSeq, 1)
	for last, span := info.State.LastSeq, uint64(4); last >= start; span *= 2 {
		first := last - min(span, last-start)
		if err := s.scan(ctx, stream, subjects, first, last, noteTime); err != nil {
			return err
		}
		if !earliest.IsZero() && earliest.Add(clockSkew).Before(oldest()) {
			break
		}
		last = first - 1
	}
	// A segment of history that was merged meanwhile has moved to the end.
	return s.scan(ctx, stream, subjects, info.State.LastSeq+1, math.MaxInt64, visit)
}
