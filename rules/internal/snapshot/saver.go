package snapshot

import (
	"cmp"

	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Saver gathers the shared section of a snapshot. Each method stores a thing the first time that it is
// given it, and refers to it. Nil gives a reference to nothing. What was one thing in memory when it was
// saved is one thing again when it is restored.
type Saver struct {
	actors   Numbering[record.Actor, record.Actor]
	requests Numbering[record.Request, Request]
	objects  Numbering[record.Object, record.Object]
	harms    Numbering[record.Harm, record.Harm]
	chains   Numbering[record.Chain, record.Chain]
}

// Numbering is one list of the shared section, with the position that each thing has in it.
type Numbering[Working, Stored any] struct {
	List      []*Stored
	positions map[*Working]int
}

// Refer gives a reference to a thing. If the list lacks it, save gives its stored form.
func (n *Numbering[Working, Stored]) Refer(thing *Working, save func(*Working) *Stored) Ref[Stored] {
	position, known := n.positions[thing]
	if !known && thing != nil {
		if n.positions == nil {
			n.positions = map[*Working]int{}
		}
		n.List = append(n.List, save(thing))
		position = len(n.List)
		n.positions[thing] = position
	}
	return Ref[Stored]{Position: position}
}

func asItIs[T any](thing *T) *T { return thing }

// Shared gives the section. Every other section must have been saved first.
func (s *Saver) Shared() Shared {
	return Shared{Actors: s.actors.List, Requests: s.requests.List, Objects: s.objects.List, Chains: s.chains.List, Harms: s.harms.List}
}

// Actor refers to an actor.
func (s *Saver) Actor(a *record.Actor) Ref[record.Actor] { return s.actors.Refer(a, asItIs) }

// Chain refers to a chain.
func (s *Saver) Chain(c *record.Chain) Ref[record.Chain] { return s.chains.Refer(c, asItIs) }

// Harm refers to a verdict.
func (s *Saver) Harm(h *record.Harm) Ref[record.Harm] { return s.harms.Refer(h, asItIs) }

// Object refers to an object.
func (s *Saver) Object(o *record.Object) Ref[record.Object] { return s.objects.Refer(o, asItIs) }

// Request refers to a request.
func (s *Saver) Request(r *record.Request) Ref[Request] {
	return s.requests.Refer(r, func(r *record.Request) *Request {
		saved := &Request{Request: *r, SharedActor: s.Actor(r.Actor)}
		saved.Actor = nil
		return saved
	})
}

// Candidate gives the stored form of a candidate.
func (s *Saver) Candidate(c *record.Candidate) *Candidate {
	saved := &Candidate{Request: s.Request(c.Request), Object: s.Object(c.Object)}
	if c.Taints != nil {
		saved.Taints, saved.TaintsKnown = *c.Taints, true
	}
	return saved
}

// Candidates gives the stored form of a table of candidates.
func (s *Saver) Candidates(table recent.Lists[*record.Candidate]) Candidates {
	return SaveRecent(table.AsMap(), EachOf(s.Candidate))
}

// Restorer is the reverse of Saver. Each method gives nil for a reference to nothing.
type Restorer struct {
	Section *Shared
	// Share swaps the parts of a request for equal ones that are already in memory.
	Share func(*record.Request)
}

// Actor follows a reference to an actor.
func (r *Restorer) Actor(ref Ref[record.Actor]) *record.Actor { return ref.In(r.Section.Actors) }

// Chain follows a reference to a chain.
func (r *Restorer) Chain(ref Ref[record.Chain]) *record.Chain { return ref.In(r.Section.Chains) }

// Harm follows a reference to a verdict. For nothing, it gives record.NotJudged.
func (r *Restorer) Harm(ref Ref[record.Harm]) *record.Harm {
	return cmp.Or(ref.In(r.Section.Harms), record.NotJudged)
}

// Object follows a reference to an object. For nothing, it gives record.NoObject.
func (r *Restorer) Object(ref Ref[record.Object]) *record.Object {
	return cmp.Or(ref.In(r.Section.Objects), record.NoObject)
}

// Request follows a reference to a request.
func (r *Restorer) Request(ref Ref[Request]) *record.Request {
	saved := ref.In(r.Section.Requests)
	if saved.Actor == nil {
		saved.Actor = r.Actor(saved.SharedActor)
	}
	saved.Operation = cmp.Or(saved.Operation, record.NoOperation)
	r.Share(&saved.Request)
	return &saved.Request
}

// Candidate is the reverse of Saver.Candidate.
func (r *Restorer) Candidate(s *Candidate) *record.Candidate {
	c := &record.Candidate{Request: r.Request(s.Request), Object: r.Object(s.Object)}
	if s.TaintsKnown {
		c.Taints = new(s.Taints)
	}
	return c
}

// Candidates is the reverse of Saver.Candidates.
func (r *Restorer) Candidates(s Candidates) recent.Lists[*record.Candidate] {
	return recent.ListsOf(RestoreRecent(s, EachOf(r.Candidate)))
}
