package facts

import (
	"slices"

	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	// These bound how many keys a table has, if it is keyed by name or by namespace.
	maxCauseNames      = 8192
	maxCauseNamespaces = 1024
	// These bound how many candidates of one resource a key has. They go by resource because a Helm
	// chart gives one name to objects of many kinds.
	maxPerName      = 4
	maxPerNamespace = 32
	// maxPerKey bounds a key's candidates of all resources together.
	maxPerKey = 128
	// clockSkew allows for the clocks of several apiservers.
	clockSkew = record.Second
)

// candidate is a request that may make a controller delete something.
type candidate struct {
	Request *record.Request
	Object  *record.Object // It is never nil.
	// Taints are the NoExecute taints that a write left on a node. It is nil if the log does not show them.
	Taints *[]string
}

// taintsIf gives a candidate's Taints.
func taintsIf(known bool, taints []string) *[]string {
	if !known {
		return nil
	}
	return new(taints)
}

// precedes reports whether the request came before an effect, by no more than within. It goes by
// when the request began, because its effects can be logged before it ends.
func (c *candidate) precedes(effect *record.Request, within record.Time) bool {
	return c.Request.ID != effect.ID && c.Request.Start <= effect.Time+clockSkew && effect.Time-c.Request.Time <= within
}

// candidates is a table of candidates. Each key has a list, in the order in which the requests began.
type candidates struct {
	recent.Lists[*candidate]
}

func (t *candidates) at(parts ...string) []*candidate {
	return t.Get(record.Hash(0, parts...))
}

// add puts a candidate under the key that parts make. It returns how many evictions that caused.
func (t *candidates) add(c *candidate, maxPerResource, maxKeys int, parts ...string) (dropped int) {
	key := record.Hash(0, parts...)
	list := t.Get(key)
	i := len(list)
	for i > 0 && list[i-1].Request.Start > c.Request.Start {
		i--
	}
	list = slices.Concat(list[:i], []*candidate{c}, list[i:])
	alike := func(other *candidate) bool { return other.Request.Resource == c.Request.Resource }
	if first := slices.IndexFunc(list, alike); count(list, alike) > maxPerResource {
		list = slices.Delete(list, first, first+1)
	} else if len(list) > maxPerKey {
		list, dropped = slices.Delete(list, 0, 1), 1
	}
	return dropped + t.Put(key, list, maxKeys)
}

func count(list []*candidate, fits func(*candidate) bool) (n int) {
	for _, c := range list {
		if fits(c) {
			n++
		}
	}
	return n
}

// causes holds the candidates, in one table for each way of looking them up.
type causes struct {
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
	// failedPods holds the running pods that the pod garbage collector marked as failed.
	failedPods recent.Map[uint64, bool]
	// logShowsFailedPods is set once the log has held such a mark. Until then, a missing mark proves nothing.
	logShowsFailedPods bool
	// sweeps holds the resources that the namespace controller has swept, for each deletion of a namespace.
	sweeps recent.Map[uint64, bool]
}

func (c *causes) expire(now int64) {
	for _, t := range []*candidates{&c.pods, &c.owners, &c.changes, &c.byNamespace, &c.nodes} {
		t.Age(now, int64(causeMemory))
	}
	c.relabelled.Age(now, int64(causeMemory))
	c.collected.Age(now, int64(momentMemory))
	c.deleted.Age(now, int64(momentMemory))
	c.definitionsSeen.Age(now, int64(causeMemory))
	c.failedPods.Age(now, int64(causeMemory))
	c.sweeps.Age(now, int64(causeMemory))
}

// rememberCause files a record as a candidate. It reports whether it may explain a cascade that waits.
func (f *Facts) rememberCause(r incoming) bool {
	t := &f.causes
	if r.Write != nil {
		t.rememberWrite(r)
	}
	switch {
	case r.Kind == record.Marked:
		t.logShowsFailedPods = true
		f.out.Evict("causes", t.failedPods.Put(record.Hash(0, r.Namespace, r.Name), true, maxCauseNames))
		return false
	case r.Kind == record.Change:
		c := &candidate{Request: r.Request, Object: &record.Object{Name: r.Name}, Taints: taintsIf(r.TaintsKnown, r.Taints)}
		f.out.Evict("causes", t.changes.add(c, 2*maxPerName, maxCauseNames, r.Namespace, r.Name))
		if r.Resource == "nodes" {
			t.nodes.add(c, maxPerNamespace, maxCauseNamespaces, "write", r.Actor.Controller)
		}
		return r.Resource == "nodes"
	case r.Kind != record.Deletion || r.Orphans || record.Outcome(r.Code) == alert.Denied || kube.OwnsNothing(r.Group):
		return false
	case len(r.Objects) == 0:
		f.rememberCollection(r)
		if !isSweep(r.Record) {
			f.out.Evict("causes", t.byNamespace.add(&candidate{Request: r.Request, Object: record.NoObject}, maxPerNamespace, maxCauseNamespaces, r.Scope()))
		}
		return true
	}
	for i := range r.Objects {
		o := r.object(i)
		c := &candidate{Request: r.Request, Object: o}
		if i == 0 {
			f.rememberMoment(c)
		}
		if r.Resource == "pods" {
			t.pods.add(c, 2, maxCauseNames, r.Namespace, o.Name) // Few pods own anything, so losing one is no eviction.
			continue
		}
		if o.Terminating {
			continue // Whoever deleted it first is the cause.
		}
		f.out.Evict("causes", t.owners.add(c, maxPerName, maxCauseNames, r.Scope(), o.Name))
		if r.Resource == "nodes" {
			t.nodes.add(c, maxPerNamespace, maxCauseNamespaces, "delete")
		} else if kube.Custom(r.Group) || r.Resource == "customresourcedefinitions" || len(o.Name) > longName {
			f.out.Evict("causes", t.byNamespace.add(c, maxPerNamespace, maxCauseNamespaces, r.Scope()))
		}
	}
	return r.Resource != "pods"
}

func (c *causes) rememberWrite(r incoming) {
	switch {
	case r.Write.ChangesLabels:
		c.relabelled.add(&candidate{Request: r.Request, Object: &record.Object{Name: r.Name}}, maxPerName, maxCauseNames, r.Name)
	case r.Resource == definitionsResource && r.Actor.Controller != "":
		seen, _ := c.definitionsSeen.Get(r.Name)
		c.definitionsSeen.Put(r.Name, max(seen, r.Time), maxCauseNamespaces)
	}
}
