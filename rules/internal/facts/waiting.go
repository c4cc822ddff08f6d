package facts

import (
	"slices"

	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	maxWaiting = 20_000
	// maxRetried is how many waiting records one entry tries again. The others get their next try
	// when the grace is over.
	maxRetried = 256
)

// waitingRecord is a record that cannot be joined yet, because what explains it may still arrive.
type waitingRecord struct {
	arrived record.Time
	record  incoming
}

func (f *Facts) wait(r incoming) {
	r.Record = new(*r.Record)
	f.waiting = append(f.waiting, waitingRecord{f.now, r})
	if len(f.waiting) > maxWaiting {
		f.out.Evict("waiting", 1)
		f.joinOldestWaiting()
	}
}

func (f *Facts) waitIsOver(settled record.Time) bool {
	return len(f.waiting) > 0 && f.waiting[0].arrived <= settled
}

func (f *Facts) joinOldestWaiting() {
	r := f.waiting[0].record
	f.waiting[0] = waitingRecord{}
	f.waiting = f.waiting[1:]
	f.join(r, true)
}

// newCauses holds, for each namespace, when the earliest of an entry's possible causes began there. One in the
// empty namespace is cluster-wide, and may explain any record.
type newCauses map[string]record.Time

func (c newCauses) add(r *record.Record) { c[r.Scope()] = record.Earliest(c[r.Scope()], r.Start) }

// mayExplain reports whether one of the causes began early enough to explain a record, by a clock that may be ahead.
func (c newCauses) mayExplain(r *record.Record) bool {
	first := record.Earliest(c[""], c[r.Scope()])
	return first != 0 && first <= r.Time+record.ClockSkew
}

// retryWaiting gives the latest waiting records another try, if a possible cause has just arrived.
func (f *Facts) retryWaiting(causes newCauses) {
	if len(causes) == 0 {
		return
	}
	from := max(len(f.waiting)-maxRetried, 0)
	// A join may add to the list, so those that are tried are taken out of it meanwhile.
	tried := slices.Clone(f.waiting[from:])
	f.waiting = slices.Delete(f.waiting, from, len(f.waiting))
	tried = slices.DeleteFunc(tried, func(w waitingRecord) bool { return causes.mayExplain(w.record.Record) && f.join(w.record, false) })
	f.waiting = slices.Insert(f.waiting, min(from, len(f.waiting)), tried...)
}
