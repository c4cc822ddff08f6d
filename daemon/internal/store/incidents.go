package store

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// maxRemembered bounds the incidents whose silenced mark a writer holds in memory. It looks up the others.
const maxRemembered = 4096

// IncidentWriter is the Output that publishes one cluster's incident revisions, each once, and
// stores their objects. The objects go first, so whoever hears of a revision can find them.
type IncidentWriter struct {
	appender *appender
	objects  *objectWriter
	pending  []pendingIncident
	// silenced has the mark, or nil, of each incident's last revision. The engine knows nothing of
	// silences, so it is the writer that carries the mark on to later revisions.
	silenced recent.Map[string, *alert.Silenced]
}

type pendingIncident struct {
	id       outputID
	revision incident.Incident
}

// IncidentWriter finds out how far the cluster's incidents and their objects have been stored.
func (l *Lease) IncidentWriter(ctx context.Context) (*IncidentWriter, error) {
	revisions, revisionsErr := l.openAppender(ctx, IncidentStream, incidentPrefix)
	objects, objectsErr := l.openAppender(ctx, objectStream, objectPrefix)
	return &IncidentWriter{appender: revisions, objects: &objectWriter{appender: objects}}, errors.Join(revisionsErr, objectsErr)
}

// Position is that of the last entry known to have given a stored revision or object.
func (w *IncidentWriter) Position() uint64 {
	return max(w.appender.position(), w.objects.appender.position())
}

// Pending never lets a revision wait. Objects alone can.
func (w *IncidentWriter) Pending() Urgency {
	if len(w.pending) > 0 {
		return Now
	}
	return w.objects.pending()
}

// Add queues what the entry at position gave, but for what is already stored.
func (w *IncidentWriter) Add(position uint64, out *rules.Output) error {
	for i, revision := range out.Incidents {
		if id := (outputID{position, uint64(i)}); w.appender.isNew(id) {
			w.pending = append(w.pending, pendingIncident{id, revision})
		}
	}
	w.objects.add(position, out.Objects)
	return nil
}

// Flush stores what was added.
func (w *IncidentWriter) Flush(ctx context.Context) error {
	if err := w.objects.flush(ctx); err != nil {
		return err
	}
	pending, lease := w.pending, w.appender.lease
	w.pending = nil
	messages := make([]*nats.Msg, len(pending))
	for i := range pending {
		revision := &pending[i].revision
		if err := w.keepSilenced(ctx, revision); err != nil {
			return err
		}
		data, err := encodeIncident(*revision, lease.store.maxMessage)
		if err != nil {
			return err
		}
		messages[i] = outputMessage(incidentInPrefix+lease.Name+"."+token(string(revision.Severity)), pending[i].id, data)
	}
	return w.appender.append(ctx, messages, true)
}

// keepSilenced gives a revision the mark of the one before, unless it has its own.
func (w *IncidentWriter) keepSilenced(ctx context.Context, revision *incident.Incident) error {
	mark, known := w.silenced.Get(revision.ID)
	if !known && revision.Silenced == nil && revision.Revision > 1 {
		lease := w.appender.lease
		same := func(s *lookup.Summary) bool { return s.ID == revision.ID && s.Cluster == lease.Name }
		stored, err := lease.store.FindIncidents(ctx, same, nil)
		if err != nil {
			return err
		}
		if len(stored) > 0 {
			mark = stored[0].Silenced
		}
	}
	if revision.Silenced == nil {
		revision.Silenced = mark
	}
	w.silenced.Put(revision.ID, revision.Silenced, maxRemembered)
	return nil
}

// encodeIncident drops the long lists of a revision that is too big for a message, so that it is still told.
func encodeIncident(in incident.Incident, limit int) ([]byte, error) {
	data, err := json.Marshal(in)
	if err != nil || len(data) <= limit {
		return data, err
	}
	const most = 100
	in.Title = text.Cut(in.Title, 4096)
	in.Namespaces, in.Alerts = in.Namespaces[:min(len(in.Namespaces), most)], in.Alerts[:min(len(in.Alerts), most)]
	in.Chain, in.Stuck, in.NextSteps = in.Chain[:min(len(in.Chain), 1)], nil, nil
	in.Details = map[string]string{"truncated": "the incident's lists did not fit in a NATS message"}
	return json.Marshal(in)
}
