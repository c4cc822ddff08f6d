package operators

import (
	"slices"

	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	// Memory is for how long after a trigger a program's deletions can be put down to it.
	Memory = 15 * record.Minute
	// kindMemory is for how long a program is known to look after a kind that it no longer writes.
	kindMemory = 7 * record.Day

	maxTriggersPerKind      = 512
	maxTriggersPerNamespace = 32
	maxKindsPerProgram      = 32
	maxWritersPerObject     = 4
	maxNotesPerProgram      = 128
	maxKeys                 = 2048 // in the tables by kind, namespace or program
	maxObjects              = 16_384

	// slot is the precision with which the times of a program's deletions are kept.
	slot = record.Second / 4

	definitions = "customresourcedefinitions"
)

// Trigger is a request that a program may react to.
type Trigger struct {
	Request *record.Request
	Object  record.Object
}

func (t *Trigger) isChange() bool     { return t.Request.Verb == "update" || t.Request.Verb == "patch" }
func (t *Trigger) isDefinition() bool { return t.Request.Resource == definitions }

func (t *Trigger) holds() []record.Mark { return t.Object.Extra().Holds }

// kind is the custom resource that the trigger is about. A definition is named after its resource.
func (t *Trigger) kind() string {
	if t.isDefinition() {
		return t.Object.Name
	}
	return t.Request.Resource
}

// kindWork is what one program has done to objects of one custom resource.
type kindWork struct {
	Resource  string
	LastWrite record.Time
	// Tends is set once it has written the status or the finalizers of one.
	Tends bool
}

// objectWork is what has been done to one custom resource's object.
type objectWork struct {
	Writers []writer
	// Created is when an object of this name was last made.
	Created record.Time
	// Held and Released are when a write last showed it with and without finalizers.
	Held, Released record.Time
}

type writer struct {
	User      string
	LastWrite record.Time
	// BeforeCreate is the last write to the object that had this name before Created.
	BeforeCreate record.Time
}

type note struct {
	Time record.Time
	Note record.Note
}

// Evidence is what is remembered of one cluster's custom resources and programs. Its zero value is empty.
type Evidence struct {
	// byKind and byNamespace hold triggers, in the order in which they began.
	byKind, byNamespace recent.Map[string, []*Trigger]
	kinds               recent.Map[string, []kindWork] // by program
	notes               recent.Map[string, []note]     // by program, in order of time
	objects             recent.Map[uint64, objectWork]
	// deleting has a key for each slot in which a program deleted something.
	deleting recent.Lists[bool]
}

// Expire forgets what is too old to matter.
func (e *Evidence) Expire(now record.Time) {
	e.byKind.Age(int64(now), int64(Memory))
	e.byNamespace.Age(int64(now), int64(Memory))
	e.notes.Age(int64(now), int64(Memory))
	e.objects.Age(int64(now), int64(Memory))
	e.deleting.Age(int64(now), int64(Memory))
	e.kinds.Age(int64(now), int64(kindMemory))
}

// Remember takes in a record. It gives the time from which answers may have changed, or zero if none has.
func (e *Evidence) Remember(r *record.Record) (changedFrom record.Time) {
	switch {
	case record.Outcome(r.Code) == alert.Denied || kube.OwnsNothing(r.Group):
		return 0
	case r.Kind == record.Deletion:
		return e.rememberDeletion(r)
	case r.Write == nil || r.Actor.Controller != "":
		return 0
	}
	if r.Write.Note != nil {
		e.rememberNote(r)
		changedFrom = r.Time - noteLag
	}
	if kube.Custom(r.Group) {
		changedFrom = record.Earliest(changedFrom, e.rememberWrite(r))
	}
	return changedFrom
}

// IsProgram reports whether a caller's deletions could be a reaction to someone else's request.
func IsProgram(a *record.Actor) bool {
	return a.Controller == "" && kube.MayBeOperator(a.User, a.Agent)
}

func (e *Evidence) rememberDeletion(r *record.Record) (changedFrom record.Time) {
	if IsProgram(r.Actor) {
		key := slotKey(r.Actor.User, r.Start)
		if len(e.deleting.Get(key)) == 0 {
			e.deleting.Put(key, []bool{true}, maxObjects)
			changedFrom = r.Start
		}
	}
	if !kube.Custom(r.Group) && r.Resource != definitions {
		return changedFrom
	}
	request := new(r.Request) // The record's memory is used again.
	for _, object := range r.Objects {
		if !object.Terminating {
			e.addTrigger(&Trigger{request, object})
		}
	}
	if len(r.Objects) == 0 && r.Actor.Controller == "" {
		e.addTrigger(&Trigger{Request: request})
	}
	return r.Start
}

func (e *Evidence) addTrigger(t *Trigger) {
	add := func(table *recent.Map[string, []*Trigger], key string, limit int) {
		list, _ := table.Get(key)
		i := len(list)
		for i > 0 && list[i-1].Request.Start > t.Request.Start {
			i--
		}
		list = slices.Insert(list, i, t)
		table.Put(key, slices.Delete(list, 0, max(len(list)-limit, 0)), maxKeys)
	}
	add(&e.byKind, t.kind(), maxTriggersPerKind)
	if !t.isDefinition() && !t.isChange() {
		add(&e.byNamespace, t.Request.Namespace, maxTriggersPerNamespace)
	}
}

// rememberWrite takes in a write to a custom resource.
func (e *Evidence) rememberWrite(r *record.Record) (changedFrom record.Time) {
	if r.Write.ChangesSpec {
		e.addTrigger(&Trigger{new(r.Request), record.Object{Name: r.Name, Extras: &record.Extras{Holds: r.Write.Holds}}})
	}
	key := objectKey(r.Resource, r.Namespace, record.MarkOf(r.Name))
	work, known := e.objects.Get(key)
	isProgram := IsProgram(r.Actor)
	if r.Write.Created && !known {
		return 0
	}
	work.add(r, isProgram)
	e.objects.Put(key, work, maxObjects)

	first, deleted := e.triggersOn(r)
	if isProgram && !r.Write.Created && e.rememberKind(r, r.Write.Tends || deleted) {
		return r.Time - Memory
	}
	return first
}

// triggersOn gives the start of the earliest trigger on a write's object, and says whether the object
// had been deleted shortly before the write.
func (e *Evidence) triggersOn(r *record.Record) (first record.Time, deleted bool) {
	triggers, _ := e.byKind.Get(r.Resource)
	for _, t := range triggers {
		isAbout := t.isDefinition() || t.Request.Namespace == r.Namespace && (t.Object.Name == r.Name || t.Object.Name == "")
		if isAbout {
			first = record.Earliest(first, t.Request.Start)
			deleted = deleted || !t.isChange() && !t.Object.GoneAtOnce && t.Request.Start <= r.Time && r.Time-t.Request.Start < record.Minute
		}
	}
	return first, deleted
}

func (w *objectWork) add(r *record.Record, isProgram bool) {
	switch {
	case r.Write.Created:
		w.Created = max(w.Created, r.Time)
		for i := range w.Writers {
			if writer := &w.Writers[i]; writer.LastWrite < r.Time {
				writer.BeforeCreate = writer.LastWrite
			}
		}
		return
	case len(r.Write.Finalizers) > 0:
		w.Held = max(w.Held, r.Time)
	case r.Write.Described:
		w.Released = max(w.Released, r.Time)
	}
	i := slices.IndexFunc(w.Writers, func(known writer) bool { return known.User == r.Actor.User })
	if i < 0 {
		if !isProgram || len(w.Writers) == maxWritersPerObject {
			return
		}
		i, w.Writers = len(w.Writers), append(w.Writers, writer{User: r.Actor.User})
	}
	w.Writers[i].LastWrite = max(w.Writers[i].LastWrite, r.Time)
	if r.Time < w.Created {
		w.Writers[i].BeforeCreate = max(w.Writers[i].BeforeCreate, r.Time)
	}
}

// rememberKind notes that a program has written an object of some kind. It reports whether this is
// the first sign that the program looks after that kind.
func (e *Evidence) rememberKind(r *record.Record, tends bool) (learned bool) {
	kinds, _ := e.kinds.Get(r.Actor.User)
	i := slices.IndexFunc(kinds, func(k kindWork) bool { return k.Resource == r.Resource })
	if i < 0 {
		if len(kinds) == maxKindsPerProgram {
			// A GitOps tool applies objects of many kinds, and looks after few.
			idle := slices.IndexFunc(kinds, func(k kindWork) bool { return !k.Tends })
			kinds = slices.Delete(kinds, max(idle, 0), max(idle, 0)+1)
		}
		i, kinds = len(kinds), append(kinds, kindWork{Resource: r.Resource})
	}
	kind := &kinds[i]
	learned = tends && !kind.Tends
	kind.LastWrite, kind.Tends = max(kind.LastWrite, r.Time), kind.Tends || tends
	e.kinds.Put(r.Actor.User, kinds, maxKeys)
	return learned
}

func objectKey(resource, namespace string, name record.Mark) uint64 {
	return record.Hash(uint64(name), resource, namespace)
}

func slotKey(user string, t record.Time) uint64 { return record.PeriodKey(t, slot, user) }

// deletedBetween reports whether a program deleted anything between two times.
func (e *Evidence) deletedBetween(user string, from, to record.Time) bool {
	for t := from / slot; t <= to/slot; t++ {
		if len(e.deleting.Get(slotKey(user, t*slot))) > 0 {
			return true
		}
	}
	return false
}

// LastWrite gives the time of the last write by any program to an object that a request was about, or zero.
func (e *Evidence) LastWrite(r *record.Request, name string) (last record.Time) {
	work, _ := e.objects.Get(objectKey(r.Resource, r.Namespace, record.MarkOf(name)))
	for _, w := range work.Writers {
		last = max(last, w.lastWriteTo(&work, r.Start))
	}
	return last
}

// lastWriteTo gives the writer's last write to the object that had the name at some time.
func (w *writer) lastWriteTo(work *objectWork, at record.Time) record.Time {
	if work.Created > at {
		return w.BeforeCreate
	}
	return w.LastWrite
}
