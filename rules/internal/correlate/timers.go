package correlate

import (
	"cmp"
	"container/heap"

	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// timers is a heap of keys, with the one that is due first on top. No two keys compare equal, so
// they come out in the same order however the heap was built.
type timers []*key

func (t timers) dueBy(settled record.Time) bool { return len(t) > 0 && t[0].due <= settled }

// set makes a key due at some time in this heap, wherever it was before.
func (t *timers) set(k *key, due record.Time) {
	if k.timers != t {
		k.leaveTimers()
		k.due = due
		heap.Push(t, k)
	} else if k.due != due {
		k.due = due
		heap.Fix(t, k.heapIndex)
	}
}

func (k *key) leaveTimers() {
	if k.timers != nil {
		heap.Remove(k.timers, k.heapIndex)
	}
}

func (t timers) Len() int { return len(t) }

func (t timers) Less(i, j int) bool {
	if order := cmp.Or(cmp.Compare(t[i].due, t[j].due), cmp.Compare(t[i].rule.order, t[j].rule.order)); order != 0 {
		return order < 0
	}
	return t[i].name < t[j].name
}

func (t timers) Swap(i, j int) {
	t[i], t[j] = t[j], t[i]
	t[i].heapIndex, t[j].heapIndex = i, j
}

func (t *timers) Push(x any) {
	k := x.(*key)
	k.timers, k.heapIndex = t, len(*t)
	*t = append(*t, k)
}

func (t *timers) Pop() any {
	last := len(*t) - 1
	k := (*t)[last]
	k.timers = nil
	(*t)[last] = nil
	*t = (*t)[:last]
	return k
}
