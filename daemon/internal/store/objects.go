package store

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// Each incident's objects have a subject of their own, and each message there is a history.ObjectBlock.

// objectBlockBytes is the size at which a block is closed.
const objectBlockBytes = 256 << 10

// objectWriter stores the updates to one cluster's incidents' objects, each once.
type objectWriter struct {
	appender *appender
	ready    []*nats.Msg

	// These are the message that is being filled: its incident, its block so far, and its last update's ID.
	incident string
	open     history.ObjectBlock
	openID   outputID
}

func (w *objectWriter) pending() Urgency {
	switch {
	case len(w.ready) >= minBatch:
		return Now
	case len(w.ready) > 0 || w.open.Size() > 0:
		return Soon
	}
	return Idle
}

func (w *objectWriter) add(position uint64, updates []incident.Update) {
	// Sorting lets each incident's updates share a message. It is stable, so they keep their order
	// and every replica gives them the same IDs.
	updates = slices.Clone(updates)
	slices.SortStableFunc(updates, func(a, b incident.Update) int { return strings.Compare(a.Incident, b.Incident) })
	for i := range updates {
		id := outputID{position, uint64(i)}
		if !w.appender.isNew(id) {
			continue
		}
		if updates[i].Incident != w.incident || w.open.Size() >= objectBlockBytes {
			w.seal()
		}
		w.open.Add(&updates[i])
		w.incident, w.openID = updates[i].Incident, id
	}
}

// seal makes the open message ready to be stored.
func (w *objectWriter) seal() {
	if w.open.Size() == 0 {
		return
	}
	w.ready = append(w.ready, outputMessage(objectSubject(w.appender.lease.Name, w.incident), w.openID, w.open.Bytes()))
	w.open = history.ObjectBlock{}
}

func (w *objectWriter) flush(ctx context.Context) error {
	w.seal()
	ready := w.ready
	w.ready = nil
	return w.appender.append(ctx, ready, true)
}

func objectSubject(cluster, id string) string { return objectPrefix + token(cluster) + "." + token(id) }

// Objects gives the objects that an incident removed, in no particular order. Unless names is nil, it
// gives only those with these names. A damaged message costs only the updates in it.
func (s *Store) Objects(ctx context.Context, cluster, id string, names map[string]bool) ([]incident.Object, error) {
	var blocks []*message
	updates := 0
	err := s.scan(ctx, objectStream, objectSubject(cluster, id), 1, math.MaxInt64, func(m *message) error {
		blocks, updates = append(blocks, m), updates+history.CountUpdates(m.data)
		return nil
	})
	if err != nil {
		return nil, err
	}
	objects := history.NewObjectSet(names, updates)
	for _, m := range blocks {
		if err := s.passOverDamage(m, objects.AddBlock(m.data)); err != nil {
			return nil, err
		}
	}
	return objects.List(), nil
}
