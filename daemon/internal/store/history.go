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

// HistoryWriter is the Output that stores one cluster's deletions, each once.
type HistoryWriter struct {
	appender *appender
	limit    int
	ready    []*nats.Msg

	open   history.Block // not yet in ready
	openID outputID

	segment       history.Block // all that segmentName holds, and open if it is small
	segmentName   string
	segmentLength int
}

// HistoryWriter finds out how far the cluster's history has been stored.
func (l *Lease) HistoryWriter(ctx context.Context) (*HistoryWriter, error) {
	appender, err := l.openAppender(ctx, historyStream, historyPrefix)
	return &HistoryWriter{appender: appender, limit: min(l.store.maxMessage/2, 256<<10)}, err
}

// Position is that of the last entry known to have given stored history.
func (w *HistoryWriter) Position() uint64 { return w.appender.position() }

// Pending lets deletions wait for company, unless they fill a block.
func (w *HistoryWriter) Pending() Urgency {
	switch {
	case len(w.ready) > 0:
		return Now
	case w.open.Size() > 0:
		return Soon
	}
	return Idle
}

// Add queues the deletions that the entry at position gave, but for those already stored.
func (w *HistoryWriter) Add(position uint64, out *rules.Output) error {
	id := outputID{position: position}
	for piece := range history.Pieces(out.Deletions) {
		if w.appender.isNew(id) {
			w.open.Add(piece)
			w.openID = id
			if w.open.Size() < segmentBytes {
				w.segment.Add(piece)
			} else if w.open.Size() >= w.limit {
				w.seal()
			}
		}
		id.index++
	}
	return nil
}

// seal turns the open block into a message that is ready to be stored.
func (w *HistoryWriter) seal() {
	subject := historyPrefix + w.appender.lease.Name + "."
	if w.segmentName == "" {
		w.segmentName = strconv.FormatUint(w.openID.position, 36) + "-" + strconv.FormatUint(w.openID.index, 36)
	}
	var m *nats.Msg
	w.segmentLength++
	switch {
	case w.open.Size() >= segmentBytes:
		// The segment lacks part of this block, so it ends as it is.
		m = outputMessage(subject+"full", w.openID, w.open.Bytes())
	case w.segment.Size() >= segmentBytes || w.segmentLength >= segmentBlocks:
		m = outputMessage(subject+w.segmentName, w.openID, w.segment.Bytes())
		m.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
	default:
		w.ready, w.open = append(w.ready, outputMessage(subject+w.segmentName, w.openID, w.open.Bytes())), history.Block{}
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
	return w.appender.append(ctx, ready, false)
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
