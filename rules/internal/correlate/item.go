package correlate

import (
	"slices"
	"sort"

	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// item is an observation as one rule counts it.
type item struct {
	time record.Time
	// identity is a hash of what is counted, which is usually the object's resource, namespace and
	// name. Items with one identity count once, unless their UIDs show that they are different objects.
	identity uint64
	uid      uint64 // zero if the log does not show it
	weight   int32
	// atOnce is set if this item reaches any threshold by itself.
	atOnce bool
	// supports is set for an item that is counted here through the rule's alsoUnder. Such items alone raise no alert.
	supports    bool
	arrived     record.Time
	observation *facts.Observation // nil in episode.earliest
}

func newItem(o *facts.Observation, arrived record.Time) item {
	it := item{time: o.Time, uid: o.Object.UID, weight: 1, arrived: arrived, observation: o}
	if o.Unlisted() {
		it.identity = o.Request.ID
	} else {
		it.identity = record.Hash(o.Occurrence, o.Resource, o.Request.Namespace, o.Object.Name)
	}
	return it
}

// items is a list of items in order of time. Those with the same time are in order of arrival.
type items []item

// indexes gives the range [i, j) of the items whose times lie between from and to, both included.
func (list items) indexes(from, to record.Time) (i, j int) {
	return sort.Search(len(list), func(i int) bool { return list[i].time >= from }), list.firstAfter(to)
}

// firstAfter gives the index of the first item that is later than t.
func (list items) firstAfter(t record.Time) int {
	return sort.Search(len(list), func(i int) bool { return list[i].time > t })
}

// between gives the items whose times lie between from and to, both included.
func (list items) between(from, to record.Time) items {
	i, j := list.indexes(from, to)
	return list[i:max(i, j)]
}

// insert adds an item in its place. A fleet has millions of short lists, so a full one grows by only an
// eighth, where append would double it.
func (list *items) insert(it item) {
	if n := len(*list); n == cap(*list) {
		*list = append(make(items, 0, n+n/8+1), *list...)
	}
	*list = slices.Insert(*list, list.firstAfter(it.time), it)
}

// remove removes the range [i, j).
func (list *items) remove(i, j int) {
	*list = slices.Delete(*list, i, j)
	if len(*list) == 0 {
		*list = nil
	}
}

// keepEarliest shortens the list to at most n items.
func (list *items) keepEarliest(n int) { *list = (*list)[:min(len(*list), n)] }
