package facts

import (
	"cmp"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// This file is save.go for what several parts of the engine point to. What was one thing in memory when
// it was saved is one thing again when it is restored.

// Saver gathers the shared section of a snapshot. Each method stores a thing the first time that it is
// given it, and refers to it. Nil gives a reference to nothing.
type Saver struct {
	actors       numbering[record.Actor, record.Actor]
	requests     numbering[record.Request, snapshot.Request]
	objects      numbering[record.Object, record.Object]
	causes       numbering[Cause, snapshot.Cause]
	parties      numbering[record.Party, record.Party]
	observations numbering[Observation, snapshot.Observation]
	metadata     numbering[alert.NamespaceMetadata, snapshot.NamespaceMetadata]
}

// numbering is one list of the shared section, with the position that each thing has in it.
type numbering[Working, Stored any] struct {
	list      []*Stored
	positions map[*Working]int
}

func (n *numbering[Working, Stored]) refer(thing *Working, save func(*Working) *Stored) snapshot.Ref[Stored] {
	position, known := n.positions[thing]
	if !known && thing != nil {
		if n.positions == nil {
			n.positions = map[*Working]int{}
		}
		n.list = append(n.list, save(thing))
		position = len(n.list)
		n.positions[thing] = position
	}
	return snapshot.Ref[Stored]{Position: position}
}

func asItIs[T any](thing *T) *T { return thing }

// Shared gives the section. Every other section must have been saved first.
func (shared *Saver) Shared() snapshot.Shared {
	return snapshot.Shared{
		Actors: shared.actors.list, Requests: shared.requests.list, Objects: shared.objects.list,
		Causes: shared.causes.list, Parties: shared.parties.list, Observations: shared.observations.list,
		NamespaceMetadata: shared.metadata.list,
	}
}

// Actor refers to an actor.
func (shared *Saver) Actor(a *record.Actor) snapshot.Ref[record.Actor] {
	return shared.actors.refer(a, asItIs)
}

// Party refers to a party.
func (shared *Saver) Party(p *record.Party) snapshot.Ref[record.Party] {
	return shared.parties.refer(p, asItIs)
}

func (shared *Saver) object(o *record.Object) snapshot.Ref[record.Object] {
	return shared.objects.refer(o, asItIs)
}

// Request refers to a request.
func (shared *Saver) Request(r *record.Request) snapshot.Ref[snapshot.Request] {
	return shared.requests.refer(r, func(r *record.Request) *snapshot.Request {
		saved := &snapshot.Request{Request: *r, SharedActor: shared.Actor(r.Actor)}
		saved.Actor = nil
		return saved
	})
}

// Cause refers to a cause.
func (shared *Saver) Cause(c *Cause) snapshot.Ref[snapshot.Cause] {
	return shared.causes.refer(c, func(c *Cause) *snapshot.Cause { return (*snapshot.Cause)(c) })
}

// Observation refers to an observation.
func (shared *Saver) Observation(o *Observation) snapshot.Ref[snapshot.Observation] {
	return shared.observations.refer(o, shared.saveObservation)
}

func (shared *Saver) saveObservation(o *Observation) *snapshot.Observation {
	saved := &snapshot.Observation{
		Source: string(o.Source), Request: shared.Request(o.Request), Time: o.Time, Resource: o.Resource, Object: shared.object(o.Object),
		Occurrence: o.Occurrence, Related: o.Related, Inferred: o.Inferred, Cascade: o.Cascade,
		Cause: shared.Cause(o.Cause), Routine: snapshot.Routine(o.Routine), Probe: (*snapshot.Probe)(o.Probe),
		Rule: o.Rule, Fields: o.Fields, Party: shared.Party(o.Party), Provisional: o.Provisional, Held: (*snapshot.Held)(o.Held),
	}
	// Only a provisional deletion is ever judged again. Others may be kept for weeks, and must not keep an
	// annotation on disk after the config has stopped naming it.
	if o.Provisional {
		saved.NamespaceMetadata = shared.metadata.refer(o.NamespaceMetadata, func(m *alert.NamespaceMetadata) *snapshot.NamespaceMetadata {
			return (*snapshot.NamespaceMetadata)(m)
		})
	}
	if n := o.Namespace; n != nil {
		saved.Namespace = &snapshot.NamespaceStep{
			Name: n.Name, Step: n.Step, Since: n.Since, DeletedBy: n.DeletedBy, Blocker: snapshot.Blocker(n.Blocker),
			Repeats: n.Repeats, Forced: n.Forced, ConfirmedFor: n.ConfirmedFor,
		}
	}
	return saved
}

// Restorer is the reverse of Saver. Each method gives nil for a reference to nothing.
type Restorer struct {
	section      *snapshot.Shared
	observations []*Observation // those of the section, in their working form
	common       commonParts
}

// NewRestorer reads the shared section of a snapshot.
func NewRestorer(section *snapshot.Shared) *Restorer {
	shared := &Restorer{section: section}
	shared.observations = snapshot.ConvertList(section.Observations, shared.restoreObservation)
	return shared
}

// Actor follows a reference to an actor.
func (shared *Restorer) Actor(ref snapshot.Ref[record.Actor]) *record.Actor {
	return ref.In(shared.section.Actors)
}

// Party follows a reference to a party.
func (shared *Restorer) Party(ref snapshot.Ref[record.Party]) *record.Party {
	return ref.In(shared.section.Parties)
}

// Cause follows a reference to a cause.
func (shared *Restorer) Cause(ref snapshot.Ref[snapshot.Cause]) *Cause {
	return (*Cause)(ref.In(shared.section.Causes))
}

func (shared *Restorer) object(ref snapshot.Ref[record.Object]) *record.Object {
	if o := ref.In(shared.section.Objects); o != nil {
		return o
	}
	return record.NoObject
}

// Request follows a reference to a request.
func (shared *Restorer) Request(ref snapshot.Ref[snapshot.Request]) *record.Request {
	saved := ref.In(shared.section.Requests)
	if saved.Actor == nil {
		saved.Actor = shared.Actor(saved.SharedActor)
	}
	saved.Operation = cmp.Or(saved.Operation, record.NoOperation)
	shared.common.shareRequest(&saved.Request)
	return &saved.Request
}

// Observation follows a reference to an observation.
func (shared *Restorer) Observation(ref snapshot.Ref[snapshot.Observation]) *Observation {
	switch {
	case ref.Position > 0:
		return shared.observations[ref.Position-1]
	case ref.Format1 != nil:
		return shared.restoreObservation(ref.Format1)
	}
	return nil
}

func (shared *Restorer) restoreObservation(s *snapshot.Observation) *Observation {
	o := &Observation{
		Source: Source(shared.common.word(s.Source)), Request: shared.Request(s.Request), Time: s.Time, Resource: shared.common.word(s.Resource), Object: shared.object(s.Object),
		Inferred: s.Inferred, Cascade: s.Cascade, Cause: shared.Cause(s.Cause), Party: shared.Party(s.Party), Provisional: s.Provisional,
		Routine: Routine(s.Routine), Details: NoDetails,
		NamespaceMetadata: (*alert.NamespaceMetadata)(s.NamespaceMetadata.In(shared.section.NamespaceMetadata)),
	}
	o.Routine.NamespacePattern = shared.common.word(o.Routine.NamespacePattern)
	if o.Source == Deletions {
		return o
	}
	o.Details = &Details{Occurrence: s.Occurrence, Related: s.Related, Held: (*Held)(s.Held), Probe: (*Probe)(s.Probe), Rule: s.Rule, Fields: s.Fields}
	if n := s.Namespace; n != nil {
		o.Namespace = &Namespace{
			Name: n.Name, Step: n.Step, Since: n.Since, DeletedBy: n.DeletedBy, Blocker: Blocker(n.Blocker),
			Repeats: n.Repeats, Forced: n.Forced, ConfirmedFor: n.ConfirmedFor,
		}
	}
	return o
}
