package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"
)

// ErrCorrupt marks a checkpoint that cannot be read and never will be.
var ErrCorrupt = errors.New("damaged checkpoint")

const maxSnapshot = 1 << 30

// Checkpoint is an engine's state after the entry at Position.
type Checkpoint struct {
	Position uint64
	Settled  time.Time
	Snapshot []byte // nil before the first checkpoint
}

// Load returns the last checkpoint. With ErrCorrupt, it lacks only the snapshot.
func (l *Lease) Load(ctx context.Context) (Checkpoint, error) {
	record := l.record.Load()
	checkpoint := Checkpoint{Position: record.Position, Settled: record.Settled}
	if len(record.Chunks) == 0 {
		return checkpoint, nil
	}
	var packed []byte
	for _, seq := range record.Chunks {
		m, err := l.store.get(ctx, stateStream, selector{Seq: seq})
		if err != nil {
			return checkpoint, err
		} else if m != nil {
			packed = append(packed, m.data...)
		}
	}
	// A later holder removes these chunks, and that is no damage.
	if err := l.Verify(ctx); err != nil {
		return checkpoint, err
	}
	var err error
	checkpoint.Snapshot, err = unpack(packed, record.CRC)
	return checkpoint, err
}

func unpack(packed []byte, crc uint32) ([]byte, error) {
	if size, err := s2.DecodedLen(packed); err != nil || size > maxSnapshot || crc32.ChecksumIEEE(packed) != crc {
		return nil, fmt.Errorf("%w: its checksum does not match", ErrCorrupt)
	}
	snapshot, err := s2.Decode(nil, packed)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return snapshot, nil
}

// Save replaces the checkpoint. The old one stands until the new one is whole, and takes up room
// until RemoveOldCheckpoints.
func (l *Lease) Save(ctx context.Context, checkpoint Checkpoint) error {
	if len(checkpoint.Snapshot) > maxSnapshot {
		return fmt.Errorf("the engine's state is over %d MiB", maxSnapshot>>20)
	}
	var chunks []uint64
	var crc uint32
	for chunk := range pack(checkpoint.Snapshot, l.store.maxMessage) {
		seq, err := l.store.publish(ctx, &nats.Msg{Subject: l.subject("snapshot"), Data: chunk})
		if err != nil {
			return fmt.Errorf("writing a checkpoint: %w", err)
		}
		chunks, crc = append(chunks, seq), crc32.Update(crc, crc32.IEEETable, chunk)
	}
	return l.update(ctx, func(r *leaseRecord) {
		r.Position, r.Settled, r.Chunks, r.CRC = checkpoint.Position, checkpoint.Settled, chunks, crc
	})
}

// pack compresses a snapshot one chunk at a time, so that it is never in memory twice. Each chunk has
// at most maxChunk bytes, and is valid until the next.
//
// Together the chunks are one S2 block. A block is its plain length followed by its content, and the
// contents of several blocks may be joined under the sum of their lengths, as s2.ConcatBlocks does.
func pack(snapshot []byte, maxChunk int) iter.Seq[[]byte] {
	// This covers the length, and the few bytes that S2 adds to data that it cannot compress.
	const overhead = 32
	return func(yield func([]byte) bool) {
		chunk := binary.AppendUvarint(nil, uint64(len(snapshot)))
		var block []byte
		for piece := range slices.Chunk(snapshot, maxChunk-overhead) {
			block = s2.Encode(block, piece)
			_, lengthSize := binary.Uvarint(block)
			chunk = append(chunk, block[lengthSize:]...)
			if !yield(chunk) {
				return
			}
			chunk = chunk[:0]
		}
	}
}

// RemoveOldCheckpoints removes the checkpoints and the lease's records from before the last Save.
func (l *Lease) RemoveOldCheckpoints(ctx context.Context) error {
	chunks := l.record.Load().Chunks
	if len(chunks) == 0 {
		return nil
	}
	return l.store.purge(ctx, stateStream, l.subject("*"), chunks[0])
}
