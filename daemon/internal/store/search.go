package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/history"
)

// clockSkew allows for NATS's clock running behind the one that stamped a deletion or an action.
const clockSkew = 5 * time.Minute

// SearchDeletions feeds a search with the blocks of deletions that could matter to it.
func (s *Store) SearchDeletions(ctx context.Context, search *history.Search) error {
	return s.searchBlocks(ctx, s.history, search)
}

// SearchWrites feeds a search with the blocks of activity that could matter to it.
func (s *Store) SearchWrites(ctx context.Context, search *history.Search) error {
	return s.searchBlocks(ctx, s.activity, search)
}

// blockSearch takes one search through a stream of blocks, from the newest back.
//
// Say that the stream ends at 25, and that there are outlines for 1 to 8 and for 9 to 16. The search
// reads 25 down to 17. Of 16 down to 9, it reads only those that their outline says it must, and then
// does the same for the first run. It stops early once all that remains is too old to matter.
type blockSearch struct {
	store    *Store
	search   *history.Search
	stream   *jetstream.StreamInfo
	subjects string
	// unread is the highest sequence that has been neither read nor passed over.
	unread uint64
}

func (s *Store) searchBlocks(ctx context.Context, blocks *blockStream, search *history.Search) error {
	info, err := s.info(ctx, blocks.name, "")
	if err != nil {
		return err
	}
	// With any other filter than this, NATS counts the matching messages for every request.
	b := &blockSearch{store: s, search: search, stream: info, subjects: ">", unread: info.State.LastSeq}
	if search.Cluster() != "" {
		b.subjects = blocks.prefix + token(search.Cluster()) + ".>"
	}

	outlines, err := s.info(ctx, indexStream, "")
	if err != nil {
		return err
	}
	err = s.scanBack(ctx, indexStream, blocks.outlineSubject, wholeOf(outlines), func(m *message) error { return b.useOutline(ctx, m) })
	if err == nil {
		err = b.readDownTo(ctx, wholeOf(info).first)
	}
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	// A segment that was merged meanwhile has moved to the end.
	return s.scan(ctx, blocks.name, b.subjects, info.State.LastSeq+1, math.MaxInt64, b.addBlock)
}

// useOutline takes the search to the start of an outline's run, unless the outline is of no use.
func (b *blockSearch) useOutline(ctx context.Context, m *message) error {
	r, current := runOf(m, b.stream)
	// The counts of a run that has begun to age out would be too high.
	if !current || r.last > b.unread || r.first < b.stream.State.FirstSeq {
		return nil
	}
	outline := decodeOutline(m.data)
	if outline == nil {
		return nil
	}
	if err := b.readDownTo(ctx, r.last+1); err != nil {
		return err
	}
	if isTooOld(m, b.search.Oldest()) {
		return errEnough
	}
	b.unread = r.first - 1
	needed := b.search.UseOutline(outline)
	for _, stretch := range slices.Backward(stretches(needed)) {
		err := b.readBack(ctx, stretch, func(m *message) bool {
			_, found := slices.BinarySearch(needed, m.seq)
			return found
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// stretches gives runs that cover some ascending sequences. Each run costs a request to NATS, so if
// there would be many, it gives one run over them all.
func stretches(sequences []uint64) []run {
	const most = 32
	var runs []run
	for _, seq := range sequences {
		if len(runs) == 0 || runs[len(runs)-1].last+1 < seq {
			runs = append(runs, run{first: seq})
		}
		runs[len(runs)-1].last = seq
	}
	if len(runs) > most {
		return []run{{sequences[0], sequences[len(sequences)-1]}}
	}
	return runs
}

// readDownTo reads all unread blocks from the sequence first on.
func (b *blockSearch) readDownTo(ctx context.Context, first uint64) error {
	unread := run{first, b.unread}
	b.unread = min(b.unread, first-1)
	return b.readBack(ctx, unread, func(*message) bool { return true })
}

// readBack reads the wanted blocks of a run. It gives errEnough if it comes to a block that is too old.
func (b *blockSearch) readBack(ctx context.Context, r run, wanted func(*message) bool) error {
	return b.store.scanBack(ctx, b.stream.Config.Name, b.subjects, r, func(m *message) error {
		switch {
		case isTooOld(m, b.search.Oldest()):
			return errEnough
		case !wanted(m):
			return nil
		}
		return b.addBlock(m)
	})
}

func (b *blockSearch) addBlock(m *message) error {
	return b.store.passOverDamage(m, b.search.AddBlockFrom(originOf(m), m.data))
}

// passOverDamage takes the error from decoding a block. A damaged block is only reported, since it
// must not keep the others from being found.
func (s *Store) passOverDamage(m *message, err error) error {
	if errors.Is(err, history.ErrDamaged) {
		s.reportUnreadable(m)
	} else if err != nil {
		return fmt.Errorf("%s, message %d: %w", m.subject, m.seq, err)
	}
	return nil
}

// isTooOld reports whether a message, and so every one before it, can hold nothing from the time
// oldest on. Nothing in a message is later than the message itself.
func isTooOld(m *message, oldest time.Time) bool { return m.time.Add(clockSkew).Before(oldest) }

// wholeOf gives the run that a stream has now.
func wholeOf(stream *jetstream.StreamInfo) run {
	return run{max(stream.State.FirstSeq, 1), stream.State.LastSeq}
}

// scanBack visits a run's messages, the newest first. NATS reads only forwards, so it fetches the run
// in pieces. The first are short, for a caller that soon has enough, and later ones have a megabyte or two.
func (s *Store) scanBack(ctx context.Context, stream, subjects string, r run, visit func(*message) error) error {
	const smallPiece, maxPiece = 1 << 20, 8 << 20
	for last, span := r.last, uint64(4); last >= r.first; {
		first := last - min(span-1, last-r.first)
		var piece []*message
		size := 0
		err := s.scan(ctx, stream, subjects, first, last, func(m *message) error {
			piece, size = append(piece, m), size+len(m.data)
			if size > maxPiece && span > 1 {
				return errEnough
			}
			return nil
		})
		if errors.Is(err, errEnough) {
			// Large messages have followed small ones, so this piece is fetched again in shorter ones.
			span = max(min(span/2, uint64(len(piece))), 1)
			continue
		} else if err != nil {
			return err
		}
		for _, m := range slices.Backward(piece) {
			if err := visit(m); err != nil {
				return err
			}
		}
		if size < smallPiece {
			span *= 2
		}
		last = first - 1
	}
	return nil
}
