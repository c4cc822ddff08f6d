package facts

import (
	"slices"
	"strconv"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	maxChain = 8
	// collectorDelay is how soon the garbage collector must follow a request for a link by name to be
	// final. An older request may be about an earlier object of that name.
	collectorDelay = 10 * record.Second
)

// link is the answer to "why was this deleted?".
type link struct {
	root    *candidate // nil if no cause was found
	certain bool
	// final means that no request still on its way could be a better answer.
	final bool
	text  string // how to tell the cause, if "X deleted Y" would not do
	// claim is set if a volume's claim went because its pod did. If the claim was made to last only as
	// long as that pod, ephemeral is set too.
	claim, ephemeral bool
}

// explain follows a controller's delete back to the request that set it off.
//
// For example, the garbage collector deletes pod web-5d9c-x7k2p. Its owner is ReplicaSet web-5d9c,
// which the garbage collector deleted too, so explain goes on from there. That one's owner is
// Deployment web, which ann deleted. Her request is the root.
func (f *Facts) explain(r *record.Request, o *record.Object, depth int) link {
	var l link
	switch controller := r.Actor.Controller; {
	case depth > maxChain:
	case controller == kube.NamespaceController:
		return f.namespaceCause(r)
	case controller == kube.PodGarbageCollector:
		return f.nodeRemoval(r, o)
	case controller == kube.NodeController:
		return f.nodeTaint(r, o)
	case kube.ScalesPods(controller):
		return f.workloadChange(r, o)
	case controller == kube.GarbageCollector:
		l = f.deletedOwner(r, o)
	case r.Resource == "persistentvolumes" && o.Owner != nil:
		l = f.referencedOwner(r, o.Owner)
	}
	if l.root == nil {
		return l
	}
	// A StatefulSet that is scaled down can take its pods' claims along.
	scaled := l.claim && !l.ephemeral && kube.ScalesPods(l.root.Request.Actor.Controller)
	if !scaled && !kube.Cascades(l.root.Request.Actor.Controller) {
		return l
	}
	up := f.explain(l.root.Request, l.root.Object, depth+1)
	if up.root == nil && (scaled || l.ephemeral) {
		return l
	}
	up.final, up.ephemeral = up.final && l.final, up.ephemeral || l.ephemeral
	// Whichever links led here, a namespace's deletion is sure to remove what is in it.
	up.certain = up.certain && (l.certain || up.root.Request.Resource == "namespaces" && r.Namespace != "")
	return up
}

// cause tells the link's root, which must not be nil.
func (l link) cause() *Cause {
	r := l.root.Request
	c := &Cause{Request: r, Name: l.root.Object.Name, Certain: l.certain, Text: l.text}
	c.Housekeeping = l.ephemeral || !l.claim && r.Actor.Controller != "" && r.Actor.Controller != kube.Autoscaler &&
		r.Resource != "nodes" && r.Resource != "namespaces"
	switch {
	case c.Text != "":
	case r.Verb == "deletecollection":
		// One request is one cause, however many owners it took.
		c.Name, c.Text = "", r.Actor.Name()+" deleted a collection of "+r.Resource
	default:
		c.Text = r.Actor.Name() + " deleted " + text.Singular(Plural(r)) + " " + c.Name
	}
	c.Key = r.Resource + "/" + c.Name + "@" + strconv.FormatUint(r.ID>>32, 16)
	return c
}

// latest gives the last candidate before the effect that fits.
func latest(list []*candidate, effect *record.Request, fits func(*candidate) bool) *candidate {
	for _, c := range slices.Backward(list) {
		if c.precedes(effect, causeMemory) && fits(c) {
			return c
		}
	}
	return nil
}

// latestOfOneUser is like latest, for when only time and namespace tie a request to the effect. If
// the requests of several users fit, it names nobody.
func latestOfOneUser(list []*candidate, effect *record.Request, within record.Time, fits func(*candidate) bool) (found *candidate, ambiguous bool) {
	for _, c := range list {
		if !c.precedes(effect, within) || !fits(c) {
			continue
		}
		if found != nil && (found.Request.Actor.User != c.Request.Actor.User || found.Request.Actor.Impersonated != c.Request.Actor.Impersonated) {
			return nil, true
		}
		if found == nil || c.Request.Start >= found.Request.Start {
			found = c
		}
	}
	return found, false
}

// linkByName links an effect to a candidate that its name points to.
func linkByName(c *candidate, effect *record.Request) link {
	return link{root: c, final: c != nil && c.precedes(effect, collectorDelay)}
}
