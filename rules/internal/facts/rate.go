package facts

import "github.com/kubewitness/kubewitness/rules/internal/record"

// Rate counts over the current and the previous period, so that a burst that straddles two is seen whole.
type Rate struct {
	// Period numbers the current period, from 1970 on.
	Period            record.Time
	Current, Previous int
}

// Add counts n things at time t, and gives the count over the latest two periods. Things from before
// those periods are left out, and it gives n for them.
func (r *Rate) Add(t, periodLength record.Time, n int) int {
	period := t / periodLength
	switch {
	case r.hasPassed(period):
		return n
	case period > r.Period+1:
		*r = Rate{Period: period, Current: n}
	case period > r.Period:
		*r = Rate{Period: period, Current: n, Previous: r.Current}
	case period == r.Period:
		r.Current += n
	default:
		r.Previous += n
	}
	return r.Current + r.Previous
}

func (r *Rate) hasPassed(period record.Time) bool { return period < r.Period-1 }

// splitRate counts late events apart from live ones. A backfill of last week then gives last week's
// true rates, and does not disturb today's.
type splitRate struct {
	live, late Rate
}

func (s *splitRate) add(t, periodLength record.Time, n int) int {
	period := t / periodLength
	if !s.live.hasPassed(period) {
		return s.live.Add(t, periodLength, n)
	}
	if s.late.hasPassed(period) {
		s.late = Rate{} // A backfill has begun, or it comes newest first.
	}
	return s.late.Add(t, periodLength, n)
}
