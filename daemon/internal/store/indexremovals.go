package store

import (
	"context"

	"github.com/nats-io/nats.go"
)

// An index notices by itself what has left the start of its stream. What a keeper removes from the middle
// it cannot see. So the keeper leaves a notice in the index stream, and every replica that finds a new
// notice fills its index again.

func (x *index[S]) noticeSubject() string { return indexPrefix + "removals." + x.stream }

// noteRemovals leaves a notice that latest revisions have gone.
func (x *index[S]) noteRemovals(ctx context.Context, s *Store) error {
	notice, err := s.publish(ctx, nats.NewMsg(x.noticeSubject()))
	if err != nil {
		return err
	}
	return s.purge(ctx, indexStream, x.noticeSubject(), notice)
}

// forgetIfOutdated empties the index if there is a new notice. The caller has the turn.
func (x *index[S]) forgetIfOutdated(ctx context.Context, s *Store) error {
	notice, err := s.get(ctx, indexStream, selector{LastFor: x.noticeSubject()})
	if notice != nil && notice.seq != x.notice {
		x.notice, x.latest = notice.seq, nil
	}
	return err
}
