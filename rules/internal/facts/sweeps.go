package facts

import (
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const maxSweeps = 65_536

// joinSweep takes a sweep as evidence that the namespace is terminating. If no termination is known
// it waits, because this may be a late sweep of one that has just ended.
func (f *Facts) joinSweep(r incoming, lastTry bool) (done bool) {
	if r.Resource != "pods" || r.Part > 0 {
		return true // One request for each pass is enough, and every pass has one for pods.
	}
	h := f.namespaceHistory(r.Namespace)
	term, step := &h.current, "progress"
	switch {
	case r.Time <= h.lastEnd(), term.since == 0 && lastTry && r.Time <= h.lastEnd()+lateSweeps:
		return true
	case term.since == 0 && !lastTry:
		return false
	case term.since == 0:
		step = "found"
		term.begin(r.Time)
	}
	term.lastSeen = max(term.lastSeen, r.Time)
	blockerMayDiffer := term.evidence.noteSweep(r.Record)
	if blockerMayDiffer || step == "found" {
		f.observeStep(h, r.Namespace, step, r.Request, r.Time)
	}
	return true
}

// sweptBefore reports whether a sweep that lists nothing only repeats an earlier pass.
func (f *Facts) sweptBefore(r *record.Record) bool {
	var deletedAt record.Time
	if h := f.namespaces[r.Namespace]; h != nil {
		if first, _ := h.firstDelete(r.Time); first != nil {
			deletedAt = first.Request.Time
		}
	}
	key := record.Hash(uint64(deletedAt), r.Namespace, r.Resource)
	_, seen := f.sweeps.Get(key)
	f.out.Evict("causes", f.sweeps.Put(key, true, maxSweeps))
	return seen
}
