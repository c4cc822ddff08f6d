package store

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/internal/product/history"
	"github.com/kubewitness/kubewitness/rules"
)

const (
	// A trickle of deletions gives a small block each second, and a search pays for each block.
	// So small blocks share a subject, a segment, until their sum replaces them as one block.
	segmentBytes  = 32 << 10
	segmentBlocks = 600
	// clockSkew allows for NATS's clock running behind the one that stamped a deletion.
	clockSkew = 5 * time.Minute
)

// HistoryWriter stores one cluster's deletions, each once.
type HistoryWriter struct {
	ledger *ledger
	limit  int
	ready  []*nats.Msg

	open     history.Block // not yet in ready
	openMark mark

	segment       history.Block // all that segmentName holds, and open if it is small
	segmentName   string
	segmentLength int
}

// HistoryWriter finds out how far the cluster's history has been stored.
func (l *Lease) HistoryWriter(ctx context.Context) (*HistoryWriter, error) {
	ledger, err := openLedger(ctx, l, historyStream, historyPrefix)
	return &HistoryWriter{ledger: ledger, limit: min(l.store.maxMessage/2, 256<<10)}, err
}

// Position is that of the last entry known to have given stored history.
func (w *HistoryWriter) Position() uint64 { return w.ledger.last.position }

// Pending reports whether anything waits for Flush, and whether that fills a block.
func (w *HistoryWriter) Pending() (some, full bool) {
	return len(w.ready) > 0 || w.open.Size() > 0, len(w.ready) > 0
}

// Add queues the deletions that the entry at position gave, but for those already stored.
func (w *HistoryWriter) Add(position uint64, deletions []rules.Deletion) {
	at := mark{position: position}
	for piece := range history.Pieces(deletions) {
		if at.after(w.ledger.last) {
			w.open.Add(piece)
			if w.openMark = at; w.open.Size() < segmentBytes {
				w.segment.Add(piece)
			} else if w.open.Size() >= w.limit {
				w.seal()
			}
		}
		at.index++
	}
}

func (w *HistoryWriter) seal() {
	subject := historyPrefix + w.ledger.lease.Name + "."
	if w.segmentName == "" {
		w.segmentName = strconv.FormatUint(w.openMark.position, 36) + "-" + strconv.FormatUint(w.openMark.index, 36)
	}
	var m *nats.Msg
	switch w.segmentLength++; {
	case w.open.Size() >= segmentBytes:
		// The segment lacks part of this block, so it ends as it is.
		m = marked(subject+"full", w.openMark, w.open.Bytes())
	case w.segment.Size() >= segmentBytes || w.segmentLength >= segmentBlocks:
		m = marked(subject+w.segmentName, w.openMark, w.segment.Bytes())
		m.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
	default:
		w.ready, w.open = append(w.ready, marked(subject+w.segmentName, w.openMark, w.open.Bytes())), history.Block{}
		return
	}
	w.ready, w.open = append(w.ready, m), history.Block{}
	w.segment, w.segmentName, w.segmentLength = history.Block{}, "", 0
}

// Flush stores what was added.
func (w *HistoryWriter) Flush(ctx context.Context) error {
	if w.open.Size() > 0 {
		w.seal()
	}
	ready := w.ready
	w.ready = nil
	return w.ledger.append(ctx, ready, false)
}

// Deletions searches the history from its newest end, and stops where nothing older can matter.
func (s *Store) Deletions(ctx context.Context, q history.Query) (history.Answer, error) {
	info, err := s.info(ctx, historyStream, "")
	if err != nil {
		return history.Answer{}, err
	}
	search, subjects := history.NewSearch(q), historyPrefix+cmp.Or(q.Cluster, "*")+".>"
	var earliest time.Time // when the oldest block read so far was stored
	visit := func(m *message) error {
		if earliest.IsZero() || m.time.Before(earliest) {
			earliest = m.time
		}
		if err := search.AddBlock(m.cluster(), m.data); err != nil {
			return fmt.Errorf("history message %d: %w", m.seq, err)
		}
		return nil
	}
	oldest := max(info.State.FirstSeq, 1)
	for last, span := info.State.LastSeq, uint64(4); last >= oldest; span *= 2 {
		first := last - min(span, last-oldest)
		if err := s.scan(ctx, historyStream, subjects, first, last, visit); err != nil {
			return history.Answer{}, err
		}
		// No deletion is later than the block that holds it.
		if !earliest.IsZero() && earliest.Add(clockSkew).Before(search.Oldest()) {
			break
		}
		last = first - 1
	}
	// A segment that was merged meanwhile has moved to the end.
	err = s.scan(ctx, historyStream, subjects, info.State.LastSeq+1, math.MaxInt64, visit)
	return search.Answer(), err
}
