// Package state keeps a sink's records in a JetStream bucket, for one writer at a time.
//
// Every write is a compare-and-set, and the table watches for writes by anyone else. A replica that
// has lost its lease without knowing therefore fails at its next write.
package state

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrStale means that memory and the bucket may differ: another replica wrote to it, or a write
// failed. The table takes no more writes and must be opened again.
var ErrStale = errors.New("stored state must be read again")

const (
	writeTimeout = 10 * time.Second
	loadTimeout  = time.Minute
)

// Record is one value of the bucket. This is its stored form, so the JSON names never change.
type Record struct {
	// Format is the version of Data's layout.
	Format int             `json:"format"`
	Data   json.RawMessage `json:"record"`
}

// Table writes records by compare-and-set.
type Table struct {
	kv      jetstream.KeyValue
	watcher jetstream.KeyWatcher
	stale   chan struct{}

	mu    sync.Mutex
	err   error
	keys  map[string]stored
	bytes int
	mine  map[uint64]bool // revisions written here that the watcher has yet to report
}

type stored struct {
	revision uint64
	bytes    int
}

// Key turns any name into one that a bucket takes.
func Key(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:12])
}

// Open creates the bucket if need be and reads it. The table lasts until ctx ends. A record that
// cannot be read is given as the zero Record.
func Open(ctx context.Context, js jetstream.JetStream, bucket string, replicas int) (*Table, map[string]Record, error) {
	load, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	kv, err := Bucket(load, js, jetstream.KeyValueConfig{Bucket: bucket, Replicas: replicas})
	if err != nil {
		return nil, nil, err
	}
	t := &Table{kv: kv, stale: make(chan struct{}), keys: map[string]stored{}, mine: map[uint64]bool{}}
	t.watcher, err = kv.WatchAll(ctx, jetstream.IgnoreDeletes())
	if err != nil {
		return nil, nil, fmt.Errorf("reading bucket %s: %w", bucket, err)
	}
	records, err := t.load(load)
	go t.watch()
	if err != nil {
		return nil, nil, fmt.Errorf("reading bucket %s: %w", bucket, err)
	}
	return t, records, nil
}

// Bucket opens a bucket, or creates it. It asks again when a cluster that is electing a leader
// gives no answer.
func Bucket(ctx context.Context, js jetstream.JetStream, cfg jetstream.KeyValueConfig) (jetstream.KeyValue, error) {
	for try := 1; ; try++ {
		once, cancel := context.WithTimeout(ctx, 5*time.Second)
		kv, err := js.CreateOrUpdateKeyValue(once, cfg)
		cancel()
		if err == nil {
			return kv, nil
		}
		if try == 5 || ctx.Err() != nil {
			return nil, fmt.Errorf("opening bucket %s: %w", cfg.Bucket, err)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func (t *Table) load(ctx context.Context) (map[string]Record, error) {
	records := map[string]Record{}
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case entry, open := <-t.watcher.Updates():
			if !open {
				return nil, errors.New("the connection closed")
			}
			if entry == nil {
				return records, nil
			}
			t.note(entry.Key(), stored{entry.Revision(), len(entry.Value())})
			var record Record
			if err := json.Unmarshal(entry.Value(), &record); err != nil {
				record = Record{}
			}
			records[entry.Key()] = record
		}
	}
}

// watch notices a former lease holder's last writes, which compare-and-set alone would miss
// when they are to keys that this replica has no reason to touch.
func (t *Table) watch() {
	for entry := range t.watcher.Updates() {
		if entry == nil {
			continue
		}
		t.mu.Lock()
		if !t.mine[entry.Revision()] {
			t.spoil(errors.New("another replica wrote to it"))
		}
		maps.DeleteFunc(t.mine, func(revision uint64, _ bool) bool { return revision <= entry.Revision() })
		t.mu.Unlock()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spoil(errors.New("its watch ended"))
}

func (t *Table) spoil(cause error) {
	if t.err == nil {
		t.err = fmt.Errorf("%w: bucket %s: %w", ErrStale, t.kv.Bucket(), cause)
		close(t.stale)
	}
}

func (t *Table) note(key string, s stored) {
	t.bytes += s.bytes - t.keys[key].bytes
	t.keys[key] = s
	if s.revision == 0 {
		delete(t.keys, key)
	}
}

// Put stores a record, unless someone else has written its key since this table last did.
func (t *Table) Put(ctx context.Context, key string, record Record) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return t.write(ctx, key, func(ctx context.Context, last uint64) (s stored, err error) {
		s.bytes = len(data)
		if last == 0 {
			s.revision, err = t.kv.Create(ctx, key, data)
		} else {
			s.revision, err = t.kv.Update(ctx, key, data, last)
		}
		t.mine[s.revision] = true
		return s, err
	})
}

// Delete removes a record, on the same condition as Put.
func (t *Table) Delete(ctx context.Context, key string) error {
	return t.write(ctx, key, func(ctx context.Context, last uint64) (stored, error) {
		if last == 0 {
			return stored{}, nil
		}
		return stored{}, t.kv.Delete(ctx, key, jetstream.LastRevision(last))
	})
}

func (t *Table) write(ctx context.Context, key string, do func(context.Context, uint64) (stored, error)) error {
	// What an outside call achieved must be recorded even if that call used up its time.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err != nil {
		return t.err
	}
	s, err := do(ctx, t.keys[key].revision)
	if err != nil {
		t.spoil(err)
		return t.err
	}
	t.note(key, s)
	return nil
}

// Bytes is the size of all records as stored.
func (t *Table) Bytes() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.bytes
}

// Keep calls sweep now and every minute, until the table goes stale or ctx ends.
func (t *Table) Keep(ctx context.Context, sweep func(context.Context, time.Time) error) error {
	for round := 1; ; round++ {
		if err := sweep(ctx, time.Now()); err != nil {
			return err
		}
		if round%30 == 0 {
			purge, cancel := context.WithTimeout(ctx, loadTimeout)
			_ = t.kv.PurgeDeletes(purge) // markers left behind go in a later round
			cancel()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-t.stale:
			return t.err
		case <-time.After(time.Minute):
		}
	}
}
