package store

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
)

// AlertWriter is the Output that publishes one cluster's alert revisions, each once.
type AlertWriter struct {
	appender *appender
	pending  []*nats.Msg
}

// AlertWriter finds out how far the cluster's alerts have been published.
func (l *Lease) AlertWriter(ctx context.Context) (*AlertWriter, error) {
	appender, err := l.openAppender(ctx, AlertStream, alertPrefix)
	return &AlertWriter{appender: appender}, err
}

// Position is that of the last entry known to have given a stored alert.
func (w *AlertWriter) Position() uint64 { return w.appender.position() }

// Pending never lets an alert wait.
func (w *AlertWriter) Pending() Urgency {
	if len(w.pending) > 0 {
		return Now
	}
	return Idle
}

// Add queues the alerts that the entry at position gave, but for those already in the stream.
func (w *AlertWriter) Add(position uint64, out *rules.Output) error {
	for i := range out.Alerts {
		a, id := &out.Alerts[i], outputID{position, uint64(i)}
		if !w.appender.isNew(id) {
			continue
		}
		data, err := encodeAlert(*a, w.appender.lease.store.maxMessage)
		if err != nil {
			return err
		}
		m := outputMessage(alertInPrefix+w.appender.lease.Name+"."+token(string(a.Severity))+"."+token(a.Rule), id, data)
		m.Header.Set(idHeader, a.ID)
		m.Header.Set(statusHeader, string(a.Status))
		w.pending = append(w.pending, m)
	}
	return nil
}

// Flush publishes what was added.
func (w *AlertWriter) Flush(ctx context.Context) error {
	pending := w.pending
	w.pending = nil
	return w.appender.append(ctx, pending, true)
}

// encodeAlert drops the evidence of an alert that is too big for a message, so that it is still told.
func encodeAlert(a alert.Alert, limit int) ([]byte, error) {
	data, err := json.Marshal(a)
	if err != nil || len(data) <= limit {
		return data, err
	}
	a.Summary, a.Key = text.Cut(a.Summary, 4096), text.Cut(a.Key, 4096)
	a.Actors, a.Namespaces = a.Actors[:min(len(a.Actors), 1)], a.Namespaces[:min(len(a.Namespaces), 10)]
	a.Objects, a.AuditIDs, a.NextSteps, a.Exception = []string{}, []string{}, nil, nil
	a.Details = map[string]string{"truncated": "the evidence did not fit in a NATS message"}
	return json.Marshal(a)
}

// token keeps a name to one token of a subject, and free of wildcards.
func token(name string) string {
	if name == "" {
		return "_"
	}
	return strings.Map(func(r rune) rune {
		if r <= ' ' || r > '~' || strings.ContainsRune(".*>", r) {
			return '_'
		}
		return r
	}, name)
}
