package audit

import (
	"cmp"
	"maps"
	"slices"
)

// What an Object keeps of its labels, and of its annotations.
const (
	MaxLabelValue = 1 << 10
	maxLabels     = 8 << 10 // keys and values together
)

// LastApplied is the annotation in which kubectl apply keeps a copy of the whole object.
const LastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// LimitLabels removes from labels or annotations what an Object does not keep. If there is too
// much, the longest entries go first, since those that say who owns an object are short.
func LimitLabels(labels map[string]string) {
	size := 0
	for key, value := range labels {
		if key == LastApplied || len(value) > MaxLabelValue {
			delete(labels, key)
		} else {
			size += len(key) + len(value)
		}
	}
	if size <= maxLabels {
		return
	}
	sizeOf := func(key string) int { return len(key) + len(labels[key]) }
	longestFirst := slices.SortedFunc(maps.Keys(labels), func(a, b string) int {
		return cmp.Or(sizeOf(b)-sizeOf(a), cmp.Compare(a, b))
	})
	for _, key := range longestFirst {
		if size <= maxLabels {
			break
		}
		size -= sizeOf(key)
		delete(labels, key)
	}
}
