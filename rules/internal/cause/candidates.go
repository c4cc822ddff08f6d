package cause

import (
	"slices"

	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/topic"
)

const (
	// These bound how many keys a table has, if it is keyed by name or by namespace.
	maxNames      = 32_768
	maxPodNames   = 8192
	maxNamespaces = 4096
	// These bound how many candidates of one resource a key has. They go by resource because a Helm
	// chart gives one name to objects of many kinds.
	maxPerName      = 4
	maxPerNamespace = 32
	// maxPerKey bounds a key's candidates of all resources together.
	maxPerKey = 128

	definitionsResource = "customresourcedefinitions"
)

// candidates is a table of candidates. Each key has a list, in the order in which the requests began.
type candidates struct {
	recent.Lists[*record.Candidate]
}

func (t *candidates) at(parts ...string) []*record.Candidate { return t.Get(record.Hash(0, parts...)) }

// add puts a candidate under the key that parts make, and returns how many evictions that caused. A full
// list drops a request whose principal has a later one there if it can, so that a flood hides no rival.
func (t *candidates) add(c *record.Candidate, maxPerResource, maxKeys int, parts ...string) (dropped int) {
	key := record.Hash(0, parts...)
	list := t.Get(key)
	i := len(list)
	for i > 0 && list[i-1].Request.Start > c.Request.Start {
		i--
	}
	list = slices.Concat(list[:i], []*record.Candidate{c}, list[i:])

	isAlike := func(other *record.Candidate) bool { return other.Request.Resource == c.Request.Resource }
	if len(list) > maxPerKey {
		list, dropped = list[1:], 1
	} else if len(list) > maxPerResource {
		if alike := filter(list, isAlike); len(alike) > maxPerResource {
			spare := firstRepeated(alike)
			if spare == nil {
				spare, dropped = alike[0], 1
			}
			list = slices.DeleteFunc(list, func(other *record.Candidate) bool { return other == spare })
		}
	}
	return dropped + t.Put(key, list, maxKeys)
}

// firstRepeated gives the first candidate whose principal has a later one in the list, or nil.
func firstRepeated(list []*record.Candidate) *record.Candidate {
	for i, c := range list {
		if slices.ContainsFunc(list[i+1:], func(later *record.Candidate) bool { return later.Request.Actor.Is(c.Request.Actor) }) {
			return c
		}
	}
	return nil
}

func filter(list []*record.Candidate, fits func(*record.Candidate) bool) (found []*record.Candidate) {
	for _, c := range list {
		if fits(c) {
			found = append(found, c)
		}
	}
	return found
}

// before gives the candidates that fit and came at most some time before an effect.
func before(list []*record.Candidate, effect *record.Request, within record.Time, fits func(*record.Candidate) bool) []*record.Candidate {
	return filter(list, func(c *record.Candidate) bool { return c.Precedes(effect, within) && fits(c) })
}

// latest gives the last candidate before the effect that fits. It is for requests on one name, of which
// the earlier ones were about earlier objects or earlier states.
func latest(list []*record.Candidate, effect *record.Request, fits func(*record.Candidate) bool) *record.Candidate {
	for _, c := range slices.Backward(list) {
		if c.Precedes(effect, Memory) && fits(c) {
			return c
		}
	}
	return nil
}

func anything(*record.Candidate) bool { return true }

// candidateTables has one table for each way in which Kubernetes' controllers are followed back.
type candidateTables struct {
	// pods and owners hold deletions, by namespace and name. Pods have a table of their own so that
	// a flood of them pushes out no owner.
	pods, owners candidates
	// changes holds writes to workloads and nodes, by namespace and name.
	changes candidates
	// byNamespace holds the deletions that can explain one that shares no name with them.
	byNamespace candidates
	// nodes holds deletions of nodes under "delete", and writes under "write" and the controller.
	nodes candidates
	// relabelled holds changes to nodes' labels, by node.
	relabelled candidates
	// collected holds the garbage collector's deletions by their time, and deleted everyone else's.
	collected, deleted moments
	// definitionsSeen holds when the apiserver last wrote each definition that is being deleted.
	definitionsSeen recent.Map[string, record.Time]
}

func (t *candidateTables) expire(now int64) {
	for _, table := range []*candidates{&t.pods, &t.owners, &t.changes, &t.byNamespace, &t.nodes, &t.relabelled} {
		table.Age(now, int64(Memory))
	}
	t.collected.Age(now, int64(momentMemory))
	t.deleted.Age(now, int64(momentMemory))
	t.definitionsSeen.Age(now, int64(Memory))
}

// requestsIn is the topic of the candidates in a namespace, or of those of the whole cluster.
func requestsIn(namespace string) topic.Topic { return topic.Of("requests", namespace) }

// rememberCandidate reports whether the request may explain a cascade that waits.
func (r *Resolver) rememberCandidate(rec *record.Record, request *record.Request) bool {
	t := &r.candidates
	announce := func() { r.around.News.Announce(requestsIn(rec.Scope()), rec.Start-record.ClockSkew) }
	switch w := rec.Write; {
	case w != nil && w.ChangesLabels:
		r.overflow(t.relabelled.add(&record.Candidate{Request: request, Object: &record.Object{Name: rec.Name}}, maxPerName, maxNames, rec.Name))
		announce()
	case w != nil && rec.Resource == definitionsResource && rec.Actor.Controller != "":
		seen, _ := t.definitionsSeen.Get(rec.Name)
		r.around.Evict("causes", t.definitionsSeen.Put(rec.Name, max(seen, rec.Time), maxNamespaces))
	}

	switch {
	case rec.Kind == record.Change:
		c := &record.Candidate{Request: request, Object: &record.Object{Name: rec.Name}}
		if rec.TaintsKnown {
			c.Taints = new(rec.Taints)
		}
		r.around.Evict("causes", t.changes.add(c, 2*maxPerName, maxNames, rec.Namespace, rec.Name))
		if rec.Resource == "nodes" {
			r.overflow(t.nodes.add(c, maxPerNamespace, maxNamespaces, "write", rec.Actor.Controller))
		}
		announce()
		return rec.Resource == "nodes"
	case rec.Kind != record.Deletion || rec.Orphans:
		return false
	case len(rec.Objects) == 0:
		if !rec.IsSweep() {
			r.overflow(t.byNamespace.add(&record.Candidate{Request: request, Object: record.NoObject}, maxPerNamespace, maxNamespaces, rec.Scope()))
			announce()
		}
		return true
	}
	for i := range rec.Objects {
		c := &record.Candidate{Request: request, Object: rec.KeepObject(i)}
		if i == 0 {
			r.rememberMoment(c)
		}
		r.rememberDeleted(c)
	}
	if rec.Resource == "pods" {
		return false
	}
	announce()
	return true
}

func (r *Resolver) rememberDeleted(c *record.Candidate) {
	t, request, name := &r.candidates, c.Request, c.Object.Name
	switch {
	case request.Resource == "pods":
		t.pods.add(c, 2, maxPodNames, request.Namespace, name) // Few pods own anything, so losing one is no eviction.
		return
	case c.Object.Terminating:
		return // Whoever deleted it first is the cause.
	case request.Resource == "nodes":
		r.overflow(t.nodes.add(c, maxPerNamespace, maxNamespaces, "delete"))
	case kube.Custom(request.Group) || request.Resource == definitionsResource || len(name) > longName:
		r.overflow(t.byNamespace.add(c, maxPerNamespace, maxNamespaces, request.Scope()))
	}
	r.overflow(t.owners.add(c, maxPerName, maxNames, request.Scope(), name))
}

// NotePodStopped takes in that a node has stopped a pod, and reports whether a request had deleted that pod by name.
func (r *Resolver) NotePodStopped(namespace, name string, at record.Time) bool {
	deletion := latest(r.candidates.pods.at(namespace, name), &record.Request{Time: at}, anything)
	if deletion != nil {
		r.candidates.deleted.add(namespace, at, deletion) // What the pod owned goes only now.
	}
	return deletion != nil
}
