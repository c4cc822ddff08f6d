package silence

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/rules/incident"
)

const (
	bucket  = "kubewitness-silences"
	timeout = 10 * time.Second
)

var (
	errInvalid  = errors.New("invalid silence")
	errNotFound = errors.New("no such silence")
)

// Store holds the silences in JetStream, and a copy in memory that follows every replica's changes.
type Store struct {
	kv     jetstream.KeyValue
	record func(context.Context, Change) error

	mu       sync.RWMutex
	silences map[string]*Silence
	changes  uint64 // how often silences has been changed
}

func byExpiry(a, b Silence) int { return cmp.Or(a.Until.Compare(b.Until), cmp.Compare(a.ID, b.ID)) }

// filter gives the silences that keep accepts, the soonest to expire first.
func (s *Store) filter(keep func(*Silence) bool) []Silence {
	s.mu.RLock()
	defer s.mu.RUnlock()
	list := []Silence{}
	for _, c := range s.silences {
		if keep(c) {
			list = append(list, *c)
		}
	}
	slices.SortFunc(list, byExpiry)
	return list
}

func (c *Silence) inForce() bool { return c.Until.After(time.Now()) }

func (s *Store) inForce() []Silence { return s.filter((*Silence).inForce) }

// Add stores a silence, and returns it with its ID and time of creation.
func (s *Store) Add(ctx context.Context, c Silence) (Silence, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	c.ID, c.CreatedAt, c.Until = strings.ToLower(rand.Text()[:10]), time.Now().UTC(), c.Until.UTC()
	by := callerOf(ctx, c.CreatedAt)
	c.By = by.By
	if err := c.check(); err != nil {
		return c, fmt.Errorf("%w: %w", errInvalid, err)
	}
	data, err := encodeStored(c)
	switch {
	case err != nil:
		return c, fmt.Errorf("%w: %w", errInvalid, err)
	case len(data) > maxBytes:
		return c, fmt.Errorf("%w: it is larger than %d KiB", errInvalid, maxBytes>>10)
	case len(s.inForce()) >= maxActive:
		return c, fmt.Errorf("%w: %d silences are in force, which is the limit", errInvalid, maxActive)
	}

	by.Note = c.Reason
	if c.Author != by.By {
		by.Claimed = c.Author
	}
	if err := s.record(ctx, Change{Kind: Added, Silence: c, By: by}); err != nil {
		return c, fmt.Errorf("recording the silence: %w", err)
	}
	if _, err := s.kv.Create(ctx, c.ID, data); err != nil {
		return c, fmt.Errorf("storing the silence: %w", err)
	}
	s.await(ctx, c.ID, func(seen *Silence) bool { return seen != nil })
	return c, nil
}

// read gives a silence as the bucket has it, which the copy in memory may not yet.
func (s *Store) read(ctx context.Context, id string) (c Silence, revision uint64, err error) {
	entry, err := s.kv.Get(ctx, id)
	if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrInvalidKey) {
		return c, 0, fmt.Errorf("%w: %q", errNotFound, id)
	}
	if err != nil {
		return c, 0, fmt.Errorf("reading the silence: %w", err)
	}
	if c, err = decodeStored(entry.Value()); err != nil {
		return c, 0, fmt.Errorf("%w: %q cannot be read: %w", errNotFound, id, err)
	}
	return c, entry.Revision(), nil
}

func (s *Store) remove(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	c, _, err := s.read(ctx, id)
	if err != nil {
		return err
	}
	if !c.inForce() {
		return s.expire(ctx, c)
	}
	return s.end(ctx, Change{Kind: Removed, Silence: c, By: callerOf(ctx, time.Now().UTC())})
}

// RemoveExpired records the expiry of each silence whose time is up, and deletes it. One replica
// should call it from time to time. A silence stops matching on time whether or not any does.
func (s *Store) RemoveExpired(ctx context.Context) error {
	for _, c := range s.filter(func(c *Silence) bool { return !c.inForce() }) {
		if err := s.expire(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) expire(ctx context.Context, c Silence) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return s.end(ctx, Change{Kind: Expired, Silence: c, By: incident.Mark{Time: c.Until}})
}

func (s *Store) end(ctx context.Context, change Change) error {
	if err := s.record(ctx, change); err != nil {
		return fmt.Errorf("recording the end of the silence: %w", err)
	}
	if err := s.kv.Delete(ctx, change.Silence.ID); err != nil {
		return fmt.Errorf("removing the silence: %w", err)
	}
	s.await(ctx, change.Silence.ID, func(seen *Silence) bool { return seen == nil })
	return nil
}

// FollowMerge makes each silence that names a merged incident name the one that took it over too.
func (s *Store) FollowMerge(ctx context.Context, merged *incident.Incident) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	behind := func(c *Silence) bool {
		m := &c.Matchers
		return c.inForce() && m.cover(m.Incidents, merged.ID) && !m.cover(m.Incidents, merged.MergedInto)
	}
	for _, stale := range s.filter(behind) {
		c, revision, err := s.read(ctx, stale.ID)
		if errors.Is(err, errNotFound) {
			continue // It has just been removed.
		}
		if err != nil {
			return err
		}
		c.Matchers.Incidents = append(c.Matchers.Incidents, merged.MergedInto)
		data, err := encodeStored(c)
		if err != nil {
			return err
		}
		if len(data) > maxBytes {
			continue // The silence is full, and the other incident notifies.
		}
		if _, err := s.kv.Update(ctx, c.ID, data, revision); err != nil {
			return fmt.Errorf("storing the silence: %w", err)
		}
		s.await(ctx, c.ID, func(seen *Silence) bool { return seen == nil || !behind(seen) })
	}
	return nil
}

// await lets the copy in memory catch up, so that callers see their own change. The silence is
// nil if the copy does not have it.
func (s *Store) await(ctx context.Context, id string, caughtUp func(*Silence) bool) {
	for ctx.Err() == nil {
		s.mu.RLock()
		seen := s.silences[id]
		s.mu.RUnlock()
		if caughtUp(seen) {
			return
		}
		time.Sleep(2 * time.Millisecond)
	}
}
