package facts

import (
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/harm"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const maxFailedPods = 8192

// joinDeletion hands on each object of a deletion with its chain, and the request to history. It
// reports false, and hands on nothing, if a better cause may still arrive.
func (f *Facts) joinDeletion(r incoming, lastTry bool) (done bool) {
	first := record.NoObject
	if len(r.Objects) > 0 {
		first = r.KeepObject(0)
	}
	lacksPhase := r.Actor.Controller == kube.PodGarbageCollector && !first.Described
	if lacksPhase && !lastTry {
		return false
	}
	answer := f.resolver.Resolve(r.Request, first)
	// Only a cascade is worth waiting for. A finished pod harms nobody, and a provisioner's delete
	// raises the same alert whatever its cause.
	if kube.Cascades(r.Actor.Controller) && !first.Finished && !answer.Final && !lastTry {
		return false
	}
	if lacksPhase && (answer.Chain.Origin() == nil || f.logShowsFailedPods) {
		// This controller marks a running pod as failed before it deletes it, so an unmarked pod had finished.
		_, marked := f.failedPods.Get(record.Hash(0, r.Namespace, first.Name))
		first = new(*first) // A table of causes may point to the original.
		first.Finished = !marked
	}
	if r.IsSweep() && len(r.Objects) == 0 && f.sweptBefore(r.Record) {
		return true
	}

	all := append(f.ofRequest[:0], f.newDeletion(r.Request, first, answer))
	for i := 1; i < len(r.Objects); i++ {
		object := r.KeepObject(i)
		if r.Actor.IsProgram() { // Anyone else's objects share one cause.
			answer = f.resolver.Resolve(r.Request, object)
		}
		all = append(all, f.newDeletion(r.Request, object, answer))
	}
	for _, p := range all {
		p.observation.Guardable = f.isGuardable(r.Record, p.observation)
		f.observeDeletion(p)
	}
	f.writeHistory(all)
	clear(all)
	f.ofRequest = all
	f.inferContents(r)
	return true
}

// observeInferred hands on an object that a deletecollection must have removed, although the log does not list it.
func (f *Facts) observeInferred(collection *record.Request, object *record.Object) {
	f.inventory.NoteDeleted(collection, object)
	p := f.newDeletion(collection, object, f.resolver.Resolve(collection, object))
	p.observation.Inferred = true
	f.observeDeletion(p)
}

// newDeletion gives the observation of one deleted object, with what may still correct it.
func (f *Facts) newDeletion(r *record.Request, object *record.Object, answer cause.Answer) *provisional {
	o := &Observation{Source: Deletions, Request: r, Time: r.Time, Resource: r.Resource, Object: object, Details: NoDetails}
	if h := f.namespaces[r.Name]; r.Resource == "namespaces" && h != nil {
		o.StillHeld = h.isHeldAt(r.Time)
	}
	p := &provisional{observation: o, arrived: f.now}
	if f.tooOld(o.Time) {
		p.waited = harm.FullWait
	}
	f.conclude(p, o, answer)
	o.Routine = f.learnFromDeletion(o)
	o.Provisional = len(p.topics) > 0 && !f.tooOld(o.Time)
	return p
}

// conclude fills in all that later evidence may correct. The first look at a deletion and each later one come through here.
func (f *Facts) conclude(p *provisional, o *Observation, answer cause.Answer) {
	o.Chain, o.Cause = f.common.chainAndCause(answer.Chain, o.Request, o.Object.Name)
	o.Cascade = kube.Cascades(o.Request.Actor.Controller) || o.Cause != nil && o.Resource == "persistentvolumes"
	verdict := f.judge.Deletion(o.Request, o.Object, o.Chain, p.waited)
	o.Harm, p.waitsFor = f.common.harm(verdict.Harm), verdict.WaitsFor
	verdict.Topics.Add(answer.Topics...)
	p.topics = f.common.topics(verdict.Topics)

	// News about any other deletion is only ever a batch that came late.
	p.until = max(p.until, p.arrived+cause.ShortWork)
	if answer.Open || o.Harm.Harmless != "" && !o.Object.Finished || o.Resource == "nodes" || p.waitsFor != harm.NoWait {
		p.until = p.arrived + cause.Memory
	}
	f.provisional.expect(p)
}

// observeDeletion hands on one deleted object, and keeps what later records will need of it.
func (f *Facts) observeDeletion(p *provisional) {
	o := p.observation
	f.observe(o)
	f.resolver.NoteChain(o.Request, o.Object.Name, o.Chain)
	f.hold(o)
	if o.Provisional {
		f.provisional.add(p)
	}
}
