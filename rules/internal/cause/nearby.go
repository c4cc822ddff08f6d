package cause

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
	// momentMemory covers the longest grace, for which a deletion may wait.
	momentMemory = 6 * record.Minute
	// A second keeps its first deletions in a namespace, and beyond those one for each other principal.
	maxPerSecond, maxPrincipalsPerSecond = 8, 32
	maxMomentCount                       = 8192
)

// moment is a deletion at the time when its object went.
type moment struct {
	Time     record.Time
	Deletion *record.Candidate
}

// moments holds the first few deletions of each second in each namespace, earliest first.
type moments struct{ recent.Lists[moment] }

func momentKey(namespace string, t record.Time) uint64 {
	return record.PeriodKey(t, record.Second, namespace)
}

func (m *moments) add(namespace string, t record.Time, c *record.Candidate) {
	list := m.Get(momentKey(namespace, t))
	i := len(list)
	for i > 0 && (list[i-1].Time > t || list[i-1].Time == t && list[i-1].Deletion.Request.ID > c.Request.ID) {
		i--
	}
	hasPrincipalOf := func(list []moment, c *record.Candidate) bool {
		return slices.ContainsFunc(list, func(m moment) bool { return m.Deletion.Request.Actor.Is(c.Request.Actor) })
	}
	if i >= maxPerSecond && hasPrincipalOf(list[:i], c) {
		return
	}
	list = slices.Concat(list[:i], []moment{{t, c}}, list[i:])
	for j := len(list) - 1; j >= maxPerSecond; j-- {
		if j >= maxPrincipalsPerSecond || hasPrincipalOf(list[:j], list[j].Deletion) {
			list = slices.Delete(list, j, j+1)
		}
	}
	m.Put(momentKey(namespace, t), list, maxMomentCount)
}

// between gives the deletions in a namespace from one time to another, both included.
func (m *moments) between(namespace string, from, to record.Time) (found []*record.Candidate) {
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
func (r *Resolver) rememberMoment(c *record.Candidate) {
	switch request := c.Request; {
	case kube.IsBookkeeping(request.Group, request.Plural()):
	case request.Actor.Controller == kube.GarbageCollector:
		r.candidates.collected.add(request.Namespace, request.Start, c)
	default:
		r.candidates.deleted.add(request.Namespace, request.Start, c)
	}
}

// hasNamedOwner reports whether a name or an owner reference explains one of the garbage collector's deletions.
func (r *Resolver) hasNamedOwner(c *record.Candidate) bool {
	has, known := r.hasOwner[c]
	if !known {
		s := search{Request: c.Request, object: c.Object}
		r.findNamedOwner(&s)
		has = len(s.links) > 0
		r.hasOwner[c] = has
	}
	return has
}

// collectedBetween reports whether the garbage collector took something between two times that nothing but time could explain.
func (r *Resolver) collectedBetween(namespace string, from, to record.Time) bool {
	return slices.ContainsFunc(r.candidates.collected.between(namespace, from, to), func(c *record.Candidate) bool {
		return c.Object.Owner == nil && !r.hasNamedOwner(c)
	})
}

// wasCollecting reports whether the garbage collector was at work on something unexplained just before a request.
func (r *Resolver) wasCollecting(namespace string, c *record.Candidate) bool {
	return r.collectedBetween(namespace, c.Request.Start-atOnce, c.Request.Start-1)
}

// findOwnerByTime offers the clients' deletions that the garbage collector followed promptly.
func (r *Resolver) findOwnerByTime(s *search) {
	// The collector starts at once, but takes its time over many pods or claims.
	within := soon
	if s.Resource == "pods" || s.Resource == claimsResource {
		within = aMinute
	}
	around := r.candidatesAround(s.Request)
	if len(s.links) > 0 {
		// These can only be rivals now, and a client is no rival of its own.
		around = filter(around, func(c *record.Candidate) bool { return !c.Request.Actor.Is(s.links[0].from.Request.Actor) })
	}
	found := before(around, s.Request, Memory, func(c *record.Candidate) bool {
		mayOwn := mayOwnAnything(c, s) || c.Request.Resource == definitionsResource || c.Object.Name == "" && kube.Makes(c.Request.Resource, s.Resource)
		return c.Request.Actor.Controller == "" && mayOwn && r.setOffCollector(c, s.Request, within)
	})
	if len(found) == 0 {
		return
	}
	first := slices.MinFunc(found, func(a, b *record.Candidate) int { return int(a.Request.Start - b.Request.Start) })
	if first.Request.Resource == definitionsResource || !r.wasCollecting(s.Namespace, first) {
		s.offerAll(found, collectorStarted)
	}
}

// setOffCollector reports whether the garbage collector started when a candidate's object went. Within is how long it may go on.
func (r *Resolver) setOffCollector(c *record.Candidate, effect *record.Request, within record.Time) bool {
	if c.Request.Resource == definitionsResource {
		// A definition's objects go with no events of their own, at any time until it has gone itself.
		lastSeen, _ := r.candidates.definitionsSeen.Get(c.Object.Name)
		return effect.Time-max(c.Request.Time, lastSeen) <= within
	}
	// An object with a finalizer goes with its controller's last write.
	for _, gone := range []record.Time{c.Request.Time, r.programs.lastWrite(c)} {
		if gone >= c.Request.Time && gone-record.ClockSkew <= effect.Time && effect.Time-gone <= within &&
			(effect.Start <= gone+atOnce || r.collectedBetween(effect.Namespace, c.Request.Start, gone+atOnce)) {
			return true
		}
	}
	return false
}

// findOwnerNearby offers the deletions that may have owned a small collected object, such as a runner's
// Secret that goes with its pod. Anything can own such an object. Workloads and data need better evidence.
func (r *Resolver) findOwnerNearby(s *search) {
	switch s.Resource {
	case "pods", "deployments", "statefulsets", "daemonsets", "replicasets", claimsResource, volumesResource, "namespaces":
		return
	}
	if s.object.Owner != nil {
		return
	}
	t, from := &r.candidates, s.Start-atOnce
	s.offerAll(filter(slices.Concat(t.deleted.between(s.Namespace, from, s.Start), t.collected.between(s.Namespace, from, s.Start)), func(c *record.Candidate) bool {
		switch {
		case c.Request.ID == s.ID:
			return false
		case c.Request.Actor.Controller == kube.GarbageCollector:
			return r.hasNamedOwner(c)
		}
		// Pods and Jobs come and go all day, so the collector is never idle where they own things.
		return c.Request.Resource == "pods" || c.Request.Resource == "jobs" || !r.wasCollectingAlone(s.Namespace, c)
	}), collectorStarted)
}

// wasCollectingAlone is wasCollecting, unless another client's deletion just before could have set that off.
func (r *Resolver) wasCollectingAlone(namespace string, c *record.Candidate) bool {
	start := c.Request.Start
	return r.wasCollecting(namespace, c) && len(r.candidates.deleted.between(namespace, start-2*atOnce, start-1)) == 0
}
