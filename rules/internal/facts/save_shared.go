package facts

import (
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// Saver adds observations and their causes to what a snapshot.Saver shares.
type Saver struct {
	snapshot.Saver
	causes       snapshot.Numbering[cause.Cause, snapshot.Cause]
	observations snapshot.Numbering[Observation, snapshot.Observation]
	metadata     snapshot.Numbering[alert.NamespaceMetadata, snapshot.NamespaceMetadata]
}

// Shared gives the section. Every other section must have been saved first.
func (shared *Saver) Shared() snapshot.Shared {
	section := shared.Saver.Shared()
	section.Causes, section.Observations, section.NamespaceMetadata = shared.causes.List, shared.observations.List, shared.metadata.List
	return section
}

// Cause refers to a cause.
func (shared *Saver) Cause(c *cause.Cause) snapshot.Ref[snapshot.Cause] {
	return shared.causes.Refer(c, func(c *cause.Cause) *snapshot.Cause { return (*snapshot.Cause)(c) })
}

// Observation refers to an observation.
func (shared *Saver) Observation(o *Observation) snapshot.Ref[snapshot.Observation] {
	return shared.observations.Refer(o, shared.saveObservation)
}

func (shared *Saver) saveObservation(o *Observation) *snapshot.Observation {
	saved := &snapshot.Observation{
		Source: string(o.Source), Request: shared.Request(o.Request), Time: o.Time, Resource: o.Resource, Object: shared.Object(o.Object),
		Occurrence: o.Occurrence, Related: o.Related, Inferred: o.Inferred, Cascade: o.Cascade,
		Cause: shared.Cause(o.Cause), Routine: snapshot.Routine(o.Routine), Probe: (*snapshot.Probe)(o.Probe),
		Rule: o.Rule, Fields: o.Fields, Guard: o.Guard, Chain: shared.Chain(o.Chain), Harm: shared.Harm(o.Harm), Provisional: o.Provisional, Held: (*snapshot.Held)(o.Held),
		Outage: o.Outage,
	}
	// Only a provisional deletion is ever judged again. Others may be kept for weeks, and must not keep an
	// annotation on disk after the config has stopped naming it.
	if o.Provisional {
		saved.NamespaceMetadata = shared.metadata.Refer(o.NamespaceMetadata, func(m *alert.NamespaceMetadata) *snapshot.NamespaceMetadata {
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
	snapshot.Restorer
	observations []*Observation // those of the section, in their working form
	common       commonParts
}

// NewRestorer reads the shared section of a snapshot.
func NewRestorer(section *snapshot.Shared) *Restorer {
	shared := &Restorer{}
	shared.Restorer = snapshot.Restorer{Section: section, Share: shared.common.shareRequest}
	shared.observations = snapshot.ConvertList(section.Observations, shared.restoreObservation)
	return shared
}

// Cause follows a reference to a cause.
func (shared *Restorer) Cause(ref snapshot.Ref[snapshot.Cause]) *cause.Cause {
	return (*cause.Cause)(ref.In(shared.Section.Causes))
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
		Source: Source(shared.common.word(s.Source)), Request: shared.Request(s.Request), Time: s.Time, Resource: shared.common.word(s.Resource), Object: shared.Object(s.Object),
		Inferred: s.Inferred, Cascade: s.Cascade, Cause: shared.Cause(s.Cause), Chain: shared.Chain(s.Chain), Harm: shared.Harm(s.Harm), Provisional: s.Provisional,
		Routine: Routine(s.Routine), Details: NoDetails,
		NamespaceMetadata: (*alert.NamespaceMetadata)(s.NamespaceMetadata.In(shared.Section.NamespaceMetadata)),
	}
	o.Routine.NamespacePattern = shared.common.word(o.Routine.NamespacePattern)
	if o.Source == Deletions {
		return o
	}
	o.Details = &Details{Occurrence: s.Occurrence, Related: s.Related, Held: (*Held)(s.Held), Probe: (*Probe)(s.Probe), Rule: s.Rule, Fields: s.Fields, Outage: s.Outage, Guard: s.Guard}
	if n := s.Namespace; n != nil {
		o.Namespace = &Namespace{
			Name: n.Name, Step: n.Step, Since: n.Since, DeletedBy: n.DeletedBy, Blocker: Blocker(n.Blocker),
			Repeats: n.Repeats, Forced: n.Forced, ConfirmedFor: n.ConfirmedFor,
		}
	}
	return o
}
