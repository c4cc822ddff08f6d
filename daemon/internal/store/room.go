package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/config"
)

// An outside NATS reserves each stream's whole limit on its disk. One that was sized for the first
// release has no room reserved for the streams that came later, and an upgrade must still start.

// shrinkable are the streams that make do with less than their limit if they must.
var shrinkable = []string{actionStream, IncidentStream, objectStream, activityStream}

// leastStreamBytes is the smallest limit that still holds the largest message.
const leastStreamBytes = 2 << 20

// ensureWithinRoom is ensureStream, except that it tries smaller limits for a shrinkable stream. It
// takes a quarter each time, to leave something for the next stream, and never shrinks one that exists.
func (s *Store) ensureWithinRoom(ctx context.Context, stream jetstream.StreamConfig) error {
	err := s.ensureStream(ctx, stream)
	if !outOfRoom(err) || !slices.Contains(shrinkable, stream.Name) {
		return err
	}
	wanted, least := stream.MaxBytes, int64(leastStreamBytes)
	if info, err := s.info(ctx, stream.Name, ""); err == nil {
		least = info.Config.MaxBytes
	}
	for outOfRoom(err) && stream.MaxBytes > least {
		stream.MaxBytes = max(stream.MaxBytes/4, least)
		err = s.ensureStream(ctx, stream)
	}
	if err != nil {
		return fmt.Errorf("NATS has no room for it; give NATS more storage, or lower storage.historySize: %w", err)
	}
	s.Shrunk = append(s.Shrunk, fmt.Sprintf("%s has %s of %s", stream.Name, config.Size(stream.MaxBytes), config.Size(wanted)))
	return nil
}

// outOfRoom goes by the description, because a NATS cluster reports it under a code that has other causes too.
func outOfRoom(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && strings.Contains(refusal.Description, "insufficient storage")
}
