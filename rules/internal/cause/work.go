package cause

import (
	"slices"

	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
	"github.com/kubewitness/kubewitness/rules/internal/topic"
)

// This file remembers what programs have been doing, which programs.go weighs. A program is known by its
// user alone, since one program sends several user agents, and impersonates for only some of its requests.

const (
	// kindMemory is for how long a program is known to look after a kind that it no longer writes.
	kindMemory = 7 * record.Day

	maxKindsPerProgram  = 32
	maxWritersPerObject = 4
	maxPrograms         = 2048
	maxWrittenObjects   = 65_536
	maxSlots            = 32_768

	// slot is the precision with which the times of a program's deletions are kept.
	slot = record.Second / 4
)

type (
	kindWork   = snapshot.KindWork
	objectWork = snapshot.ObjectWork
)

// programs is what is remembered of programs' work.
type programs struct {
	kinds   recent.Map[string, []kindWork]      // by program
	notes   recent.Map[string, []snapshot.Note] // by program, in order of time
	objects recent.Map[uint64, objectWork]      // by objectKey
	// deleting has a key for each slot in which a program deleted something.
	deleting recent.Lists[bool]
}

func (p *programs) expire(now int64) {
	p.notes.Age(now, int64(Memory))
	p.objects.Age(now, int64(Memory))
	p.deleting.Age(now, int64(Memory))
	p.kinds.Age(now, int64(kindMemory))
}

// The topics of a program's deletion.
var anyTrigger = topic.Of("triggers")

func workOn(object uint64) topic.Topic         { return topic.OfKey("work on", object) }
func workBy(program string) topic.Topic        { return topic.Of("work by", program) }
func anyWorkBy(program string) topic.Topic     { return topic.Of("any work by", program).Broad() }
func definitionOf(resource string) topic.Topic { return topic.Of("definition", resource) }

func objectKey(resource, namespace string, name record.Mark) uint64 {
	return record.Hash(uint64(name), resource, namespace)
}

func slotKey(user string, t record.Time) uint64 { return record.PeriodKey(t, slot, user) }

func (r *Resolver) rememberForPrograms(rec *record.Record, request *record.Request) {
	switch {
	case rec.Kind == record.Deletion:
		r.rememberProgramsDeletion(rec, request)
	case rec.Write != nil && rec.Actor.Controller == "":
		if rec.Write.Note != nil {
			r.rememberNote(rec)
		}
		if kube.Custom(rec.Group) {
			r.rememberWrite(rec, request)
		}
	}
}

func (r *Resolver) rememberProgramsDeletion(rec *record.Record, request *record.Request) {
	if key := slotKey(rec.Actor.User, rec.Start); rec.Actor.IsProgram() && len(r.programs.deleting.Get(key)) == 0 {
		r.overflow(r.programs.deleting.Put(key, []bool{true}, maxSlots))
		r.around.News.Announce(workBy(rec.Actor.User), rec.Start)
	}
	if !kube.Custom(rec.Group) && rec.Resource != definitionsResource {
		return
	}
	for i := range rec.Objects {
		if !rec.Objects[i].Terminating {
			r.addTrigger(request, rec.KeepObject(i))
		}
		if rec.Resource == definitionsResource && rec.Objects[i].Owner != nil {
			r.around.News.Announce(definitionOf(rec.Objects[i].Name), rec.Start-Memory)
		}
	}
	if len(rec.Objects) == 0 && rec.Actor.Controller == "" {
		r.addTrigger(request, record.NoObject)
	}
}

func (r *Resolver) addTrigger(request *record.Request, object *record.Object) {
	r.around.Evict("causes", r.triggers.add(&trigger{Candidate: record.Candidate{Request: request, Object: object}, arrived: r.now}))
	r.around.News.Announce(anyTrigger, request.Start-jitter)
}

// rememberWrite takes in a write to a custom resource.
func (r *Resolver) rememberWrite(rec *record.Record, request *record.Request) {
	if rec.Write.ChangesSpec {
		r.addTrigger(request, &record.Object{Name: rec.Name, Extras: &record.Extras{Holds: rec.Write.Holds}})
	}
	user, key := rec.Actor.User, objectKey(rec.Resource, rec.Namespace, record.MarkOf(rec.Name))
	work, known := r.programs.objects.Get(key)
	if rec.Write.Created && !known {
		return
	}
	previous := lastWriteBy(&work, user, rec.Time)
	addWrite(&work, rec)
	r.overflow(r.programs.objects.Put(key, work, maxWrittenObjects))

	wasDeleted := false
	for _, t := range r.triggers.on(rec.Resource, rec.Namespace, rec.Name) {
		start := t.Request.Start
		wasDeleted = wasDeleted || !t.Request.IsChange() && !t.Object.GoneAtOnce && start <= rec.Time && rec.Time-start < aMinute
		// The write shows that the program was still at work on whatever it has deleted since its last one.
		from := max(start-jitter, min(previous, rec.Time))
		r.around.News.Announce(workOn(key), from)
		r.around.News.Announce(anyWorkBy(user), from)
	}
	if rec.Actor.IsProgram() && !rec.Write.Created && r.rememberKind(rec, rec.Write.Tends || wasDeleted) {
		r.around.News.Announce(workBy(user), rec.Time-Memory)
	}
}

func addWrite(w *objectWork, r *record.Record) {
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
	i := slices.IndexFunc(w.Writers, func(known snapshot.Writer) bool { return known.User == r.Actor.User })
	if i < 0 {
		if !r.Actor.IsProgram() || len(w.Writers) == maxWritersPerObject {
			return
		}
		i, w.Writers = len(w.Writers), append(w.Writers, snapshot.Writer{User: r.Actor.User})
	}
	w.Writers[i].LastWrite = max(w.Writers[i].LastWrite, r.Time)
	if r.Time < w.Created {
		w.Writers[i].BeforeCreate = max(w.Writers[i].BeforeCreate, r.Time)
	}
}

// rememberKind notes that a program has written an object of some kind. It reports whether that is the
// first such write, or the first sign that the program looks after the kind.
func (r *Resolver) rememberKind(rec *record.Record, tends bool) (isNews bool) {
	kinds, _ := r.programs.kinds.Get(rec.Actor.User)
	i := slices.IndexFunc(kinds, func(k kindWork) bool { return k.Resource == rec.Resource })
	if i < 0 {
		isNews = len(r.triggers.byKind[rec.Resource]) > 0
		if len(kinds) == maxKindsPerProgram {
			// A GitOps tool applies objects of many kinds, and looks after few.
			idle := max(slices.IndexFunc(kinds, func(k kindWork) bool { return !k.Tends }), 0)
			kinds = slices.Delete(kinds, idle, idle+1)
		}
		i, kinds = len(kinds), append(kinds, kindWork{Resource: rec.Resource})
	}
	kind := &kinds[i]
	isNews = isNews || tends && !kind.Tends
	kind.LastWrite, kind.Tends = max(kind.LastWrite, rec.Time), kind.Tends || tends
	r.around.Evict("causes", r.programs.kinds.Put(rec.Actor.User, kinds, maxPrograms))
	return isNews
}

// deletedBetween reports whether a program deleted anything between two times.
func (p *programs) deletedBetween(user string, from, to record.Time) bool {
	for t := from / slot; t <= to/slot; t++ {
		if len(p.deleting.Get(slotKey(user, t*slot))) > 0 {
			return true
		}
	}
	return false
}

// lastWrite gives the time of the last write by any program to a candidate's object, or zero.
func (p *programs) lastWrite(c *record.Candidate) (last record.Time) {
	work, _ := p.objects.Get(objectKey(c.Request.Resource, c.Request.Namespace, record.MarkOf(c.Object.Name)))
	for _, w := range work.Writers {
		last = max(last, lastWriteBy(&work, w.User, c.Request.Start))
	}
	return last
}

// lastWriteBy gives the time of a user's last write to the object that had the name at some time, or zero.
func lastWriteBy(work *objectWork, user string, at record.Time) record.Time {
	for _, w := range work.Writers {
		if w.User == user && work.Created > at {
			return w.BeforeCreate
		} else if w.User == user {
			return w.LastWrite
		}
	}
	return 0
}
