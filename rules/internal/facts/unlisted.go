package facts

import (
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	maxStoppedPods = 50_000
	// slowestStop is the longest that a pod may take to stop and still be put down to a deletecollection.
	slowestStop = 5 * record.Minute
)

// unlistedDeletions finds out which pods a deletecollection removed, where the log does not list them.
//
// When a pod has stopped, its node sends a last delete for it. If no request deleted that pod by
// name, it went with the collection. For example, an operator deletes all pods in a namespace and
// the request times out. Nodes then finish 12 pods there, so the alert can say "at least 12 pods".
type unlistedDeletions struct {
	collections candidates   // by namespace
	stopped     []stoppedPod // in order of arrival
}

type stoppedPod struct {
	arrived, time   record.Time
	namespace, name string
}

func (u *unlistedDeletions) waitIsOver(settled record.Time) bool {
	return len(u.stopped) > 0 && u.stopped[0].arrived <= settled
}

func (f *Facts) rememberCollection(r incoming) {
	if r.Resource == "pods" {
		f.out.Evict("causes", f.unlisted.collections.add(&candidate{Request: r.Request, Object: record.NoObject}, maxPerNamespace, maxCauseNamespaces, r.Namespace))
	}
}

// rememberStoppedPod keeps a pod until the grace is over, since the request that deleted it by name
// may still arrive.
func (f *Facts) rememberStoppedPod(r *record.Record) {
	pod := stoppedPod{arrived: f.now, time: r.Time, namespace: r.Namespace, name: r.Name}
	if deletion := f.deletionOf(pod); deletion != nil {
		f.causes.deleted.add(pod.namespace, pod.time, deletion) // What the pod owned goes only now.
		return
	}
	f.unlisted.stopped = append(f.unlisted.stopped, pod)
	if len(f.unlisted.stopped) > maxStoppedPods {
		f.out.Evict("waiting", 1)
		f.joinStoppedPod()
	}
}

// deletionOf gives the request that deleted a pod by name, or nil.
func (f *Facts) deletionOf(pod stoppedPod) *candidate {
	return latest(f.causes.pods.at(pod.namespace, pod.name), &record.Request{Time: pod.time}, anything)
}

// joinStoppedPod takes the pod that has waited longest, and hands it on if a collection removed it.
func (f *Facts) joinStoppedPod() {
	pod := f.unlisted.stopped[0]
	f.unlisted.stopped = f.unlisted.stopped[1:]
	collection, _ := latestOfOneUser(f.unlisted.collections.at(pod.namespace), &record.Request{Time: pod.time}, slowestStop,
		func(c *candidate) bool { return c.Request.Start <= pod.time })
	if collection == nil || f.deletionOf(pod) != nil || !f.isNewID(record.Hash(collection.Request.ID, pod.name), collection.Request.Start) {
		return
	}
	link := f.explain(collection.Request, record.NoObject, 0)
	o := f.deletionObservation(collection.Request, record.NoObject, link)
	o.Object, o.Inferred = &record.Object{Name: pod.name}, true
	o.Routine = f.learnRoutine(o, 1)
	f.observeDeletion(o, link)
}
