package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/config"
)

// The streams.
const (
	AlertStream   = "KUBEWITNESS_ALERTS"
	journalStream = "KUBEWITNESS_JOURNAL"
	historyStream = "KUBEWITNESS_HISTORY"
	stateStream   = "KUBEWITNESS_STATE"

	IncidentStream = "KUBEWITNESS_INCIDENTS"
	objectStream   = "KUBEWITNESS_OBJECTS"
	activityStream = "KUBEWITNESS_ACTIVITY"
	actionStream   = "KUBEWITNESS_ACTIONS"
	indexStream    = "KUBEWITNESS_INDEX"
)

// Subjects. The next token is always the cluster.
const (
	journalPrefix = "kubewitness.journal."
	feedPrefix    = "kubewitness.feed." // the journal's messages, once stored
	historyPrefix = "kubewitness.history."
	statePrefix   = "kubewitness.state."
	// Alerts are written to one subject and, once stored, appear on the other. A subscriber
	// thus never sees a write that was refused or repeated.
	alertInPrefix = "kubewitness.store-alert."
	alertPrefix   = "kubewitness.alerts."
	// The same goes for incidents.
	incidentInPrefix = "kubewitness.store-incident."
	incidentPrefix   = "kubewitness.incidents."
	objectPrefix     = "kubewitness.objects."
	activityPrefix   = "kubewitness.activity."
)

// Subjects that belong to no one cluster.
const (
	actionPrefix        = "kubewitness.actions."
	rulesVersionSubject = "kubewitness.rules-version"
	indexPrefix         = "kubewitness.index."
)

// streamConfigs declares every stream. Storage, replicas and the format are added to each.
func (s *Store) streamConfigs() []jetstream.StreamConfig {
	return []jetstream.StreamConfig{{
		Name: journalStream, Subjects: []string{journalPrefix + "*"},
		// Only a checkpoint removes anything.
		MaxBytes: int64(s.limits.JournalSize), Discard: jetstream.DiscardNew,
		RePublish: &jetstream.RePublish{Source: journalPrefix + ">", Destination: feedPrefix + ">"},
	}, {
		Name: AlertStream, Subjects: []string{alertInPrefix + ">"},
		MaxBytes: int64(s.limits.AlertsSize), MaxAge: s.limits.AlertsAge, AllowDirect: true, AllowAtomicPublish: true,
		SubjectTransform: &jetstream.SubjectTransformConfig{Source: alertInPrefix + ">", Destination: alertPrefix + ">"},
		RePublish:        &jetstream.RePublish{Source: alertPrefix + ">", Destination: alertPrefix + ">"},
	}, {
		Name: historyStream, Subjects: []string{historyPrefix + ">"},
		MaxBytes: int64(s.limits.HistorySize), MaxAge: s.limits.HistoryAge, AllowDirect: true, AllowRollup: true, AllowAtomicPublish: true,
	}, {
		Name: stateStream, Subjects: []string{statePrefix + ">"},
	}, {
		Name: indexStream, Subjects: []string{indexPrefix + ">"}, AllowDirect: true,
	}, {
		Name: actionStream, Subjects: []string{actionPrefix + ">", rulesVersionSubject},
		MaxBytes: int64(s.limits.ActionsSize), MaxAge: s.limits.ActionsAge, AllowDirect: true,
		Discard: jetstream.DiscardNew, DenyDelete: true, DenyPurge: true,
	}, {
		Name: IncidentStream, Subjects: []string{incidentInPrefix + ">"},
		MaxBytes: int64(s.limits.IncidentsSize), MaxAge: s.limits.IncidentsAge, AllowDirect: true, AllowAtomicPublish: true,
		SubjectTransform: &jetstream.SubjectTransformConfig{Source: incidentInPrefix + ">", Destination: incidentPrefix + ">"},
		RePublish:        &jetstream.RePublish{Source: incidentPrefix + ">", Destination: incidentPrefix + ">"},
	}, {
		Name: objectStream, Subjects: []string{objectPrefix + ">"},
		MaxBytes: int64(s.limits.ObjectsSize), MaxAge: s.limits.IncidentsAge, AllowDirect: true, AllowAtomicPublish: true,
	}, {
		Name: activityStream, Subjects: []string{activityPrefix + ">"},
		MaxBytes: int64(s.limits.ActivitySize), MaxAge: s.limits.ActivityAge, AllowDirect: true, AllowRollup: true, AllowAtomicPublish: true,
	}}
}

func (s *Store) ensureStreams(ctx context.Context) error {
	// Nothing is changed until all are known to be readable.
	for _, step := range []func(context.Context, jetstream.StreamConfig) error{s.checkFormat, s.ensureWithinRoom} {
		for _, stream := range s.streamConfigs() {
			if err := step(ctx, stream); errors.Is(err, nats.ErrNoResponders) {
				return fmt.Errorf("JetStream is not enabled on this NATS server or account: %w", err)
			} else if err != nil {
				return fmt.Errorf("stream %s: %w", stream.Name, err)
			}
		}
	}
	return nil
}

func (s *Store) checkFormat(ctx context.Context, stream jetstream.StreamConfig) error {
	info, err := s.info(ctx, stream.Name, "")
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	found, err := strconv.Atoi(info.Config.Metadata[formatKey])
	if err != nil {
		return errors.New("it exists, and kubewitness did not make it")
	}
	return readable(found, format)
}

func (s *Store) ensureStream(ctx context.Context, stream jetstream.StreamConfig) error {
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	stream.Storage, stream.Replicas = jetstream.FileStorage, s.Replicas
	stream.Metadata = map[string]string{formatKey: strconv.Itoa(format)}
	if info, err := s.info(ctx, stream.Name, ""); err == nil {
		have := info.Config
		if have.MaxBytes == stream.MaxBytes || have.MaxBytes < 0 && stream.MaxBytes == 0 {
			if have.MaxAge == stream.MaxAge && have.Replicas == stream.Replicas && have.AllowAtomicPublish == stream.AllowAtomicPublish {
				return nil // a start then needs no write, and no NATS node that is down
			}
		}
		if stream.Name == journalStream && info.State.Bytes > uint64(stream.MaxBytes) {
			return fmt.Errorf("it holds %s, more than storage.journalSize; lower the limit once that is processed", config.Size(info.State.Bytes))
		}
	}
	_, err := s.js.CreateOrUpdateStream(ctx, stream)
	return err
}
