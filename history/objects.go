package history

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/kubewitness/kubewitness/rules/incident"
)

// An object block packs updates to one incident's objects, in the manner of a block of deletions:
//
//	block    format count(updates) count(shared) shared... update...
//	update   name auditID resource namespace fate deletedBy cause finalizers deletedAt backAt left wasBackAt deletedAgainAt
//
// The name and the audit ID are strings. The next six are indexes into the shared strings, where a
// cause and the finalizers are themselves lists of strings. Times are microseconds, or zero for
// none, and left is 0 or 1. The order of these fields is part of the format. Format 1 ends with left.
const objectsFormat = 2

// ObjectBlock builds an object block. Its zero value is empty.
type ObjectBlock struct {
	packer
	updates uint64
}

// Add appends an update. The block does not say which incident it is about.
func (b *ObjectBlock) Add(u *incident.Update) {
	b.updates++
	b.rows = appendString(appendString(b.rows, u.Name), u.AuditID)
	for _, field := range [...]string{u.Resource, u.Namespace, string(u.Fate), u.DeletedBy} {
		b.scratch = append(b.scratch, field...)
		b.share()
	}
	if u.Cause != nil {
		b.shareList(u.Cause.Resource, u.Cause.Namespace, u.Cause.Name)
	} else {
		b.shareList()
	}
	b.shareList(u.Finalizers...)
	b.rows = appendOptionalTime(appendOptionalTime(b.rows, u.DeletedAt), u.BackAt)
	b.rows = appendOptionalTime(appendOptionalTime(appendFlag(b.rows, u.Left), u.WasBackAt), u.DeletedAgainAt)
}

// Bytes encodes the block.
func (b *ObjectBlock) Bytes() []byte {
	return b.after(binary.AppendUvarint([]byte{objectsFormat}, b.updates))
}

func appendOptionalTime(data []byte, t time.Time) []byte {
	if t.IsZero() {
		return binary.AppendVarint(data, 0)
	}
	return binary.AppendVarint(data, t.UnixMicro())
}

func (r *reader) optionalTime() time.Time {
	if micros := r.signed(); micros != 0 {
		return time.UnixMicro(micros).UTC()
	}
	return time.Time{}
}

// ObjectSet is an incident's objects, as its updates leave them. An update replaces any earlier one
// with the same Ref, so blocks must be added in the order in which they were stored.
type ObjectSet struct {
	names   map[string]bool
	objects []incident.Object
	// places has the index in objects for each key. One string is much cheaper to look up than a Ref's three.
	places  map[string]int
	scratch []byte
}

// NewObjectSet makes an empty set with room for the given number of updates, up to the size of the largest incident.
// Unless names is nil, the set keeps only the objects with those names, and does not decode the others.
func NewObjectSet(names map[string]bool, updates int) *ObjectSet {
	room := min(updates, incident.MaxObjects)
	if names != nil {
		room = 0
	}
	return &ObjectSet{names: names, objects: make([]incident.Object, 0, room), places: make(map[string]int, room)}
}

// CountUpdates says how many updates an object block has, without decoding them.
func CountUpdates(block []byte) int {
	r := reader{data: block[min(len(block), 1):]}
	return r.count()
}

// AddBlock applies a block's updates. Of a damaged block, it applies those before the damage.
func (set *ObjectSet) AddBlock(block []byte) error {
	if len(block) == 0 || block[0] == 0 {
		return ErrDamaged
	}
	if block[0] > objectsFormat {
		return fmt.Errorf("objects stored in format %d by a newer kubewitness; this one reads format %d", block[0], objectsFormat)
	}
	r := &reader{data: block[1:]}
	updates := r.count()
	shared := r.table(nil)
	for range updates {
		name, auditID := r.bytes(), r.bytes()
		resource, namespace, fate, deletedBy := shared.pick(r), shared.pick(r), shared.pick(r), shared.pick(r)
		cause, finalizers := shared.pick(r), shared.pick(r)
		deletedAt, backAt, left := r.optionalTime(), r.optionalTime(), r.flag()
		var wasBackAt, deletedAgainAt time.Time
		if block[0] >= 2 {
			wasBackAt, deletedAgainAt = r.optionalTime(), r.optionalTime()
		}
		if set.names != nil && !set.names[string(name)] {
			continue
		}
		set.scratch = append(appendKeyStart(set.scratch[:0], resource.text(), namespace.text()), name...)
		key := string(set.scratch)
		object := incident.Object{
			Ref:  incident.Ref{Resource: resource.text(), Namespace: namespace.text(), Name: key[len(key)-len(name):]},
			Fate: incident.Fate(fate.text()), DeletedAt: deletedAt, DeletedBy: deletedBy.text(), AuditID: string(auditID),
			Cause: cause.ref(r), BackAt: backAt, WasBackAt: wasBackAt, DeletedAgainAt: deletedAgainAt, Finalizers: finalizers.list(r),
		}
		switch {
		case r.err != nil:
			return r.err
		case left:
			set.remove(key)
		default:
			set.put(key, &object)
		}
	}
	return r.err
}

// appendKeyStart writes the part of an object's key that comes before its name.
func appendKeyStart(data []byte, resource, namespace string) []byte {
	return appendStrings(data, resource, namespace)
}

func (set *ObjectSet) put(key string, object *incident.Object) {
	if place, known := set.places[key]; known {
		set.objects[place] = *object
		return
	}
	set.places[key] = len(set.objects)
	set.objects = append(set.objects, *object)
}

// remove fills the object's place with the last object.
func (set *ObjectSet) remove(key string) {
	place, known := set.places[key]
	if !known {
		return
	}
	last := len(set.objects) - 1
	moved := set.objects[last]
	set.objects[place] = moved
	set.places[string(appendKeyStart(nil, moved.Resource, moved.Namespace))+moved.Name] = place
	set.objects = set.objects[:last]
	delete(set.places, key)
}

// List gives the objects in no particular order. No block may be added afterwards.
func (set *ObjectSet) List() []incident.Object { return set.objects }

func (s *sharedString) text() string {
	if s.asText == "" {
		s.asText = string(s.data)
	}
	return s.asText
}

func (s *sharedString) ref(outer *reader) *incident.Ref {
	switch fields := s.list(outer); len(fields) {
	case 0:
		return nil
	case 3:
		return &incident.Ref{Resource: fields[0], Namespace: fields[1], Name: fields[2]}
	}
	outer.fail()
	return nil
}
