package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"
)

// A snapshot is stored as one S2 stream, cut into chunks that each fit in a message. Saving and loading
// hold one chunk in memory, however large the snapshot is.

// ErrCorrupt marks a checkpoint that cannot be read and never will be.
var ErrCorrupt = errors.New("damaged checkpoint")

const (
	maxSnapshot = 1 << 30
	// packedAtOnce is how much of a snapshot is compressed at a time. It is part of the format.
	packedAtOnce = 128 << 10
)

// Checkpoint says what a stored snapshot covers: an engine's state after the entry at Position.
type Checkpoint struct {
	Position uint64
	Settled  time.Time
}

// SnapshotBytes is the size of the last checkpoint's snapshot, before compression. For one that an
// earlier release wrote, it is the most that its chunks could hold.
func (l *Lease) SnapshotBytes() int {
	record := l.record.Load()
	if record.Format < streamedLeaseFormat {
		return len(record.Chunks) * l.store.maxMessage
	}
	return record.SnapshotBytes
}

// Load returns the last checkpoint. If there is a snapshot, it calls read with it. Unless the store is
// to blame, an error of read's comes back wrapped with ErrCorrupt, and beside a valid Checkpoint.
func (l *Lease) Load(ctx context.Context, read func(snapshot io.Reader) error) (Checkpoint, error) {
	record := l.record.Load()
	checkpoint := Checkpoint{Position: record.Position, Settled: record.Settled}
	if len(record.Chunks) == 0 {
		return checkpoint, nil
	}
	chunks := &chunkReader{left: record.Chunks, wantCRC: record.CRC, fetch: func(seq uint64) (*message, error) {
		return l.store.get(ctx, stateStream, selector{Seq: seq})
	}}
	snapshot, readErr := unpack(chunks, record.Format)
	if readErr == nil {
		readErr = read(snapshot)
	}
	if chunks.fetchErr != nil {
		return checkpoint, chunks.fetchErr
	}
	// A later holder removes these chunks, and that is no damage.
	if err := l.Verify(ctx); err != nil || readErr == nil {
		return checkpoint, err
	}
	return checkpoint, fmt.Errorf("%w: %w", ErrCorrupt, readErr)
}

func unpack(packed io.Reader, leaseFormat int) (io.Reader, error) {
	if leaseFormat >= streamedLeaseFormat {
		return s2.NewReader(packed, s2.ReaderMaxBlockSize(packedAtOnce)), nil
	}
	// Earlier releases wrote one S2 block, which can only be read whole.
	block, err := io.ReadAll(packed)
	if err != nil {
		return nil, err
	}
	if size, err := s2.DecodedLen(block); err != nil || size > maxSnapshot {
		return nil, errors.New("its length is wrong")
	}
	snapshot, err := s2.Decode(nil, block)
	return bytes.NewReader(snapshot), err
}

// chunkReader reads a checkpoint's chunks as one. It checks their checksum before it gives out the last.
type chunkReader struct {
	fetch        func(seq uint64) (*message, error)
	left         []uint64
	unread       []byte
	crc, wantCRC uint32
	// fetchErr is set if the store did not answer, which says nothing of the checkpoint.
	fetchErr error
}

func (r *chunkReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if len(r.left) == 0 {
			return 0, io.EOF
		}
		m, err := r.fetch(r.left[0])
		if err != nil {
			r.fetchErr = err
			return 0, err
		} else if m == nil {
			return 0, errors.New("a part of it is missing")
		}
		crc := crc32.Update(r.crc, crc32.IEEETable, m.data)
		if len(r.left) == 1 && crc != r.wantCRC {
			return 0, errors.New("its checksum does not match")
		}
		r.left, r.unread, r.crc = r.left[1:], m.data, crc
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// Draft is a checkpoint whose snapshot is stored but for its last chunk. Most have only that one, so
// that drafting them waits for no disk.
type Draft struct {
	lease      *Lease
	checkpoint Checkpoint
	plainBytes int
	chunks     []uint64
	crc        uint32
	open       []byte
}

// writerFunc makes an io.Writer of a function.
type writerFunc func(p []byte) error

func (f writerFunc) Write(p []byte) (int, error) {
	if err := f(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Draft begins a new checkpoint with the snapshot that write writes. The old one stands until Commit,
// and takes up room until RemoveOldCheckpoints.
func (l *Lease) Draft(ctx context.Context, checkpoint Checkpoint, write func(snapshot io.Writer) error) (*Draft, error) {
	d := &Draft{lease: l, checkpoint: checkpoint}
	toChunks := writerFunc(func(packed []byte) error { return d.add(ctx, packed) })
	packer := s2.NewWriter(toChunks, s2.WriterConcurrency(1), s2.WriterBlockSize(packedAtOnce))
	err := write(writerFunc(func(plain []byte) error {
		if d.plainBytes += len(plain); d.plainBytes > maxSnapshot {
			return fmt.Errorf("the engine's state is over %d MiB", maxSnapshot>>20)
		}
		_, err := packer.Write(plain)
		return err
	}))
	if err != nil {
		return nil, err
	}
	return d, packer.Close()
}

func (d *Draft) add(ctx context.Context, packed []byte) error {
	if len(d.open)+len(packed) > d.lease.store.maxMessage {
		if err := d.storeChunk(ctx); err != nil {
			return err
		}
	}
	d.open = append(d.open, packed...)
	return nil
}

func (d *Draft) storeChunk(ctx context.Context) error {
	if len(d.open) == 0 {
		return nil
	}
	seq, err := d.lease.store.publish(ctx, &nats.Msg{Subject: d.lease.subject("snapshot"), Data: d.open})
	if err != nil {
		return fmt.Errorf("writing a checkpoint: %w", err)
	}
	d.chunks, d.crc, d.open = append(d.chunks, seq), crc32.Update(d.crc, crc32.IEEETable, d.open), d.open[:0]
	return nil
}

// Commit makes the draft the lease's checkpoint.
func (d *Draft) Commit(ctx context.Context) error {
	if err := d.storeChunk(ctx); err != nil {
		return err
	}
	return d.lease.update(ctx, func(r *leaseRecord) {
		r.Format, r.Position, r.Settled = streamedLeaseFormat, d.checkpoint.Position, d.checkpoint.Settled
		r.Chunks, r.CRC, r.SnapshotBytes = d.chunks, d.crc, d.plainBytes
		r.Shrinks = slices.DeleteFunc(slices.Clone(r.Shrinks), func(s Shrink) bool { return s.After < r.Position })
	})
}

// Shrink says that the engine was told to shrink to so many bytes, after the entry at a position.
type Shrink struct {
	After uint64 `json:"after"`
	Bytes int    `json:"bytes"`
}

// Shrinks are those that the last checkpoint does not cover, in order. The caller must not change them.
func (l *Lease) Shrinks() []Shrink { return l.record.Load().Shrinks }

// AddShrink returns once the shrink is on disk.
func (l *Lease) AddShrink(ctx context.Context, s Shrink) error {
	return l.update(ctx, func(r *leaseRecord) { r.Shrinks = append(slices.Clip(r.Shrinks), s) })
}

// RemoveOldCheckpoints removes the checkpoints and the lease's records from before the last Commit.
func (l *Lease) RemoveOldCheckpoints(ctx context.Context) error {
	chunks := l.record.Load().Chunks
	if len(chunks) == 0 {
		return nil
	}
	return l.store.purge(ctx, stateStream, l.subject("*"), chunks[0])
}
