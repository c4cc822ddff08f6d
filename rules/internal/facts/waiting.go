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

// retryWaiting gives the latest waiting records another try, in the namespaces where a possible cause
// has just arrived. A cause in the empty namespace is cluster-wide, and may explain any record.
func (f *Facts) retryWaiting(withNewCauses map[string]bool) {
	if len(withNewCauses) == 0 {
		return
	}
	from := max(len(f.waiting)-maxRetried, 0)
	// A join may add to the list, so those that are tried are taken out of it meanwhile.
	tried := slices.Clone(f.waiting[from:])
	f.waiting = slices.Delete(f.waiting, from, len(f.waiting))
	tried = slices.DeleteFunc(tried, func(w waitingRecord) bool {
		return (withNewCauses[""] || withNewCauses[w.record.Scope()]) && f.join(w.record, false)
	})
	f.waiting = slices.Insert(f.waiting, min(from, len(f.waiting)), tried...)
}
