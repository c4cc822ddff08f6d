package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

func save(ctx context.Context, lease *Lease, position uint64, snapshot []byte) error {
	draft, err := lease.Draft(ctx, Checkpoint{Position: position}, func(w io.Writer) error {
		_, err := w.Write(snapshot)
		return err
	})
	if err != nil {
		return err
	}
	return draft.Commit(ctx)
}

func load(ctx context.Context, lease *Lease) (position uint64, snapshot []byte, err error) {
	checkpoint, err := lease.Load(ctx, func(r io.Reader) (err error) {
		snapshot, err = io.ReadAll(r)
		return err
	})
	return checkpoint.Position, snapshot, err
}

func TestCheckpointLargerThanAMessage(t *testing.T) {
	ctx, s := t.Context(), open(t)
	lease, snapshot := acquire(t, s, "a"), make([]byte, 5<<20)
	for range 2 {
		rand.Read(snapshot[:len(snapshot)-1<<20]) // The rest can be compressed.
		must.Do(save(ctx, lease, 42, snapshot))
	}
	must.Do(lease.RemoveOldCheckpoints(ctx))
	lease = acquire(t, s, "b")
	if position, got, err := load(ctx, lease); position != 42 || !bytes.Equal(got, snapshot) || lease.SnapshotBytes() != len(snapshot) {
		t.Errorf("got position %d, %d bytes of %d, and %v", position, len(got), lease.SnapshotBytes(), err)
	}
	if size := must.Get(s.info(ctx, stateStream, "")).State.Bytes; size > 6<<20 {
		t.Errorf("the first checkpoint is still there: %d bytes", size)
	}
	must.Do(s.purge(ctx, stateStream, lease.subject("snapshot"), lease.record.Load().Chunks[1]))
	if position, _, err := load(ctx, lease); !errors.Is(err, ErrCorrupt) || position != 42 {
		t.Errorf("without a chunk, got position %d and %v", position, err)
	}
}

func TestADraftIsStoredAsItIsWrittenAndCountsOnlyOnceCommitted(t *testing.T) {
	ctx, s := t.Context(), open(t)
	lease := acquire(t, s, "a")
	must.Do(save(ctx, lease, 1, []byte("state")))
	must.Get(lease.Draft(ctx, Checkpoint{Position: 2}, func(w io.Writer) error {
		must.Get(io.CopyN(w, rand.Reader, 4<<20))
		if size := must.Get(s.info(ctx, stateStream, "")).State.Bytes; size < 2<<20 {
			t.Errorf("only %d bytes have left memory", size)
		}
		return nil
	}))
	if position, got, err := load(ctx, lease); position != 1 || string(got) != "state" {
		t.Errorf("got position %d, %d bytes and %v", position, len(got), err)
	}
}

func TestAStoreThatStopsAnsweringMidwayIsNoDamage(t *testing.T) {
	lease, snapshot := acquire(t, open(t), "a"), make([]byte, 3<<20)
	rand.Read(snapshot)
	must.Do(save(t.Context(), lease, 1, snapshot))
	lease.alone = true // so that only the reading can fail
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := lease.Load(ctx, func(r io.Reader) error {
		must.Get(r.Read(make([]byte, 1)))
		cancel()
		_, err := io.ReadAll(r)
		return err
	})
	if !errors.Is(err, context.Canceled) || errors.Is(err, ErrCorrupt) {
		t.Errorf("got %v", err)
	}
}

func TestACheckpointInOneBlockIsStillRead(t *testing.T) {
	ctx, s := t.Context(), open(t)
	block := s2.Encode(nil, []byte("state state state"))
	old := leaseRecord{Format: firstLeaseFormat, Position: 7, CRC: crc32.ChecksumIEEE(block)}
	for _, chunk := range [][]byte{block[:5], block[5:]} {
		old.Chunks = append(old.Chunks, must.Get(s.publish(ctx, &nats.Msg{Subject: statePrefix + "prod.snapshot", Data: chunk})))
	}
	must.Get(s.publish(ctx, &nats.Msg{Subject: statePrefix + "prod.lease", Data: must.Get(json.Marshal(old))}))
	lease := acquire(t, s, "a")
	if position, got, err := load(ctx, lease); position != 7 || string(got) != "state state state" {
		t.Errorf("got position %d, %q and %v", position, got, err)
	}
	must.Do(lease.update(ctx, func(r *leaseRecord) { r.CRC++ }))
	if _, _, err := load(ctx, lease); !errors.Is(err, ErrCorrupt) {
		t.Errorf("a wrong checksum gives %v", err)
	}
}

func TestCheckpointOverItsLimitLeavesTheLastOne(t *testing.T) {
	ctx, lease := t.Context(), acquire(t, open(t), "a")
	must.Do(save(ctx, lease, 1, []byte("state")))
	// These bytes are never touched, so they take no memory.
	if err := save(ctx, lease, 2, make([]byte, maxSnapshot+1)); err == nil || !strings.Contains(err.Error(), "1024 MiB") {
		t.Errorf("got %v", err)
	}
	if position, _, _ := load(ctx, lease); position != 1 {
		t.Errorf("the checkpoint is at %d", position)
	}
}

func FuzzCheckpoint(f *testing.F) {
	f.Add(must.Get(json.Marshal(leaseRecord{Format: 1, Holder: "a", Chunks: []uint64{1}})), s2.Encode(nil, []byte("state state state")))
	f.Fuzz(func(t *testing.T, head, packed []byte) {
		r, err := decodeLeaseRecord(head)
		if err == nil && r.Format > streamedLeaseFormat {
			t.Errorf("read format %d", r.Format)
		}
		fetch := func(uint64) (*message, error) { return &message{data: packed}, nil }
		snapshot, err := unpack(&chunkReader{fetch: fetch, left: []uint64{1}, wantCRC: crc32.ChecksumIEEE(packed) + 1}, r.Format)
		if err == nil {
			_, err = io.ReadAll(snapshot)
		}
		if err == nil {
			t.Error("a wrong checksum gives no error")
		}
	})
}
