package store

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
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
	packed := s2.Encode(nil, checkpoint.Snapshot)
	var chunks []uint64
	for chunk := range slices.Chunk(packed, l.store.maxMessage) {
		seq, err := l.store.publish(ctx, &nats.Msg{Subject: l.subject("snapshot"), Data: chunk})
		if err != nil {
			return fmt.Errorf("writing a checkpoint: %w", err)
		}
		chunks = append(chunks, seq)
	}
	return l.update(ctx, func(r *leaseRecord) {
		r.Position, r.Settled, r.Chunks, r.CRC = checkpoint.Position, checkpoint.Settled, chunks, crc32.ChecksumIEEE(packed)
	})
}

// RemoveOldCheckpoints removes the checkpoints and the lease's records from before the last Save.
func (l *Lease) RemoveOldCheckpoints(ctx context.Context) error {
	chunks := l.record.Load().Chunks
	if len(chunks) == 0 {
		return nil
	}
	return l.store.purge(ctx, stateStream, l.subject("*"), chunks[0])
}
