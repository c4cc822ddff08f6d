package inventory

import (
	"cmp"
	"slices"
	"sort"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
	"github.com/kubewitness/kubewitness/rules/internal/topic"
)

// A new pod usually has a new name, so pods are followed by family: those whose names show that they replace each
// other. A deleted pod is replaced when its family is again as large as it was before, counting only pods that
// have a node. Each scheduling is matched with the latest deletion that is still open:
//
//	deleted a, deleted b, scheduled c, scheduled d    c replaces b, and d replaces a.
//	deleted a, scheduled c, deleted b, scheduled d    c replaces a, and d replaces b.
//	scheduled c, deleted a                            Nothing replaces a.
//
// So a rollout after an outage, which adds one pod and takes one, does not bring the lost ones back.

const (
	// keepPodEvents covers the longest grace and the wait for a replacement, with room for a retry.
	keepPodEvents = 20 * record.Minute
	// keepUnreplaced is how long an incident is followed.
	keepUnreplaced = record.Day + record.Hour
	maxPodEvents   = 300_000
	// repeatsWithin is how many events apart two deletions of one pod are still seen to be one.
	repeatsWithin = 128
)

func familyKey(namespace, pod string) uint64 { return record.Hash(0, namespace, kube.PodFamily(pod)) }

// FamilyOf is the topic of the pods that may replace one.
func FamilyOf(namespace, pod string) topic.Topic {
	return topic.OfKey("family", familyKey(namespace, pod))
}

// NeedsReplacing reports whether a deleted pod was doing work that is over only when another has a node.
func NeedsReplacing(r *record.Request, pod *record.Object) bool {
	hadNoNode := pod.Described && pod.Node == ""
	byJob := r.Actor.Controller == "job-controller" || pod.Owner != nil && pod.Owner.Kind == "Job"
	return r.Resource == "pods" && pod.Name != "" && !pod.Finished && !pod.RunsOnce && !hadNoNode && !byJob
}

func (inv *Inventory) noteScheduled(r *record.Record) { inv.addPodEvent(&r.Request, r.Name, true) }

func (inv *Inventory) addPodEvent(r *record.Request, pod string, scheduled bool) {
	if inv.podEvents >= maxPodEvents {
		inv.makeRoomForPods()
	}
	key, e := familyKey(r.Namespace, pod), snapshot.PodEvent{Time: r.Time, Arrived: inv.Now, Pod: record.ObjectKey("pods", r.Namespace, pod), Scheduled: scheduled}
	family := inv.Families[key]
	if family == nil {
		if inv.Families == nil {
			inv.Families = map[uint64]*snapshot.Family{}
		}
		family = &snapshot.Family{}
		inv.Families[key] = family
	}
	i, _ := slices.BinarySearchFunc(family.Events, e, comparePodEvents)
	family.Events = slices.Insert(family.Events, i, e)
	inv.podEvents++
	if scheduled || i < len(family.Events)-1 {
		inv.news.Announce(topic.OfKey("family", key), r.Time-keepPodEvents)
		inv.Touch(r.Namespace, pod, r.Time)
	}
}

// comparePodEvents orders by time, and then deletions first.
func comparePodEvents(a, b snapshot.PodEvent) int {
	if a.Time == b.Time && a.Scheduled != b.Scheduled {
		if a.Scheduled {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Pod, b.Pod))
}

// Replacement says when a deleted pod was replaced. ReplacedAt is zero if it has not been.
type Replacement struct {
	Pod                   uint64 // its record.ObjectKey
	DeletedAt, ReplacedAt record.Time
}

// match pairs a family's events, and gives the indexes of each deletion and of what replaced it, or -1.
// A deletion of a pod that is already gone shares the first one's replacement.
func match(events []snapshot.PodEvent, yield func(deletion, scheduling int)) {
	var open []int
	replacedBy := make([]int, len(events))
	for i := range events {
		replacedBy[i] = -1
		switch last := len(open) - 1; {
		case !events[i].Scheduled && repeated(events, i) < 0:
			open = append(open, i)
		case events[i].Scheduled && last >= 0:
			replacedBy[open[last]], open = i, open[:last]
		}
	}
	for i := range events {
		if events[i].Scheduled {
			continue
		}
		if earlier := repeated(events, i); earlier >= 0 {
			replacedBy[i] = replacedBy[earlier]
		}
		yield(i, replacedBy[i])
	}
}

// repeated gives the index of the deletion that one repeats, or -1.
func repeated(events []snapshot.PodEvent, deletion int) int {
	for i := deletion - 1; i >= max(deletion-repeatsWithin, 0); i-- {
		if events[i].Pod == events[deletion].Pod {
			if events[i].Scheduled {
				break
			}
			return i
		}
	}
	return -1
}

func firstFrom(events []snapshot.PodEvent, t record.Time) int {
	return sort.Search(len(events), func(i int) bool { return events[i].Time >= t })
}

// ReplacedWithin gives when a pod that a request deleted was replaced, or zero if that took longer than within.
func (inv *Inventory) ReplacedWithin(r *record.Request, pod string, within record.Time) (at record.Time) {
	family := inv.Families[familyKey(r.Namespace, pod)]
	if family == nil {
		return 0
	}
	// What came before the deletion changes nothing, since a scheduling goes to the latest one.
	events, key := family.Events[firstFrom(family.Events, r.Time):firstFrom(family.Events, r.Time+within+1)], record.ObjectKey("pods", r.Namespace, pod)
	match(events, func(deletion, scheduling int) {
		if d := &events[deletion]; d.Pod == key && d.Time == r.Time && scheduling >= 0 {
			at = events[scheduling].Time
		}
	})
	return at
}

// Touch makes the next call of Replacements tell of a pod's family, from some time on.
func (inv *Inventory) Touch(namespace, pod string, from record.Time) {
	if inv.touched == nil {
		inv.touched = map[uint64]record.Time{}
	}
	key := familyKey(namespace, pod)
	inv.touched[key] = record.Earliest(inv.touched[key], from)
}

// Replacements tells of the deleted pods whose replacement may have changed since the last call, in no order.
// It must be called at the end of each entry.
func (inv *Inventory) Replacements(tell func(Replacement)) {
	for key, from := range inv.touched {
		family := inv.Families[key]
		if family == nil {
			continue
		}
		events := family.Events
		if !slices.ContainsFunc(events[firstFrom(events, from):], func(e snapshot.PodEvent) bool { return e.Scheduled }) {
			continue
		}
		match(events, func(deletion, scheduling int) {
			replacement := Replacement{Pod: events[deletion].Pod, DeletedAt: events[deletion].Time}
			if scheduling >= 0 {
				replacement.ReplacedAt = events[scheduling].Time
			}
			if scheduling < 0 || max(replacement.DeletedAt, replacement.ReplacedAt) >= from {
				tell(replacement)
			}
		})
	}
	inv.touched = nil // A cleared map would keep the size of the largest batch, in every cluster.
}

// tidyFamilies drops the events that arrived before some time, but for deletions that are still open.
func (inv *Inventory) tidyFamilies(before record.Time) {
	inv.FamiliesTidiedAt, inv.podEvents = inv.Now, 0
	for key, family := range inv.Families {
		events := family.Events
		stays := make([]bool, len(events))
		match(events, func(deletion, scheduling int) {
			switch {
			case scheduling < 0:
				stays[deletion] = events[deletion].Arrived >= inv.Now-keepUnreplaced
			case max(events[deletion].Arrived, events[scheduling].Arrived) >= before:
				stays[deletion], stays[scheduling] = true, true
			}
		})
		family.Events = nil
		for i, e := range events {
			if stays[i] || e.Arrived >= before {
				family.Events = append(family.Events, e)
			}
		}
		if inv.podEvents += len(family.Events); len(family.Events) == 0 {
			delete(inv.Families, key)
		}
	}
}

// makeRoomForPods drops the older half of the events. A pod whose deletion is dropped is never seen to be replaced.
func (inv *Inventory) makeRoomForPods() {
	times := make([]record.Time, 0, inv.podEvents)
	for _, family := range inv.Families {
		for _, e := range family.Events {
			times = append(times, e.Time)
		}
	}
	slices.Sort(times)
	for key, family := range inv.Families {
		dropped := firstFrom(family.Events, times[len(times)/2]+1)
		if family.Events, inv.podEvents = slices.Clone(family.Events[dropped:]), inv.podEvents-dropped; len(family.Events) == 0 {
			delete(inv.Families, key)
		}
	}
	inv.evict("inventory-pods", len(times)-inv.podEvents)
}
