// Package labels remembers the labels of one cluster's namespaces, so that rules, exceptions,
// silences and routes can tell whose namespace an event is in. An audit event about a pod says
// nothing of them: they come from earlier writes to the namespace, or from the live cluster.
//
// It does the same for objects whose labels a rule on deletions reads, because the response to a
// Deployment's delete does not hold the Deployment.
//
// These always hold:
//
//   - The labels with the latest event time win, in whatever order batches arrive.
//   - Labels stay known for a day after their namespace or object has gone, which is as long as an
//     incident is followed.
//   - Each table has a limit in bytes. What it pushes out is reported.
//   - A map that has been handed out is never changed, so alerts may share it.
package labels

import (
	"maps"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/sized"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// Store is a part of the engine. It is for one goroutine.
type Store struct {
	namespaces table // by name
	objects    table // by objectKey
	// hour is the one in which the last entry arrived. Tables are searched for what has expired when it changes.
	hour  record.Time
	evict func(table string, n int)
}

// Restore carries on from what Save gave, or starts empty from the zero value. It tells evict how
// many entries a limit pushed out.
func Restore(saved snapshot.Labels, evict func(table string, n int)) *Store {
	return &Store{namespaces: restoreTable(saved.Namespaces), objects: restoreTable(saved.Objects), hour: saved.Hour, evict: evict}
}

// Save gives the store's section of a snapshot.
func (s *Store) Save() snapshot.Labels {
	return snapshot.Labels{Namespaces: s.namespaces.save(), Objects: s.objects.save(), Hour: s.hour}
}

// Apply takes in the labels that an entry shows. It comes before the entry's other uses, so that a
// namespace's labels are known to the deletions in the same batch.
func (s *Store) Apply(e *record.Entry) {
	now := e.Arrived
	if hour := now / record.Hour; hour != s.hour {
		s.hour = hour
		s.namespaces.expire(now)
		s.objects.expire(now)
	}
	for i := range e.NamespaceLabels {
		s.namespaces.put(e.NamespaceLabels[i].Name, &e.NamespaceLabels[i], now, now)
	}
	for i := range e.Records {
		s.applyRecord(&e.Records[i], now)
	}
	s.evict("namespace-labels", s.namespaces.shrink(maxTableBytes))
	s.evict("object-labels", s.objects.shrink(maxTableBytes))
}

func (s *Store) applyRecord(r *record.Record, now record.Time) {
	at := now
	if r.Time != 0 {
		at = min(r.Time, now)
	}
	if r.Resource == "namespaces" {
		if r.Labels != nil {
			s.namespaces.put(r.Labels.Name, r.Labels, at, now)
		}
		if r.State != nil && r.State.Gone {
			s.namespaces.markGone(r.State.Name, at, now)
		}
		return
	}
	if r.Labels != nil {
		s.objects.put(objectKey(r.Resource, r.Namespace, r.Labels.Name), r.Labels, at, now)
	}
	if r.Kind == record.Deletion && len(s.objects.entries) > 0 {
		for i := range r.Objects {
			s.objects.markGone(objectKey(r.Resource, r.Namespace, r.Objects[i].Name), at, now)
		}
	}
}

func objectKey(resource, namespace, name string) string {
	return resource + "/" + namespace + "/" + name
}

// Describe adds what is known to an observation, before the rules see it.
func (s *Store) Describe(o *facts.Observation) {
	o.NamespaceMetadata = s.namespaces.entries[o.NamespaceName()].NamespaceMetadata
	// If the delete's response held the object, its labels are already there, and are the latest.
	if o.Source != facts.Deletions || o.Object.Described || len(s.objects.entries) == 0 {
		return
	}
	if known, ok := s.objects.entries[objectKey(o.Resource, o.Request.Namespace, o.Object.Name)]; ok {
		o.Object = new(*o.Object) // Others may point to the original.
		extra := o.Object.Extra()
		extra.Labels = known.Labels
		o.Object.SetExtra(extra)
	}
}

// OfNamespace gives what is known of a namespace, which may be nothing.
func (s *Store) OfNamespace(name string) alert.NamespaceMetadata {
	if known, ok := s.namespaces.entries[name]; ok {
		return *known.NamespaceMetadata
	}
	return alert.NamespaceMetadata{}
}

// OfNamespaces has an entry for each of the namespaces of which something is known. It is nil if there is none.
func (s *Store) OfNamespaces(names []string) map[string]alert.NamespaceMetadata {
	var all map[string]alert.NamespaceMetadata
	for _, name := range names {
		if known := s.OfNamespace(name); len(known.Labels)+len(known.Annotations) > 0 {
			if all == nil {
				all = map[string]alert.NamespaceMetadata{}
			}
			all[name] = known
		}
	}
	return all
}

// KeepAnnotations forgets the annotations that the config no longer names. Whoever takes one off
// that list may have found a secret in it.
func (s *Store) KeepAnnotations(keep func(key string) bool) {
	for name, known := range s.namespaces.entries {
		kept := maps.Clone(known.Annotations)
		maps.DeleteFunc(kept, func(key, _ string) bool { return !keep(key) })
		known.NamespaceMetadata = &alert.NamespaceMetadata{Labels: known.Labels, Annotations: kept}
		s.namespaces.set(name, known)
	}
}

// Tables lists the two tables.
func (s *Store) Tables() []sized.Table {
	describe := func(name string, t *table) sized.Table {
		return sized.Table{Name: name, Bytes: t.bytes, Worth: sized.Dear, Shrink: func() int { return t.shrink(t.bytes - 1) }}
	}
	return []sized.Table{describe("namespace-labels", &s.namespaces), describe("object-labels", &s.objects)}
}
