package facts

import (
	"slices"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/operators"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// A cause ends at the first request that is not one of Kubernetes' own controllers'. The responsible
// party is found by going on from there, through programs, until a request has nothing behind it.
//
// For example, a CSI driver deletes a volume:
//
//	the volume's claim was deleted by the garbage collector      claims.go
//	whose cause is Argo CD's deletion of a StatefulSet           explain.go
//	whose trigger is alice's deletion of an Application          package operators
//
// Nothing is behind alice's request, so she is the party, and the chain has those three steps.

// partyOf finds who is responsible for a deletion whose cause is l. It gives nil if the caller is,
// and there is no more to say.
func (f *Facts) partyOf(r *record.Request, o *record.Object, l link, depth int) *record.Party {
	if depth > maxChain {
		return nil
	}
	if followsClaim(r, o) {
		if p := f.partyOfVolume(r, o, depth); p != nil {
			return p
		}
	}
	if r.Actor.Controller == daemonSetController {
		if node := f.relabelledNode(r, o, l.root); node != nil {
			return f.through(node, false, node.Request.Actor.Name()+" changed the labels of node "+node.Object.Name, depth)
		}
	}
	switch {
	case l.root != nil:
		return f.throughCause(l, depth)
	case kube.Cascades(r.Actor.Controller):
		return f.partyWithoutCause(r, o, depth)
	case operators.IsProgram(r.Actor):
		return f.partyOfProgram(r, o, depth)
	}
	return nil
}

func (f *Facts) throughCause(l link, depth int) *record.Party {
	p := f.through(l.root, l.certain, l.text, depth)
	root := l.root.Request
	if root.Actor.Controller == kube.NodeController && root.Resource == "nodes" && root.Verb != "delete" {
		p.Key, p.Fault = faultKey(string(record.NodesFailed)), record.NodesFailed
	}
	return p
}

// through gives the party of a deletion that a request led to. Clause tells that request, and may be
// empty if it is a plain deletion.
func (f *Facts) through(c *candidate, certain bool, clause string, depth int) *record.Party {
	var before *record.Party
	if r := c.Request; r.Verb != "update" && r.Verb != "patch" {
		before = f.partyOf(r, c.Object, f.explain(r, c.Object, 0), depth+1)
	}
	p := extend(before, c, certain, clause)
	if len(p.Steps) == 1 && p.Fault == "" && operators.IsProgram(c.Request.Actor) {
		p.Claimed = f.operators.ClaimedUser(c.Request, c.Object.Name)
	}
	return p
}

// extend adds a request to the chain that led to it, which is nil if its caller acted by itself.
func extend(before *record.Party, c *candidate, certain bool, clause string) *record.Party {
	r := c.Request
	p := record.Party{Key: r.Actor.User, Certain: true}
	if before != nil {
		p = *before
	}
	step := record.Step{Request: r, Name: c.Object.Name}
	if r.Verb == "deletecollection" && r.Actor.Controller == "" {
		step.Name = "" // One request is one step, however many objects it took.
	}
	p.Steps, p.Certain = append(slices.Clip(p.Steps), step), p.Certain && certain
	if len(p.Steps) == 1 {
		p.Text = clause
	}
	if p.Text == "" {
		p.Text = describeStep(step)
	}
	return &p
}

func describeStep(s record.Step) string {
	who, kind := s.Request.Actor.Name(), text.Singular(Plural(s.Request))
	switch {
	case s.Name == "":
		return who + " deleted a collection of " + s.Request.Resource
	case s.Request.Verb == "update" || s.Request.Verb == "patch":
		return who + " changed " + kind + " " + s.Name
	}
	return who + " deleted " + kind + " " + s.Name
}

// agreed gives the last of some parties if they are all the same one, and otherwise nil: where two
// people fit equally well, neither is named.
func agreed(parties []*record.Party) *record.Party {
	if len(parties) == 0 || slices.ContainsFunc(parties, func(p *record.Party) bool { return p.Key != parties[0].Key }) {
		return nil
	}
	return parties[len(parties)-1]
}

// maxRivals bounds how many equally good explanations are compared. They are the latest ones.
const maxRivals = 16

// partyOfProgram finds whose request a program was answering.
func (f *Facts) partyOfProgram(r *record.Request, o *record.Object, depth int) *record.Party {
	triggers, certain := f.operators.Triggers(r, o)
	return f.partyOfTriggers(r, o, triggers, certain, depth)
}

// partyOfTriggers is partyOfProgram for a caller that has looked up the triggers. There may be none.
func (f *Facts) partyOfTriggers(r *record.Request, o *record.Object, triggers []*operators.Trigger, certain bool, depth int) *record.Party {
	// Following many triggers up many levels would take too long, so only the first level compares them all.
	most := max(maxRivals>>(2*depth), 1)
	var parties []*record.Party
	for _, t := range triggers[max(len(triggers)-most, 0):] {
		parties = append(parties, f.through(&candidate{Request: t.Request, Object: &t.Object}, certain, "", depth))
	}
	if p := agreed(parties); p != nil {
		return p
	}
	if revision := f.operators.Revision(r, o); revision != "" {
		return &record.Party{Key: r.Actor.User, Certain: true, Revision: revision}
	}
	return nil
}

// partyWithoutCause is for a controller's deletion that no request explains.
func (f *Facts) partyWithoutCause(r *record.Request, o *record.Object, depth int) *record.Party {
	controller := r.Actor.Controller
	unseen := &record.Party{Key: faultKey(controller), Fault: record.CauseUnseen}
	switch controller {
	case kube.NamespaceController:
		unseen.Key += " in " + r.Namespace
	case kube.GarbageCollector:
		var parties []*record.Party
		for _, c := range f.ownersNearby(r, o) {
			parties = append(parties, f.through(c, false, "", depth))
		}
		if p := agreed(parties); p != nil {
			return p
		}
		if len(parties) == 0 {
			return &record.Party{Key: faultKey(string(record.CollectedWithoutCause)), Fault: record.CollectedWithoutCause}
		}
	}
	return unseen
}

// faultKey cannot be taken for a user's name in practice, since no authenticator gives one in brackets.
func faultKey(name string) string { return "(" + name + ")" }

const (
	daemonSetController = "daemon-set-controller"
	// relabelDelay is how soon the DaemonSet controller removes a pod from a node that no longer fits.
	relabelDelay = 10 * record.Second
)

// relabelledNode finds the change to a node's labels that made a DaemonSet leave it. If the DaemonSet
// itself was changed later than the node, this is a rollout.
func (f *Facts) relabelledNode(r *record.Request, pod *record.Object, rollout *candidate) *candidate {
	node, _ := latestOfOneUser(f.causes.relabelled.at(pod.Node), r, relabelDelay, anything)
	if node == nil || rollout != nil && rollout.Request.Start > node.Request.Start-record.Minute {
		return nil
	}
	return node
}
