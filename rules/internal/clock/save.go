package clock

import "github.com/kubewitness/kubewitness/rules/internal/snapshot"

// Save gives the clock's section of a snapshot.
func (c *Clock) Save() snapshot.Clock {
	p := &c.progress
	return snapshot.Clock{
		Now: c.now, LeaptFrom: c.leaptFrom, Doubted: c.doubted,
		Latest: p.latest, LatestArrived: p.arrived, SteadySince: p.steadySince, WasAhead: p.wasAhead,
		Backfill: p.backfill, BackfillArrived: p.backfillArrived,
		Sources: snapshot.ConvertList(c.sources, func(s source) snapshot.Source {
			return snapshot.Source{Name: s.name, Delay: s.delay, LastArrival: s.lastArrival}
		}),
	}
}

// Restore carries on from a snapshot.
func Restore(saved *snapshot.Engine) Clock {
	s := &saved.Clock
	return Clock{
		// Format 1 had no section for the clock.
		now: max(s.Now, saved.Facts.Now), leaptFrom: s.LeaptFrom, doubted: s.Doubted,
		progress: progress{
			latest: s.Latest, arrived: s.LatestArrived, steadySince: s.SteadySince, wasAhead: s.WasAhead,
			backfill: s.Backfill, backfillArrived: s.BackfillArrived,
		},
		sources: snapshot.ConvertList(s.Sources, func(s snapshot.Source) source {
			return source{name: s.Name, delay: s.Delay, lastArrival: s.LastArrival}
		}),
	}
}
