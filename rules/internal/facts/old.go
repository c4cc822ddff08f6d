package facts

import (
	"cmp"

	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// The daemon raises no alert for an event that is over a day old. Such an event is still joined to its
// cause, goes to history, and teaches routine.

// tooOld reports whether something that happened at time t should notify nobody.
func (f *Facts) tooOld(t record.Time) bool { return t < f.notifyFrom }

// observe hands on an observation. Every join goes through here.
func (f *Facts) observe(o *Observation) {
	o.Harm = cmp.Or(o.Harm, record.NotJudged)
	old := f.tooOld(o.Time)
	if o.Source == Namespaces {
		f.trackOldTermination(o, old)
	}
	if old {
		f.out.ObserveOld(o)
	} else {
		f.out.Observe(o)
	}
}

// trackOldTermination makes sure that the rules hear of a namespace that is still terminating, if they
// were not told that it had begun. Its first step that is not too old becomes "found".
func (f *Facts) trackOldTermination(o *Observation, old bool) {
	n := o.Namespace
	untold, _ := f.untoldTerminations.Get(n.Name)
	begins := n.Step == "deleted" || n.Step == "found"
	switch {
	case old && begins:
		f.out.Evict("namespaces", f.untoldTerminations.Put(n.Name, true, maxNamespaces))
	case !untold:
	case n.Step == "gone", !old && begins:
		f.untoldTerminations.Delete(n.Name)
	case !old && n.Step == "progress":
		f.untoldTerminations.Delete(n.Name)
		n.Step, o.Request = "found", nobodysRequest(n.Name)
	}
}

// nobodysRequest stands in for the request of a step that no request is behind.
func nobodysRequest(namespace string) *record.Request {
	return &record.Request{Actor: record.Nobody, Operation: &record.Operation{Resource: "namespaces"}, Namespace: namespace, Name: namespace}
}
