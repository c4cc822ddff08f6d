package store

import (
	"context"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/rules"
)

const (
	// A trickle of deletions gives a small block each second, and a search pays for each block.
	// So small blocks share a subject, a segment, until their sum replaces them as one block.
	// Until then the segment waits in memory, and a fleet has two for each cluster.
	segmentBytes  = 16 << 10
	segmentBlocks = 600
	// fullBlock ends the subject of a block that is too large to be part of a segment.
	fullBlock = "full"
)

// spareBlocks holds empty blocks that once were large. A storm fills several blocks a second, and to
// grow each from nothing would cost as much as to fill it. Small blocks are not kept, since a fleet has thousands.
var spareBlocks = sync.Pool{New: func() any { return new(history.Block) }}

const spareBlockBytes = 64 << 10

// HistoryWriter is the Output that stores one cluster's deletions, or its activity, in blocks and each once.
type HistoryWriter struct {
	appender *appender
	stream   *blockStream
	subject  string // lacks the last token
	ofWrites bool   // It stores activity, not deletions.
	limit    int
	ready    []*nats.Msg

	open   *history.Block // It is not yet in ready, and is nil unless it has rows.
	openID outputID

	segment       history.Block // all that segmentName holds, and open if it is small
	segmentName   string
	segmentLength int
}

// HistoryWriter finds out how far the cluster's deletions have been stored.
func (l *Lease) HistoryWriter(ctx context.Context) (*HistoryWriter, error) {
	return l.blockWriter(ctx, l.store.history)
}

// ActivityWriter does the same for the writes of people and programs. They have a stream of their
// own, so that however many there are, they never push deletions out.
func (l *Lease) ActivityWriter(ctx context.Context) (*HistoryWriter, error) {
	return l.blockWriter(ctx, l.store.activity)
}

func (l *Lease) blockWriter(ctx context.Context, stream *blockStream) (*HistoryWriter, error) {
	appender, err := l.openAppender(ctx, stream.name, stream.prefix)
	return &HistoryWriter{
		appender: appender, stream: stream, subject: stream.prefix + l.Name + ".",
		ofWrites: stream == l.store.activity, limit: min(l.store.maxMessage/2, 256<<10),
	}, err
}

// Position is that of the last entry known to have given stored history.
func (w *HistoryWriter) Position() uint64 { return w.appender.position() }

// Pending lets deletions wait for company, unless they fill a block.
func (w *HistoryWriter) Pending() Urgency {
	switch {
	case len(w.ready) > 0:
		return Now
	case w.open != nil:
		return Soon
	}
	return Idle
}

// Add queues the deletions or the writes that the entry at position gave, but for those already stored.
func (w *HistoryWriter) Add(position uint64, out *rules.Output) error {
	id := outputID{position: position}
	if w.ofWrites {
		for piece := range history.FromWrites(out.Writes...) {
			w.add(id, piece, len(out.Writes))
			id.index++
		}
		return nil
	}
	for piece := range history.Pieces(out.Deletions) {
		w.add(id, piece, len(out.Deletions))
		id.index++
	}
	return nil
}

// add queues one piece of an entry that has about the given number.
func (w *HistoryWriter) add(id outputID, piece *rules.Deletion, pieces int) {
	if !w.appender.isNew(id) {
		return
	}
	if w.open == nil {
		w.open = spareBlocks.Get().(*history.Block)
	}
	if id.index == 0 {
		w.open.Reserve(pieces)
	}
	w.open.Add(piece)
	w.openID = id
	switch size := w.open.Size(); {
	case size < segmentBytes:
		w.segment.Add(piece)
	case size >= w.limit:
		w.seal()
	default:
		w.segment = history.Block{} // The segment will end as it is stored, so its copy is of no more use.
	}
}

// seal turns the open block into a message that is ready to be stored.
func (w *HistoryWriter) seal() {
	if w.segmentName == "" {
		w.segmentName = strconv.FormatUint(w.openID.position, 36) + "-" + strconv.FormatUint(w.openID.index, 36)
	}
	var m *nats.Msg
	w.segmentLength++
	switch {
	case w.open.Size() >= segmentBytes:
		// The segment lacks part of this block, so it ends as it is.
		m = outputMessage(w.subject+fullBlock, w.openID, w.open.Bytes())
	case w.segment.Size() >= segmentBytes || w.segmentLength >= segmentBlocks:
		m = outputMessage(w.subject+w.segmentName, w.openID, w.segment.Bytes())
		m.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
	default:
		w.ready, w.open = append(w.ready, outputMessage(w.subject+w.segmentName, w.openID, w.open.Bytes())), nil
		return
	}
	if w.open.Size() >= spareBlockBytes {
		w.open.Reset()
		spareBlocks.Put(w.open)
	}
	w.ready, w.open = append(w.ready, m), nil
	w.segment, w.segmentName, w.segmentLength = history.Block{}, "", 0
}

// Flush stores what was added.
func (w *HistoryWriter) Flush(ctx context.Context) error {
	if w.open != nil {
		w.seal()
	}
	w.segment.Shrink() // A fleet has thousands of these, each waiting for its next row.
	ready := w.ready
	w.ready = nil
	if err := w.appender.append(ctx, ready, false); err != nil {
		return err
	}
	for _, m := range ready {
		w.stream.written.Add(int64(len(m.Data)))
	}
	return nil
}
