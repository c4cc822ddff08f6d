package admin

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/api/access"
)

const (
	sessionStream = "KUBEWITNESS_SESSIONS"
	sessionPrefix = "kubewitness.sessions."
	// Beyond maxSessions, the oldest is signed out.
	maxSessions = 10_000
	sessionTime = 5 * time.Second
)

// Sessions implements access.Sessions in a stream. The first sign-in makes the stream, and to lose it only signs people out.
// It is read from its leader, so a sign-out holds on every replica at once.
type Sessions struct {
	JS       jetstream.JetStream
	Replicas int
}

// Put implements access.Sessions.
func (s Sessions) Put(ctx context.Context, key string, record []byte) error {
	ctx, cancel := context.WithTimeout(ctx, sessionTime)
	defer cancel()
	_, err := s.JS.Stream(ctx, sessionStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		_, err = s.JS.CreateStream(ctx, jetstream.StreamConfig{
			Name: sessionStream, Subjects: []string{sessionPrefix + "*"}, Replicas: s.Replicas, MaxAge: access.SessionLasts, MaxMsgs: maxSessions,
		})
	}
	if err == nil {
		_, err = s.JS.Publish(ctx, sessionPrefix+key, record)
	}
	return err
}

// Get implements access.Sessions.
func (s Sessions) Get(ctx context.Context, key string) (record []byte, err error) {
	err = s.ifPresent(ctx, func(ctx context.Context, stream jetstream.Stream) error {
		m, err := stream.GetLastMsgForSubject(ctx, sessionPrefix+key)
		if err == nil {
			record = m.Data
		}
		return err
	})
	return record, err
}

// Remove implements access.Sessions.
func (s Sessions) Remove(ctx context.Context, key string) error {
	return s.ifPresent(ctx, func(ctx context.Context, stream jetstream.Stream) error {
		return stream.Purge(ctx, jetstream.WithPurgeSubject(sessionPrefix+key))
	})
}

// ifPresent takes it for no error that the stream or the record is missing.
func (s Sessions) ifPresent(ctx context.Context, use func(context.Context, jetstream.Stream) error) error {
	ctx, cancel := context.WithTimeout(ctx, sessionTime)
	defer cancel()
	stream, err := s.JS.Stream(ctx, sessionStream)
	if err == nil {
		err = use(ctx, stream)
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil
	}
	return err
}
