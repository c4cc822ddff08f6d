package store

import (
	"context"
	"errors"
	"maps"
	"math"

	"golang.org/x/sync/semaphore"
)

// index holds a small summary of the latest revision of each alert, or of each incident, so that a
// list needs to fetch only the revisions that it shows.
//
// It is filled when the daemon starts, which takes about a second for a full stream. After that it is
// brought up to date only when it is asked, so it does not grow on a replica that nobody asks.
type index[S any] struct {
	stream string
	// summarize gives nil for a message that does not decode, which is then left out.
	summarize func(*message) *S
	// locate says what a summary is about, and gives its revision's sequence in the stream.
	locate func(*S) (revisionKey, uint64)

	// turn lets one question at a time bring the index up to date. That reads from NATS, so it is not a
	// mutex: a question that waits for its turn still ends at its own deadline.
	turn   *semaphore.Weighted
	latest map[revisionKey]*S // nil until it is first filled
	// read is the sequence up to which latest covers the stream, and first is where the stream began then.
	read, first uint64
	// notice is the sequence of the last notice of removals (indexremovals.go) that latest takes account of.
	notice uint64
}

// revisionKey names an alert or an incident.
type revisionKey struct{ cluster, id string }

// find gives the summaries that match, among those in the index and those that missingFrom adds to them.
func (x *index[S]) find(ctx context.Context, s *Store, missingFrom func(map[revisionKey]*S) []*S, match func(*S) bool) ([]*S, error) {
	if err := x.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer x.turn.Release(1)
	if err := x.update(ctx, s); err != nil {
		return nil, err
	}
	var found []*S
	for _, summary := range x.latest {
		if match(summary) {
			found = append(found, summary)
		}
	}
	for _, summary := range missingFrom(x.latest) {
		if match(summary) {
			found = append(found, summary)
		}
	}
	return found, nil
}

// LoadIndexes fills the indexes of alerts and incidents, so that the first question need not.
func (s *Store) LoadIndexes(ctx context.Context) error {
	return errors.Join(s.incidentIndex.load(ctx, s), s.alertIndex.load(ctx, s))
}

func (x *index[S]) load(ctx context.Context, s *Store) error {
	if err := x.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer x.turn.Release(1)
	return x.update(ctx, s)
}

func (x *index[S]) update(ctx context.Context, s *Store) error {
	info, err := s.info(ctx, x.stream, "")
	if err != nil {
		return err
	}
	if err := x.forgetIfOutdated(ctx, s); err != nil {
		return err
	}
	// A stream that has become shorter was made anew, and its sequences mean something else now.
	if x.latest == nil || info.State.LastSeq < x.read {
		x.latest, x.read, x.first = map[revisionKey]*S{}, 0, 0
	}
	if x.read < info.State.LastSeq {
		if err := x.readRevisions(ctx, s); err != nil {
			return err
		}
	}
	if x.first != info.State.FirstSeq {
		x.first = info.State.FirstSeq
		maps.DeleteFunc(x.latest, func(_ revisionKey, summary *S) bool {
			_, seq := x.locate(summary)
			return seq < x.first
		})
	}
	return nil
}

// readRevisions reads on to the end of the stream.
func (x *index[S]) readRevisions(ctx context.Context, s *Store) error {
	return s.scan(ctx, x.stream, ">", x.read+1, math.MaxInt64, func(m *message) error {
		if summary := x.summarize(m); summary != nil {
			key, _ := x.locate(summary)
			x.latest[key] = summary
		} else {
			s.reportUnreadable(m)
		}
		x.read = m.seq
		return nil
	})
}
