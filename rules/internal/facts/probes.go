package facts

import (
	"strings"

	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// A kubelet reports a probe's first timeout by creating an Event, and later ones by patching that
// Event's count. It may skip some writes. If the count goes from 2 to 5 in 30 s, three timeouts
// are handed on, 10 s apart.

const (
	maxProbeEvents = 8192
	// maxTimeoutsPerWrite bounds the timeouts that one write to an Event can stand for.
	maxTimeoutsPerWrite = 100
	// oldestTimeout is how long before a write a timeout may lie and still be news. A kubelet that
	// is throttled writes every five minutes.
	oldestTimeout = 10 * record.Minute
)

type probeEvent = snapshot.ProbeEvent

// rememberProbe notes which pod an Event is about, and reports whether the record said so.
func (f *Facts) rememberProbe(r *record.Record) bool {
	if r.Probe == nil || r.Probe.Pod == "" {
		return false
	}
	key := record.Hash(0, r.Namespace, r.Name)
	e, _ := f.probeEvents.Get(key)
	e.Pod, e.Container = r.Probe.Pod, r.Probe.Container
	if r.Probe.Count <= 1 {
		e.First = r.Time // The Event's own timestamp has only whole seconds.
	} else if e.First == 0 {
		e.First = r.Probe.First
	}
	f.out.Evict("probes", f.probeEvents.Put(key, e, maxProbeEvents))
	return true
}

// joinProbe hands on one observation for each timeout that a write adds to its Event's count. A
// patch waits for the write that names the pod.
func (f *Facts) joinProbe(r incoming, lastTry bool) (done bool) {
	key := record.Hash(0, r.Namespace, r.Name)
	e, known := f.probeEvents.Get(key)
	if !known && !lastTry {
		return false
	}
	if !known {
		// An Event is named after its object, with a suffix.
		e.Pod = r.Name[:max(strings.LastIndexByte(r.Name, '.'), 0)]
	}
	p := &Probe{Probe: *r.Probe}
	p.Pod, p.Container, p.Count = e.Pod, e.Container, max(p.Count, 1)
	if p.Count > 1 && e.First != 0 && e.First < r.Time {
		p.Interval = ((r.Time - e.First) / record.Time(p.Count-1)).Duration()
	}
	// The timeouts since the last write are spread evenly over the time between.
	firstNew, gap := p.Count, record.Span(p.Interval)
	if e.Count > 0 && e.Count < p.Count {
		firstNew, gap = e.Count+1, max(r.Time-e.Last, 0)/record.Time(p.Count-e.Count)
	} else if e.Count == 0 && gap > 0 {
		firstNew = 1
	}
	for n := max(firstNew, p.Count-maxTimeoutsPerWrite+1); n <= p.Count; n++ {
		if ago := gap * record.Time(p.Count-n); ago <= oldestTimeout {
			f.observe(&Observation{
				Source: Probes, Request: r.Request, Time: r.Time - ago, Resource: "pods",
				Object: &record.Object{Name: p.Pod}, Details: &Details{Occurrence: record.Hash(uint64(n), r.Name), Probe: p},
			})
		}
	}
	if p.Count > e.Count {
		e.Count, e.Last = p.Count, r.Time
	}
	f.out.Evict("probes", f.probeEvents.Put(key, e, maxProbeEvents))
	return true
}
