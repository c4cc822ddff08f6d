package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	fastjson "github.com/goccy/go-json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// These calls go to JetStream's API directly. The client's stream handles cannot be shared
// between goroutines, choose for themselves between a leader's read and a follower's, and have no batch read.

// message is a stored message.
type message struct {
	subject string
	seq     uint64
	time    time.Time
	header  nats.Header
	data    []byte
}

// cluster is the third token of every subject.
func (m *message) cluster() string { return clusterOf(m.subject) }

func clusterOf(subject string) string {
	_, rest, _ := strings.Cut(subject, ".")
	_, rest, _ = strings.Cut(rest, ".")
	cluster, _, _ := strings.Cut(rest, ".")
	return cluster
}

// selector picks a message: by Seq, the next for a subject from Seq on, or the last for a subject.
type selector struct {
	Seq      uint64 `json:"seq,omitempty"`
	NextFor  string `json:"next_by_subj,omitempty"`
	LastFor  string `json:"last_by_subj,omitempty"`
	Batch    int    `json:"batch,omitempty"`
	MaxBytes int    `json:"max_bytes,omitempty"`
}

func call[Answer any](ctx context.Context, s *Store, api string, request any) (*Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	reply, err := s.js.Conn().RequestWithContext(ctx, jetstream.DefaultAPIPrefix+api, body)
	if err != nil {
		return nil, plainly(err)
	}
	answer := new(Answer)
	// An answer may hold a megabyte of journal or checkpoint, on which encoding/json is slow.
	return answer, fastjson.Unmarshal(reply.Data, answer)
}

// info counts the messages of each subject that matches subjects, unless that is empty.
func (s *Store) info(ctx context.Context, stream, subjects string) (*jetstream.StreamInfo, error) {
	answer, err := call[struct {
		jetstream.StreamInfo
		Error *jetstream.APIError
	}](ctx, s, "STREAM.INFO."+stream, map[string]string{"subjects_filter": subjects})
	switch {
	case err != nil:
		return nil, err
	case answer.Error != nil && answer.Error.ErrorCode == jetstream.JSErrCodeStreamNotFound:
		return nil, jetstream.ErrStreamNotFound
	case answer.Error != nil:
		return nil, answer.Error
	}
	return &answer.StreamInfo, nil
}

// get asks the stream's leader, so the answer is current. It is nil if there is no such message.
func (s *Store) get(ctx context.Context, stream string, which selector) (*message, error) {
	answer, err := call[struct {
		Message struct {
			Subject    string
			Seq        uint64
			Time       time.Time
			Hdrs, Data []byte
		}
		Error *jetstream.APIError
	}](ctx, s, "STREAM.MSG.GET."+stream, which)
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w", stream, err)
	case answer.Error != nil && answer.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound:
		return nil, nil
	case answer.Error != nil:
		return nil, fmt.Errorf("reading %s: %w", stream, answer.Error)
	}
	stored := answer.Message
	m := &message{subject: stored.Subject, seq: stored.Seq, time: stored.Time, data: stored.Data}
	if len(stored.Hdrs) > 0 {
		m.header, err = nats.DecodeHeadersMsg(stored.Hdrs)
	}
	return m, err
}

// purge removes a subject's messages below seq.
func (s *Store) purge(ctx context.Context, stream, subject string, seq uint64) error {
	if seq == 0 {
		return nil // which would mean all of them
	}
	answer, err := call[struct{ Error *jetstream.APIError }](ctx, s, "STREAM.PURGE."+stream,
		jetstream.StreamPurgeRequest{Subject: subject, Sequence: seq})
	if err == nil && answer.Error != nil {
		err = answer.Error
	}
	if err != nil {
		return fmt.Errorf("trimming %s: %w", stream, err)
	}
	return nil
}

// scan visits a subject's messages with sequences from first to last. It reads from any
// replica, which may be a moment behind.
func (s *Store) scan(ctx context.Context, stream, subject string, first, last uint64, visit func(*message) error) error {
	for first <= last {
		batch, err := s.batch(ctx, stream, selector{Seq: first, NextFor: subject, Batch: int(min(last-first, 2047)) + 1, MaxBytes: 4 << 20})
		if err != nil {
			return fmt.Errorf("reading %s: %w", stream, err)
		}
		if len(batch) == 0 {
			return nil
		}
		for _, m := range batch {
			if m.seq > last {
				return nil
			}
			if err := visit(m); err != nil {
				return err
			}
			first = m.seq + 1
		}
	}
	return nil
}

func (s *Store) batch(ctx context.Context, stream string, which selector) ([]*message, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	conn := s.js.Conn()
	replies := make(chan *nats.Msg, which.Batch+1)
	inbox, err := conn.ChanSubscribe(conn.NewInbox(), replies)
	if err != nil {
		return nil, err
	}
	defer func() { _ = inbox.Unsubscribe() }() // fails only on a closed connection
	body, err := json.Marshal(which)
	if err == nil {
		err = conn.PublishRequest(jetstream.DefaultAPIPrefix+"DIRECT.GET."+stream, inbox.Subject, body)
	}
	var batch []*message
	for err == nil {
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case reply := <-replies:
			switch status := reply.Header.Get("Status"); status {
			case "204", "404": // the batch's end, or nothing there
				return batch, nil
			case "":
				m := &message{subject: reply.Header.Get(jetstream.SubjectHeader), header: reply.Header, data: reply.Data}
				m.seq = number(reply.Header, jetstream.SequenceHeader)
				m.time, err = time.Parse(time.RFC3339Nano, reply.Header.Get(nats.JSTimeStamp))
				batch = append(batch, m)
			default:
				err = fmt.Errorf("NATS answers %s %s", status, reply.Header.Get("Description"))
			}
		}
	}
	return nil, plainly(err)
}

// plainly says what the client's error for a write during an outage means.
func plainly(err error) error {
	if errors.Is(err, nats.ErrReconnectBufExceeded) {
		return errors.New("not connected to NATS")
	}
	return err
}

// number is zero for a header that is missing.
func number(header nats.Header, name string) uint64 {
	n, _ := strconv.ParseUint(header.Get(name), 10, 64)
	return n
}

// publish returns the message's sequence once the stream has it on disk.
func (s *Store) publish(ctx context.Context, m *nats.Msg) (uint64, error) {
	turns := s.jobTurns
	if strings.HasPrefix(m.Subject, journalPrefix) {
		turns = s.journalTurns
	}
	if err := turns.take(ctx); err != nil {
		return 0, err
	}
	defer turns.end()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	ack, err := s.js.PublishMsg(ctx, m)
	if err != nil {
		return 0, plainly(err)
	}
	return ack.Sequence, nil
}

// publishBatch stores all of the messages or none, and returns the last one's sequence.
func (s *Store) publishBatch(ctx context.Context, messages []*nats.Msg) (uint64, error) {
	id := rand.Text()
	inBatch := func(i int) *nats.Msg {
		m := withOwnHeaders(messages[i])
		m.Header.Set("Nats-Batch-Id", id)
		m.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		return m
	}
	last := len(messages) - 1
	for i := range last {
		if err := s.js.Conn().PublishMsg(inBatch(i)); err != nil {
			return 0, plainly(err)
		}
	}
	commit := inBatch(last)
	commit.Header.Set("Nats-Batch-Commit", "1")
	return s.publish(ctx, commit)
}

// withOwnHeaders gives a copy of m to add headers to, since a write that fails is tried again with m.
func withOwnHeaders(m *nats.Msg) *nats.Msg {
	return &nats.Msg{Subject: m.Subject, Data: m.Data, Header: maps.Clone(m.Header)}
}

// expect makes m's write depend on seq being the last of those that match subjects.
func expect(m *nats.Msg, subjects string, seq uint64) *nats.Msg {
	m.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(seq, 10))
	m.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, subjects)
	return m
}

func conflict(err error) bool {
	const wrongLastSequenceConstant = 10164
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || api.ErrorCode == wrongLastSequenceConstant)
}
