package facts

import (
	"cmp"
	"slices"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// namespaceDeletion finds the deletion of the namespace in which a request took place, and says whether it is still under way.
func (f *Facts) namespaceDeletion(r *record.Request) (_ *record.Candidate, underWay bool) {
	h := f.namespaces[r.Namespace]
	if h == nil {
		return nil, false
	}
	first, ended := h.firstDelete(r.Time)
	if ended != 0 && r.Time-ended > lateSweeps {
		return nil, false
	}
	return first, ended == 0
}

// applyNamespaceRequest takes in a request on a namespace itself, and hands on the step that it means.
func (f *Facts) applyNamespaceRequest(r incoming) {
	state := r.State
	if state.Created {
		f.rememberCreation(state.Name, r.Time)
	}
	if state.Absent && f.namespaces[state.Name] == nil {
		return
	}
	h := f.namespaceHistory(state.Name)
	step := "progress"
	switch {
	case r.Kind == record.Deletion:
		// A reply that shows a fresh deletion proves that the one we knew of has ended.
		if h.underWay(r.Record) && state.Since > r.Start-sameDeletionWithin {
			f.endTermination(h, state.Name, nil, min(h.current.lastSeen, r.Start-1), r.Start-1)
		}
		step = h.noteDelete(r)
	case r.Subresource == "finalize":
		step = "finalized"
		h.current.evidence.Swept = h.current.evidence.Swept || r.Actor.Controller == kube.NamespaceController
	case h.current.since == 0 && state.Since != 0 && r.Time > h.lastEnd() && !state.Gone:
		step = "found"
	}
	if r.Time > h.lastEnd() && !state.Absent {
		h.current.noteState(r.Time, state)
	}
	if step != "progress" || h.current.since != 0 && !state.Absent {
		f.observeStep(h, state.Name, step, r.Request, r.Time)
	}
	if state.Gone {
		f.endTermination(h, state.Name, r.Request, r.Time, r.Time)
	} else if state.Absent && h.current.since != 0 {
		f.endTermination(h, state.Name, r.Request, min(h.current.lastSeen, r.Time), r.Time)
	}
}

// underWay reports whether a deletion had clearly begun before a request.
func (h *namespaceHistory) underWay(r *record.Record) bool {
	return h.current.since != 0 && r.Time > h.lastEnd() && r.Start-h.current.since > sameDeletionWithin
}

// noteDelete adds a delete to the history. The step says whether it began the termination.
func (h *namespaceHistory) noteDelete(r incoming) (step string) {
	c := &record.Candidate{Request: r.Request, Object: new(r.Objects[0])}
	c.Object.Terminating = c.Object.Terminating || h.underWay(r.Record)
	at, _ := slices.BinarySearchFunc(h.deletes, r.Start, func(c *record.Candidate, t record.Time) int { return cmp.Compare(c.Request.Start, t) })
	h.deletes = slices.Insert(h.deletes, at, c)
	if len(h.deletes) > maxDeletes {
		// The oldest is dropped, unless it began the termination that is under way.
		current, _ := h.firstDelete(h.deletes[maxDeletes].Request.Time)
		drop := slices.IndexFunc(h.deletes, func(c *record.Candidate) bool { return c != current })
		h.deletes = slices.Delete(h.deletes, drop, drop+1)
	}
	if r.Time > h.lastEnd() {
		if h.current.since != 0 || c.Object.Terminating {
			h.current.repeats++
		}
		if r.State.Forced {
			h.current.forced++
		}
		h.current.begin(r.Time)
		h.current.witnessed = h.current.witnessed || !c.Object.Terminating
	}
	if c.Object.Terminating {
		return "deleted-again"
	}
	return "deleted"
}

func (term *termination) begin(t record.Time) {
	if term.since == 0 || t < term.since {
		term.since = t
	}
}

// noteState takes in the namespace as it was at time t.
func (term *termination) noteState(t record.Time, state *record.Namespace) {
	// The object's own timestamp has whole seconds, so it only overrules a time that is clearly later,
	// and never that of the delete itself.
	if state.Since != 0 && !term.witnessed && (term.since == 0 || state.Since < term.since-2*record.Second) {
		term.begin(min(state.Since, t))
	}
	if term.since != 0 {
		term.lastSeen = max(term.lastSeen, t)
		term.evidence.noteState(t, state)
	}
}

// endTermination notes that the namespace has gone. The exact time is not always known: it was
// still there at lastedUntil, and had gone by overBy.
func (f *Facts) endTermination(h *namespaceHistory, name string, r *record.Request, lastedUntil, overBy record.Time) {
	f.observeStep(h, name, "gone", r, lastedUntil)
	i, _ := slices.BinarySearch(h.ends, overBy)
	h.ends = slices.Insert(h.ends, i, overBy)
	h.ends = h.ends[max(len(h.ends)-maxDeletes, 0):]
	if h.current.since > overBy {
		return // This was the end of an earlier namespace of the same name.
	}
	// A delete that arrived before this end, but happened after it, has begun the next termination.
	h.current = termination{}
	for _, c := range h.deletes {
		if c.Request.Time > h.lastEnd() {
			h.current.begin(c.Request.Time)
			h.current.lastSeen = c.Request.Time
		}
	}
}

// observeStep hands on one step of a termination. The request is nil if none is behind the step.
func (f *Facts) observeStep(h *namespaceHistory, name, step string, r *record.Request, t record.Time) {
	term := &h.current
	n := &Namespace{Name: name, Step: step, Since: t, Blocker: term.evidence.blocker(), Repeats: term.repeats, Forced: term.forced}
	if term.since != 0 && term.since < t {
		n.Since = term.since
	}
	if term.confirmed != 0 {
		n.ConfirmedFor = (term.confirmed - term.since).Duration()
	}
	if step == "found" || r == nil {
		r = nobodysRequest(name)
	}
	o := &Observation{Source: Namespaces, Request: r, Time: t, Resource: "namespaces", Object: &record.Object{Name: name}, Details: &Details{Namespace: n}}
	o.StillHeld = h.isHeldAt(t) && step != "gone"
	if first, _ := h.firstDelete(t); first != nil {
		o.Related, n.DeletedBy = first.Request.ID, first.Request.Actor.Name()
	}
	f.observe(o)
}

// applyNamespaceList takes in the live cluster's list of terminating namespaces. One that a whole
// list lacks has gone.
func (f *Facts) applyNamespaceList(e *record.Entry) {
	listed := map[string]bool{}
	for i := range e.Terminating {
		state := &e.Terminating[i]
		listed[state.Name] = true
		h := f.namespaceHistory(state.Name)
		if e.Arrived <= h.lastEnd()+record.ClockSkew {
			continue
		}
		step := "progress"
		if h.current.since == 0 {
			step = "found"
		}
		h.current.witnessed = false // The cluster's own timestamp overrules ours.
		h.current.noteState(e.Arrived, state)
		h.current.begin(e.Arrived)
		h.current.confirmed = e.Arrived
		f.observeStep(h, state.Name, step, nil, e.Arrived)
	}
	for _, t := range f.Terminating() {
		if h := f.namespaces[t.Name]; !listed[t.Name] && !e.Partial && h.current.since+record.ClockSkew < e.Arrived {
			f.endTermination(h, t.Name, nil, min(h.current.lastSeen, e.Arrived), e.Arrived)
		}
	}
}

// isHeldAt reports whether a time falls in a termination that is still under way.
func (h *namespaceHistory) isHeldAt(t record.Time) bool {
	return h.current.since != 0 && t > h.lastEnd()
}
