package store

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	fastjson "github.com/goccy/go-json"
	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"

	"github.com/kubewitness/kubewitness/internal/product/lookup"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// Each incident's objects have a subject of their own. A message there is one byte for the format,
// and then a JSON array of incident.Update, compressed with S2.
const (
	objectsFormat = 1
	// objectChunkBytes is the size of the JSON at which a message is closed.
	objectChunkBytes = 512 << 10
)

// objectWriter stores the updates to one cluster's incidents' objects, each once.
type objectWriter struct {
	appender *appender
	ready    []*nats.Msg

	// These are the message that is being filled: its incident, its JSON so far, and its last update's ID.
	incident string
	open     []byte
	openID   outputID
}

func (w *objectWriter) pending() Urgency {
	switch {
	case len(w.ready) >= minBatch:
		return Now
	case len(w.ready) > 0 || len(w.open) > 0:
		return Soon
	}
	return Idle
}

func (w *objectWriter) add(position uint64, updates []incident.Update) error {
	// Sorting lets each incident's updates share a message. It is stable, so they keep their order
	// and every replica gives them the same IDs.
	updates = slices.Clone(updates)
	slices.SortStableFunc(updates, func(a, b incident.Update) int { return strings.Compare(a.Incident, b.Incident) })
	for i := range updates {
		id := outputID{position, uint64(i)}
		if !w.appender.isNew(id) {
			continue
		}
		data, err := json.Marshal(&updates[i])
		if err != nil {
			return err
		}
		if updates[i].Incident != w.incident || len(w.open)+len(data) > objectChunkBytes {
			w.seal()
		}
		separator := byte(',')
		if len(w.open) == 0 {
			separator = '['
		}
		w.incident, w.open, w.openID = updates[i].Incident, append(append(w.open, separator), data...), id
	}
	return nil
}

// seal makes the open message ready to be stored.
func (w *objectWriter) seal() {
	if len(w.open) == 0 {
		return
	}
	data := append([]byte{objectsFormat}, s2.Encode(nil, append(w.open, ']'))...)
	w.ready = append(w.ready, outputMessage(objectSubject(w.appender.lease.Name, w.incident), w.openID, data))
	w.open = nil
}

func (w *objectWriter) flush(ctx context.Context) error {
	w.seal()
	ready := w.ready
	w.ready = nil
	return w.appender.append(ctx, ready, true)
}

func objectSubject(cluster, id string) string { return objectPrefix + token(cluster) + "." + token(id) }

// Objects gives the objects that an incident removed, in no particular order. A damaged message
// costs only the updates in it.
func (s *Store) Objects(ctx context.Context, cluster, id string) ([]incident.Object, error) {
	objects := lookup.ObjectSet{}
	err := s.scan(ctx, objectStream, objectSubject(cluster, id), 1, math.MaxInt64, func(m *message) error {
		if len(m.data) > 0 && m.data[0] > objectsFormat {
			return fmt.Errorf("objects stored in format %d by a newer kubewitness; this one reads format %d", m.data[0], objectsFormat)
		}
		updates := decodeUpdates(m.data)
		if updates == nil {
			s.reportUnreadable(m)
		}
		for i := range updates {
			objects.Apply(&updates[i])
		}
		return nil
	})
	return objects.List(), err
}

// decodeUpdates gives nil for a damaged message. One page may read hundreds of thousands of
// updates, which takes encoding/json seconds.
func decodeUpdates(data []byte) []incident.Update {
	plain, err := decompress(data[min(len(data), 1):])
	var updates []incident.Update
	if err != nil || fastjson.Unmarshal(plain, &updates) != nil {
		return nil
	}
	return updates
}
