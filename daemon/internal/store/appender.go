package store

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
)

// An atomic batch shares its fsyncs, but costs a few of its own. So it pays only from minBatch messages on.
const minBatch, maxBatch = 8, 500

// outputID names one output by the journal entry that gave it, and its index among that entry's
// outputs of the same kind. The engine is deterministic, so every replica gives an output the same ID.
type outputID struct{ position, index uint64 }

func (id outputID) after(other outputID) bool {
	return cmp.Or(cmp.Compare(id.position, other.position), cmp.Compare(id.index, other.index)) > 0
}

// outputMessage makes a message for an appender. If it holds several outputs, id is the last one's.
func outputMessage(subject string, id outputID, data []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Data: data, Header: nats.Header{
		positionHeader: {strconv.FormatUint(id.position, 10)},
		indexHeader:    {strconv.FormatUint(id.index, 10)},
	}}
}

func outputIDOf(header nats.Header) outputID {
	return outputID{number(header, positionHeader), number(header, indexHeader)}
}

// appender writes one cluster's outputs to a stream, each exactly once.
//
// Say that entry 7 gives three alerts, and the replica dies after storing 7/0 and 7/1. The next
// holder of the lease finds 7/1 on the cluster's last message. It applies entry 7 again, and isNew
// lets only 7/2 through. If the first replica was merely paused and now sends its own 7/2, the
// server refuses it, because each write names the message that it expects to follow.
type appender struct {
	lease    *Lease
	stream   string
	subjects string   // matches all of the cluster's messages
	seq      uint64   // of the cluster's last message
	last     outputID // the last output that was stored
}

// openAppender finds out how far the cluster's outputs under a subject prefix have been stored.
func (l *Lease) openAppender(ctx context.Context, stream, prefix string) (*appender, error) {
	a := &appender{lease: l, stream: stream, subjects: prefix + l.Name + ".>"}
	var err error
	a.seq, a.last, err = a.lastMessage(ctx)
	// The stream may have dropped the cluster's messages since they were published.
	noted := l.record.Load().Published[stream]
	if id := (outputID{noted.Position, noted.Index}); a.isNew(id) {
		a.last = id
	}
	return a, err
}

// isNew reports whether an output has yet to be stored.
func (a *appender) isNew(id outputID) bool { return id.after(a.last) }

// position is that of the last journal entry known to have given a stored output.
func (a *appender) position() uint64 { return a.last.position }

func (a *appender) lastMessage(ctx context.Context) (seq uint64, id outputID, err error) {
	m, err := a.lease.store.get(ctx, a.stream, selector{LastFor: a.subjects})
	if m == nil || err != nil {
		return 0, outputID{}, err
	}
	return m.seq, outputIDOf(m.header), nil
}

// append writes messages in order. Set atomic if the stream allows atomic batches.
// After an error the appender must be opened afresh.
func (a *appender) append(ctx context.Context, messages []*nats.Msg, atomic bool) error {
	if len(messages) == 0 {
		return nil
	}
	if err := a.lease.Verify(ctx); err != nil {
		return err
	}
	for len(messages) > 0 {
		n := 1
		if atomic && len(messages) >= minBatch {
			n = min(len(messages), maxBatch)
		}
		if keeper := a.lease.store.keepers[a.stream]; keeper != nil {
			var err error
			if n, err = keeper.admit(ctx, a.lease.store, messages[:n]); err != nil {
				return fmt.Errorf("writing to %s: %w", a.stream, err)
			}
		}
		seq, err := a.write(ctx, messages[:n])
		if conflict(err) {
			// Retention may have taken the message that this one depends on.
			if tail, _, tailErr := a.lastMessage(ctx); tailErr == nil && tail < a.seq {
				a.seq = tail
				continue
			}
		} else if isRefusal(err) && n > 1 {
			atomic = false // the server limits how many batches are open at once
			continue
		}
		if err != nil {
			return fmt.Errorf("writing to %s: %w", a.stream, err)
		}
		a.seq, a.last, messages = seq, outputIDOf(messages[n-1].Header), messages[n:]
	}
	if a.lease.store.hasSubscribers[a.stream] {
		a.lease.published[a.stream] = storedOutputID{a.last.position, a.last.index}
	}
	return nil
}

// write stores all of the messages or none.
func (a *appender) write(ctx context.Context, messages []*nats.Msg) (uint64, error) {
	store := a.lease.store
	first := expect(withOwnHeaders(messages[0]), a.subjects, a.seq)
	if len(messages) > 1 {
		return store.publishBatch(ctx, append([]*nats.Msg{first}, messages[1:]...))
	}
	if shared := store.shared[a.stream]; shared != nil {
		return shared.publish(ctx, first)
	}
	return store.publish(ctx, first)
}
