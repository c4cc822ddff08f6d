// Package store is everything that the daemon keeps, in JetStream streams that all clusters share.
//
//   - The journal (journal.go, cursor.go) holds what came in, until a checkpoint covers it.
//   - The state stream holds leases (lease.go) and the engines' checkpoints (checkpoint.go).
//   - The output streams (outputs.go) hold what the engines made, such as alerts and history.
//     Those of alerts, incidents and objects share their room fairly (retention.go).
//   - The action log (actions.go) holds what people did, and the index stream (outlines.go) is a cache.
//
// Any replica may append to the journal, the action log and the index. Every other write goes through a Lease and is a
// compare-and-set, so a replica that has lost its lease without noticing can do no harm.
// streams.go declares the streams, and formats.go the records and headers that are stored in them.
package store

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/damage"
	"github.com/kubewitness/kubewitness/history/lookup"
)

// callTimeout bounds each call to JetStream.
const callTimeout = 5 * time.Second

// Store is safe for concurrent use.
type Store struct {
	js         jetstream.JetStream
	limits     config.Storage
	damage     *damage.Reporter
	unreadable unreadableMessages
	// Replicas is the number of copies that each stream has.
	Replicas int
	// Shrunk describes each stream for whose whole limit NATS had no room.
	Shrunk []string

	maxMessage int // the most data that goes into one message
	// The journal has turns of its own, so that batches never wait behind checkpoints and outputs.
	journalTurns, jobTurns writeTurns
	// shared has the streams to which clusters write so often that they share their syncs.
	shared map[string]*sharedWrites
	// keepers has the streams in which KeepRoom makes room.
	keepers map[string]*keeper
	// hasSubscribers says, by stream, whether its messages are passed on to plain NATS subscribers.
	hasSubscribers map[string]bool
	alertIndex     *index[lookup.AlertSummary]
	incidentIndex  *index[lookup.Summary]
	history        *blockStream
	activity       *blockStream
}

// Open creates the streams or brings their limits up to date. It waits a while for a NATS
// cluster that has no leader yet.
func Open(ctx context.Context, js jetstream.JetStream, limits config.Storage, replicas int, reporter *damage.Reporter) (*Store, error) {
	s := &Store{js: js, limits: limits, Replicas: replicas, damage: reporter, maxMessage: int(min(js.Conn().MaxPayload(), 1<<20)) - 4096}
	s.alertIndex, s.incidentIndex = newAlertIndex(), newIncidentIndex()
	s.history = newBlockStream(historyStream, historyPrefix, "history")
	s.activity = newBlockStream(activityStream, activityPrefix, "activity")
	s.journalTurns, s.jobTurns = newWriteTurns(journalPatience), newWriteTurns(jobPatience)
	s.shared = map[string]*sharedWrites{historyStream: {store: s}, activityStream: {store: s}}
	s.keepers = s.newKeepers()
	s.hasSubscribers = map[string]bool{}
	for _, stream := range s.streamConfigs() {
		s.hasSubscribers[stream.Name] = stream.RePublish != nil
	}
	if s.maxMessage < 950<<10 { // the largest set of rules must fit
		return nil, errors.New("NATS's max_payload is below its default of 1MB")
	}
	if replicas == 0 {
		s.Replicas = 1
		if js.Conn().ConnectedClusterName() != "" {
			s.Replicas = 3
		}
	}
	var err error
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(500 * time.Millisecond) {
		if err = s.ensureStreams(ctx); err == nil {
			return s, nil
		}
		if !transient(err) || ctx.Err() != nil || time.Now().After(deadline) {
			return nil, err
		}
	}
}

func transient(err error) bool {
	const noPeers, unavailable, offline = 10005, 10008, 10118
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.ErrorCode == noPeers || api.ErrorCode == unavailable || api.ErrorCode == offline ||
			api.ErrorCode == jetstream.JSErrCodeStreamNameInUse
	}
	return errors.Is(err, context.DeadlineExceeded)
}

// HistoryBytes is the size of the history stream.
func (s *Store) HistoryBytes(ctx context.Context) (uint64, error) {
	info, err := s.info(ctx, historyStream, "")
	if err != nil {
		return 0, err
	}
	return info.State.Bytes, nil
}
