package facts

import (
	"cmp"
	"slices"

	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

const (
	maxStoppedPods                              = 50_000
	maxCollectionsEach, maxCollectionNamespaces = 32, 1024
	// slowestStop is the longest that a pod may take to stop and still be put down to a deletecollection.
	slowestStop = 5 * record.Minute
)

// unlistedDeletions finds out which pods a deletecollection removed, where the log does not list them.
//
// When a pod has stopped, its node sends a last delete for it. If no request deleted that pod by
// name, it went with the collection. For example, an operator deletes all pods in a namespace and
// the request times out. Nodes then finish 12 pods there, so the alert can say "at least 12 pods".
type unlistedDeletions struct {
	collections recent.Lists[*record.Candidate] // by namespace
	// sweeps holds the first sweep of each other resource that listed nothing, by resource and namespace. See contents.go.
	sweeps  recent.Map[uint64, *record.Request]
	stopped []stoppedPod // in order of arrival
}

type stoppedPod = snapshot.StoppedPod

func (u *unlistedDeletions) waitIsOver(settled record.Time) bool {
	return len(u.stopped) > 0 && u.stopped[0].Arrived <= settled
}

// rememberCollection keeps a deletecollection of pods whose list the log does not hold.
func (f *Facts) rememberCollection(r incoming) {
	if r.Kind != record.Deletion || r.Resource != "pods" || len(r.Objects) > 0 || r.Outcome() == alert.Denied {
		return
	}
	key := record.Hash(0, r.Namespace)
	list := append(slices.Clone(f.unlisted.collections.Get(key)), &record.Candidate{Request: r.Request, Object: record.NoObject})
	slices.SortStableFunc(list, func(a, b *record.Candidate) int { return cmp.Compare(a.Request.Start, b.Request.Start) })
	f.out.Evict("causes", f.unlisted.collections.Put(key, list[max(len(list)-maxCollectionsEach, 0):], maxCollectionNamespaces))
}

// rememberStoppedPod keeps a pod until the grace is over, since the request that deleted it by name
// may still arrive.
func (f *Facts) rememberStoppedPod(r *record.Record) {
	if f.resolver.NotePodStopped(r.Namespace, r.Name, r.Time) {
		return
	}
	f.unlisted.stopped = append(f.unlisted.stopped, stoppedPod{Arrived: f.now, Time: r.Time, Namespace: r.Namespace, Name: r.Name})
	if len(f.unlisted.stopped) > maxStoppedPods {
		f.out.Evict("waiting", 1)
		f.joinStoppedPod()
	}
}

// joinStoppedPod takes the pod that has waited longest, and hands it on if one principal's collection removed it.
func (f *Facts) joinStoppedPod() {
	pod := f.unlisted.stopped[0]
	f.unlisted.stopped = f.unlisted.stopped[1:]

	var collection *record.Request
	for _, c := range f.unlisted.collections.Get(record.Hash(0, pod.Namespace)) {
		switch {
		case c.Request.Start > pod.Time || pod.Time-c.Request.Time > slowestStop:
		case collection != nil && !collection.Actor.Is(c.Request.Actor):
			return
		default:
			collection = c.Request
		}
	}
	if collection != nil && !f.resolver.NotePodStopped(pod.Namespace, pod.Name, pod.Time) && f.isNewID(record.Hash(collection.ID, pod.Name), collection.Start) {
		f.observeInferred(collection, &record.Object{Name: pod.Name})
	}
}
