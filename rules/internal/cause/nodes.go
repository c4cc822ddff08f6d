package cause

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// This file has the finders for pods that went because of their nodes.

// usualToleration is how long a pod stays on a node that has failed, unless its spec says otherwise.
const usualToleration = 5 * record.Minute

// findRemovedNode explains the pod garbage collector: the pod's node was deleted, or put out of service.
// That controller waits 40 s, and then acts at its next round, of which it has one every 20 s.
func (r *Resolver) findRemovedNode(s *search) {
	isNode := func(c *record.Candidate) bool { return c.Request.Resource == "nodes" }
	if !s.object.Described {
		s.offerAll(before(r.candidates.nodes.at("delete"), s.Request, usualToleration, isNode), nodeJustChanged)
		return
	}
	if c := latest(r.candidates.owners.at("", s.object.Node), s.Request, isNode); c != nil {
		s.links = append(s.links, link{from: c, evidence: onNode, final: c.Precedes(s.Request, ShortWork)})
		return
	}
	// A collection of nodes, whose list the log does not hold.
	if !s.offerAll(before(r.candidates.byNamespace.at(""), s.Request, usualToleration, isNode), nodeJustChanged) && !s.object.Finished {
		r.findTaint(s)
	}
}

// findTaint explains taint eviction: the write that put the latest NoExecute taint on the pod's node.
// Without the pod's body, any node may have been its own.
func (r *Resolver) findTaint(s *search) {
	if refusal := r.around.ShutOutAt(s.object.Node); refusal != nil && refusal.Time < s.Time && s.offer(r.changeOfAWSAuth(refusal), shutOut) {
		return // The node did not fail by itself.
	}
	evidence, writes := onNode, r.candidates.changes.at("", s.object.Node)
	if !s.object.Described {
		evidence, writes = nodeJustChanged, slices.Concat(r.candidates.nodes.at("write", ""), r.candidates.nodes.at("write", kube.NodeController))
		slices.SortStableFunc(writes, func(a, b *record.Candidate) int { return cmp.Compare(a.Request.Start, b.Request.Start) })
	}
	taints := taintsPresent(writes, s.Request)
	if len(taints) == 0 {
		findUnseenTaint(s, writes)
		return
	}
	if s.object.Described {
		taints = taints[len(taints)-1:]
	}
	for _, t := range taints {
		l := link{from: t.by, evidence: evidence, deed: record.Tainted, detail: t.key, final: s.object.Described && t.by.Precedes(s.Request, ShortWork)}
		if byNodeController(t.by) {
			l.deed, l.detail = record.Failed, nodeCondition(t.key)
		}
		s.links = append(s.links, l)
	}
}

type taint struct {
	key string
	by  *record.Candidate
}

// taintsPresent gives the taints that some writes had left on their nodes by the time of an effect, oldest
// first. Each write repeats the taints that were there, so the one who added a taint is the first to show it.
func taintsPresent(writes []*record.Candidate, effect *record.Request) (present []taint) {
	for _, c := range writes {
		if c.Taints == nil || !c.Precedes(effect, Memory) {
			continue
		}
		present = slices.DeleteFunc(present, func(t taint) bool {
			// A node that recovers at this very moment was still tainted when the pod's time ran out.
			return t.by.Object.Name == c.Object.Name && c.Request.Start < effect.Start && !slices.Contains(*c.Taints, t.key)
		})
		for _, key := range *c.Taints {
			if !slices.ContainsFunc(present, func(t taint) bool { return t.key == key && t.by.Object.Name == c.Object.Name }) {
				present = append(present, taint{key, c})
			}
		}
	}
	// The node controller adds only its own; any other that it shows was there before.
	return slices.DeleteFunc(present, func(t taint) bool { return byNodeController(t.by) && nodeCondition(t.key) == "" })
}

// findUnseenTaint guesses from writes whose bodies the log does not hold. A client's taint evicts at
// once; the node controller's, when the pods' tolerations run out.
func findUnseenTaint(s *search, writes []*record.Candidate) {
	writes = filter(writes, func(c *record.Candidate) bool { return c.Taints == nil })
	s.offerAll(before(writes, s.Request, aMinute, func(c *record.Candidate) bool { return !byNodeController(c) }), nodeJustChanged)
	marks := before(writes, s.Request, usualToleration+aMinute, func(c *record.Candidate) bool {
		return byNodeController(c) && s.Time-c.Request.Start >= usualToleration-record.ClockSkew
	})
	if len(s.links)+len(marks) == 0 {
		marks = before(writes, s.Request, Memory, byNodeController)
	}
	for _, c := range marks {
		s.links = append(s.links, link{from: c, evidence: nodeJustChanged, deed: record.Failed})
	}
}

func byNodeController(c *record.Candidate) bool {
	return c.Request.Actor.Controller == kube.NodeController
}

func nodeCondition(taint string) string {
	if taint == "node.kubernetes.io/unreachable" || taint == "node.kubernetes.io/not-ready" {
		return strings.ReplaceAll(strings.TrimPrefix(taint, "node.kubernetes.io/"), "-", " ")
	}
	return ""
}
