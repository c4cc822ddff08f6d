package facts

import (
	"slices"

	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Rewind moves now back, after a clock that was ahead has been found out. Whatever was stamped with a
// later time is taken to have happened now, so that nothing waits for that time to come round.
func (f *Facts) Rewind(now record.Time) {
	f.now = now
	f.outages.Rewind(now)
	for i := range f.waiting {
		record.Limit(now, &f.waiting[i].arrived)
	}
	for i := range f.unlisted.stopped {
		record.Limit(now, &f.unlisted.stopped[i].Arrived)
	}
	record.Limit(now, &f.provisional.expiredAt, &f.provisional.pauseUntil)
	for _, p := range f.provisional.list {
		record.Limit(now, &p.arrived)
		record.Limit(now+cause.Memory, &p.until)
	}
	record.Limit(now, &f.settled)
	f.provisional.restore()
	record.Limit(now, &f.held.sweptAt)
	for _, o := range f.held.objects {
		record.Limit(now, &o.Arrived, &o.SeenAt)
	}
	for i := range f.seen.blocks {
		record.Limit(now, &f.seen.blocks[i].Opened)
	}
	for _, h := range f.namespaces {
		term, evidence := &h.current, &h.current.evidence
		record.Limit(now, &h.lastArrival, &term.since, &term.lastSeen, &term.confirmed)
		record.Limit(now, &evidence.SweptAt, &evidence.StateAt, &evidence.ConditionsAt, &evidence.ClearedAt)
		for i := range h.ends {
			record.Limit(now, &h.ends[i])
		}
	}
	for _, a := range f.routines.activities {
		a.peaks = slices.DeleteFunc(a.peaks, func(p dailyPeak) bool { return p.day > int(now/record.Day) })
		if a.minutes.live.Period > now/record.Minute {
			a.minutes, a.hours = splitRate{}, splitRate{}
		}
	}
}
