package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// What ended this long before a sink was first set up is no news to it.
	lookBack = 15 * time.Minute
	// MaxNewsAge is how long after its end something can still be news. A sink reads on while its
	// destination is down, so a revision waits this long in a stream only if the sink was switched off.
	MaxNewsAge = 24 * time.Hour
)

func oldBefore(setUp, now time.Time) time.Time {
	if now.Sub(setUp) > MaxNewsAge-lookBack {
		return now.Add(-MaxNewsAge)
	}
	return setUp.Add(-lookBack)
}

// backlog gives, for each alert or incident with old unread revisions, the sequence of the last.
//
// An old revision that fires is news only if no later one ends it, which the feed cannot know when
// it meets the first. So it looks through the old revisions beforehand, without moving its position,
// and then hands over only the last of each. For example:
//
//	1  A fires     skipped, since 3 replaces it
//	2  B fires     handed over: B still fires
//	3  A resolves  handed over as Past
//
// After a restart at any point, the look is repeated from the position and gives the same answers.
type backlog map[string]uint64

func (f *Feed) scanBacklog(ctx context.Context) (backlog, error) {
	old := backlog{}
	position := f.consumer.CachedInfo()
	if position.NumPending == 0 && position.NumAckPending == 0 {
		return old, nil
	}
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// The server removes this consumer once it is no longer used.
	ahead, err := f.env.JS.CreateConsumer(call, f.stream, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: position.AckFloor.Stream + 1,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: 30 * time.Second,
	})
	if err != nil {
		return nil, err
	}
	for left := ahead.CachedInfo().NumPending; left > 0 && ctx.Err() == nil; {
		batch, err := ahead.Fetch(int(min(left, maxBatch)), jetstream.FetchMaxWait(callTimeout))
		if err != nil {
			return nil, err
		}
		received := 0
		for m := range batch.Messages() {
			meta, err := m.Metadata()
			if err != nil {
				return nil, err
			}
			if !meta.Timestamp.Before(f.oldBefore) {
				return old, nil
			}
			if _, name, err := decode(m.Data()); err == nil {
				old[name] = meta.Sequence.Stream
			}
			received, left = received+1, meta.NumPending
		}
		if received == 0 {
			return nil, errors.Join(errors.New("the stream did not answer"), batch.Error())
		}
	}
	return old, ctx.Err()
}
