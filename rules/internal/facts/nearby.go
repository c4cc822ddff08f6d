package facts

import (
	"slices"

	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Often nothing but time ties a collected object to its owner: the reply to a delete is a bare Status,
// or the log has no bodies. Time counts only if the garbage collector started as promptly as it really
// does, and was not already at work on something unexplained.
//
// For example, bob deletes a custom resource at 0 s, and the collector begins on some Deployments at
// 3.5 s. Had bob's object owned them, it would have begun within a second. So bob is not named.

const (
	// collectorStart is how soon the garbage collector starts after an owner has gone, with room to spare.
	collectorStart = 3 * record.Second / 2
	// momentMemory covers the longest grace, for which a deletion may wait.
	momentMemory   = 6 * record.Minute
	maxPerSecond   = 8
	maxMomentCount = 8192
)

// moment is a deletion at the time when its object went.
type moment struct {
	Time     record.Time
	Deletion *candidate
}

// moments holds the first few deletions of each second in each namespace, earliest first.
type moments struct{ recent.Lists[moment] }

func momentKey(namespace string, t record.Time) uint64 {
	return record.PeriodKey(t, record.Second, namespace)
}

func (m *moments) add(namespace string, t record.Time, c *candidate) {
	list := m.Get(momentKey(namespace, t))
	i := len(list)
	for i > 0 && (list[i-1].Time > t || list[i-1].Time == t && list[i-1].Deletion.Request.ID > c.Request.ID) {
		i--
	}
	if i < maxPerSecond {
		list = slices.Concat(list[:i], []moment{{t, c}}, list[i:])
		m.Put(momentKey(namespace, t), list[:min(len(list), maxPerSecond)], maxMomentCount)
	}
}

// between gives the deletions in a namespace from one time to another, both included.
func (m *moments) between(namespace string, from, to record.Time) (found []*candidate) {
	for second := from / record.Second; second <= to/record.Second; second++ {
		for _, moment := range m.Get(momentKey(namespace, second*record.Second)) {
			// Two namespaces may share a key, which has only a short hash of the name.
			if from <= moment.Time && moment.Time <= to && moment.Deletion.Request.Namespace == namespace {
				found = append(found, moment.Deletion)
			}
		}
	}
	return found
}

// rememberMoment notes when an object went.
func (f *Facts) rememberMoment(c *candidate) {
	r := c.Request
	if kube.IsBookkeeping(r.Group, Plural(r)) {
		return
	}
	if r.Actor.Controller == kube.GarbageCollector {
		f.causes.collected.add(r.Namespace, r.Start, c)
	} else {
		f.causes.deleted.add(r.Namespace, r.Start, c)
	}
}

// collectedBetween reports whether the garbage collector took something between two times that no
// name or owner reference explains.
func (f *Facts) collectedBetween(namespace string, from, to record.Time) bool {
	return slices.ContainsFunc(f.causes.collected.between(namespace, from, to), func(c *candidate) bool {
		return c.Object.Owner == nil && f.namedOwner(c.Request, c.Object).root == nil
	})
}

// wasCollecting reports whether the garbage collector was at work on something unexplained just before a request.
func (f *Facts) wasCollecting(namespace string, c *candidate) bool {
	return f.collectedBetween(namespace, c.Request.Start-collectorStart, c.Request.Start-1)
}

// ownerByTime finds the one client whose deletion the garbage collector followed promptly. Within is how
// long the collector may go on after it has started.
func (f *Facts) ownerByTime(r *record.Request, around []*candidate, within record.Time, mayOwn func(*candidate) bool) *candidate {
	var first *candidate
	found, _ := latestOfOneUser(around, r, causeMemory, func(c *candidate) bool {
		if c.Request.Actor.Controller != "" || !mayOwn(c) || !f.setOffCollector(c, r, within) {
			return false
		}
		if first == nil || c.Request.Start < first.Request.Start {
			first = c
		}
		return true
	})
	if found == nil || first.Request.Resource != definitionsResource && f.wasCollecting(r.Namespace, first) {
		return nil
	}
	return found
}

const definitionsResource = "customresourcedefinitions"

func (f *Facts) setOffCollector(c *candidate, effect *record.Request, within record.Time) bool {
	if c.Request.Resource == definitionsResource {
		// A definition's objects go with no events of their own, at any time until it has gone itself.
		lastSeen, _ := f.causes.definitionsSeen.Get(c.Object.Name)
		return effect.Time-max(c.Request.Time, lastSeen) <= within
	}
	// An object with a finalizer goes with its controller's last write.
	for _, gone := range []record.Time{c.Request.Time, f.operators.LastWrite(c.Request, c.Object.Name)} {
		if gone >= c.Request.Time && gone-clockSkew <= effect.Time && effect.Time-gone <= within &&
			(effect.Start <= gone+collectorStart || f.collectedBetween(effect.Namespace, c.Request.Start, gone+collectorStart)) {
			return true
		}
	}
	return false
}

// ownersNearby gives the deletions that may have owned a small collected object, such as a runner's
// Secret that goes with its pod. Anything can own such an object. Workloads and data need better evidence.
func (f *Facts) ownersNearby(r *record.Request, o *record.Object) []*candidate {
	switch r.Resource {
	case "pods", "deployments", "statefulsets", "daemonsets", "replicasets", claimsResource, "persistentvolumes", "namespaces":
		return nil
	}
	if o.Owner != nil {
		return nil
	}
	from := r.Start - collectorStart
	all := slices.Concat(f.causes.deleted.between(r.Namespace, from, r.Start), f.causes.collected.between(r.Namespace, from, r.Start))
	return slices.DeleteFunc(all, func(c *candidate) bool {
		byCollector := c.Request.Actor.Controller == kube.GarbageCollector
		if c.Request.ID == r.ID || byCollector && f.explain(c.Request, c.Object, 0).root == nil {
			return true
		}
		// Pods and Jobs come and go all day, so the collector is never idle where they own things.
		return c.Request.Resource != "pods" && c.Request.Resource != "jobs" && !byCollector && f.wasCollectingAlone(r.Namespace, c)
	})
}

// wasCollectingAlone is wasCollecting, unless another client's deletion just before could have set that off.
func (f *Facts) wasCollectingAlone(namespace string, c *candidate) bool {
	start := c.Request.Start
	return f.wasCollecting(namespace, c) && len(f.causes.deleted.between(namespace, start-2*collectorStart, start-1)) == 0
}
