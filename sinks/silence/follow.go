package silence

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/sinks/internal/state"
)

// recheck is how often the store makes sure that the bucket it watches is still there.
const recheck = 5 * time.Second

// Open reads the silences, and follows their changes until js's connection closes. The store reports each change
// to record before it makes it. If record fails the change is refused, so no silence comes or goes without a trace.
func Open(ctx context.Context, js jetstream.JetStream, replicas int, record func(context.Context, Change) error) (*Store, error) {
	s := &Store{record: record}
	w, err := s.load(ctx, js, replicas)
	if err != nil {
		return nil, err
	}
	s.kv = w.kv
	go func() {
		for !js.Conn().IsClosed() {
			if err == nil {
				s.follow(js, w)
			} else {
				time.Sleep(recheck) // meanwhile the silences last read stay in force
			}
			w, err = s.load(context.Background(), js, replicas)
		}
	}()
	return s, nil
}

type watch struct {
	jetstream.KeyWatcher
	kv      jetstream.KeyValue
	created time.Time // tells this bucket from a later one of the same name
}

func (w *watch) stop() {
	_ = w.Stop() // it may have stopped already
	go func() {
		for range w.Updates() { // its sender would block on a full channel
		}
	}()
}

func created(ctx context.Context, js jetstream.JetStream) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, recheck)
	defer cancel()
	stream, err := js.Stream(ctx, "KV_"+bucket)
	if err != nil {
		return time.Time{}, err
	}
	return stream.CachedInfo().Created, nil
}

// load replaces the copy in memory, and gives a watch on what changes next.
func (s *Store) load(ctx context.Context, js jetstream.JetStream, replicas int) (w *watch, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*timeout)
	defer cancel()
	w = &watch{}
	if w.kv, err = state.Bucket(ctx, js, jetstream.KeyValueConfig{Bucket: bucket, Replicas: replicas, TTL: maxDuration + time.Hour}); err != nil {
		return nil, err
	}
	w.created, _ = created(ctx, js) // without it, follow loads once more
	if w.KeyWatcher, err = w.kv.WatchAll(context.WithoutCancel(ctx)); err != nil {
		return nil, fmt.Errorf("reading silences: %w", err)
	}
	silences := map[string]*Silence{}
	for {
		select {
		case <-ctx.Done():
			w.stop()
			return nil, fmt.Errorf("reading silences: %w", ctx.Err())
		case entry, open := <-w.Updates():
			if !open {
				return nil, errors.New("reading silences: the connection closed")
			}
			if entry != nil {
				apply(silences, entry)
				continue
			}
			s.mu.Lock()
			s.silences = silences
			s.changes++
			s.mu.Unlock()
			return w, nil
		}
	}
}

// follow applies changes until the watch ends or NATS has lost the bucket.
func (s *Store) follow(js jetstream.JetStream, w *watch) {
	defer w.stop()
	tick := time.NewTicker(recheck)
	defer tick.Stop()
	for {
		select {
		case entry, open := <-w.Updates():
			if !open {
				return
			}
			s.mu.Lock()
			apply(s.silences, entry)
			s.changes++
			s.mu.Unlock()
		case <-tick.C:
			at, err := created(context.Background(), js)
			if errors.Is(err, jetstream.ErrStreamNotFound) || err == nil && !at.Equal(w.created) {
				return
			}
		}
	}
}

// apply leaves out what it cannot read: a silence half understood could hide too much.
func apply(silences map[string]*Silence, entry jetstream.KeyValueEntry) {
	silence, err := decodeStored(entry.Value())
	if err != nil {
		delete(silences, entry.Key())
		return
	}
	silences[entry.Key()] = &silence
}
