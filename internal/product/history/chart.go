package history

import "time"

// MaxBars is the most bars that a chart has.
const MaxBars = 500

// Chart counts deleted objects over time. A deletecollection with an unknown list counts as one.
type Chart struct {
	// Bars cover the time asked for without gaps, oldest first. There is at least one.
	Bars []Bar `json:"bars"`
}

// Bar counts the objects that were deleted from Start up to, but not at, End.
type Bar struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	Count int       `json:"count"`
}

// barWidths are the round lengths of time that a bar can have. Longer bars are multiples of the last.
var barWidths = []time.Duration{
	time.Second, 5 * time.Second, 15 * time.Second, 30 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute,
	30 * time.Minute, time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, 24 * time.Hour,
}

// NewCount starts a search that keeps no rows, and counts them in a chart of about the given number
// of bars. The query must have both Since and Until.
func NewCount(q Query, bars int) *Search {
	span := max(q.Until.Sub(q.Since), 0)
	width := barWidth(span / time.Duration(min(max(bars, 1), MaxBars-2)))
	first := q.Since.UTC().Truncate(width)
	s := NewSearch(q)
	s.chart, s.parts, s.merged = &Chart{}, map[string][]minuteCount{}, map[string]bool{}
	for start := first; len(s.chart.Bars) == 0 || !start.After(q.Until) && len(s.chart.Bars) < MaxBars; start = start.Add(width) {
		s.chart.Bars = append(s.chart.Bars, Bar{Start: start, End: start.Add(width)})
	}
	return s
}

// barWidth is the shortest round width that is at least the given one.
func barWidth(least time.Duration) time.Duration {
	for _, width := range barWidths {
		if width >= least {
			return width
		}
	}
	const day = 24 * time.Hour
	return least.Truncate(day) + day
}

func (c *Chart) count(at time.Time, objects int) {
	first := c.Bars[0]
	if i := int(at.Sub(first.Start) / first.End.Sub(first.Start)); i >= 0 && i < len(c.Bars) {
		c.Bars[i].Count += objects
	}
}

// Chart gives what a search from NewCount has counted so far.
func (s *Search) Chart() Chart {
	s.countParts()
	return *s.chart
}
