package cause

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	// maxTriggerLoad bounds the triggers. Each counts as one, and every holdsPerLoad objects that it lists as one more.
	maxTriggerLoad = 32_768
	holdsPerLoad   = 16
	// keepTriggers lets a deletion be resolved again for as long as Memory, and still find the oldest trigger that it had.
	keepTriggers = 2 * Memory
)

// trigger is a request that a program may react to: the deletion of a custom resource or of its
// definition, or a change to a custom resource's spec.
type trigger struct {
	record.Candidate
	arrived record.Time
	object  uint64 // its objectKey, which index sets
}

func (t *trigger) isDefinition() bool   { return t.Request.Resource == definitionsResource }
func (t *trigger) holds() []record.Mark { return t.Object.Extra().Holds }
func (t *trigger) load() int            { return 1 + len(t.holds())/holdsPerLoad }

// isWholeKind reports whether every object of the kind is being deleted, and the log does not name them.
func (t *trigger) isWholeKind() bool { return t.isDefinition() || t.Object.Name == "" }

// kind is the custom resource that the trigger is about. A definition is named after its resource.
func (t *trigger) kind() string {
	if t.isDefinition() {
		return t.Object.Name
	}
	return t.Request.Resource
}

// triggers holds the triggers, and finds those that a deleted object points to without looking at the others.
type triggers struct {
	byKind map[string][]*trigger // in the order in which they began
	// forgotUntil has, for each kind of which a limit pushed triggers out, when the last of those began.
	forgotUntil map[string]record.Time
	expiredAt   record.Time

	// The rest follows from byKind. Its lists are in no order.
	byName, byHeld map[record.Mark][]*trigger
	byPlace        map[uint64][]*trigger // by placeKey
	ofWholeKind    map[string][]*trigger
	load           int
}

func placeKey(namespace string, name record.Mark) uint64 { return record.Hash(uint64(name), namespace) }

// add keeps a trigger, and returns how many others it pushed out.
func (ts *triggers) add(t *trigger) (dropped int) {
	if ts.byKind == nil {
		ts.byKind = map[string][]*trigger{}
		ts.reindex()
	}
	list := ts.byKind[t.kind()]
	ts.byKind[t.kind()] = slices.Insert(list, firstAfter(list, t.Request.Start), t)
	if ts.index(t); ts.load <= maxTriggerLoad {
		return 0
	}
	return ts.dropOldest()
}

// dropOldest has the kind with the most triggers give up its oldest, so that a flood of one kind costs no other its names.
func (ts *triggers) dropOldest() (dropped int) {
	loadOf := map[string]int{}
	for kind, list := range ts.byKind {
		for _, t := range list {
			loadOf[kind] += t.load()
		}
	}
	largest := slices.MaxFunc(slices.Collect(maps.Keys(loadOf)), func(a, b string) int { return cmp.Or(loadOf[a]-loadOf[b], cmp.Compare(a, b)) })
	list := ts.byKind[largest]
	dropped = (len(list) + 3) / 4
	if ts.forgotUntil == nil {
		ts.forgotUntil = map[string]record.Time{}
	}
	ts.forgotUntil[largest] = max(ts.forgotUntil[largest], list[dropped-1].Request.Start)
	ts.byKind[largest] = slices.Delete(list, 0, dropped)
	ts.reindex()
	return dropped
}

// firstAfter gives the index of the first trigger in a kind's list that began after t.
func firstAfter(list []*trigger, t record.Time) int {
	return sort.Search(len(list), func(i int) bool { return list[i].Request.Start > t })
}

func (ts *triggers) index(t *trigger) {
	ts.load, t.object = ts.load+t.load(), objectKey(t.Request.Resource, t.Request.Namespace, record.MarkOf(t.Object.Name))
	if t.isWholeKind() {
		ts.ofWholeKind[t.kind()] = append(ts.ofWholeKind[t.kind()], t)
		return
	}
	name := record.MarkOf(t.Object.Name)
	place := placeKey(t.Request.Namespace, name)
	ts.byName[name], ts.byPlace[place] = append(ts.byName[name], t), append(ts.byPlace[place], t)
	for _, held := range t.holds() {
		ts.byHeld[held] = append(ts.byHeld[held], t)
	}
}

func (ts *triggers) reindex() {
	ts.byName, ts.byHeld, ts.load = map[record.Mark][]*trigger{}, map[record.Mark][]*trigger{}, 0
	ts.byPlace, ts.ofWholeKind = map[uint64][]*trigger{}, map[string][]*trigger{}
	for kind, list := range ts.byKind {
		if len(list) == 0 {
			delete(ts.byKind, kind)
		}
		for _, t := range list {
			ts.index(t)
		}
	}
}

func (ts *triggers) expire(now record.Time) {
	if ts.expiredAt = min(ts.expiredAt, now); now-ts.expiredAt < Memory/3 {
		return
	}
	ts.expiredAt = now
	for kind, list := range ts.byKind {
		ts.byKind[kind] = slices.DeleteFunc(list, func(t *trigger) bool {
			t.arrived = min(t.arrived, now)
			return t.arrived < now-keepTriggers
		})
	}
	ts.reindex()
	maps.DeleteFunc(ts.forgotUntil, func(kind string, _ record.Time) bool { return len(ts.byKind[kind]) == 0 })
}

// named gives the triggers on objects of one name. Those in the given namespace hide all others.
func (ts *triggers) named(namespace string, name record.Mark) []*trigger {
	all := ts.byName[name]
	if len(all) > 1 {
		if here := ts.byPlace[placeKey(namespace, name)]; len(here) > 0 {
			return here
		}
	}
	return all
}

// on gives the triggers that are about one object.
func (ts *triggers) on(resource, namespace, name string) (found []*trigger) {
	for _, t := range ts.byPlace[placeKey(namespace, record.MarkOf(name))] {
		if t.Request.Resource == resource {
			found = append(found, t)
		}
	}
	for _, t := range ts.ofWholeKind[resource] {
		if t.isDefinition() || t.Request.Namespace == namespace {
			found = append(found, t)
		}
	}
	return found
}
