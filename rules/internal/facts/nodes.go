package facts

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// orphanDelay covers the pod garbage collector's 40 s quarantine and its 20 s period, with room
// for a long queue.
const orphanDelay = 5 * record.Minute

// nodeEffectDelay is how soon a pod's deletion must follow a request on its node for the link to be final.
const nodeEffectDelay = 2 * record.Minute

// nodeRemoval explains the pod garbage collector: the pod's node was deleted, or put out of service.
func (f *Facts) nodeRemoval(r *record.Request, pod *record.Object) link {
	isNode := func(c *candidate) bool { return c.Request.Resource == "nodes" }
	if !pod.Described {
		c, _ := latestOfOneUser(f.causes.nodes.at("delete"), r, orphanDelay, isNode)
		return link{root: c}
	}
	if c := latest(f.causes.owners.at("", pod.Node), r, isNode); c != nil {
		return link{root: c, final: c.precedes(r, nodeEffectDelay)}
	}
	if c, _ := latestOfOneUser(f.causes.byNamespace.at(""), r, orphanDelay, isNode); c != nil {
		return link{root: c}
	}
	if pod.Finished {
		return link{}
	}
	return f.nodeTaint(r, pod)
}

// nodeTaint explains taint eviction: the write that put the latest NoExecute taint on the pod's node.
func (f *Facts) nodeTaint(r *record.Request, pod *record.Object) link {
	writes := slices.Concat(f.causes.nodes.at("write", ""), f.causes.nodes.at("write", kube.NodeController))
	slices.SortStableFunc(writes, func(a, b *candidate) int { return cmp.Compare(a.Request.Start, b.Request.Start) })
	if pod.Described {
		writes = f.causes.changes.at("", pod.Node)
	}
	// Each write repeats the taints that were there, so the one who added a taint is the first to show it.
	type addition struct {
		taint string
		by    *candidate
	}
	var present []addition
	for _, c := range writes {
		if c.Taints == nil || !c.precedes(r, causeMemory) {
			continue
		}
		present = slices.DeleteFunc(present, func(a addition) bool {
			// A node that recovers at this very moment was still tainted when the pod's time ran out.
			return a.by.Object.Name == c.Object.Name && c.Request.Start < r.Start && !slices.Contains(*c.Taints, a.taint)
		})
		for _, taint := range *c.Taints {
			known := slices.ContainsFunc(present, func(a addition) bool { return a.taint == taint && a.by.Object.Name == c.Object.Name })
			if !known {
				present = append(present, addition{taint, c})
			}
		}
	}
	// The node controller adds only its own; any other that it shows was there before.
	present = slices.DeleteFunc(present, func(a addition) bool {
		return a.by.Request.Actor.Controller == kube.NodeController && nodeCondition(a.taint) == ""
	})
	if len(present) == 0 {
		return unseenTaint(writes, r)
	}
	last := present[len(present)-1]
	if !pod.Described && slices.ContainsFunc(present, func(a addition) bool { return a.by.Request.Actor.User != last.by.Request.Actor.User }) {
		return link{}
	}
	l := link{root: last.by, final: pod.Described && last.by.precedes(r, nodeEffectDelay)}
	if condition := nodeCondition(last.taint); condition != "" && last.by.Request.Actor.Controller == kube.NodeController {
		l.text = "node " + last.by.Object.Name + " became " + condition
	} else {
		l.text = last.by.Request.Actor.Name() + " tainted node " + last.by.Object.Name + " with " + last.taint + ":NoExecute"
	}
	return l
}

// unseenTaint guesses from writes whose bodies the log does not hold. A client's taint evicts at
// once; the node controller's, when the pods' tolerations run out.
func unseenTaint(writes []*candidate, r *record.Request) link {
	byController := func(c *candidate) bool { return c.Request.Actor.Controller == kube.NodeController }
	client, ambiguous := latestOfOneUser(writes, r, guessWithin, func(c *candidate) bool { return c.Taints == nil && !byController(c) })
	const usualToleration = 5 * record.Minute
	timedOut, _ := latestOfOneUser(writes, r, usualToleration+guessWithin, func(c *candidate) bool {
		return c.Taints == nil && byController(c) && r.Time-c.Request.Start >= usualToleration-clockSkew
	})
	if client == nil && timedOut == nil {
		timedOut, _ = latestOfOneUser(writes, r, causeMemory, func(c *candidate) bool { return c.Taints == nil && byController(c) })
	}
	switch {
	case ambiguous, client != nil && timedOut != nil:
	case client != nil:
		return link{root: client, text: client.Request.Actor.Name() + " changed node " + client.Object.Name}
	case timedOut != nil:
		return link{root: timedOut, text: "the node controller marked node " + timedOut.Object.Name}
	}
	return link{}
}

func nodeCondition(taint string) string {
	if taint == "node.kubernetes.io/unreachable" || taint == "node.kubernetes.io/not-ready" {
		return strings.ReplaceAll(strings.TrimPrefix(taint, "node.kubernetes.io/"), "-", " ")
	}
	return ""
}
