package facts

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	maxNamespaces = 10_000
	maxDeletes    = 8
	// lateSweeps is how long the controller may go on sweeping a namespace that was finalized under it.
	lateSweeps = 2 * record.Minute
	// sameDeletionWithin is how close two deletes must be for both to count as the first, whichever arrives first.
	sameDeletionWithin = 40 * record.Second
)

// namespaceHistory follows one namespace name through its deletions.
//
// A name can be deleted, made again and deleted again, and the requests can arrive in any order. So
// deletes and ends are kept as two lists in order of time, and matched up when they are needed. With
// deletes at 12:00, 12:05 and 12:30 and an end at 12:10, one termination began at 12:00, the delete
// at 12:05 only repeated it, and another has been under way since 12:30.
type namespaceHistory struct {
	deletes     []*record.Candidate // earliest first
	ends        []record.Time       // when it went, earliest first
	lastArrival record.Time
	current     termination
}

// termination is what is known of the deletion under way.
type termination struct {
	since record.Time // zero if none is under way
	// lastSeen is the latest time at which the namespace is known to have been terminating.
	lastSeen record.Time
	// confirmed is when the live cluster last listed it.
	confirmed record.Time
	// witnessed is set if since is the time of the first delete, and not an estimate.
	witnessed bool
	// repeats counts the deletes after the first, and forced those with no grace period.
	repeats, forced int
	evidence        blockerEvidence
}

// lastEnd is when the namespace last went, or zero.
func (h *namespaceHistory) lastEnd() record.Time {
	if len(h.ends) == 0 {
		return 0
	}
	return h.ends[len(h.ends)-1]
}

// firstDelete gives the request that began the deletion in which t falls, and the end of that
// deletion if it came before t.
func (h *namespaceHistory) firstDelete(t record.Time) (first *record.Candidate, ended record.Time) {
	for _, c := range h.deletes {
		if c.Request.Start > t+record.ClockSkew {
			break
		}
		if first == nil || h.endBetween(first.Request.Start, c.Request.Start) != 0 {
			first = c
		}
	}
	if first == nil || first.Object.Terminating {
		return nil, 0
	}
	return first, h.endBetween(first.Request.Start, t)
}

func (h *namespaceHistory) endBetween(from, to record.Time) record.Time {
	if i := slices.IndexFunc(h.ends, func(end record.Time) bool { return from <= end && end < to }); i >= 0 {
		return h.ends[i]
	}
	return 0
}

// namespaceHistory finds or makes a name's history.
func (f *Facts) namespaceHistory(name string) *namespaceHistory {
	h := f.namespaces[name]
	if h == nil {
		if f.namespaces == nil {
			f.namespaces = map[string]*namespaceHistory{}
		}
		f.forgetNamespaces()
		h = &namespaceHistory{}
		f.namespaces[name] = h
	}
	h.lastArrival = f.now
	return h
}

// forgetNamespaces now and then drops the namespaces that went long ago. At the limit it drops more.
func (f *Facts) forgetNamespaces() {
	if len(f.namespaces)%256 != 0 && len(f.namespaces) < maxNamespaces {
		return
	}
	maps.DeleteFunc(f.namespaces, func(_ string, h *namespaceHistory) bool {
		return h.current.since == 0 && h.lastArrival < f.now-cause.Memory
	})
	if len(f.namespaces) >= maxNamespaces {
		f.out.Evict("namespaces", f.dropOldestNamespaces())
	}
}

// dropOldestNamespaces drops a tenth: first those that are not terminating, and then those that were heard of least recently.
func (f *Facts) dropOldestNamespaces() (dropped int) {
	names := slices.SortedFunc(maps.Keys(f.namespaces), func(a, b string) int {
		x, y := f.namespaces[a], f.namespaces[b]
		return cmp.Or(cmp.Compare(min(x.current.since, 1), min(y.current.since, 1)), cmp.Compare(x.lastArrival, y.lastArrival), cmp.Compare(a, b))
	})
	dropped = (len(names) + 9) / 10
	for _, name := range names[:dropped] {
		delete(f.namespaces, name)
	}
	return dropped
}

// Terminating is a namespace whose deletion has begun and not ended.
type Terminating struct {
	Name  string
	Since time.Time
}

// Terminating lists those namespaces by name.
func (f *Facts) Terminating() []Terminating {
	var list []Terminating
	for name, h := range f.namespaces {
		if h.current.since != 0 {
			list = append(list, Terminating{name, h.current.since.UTC()})
		}
	}
	slices.SortFunc(list, func(a, b Terminating) int { return cmp.Compare(a.Name, b.Name) })
	return list
}
