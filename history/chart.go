package history

import (
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/rules/alert"
)

// MaxBars is the most bars that a chart has.
const MaxBars = 500

// Chart counts deleted objects over time. A deletecollection with an unknown list counts as one.
type Chart struct {
	// Bars cover the time asked for without gaps, oldest first. There is at least one.
	Bars []Bar `json:"bars"`
	// Gaps are the times in its period for which the audit log is missing.
	Gaps []api.Gap `json:"gaps,omitempty"`
}

// Bar counts the objects that were deleted from Start up to, but not at, End.
type Bar struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	Count int       `json:"count"`
	// Severity is that of the worst incident that began in that time, if any did.
	Severity alert.Severity `json:"severity,omitempty"`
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
	var all []Bar
	for start := first; len(all) == 0 || !start.After(q.Until) && len(all) < MaxBars; start = start.Add(width) {
		all = append(all, Bar{Start: start, End: start.Add(width)})
	}
	s.tally = &tally{bars: all, width: width, parts: map[segment][]barCount{}, merged: map[segment]bool{}}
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

// Chart gives what a search from NewCount has counted so far.
func (s *Search) Chart() Chart {
	t := s.tally
	t.settle(Origin{})
	for _, counts := range t.parts { // No merged block has come for these.
		t.addToBars(counts)
	}
	clear(t.parts)
	return Chart{Bars: t.bars}
}

// tally fills a chart's bars. It counts a segment once, even if it is given both the parts and the
// merged block, in either order.
type tally struct {
	bars  []Bar
	width time.Duration
	// unsettled has the counts of the block that is being read.
	unsettled []barCount
	// parts holds the counts of segments' parts, until it is known whether their merged blocks will
	// come. merged marks the segments for which they have.
	parts  map[segment][]barCount
	merged map[segment]bool
}

type segment struct{ cluster, name string }

type barCount struct{ bar, objects int }

// minuteCount is how many of the objects that a chart wants were deleted in one minute.
type minuteCount struct {
	minute  int64
	objects int
}

func (t *tally) count(at time.Time, objects int) {
	bar := int(at.Sub(t.bars[0].Start) / t.width)
	if bar < 0 || bar >= len(t.bars) {
		return
	}
	if len(t.unsettled) == 0 || t.unsettled[len(t.unsettled)-1].bar != bar {
		t.unsettled = append(t.unsettled, barCount{bar: bar})
	}
	t.unsettled[len(t.unsettled)-1].objects += objects
}

// addMinutes takes in what an outline has counted of one origin's blocks.
func (t *tally) addMinutes(from Origin, counts []minuteCount) {
	for _, c := range counts {
		t.count(time.Unix(c.minute*60, 0), c.objects)
	}
	t.settle(from)
}

// settle says where the counts since the last call are from.
func (t *tally) settle(from Origin) {
	key := segment{from.Cluster, from.Segment}
	switch {
	case from.Segment == "":
		t.addToBars(t.unsettled)
	case t.merged[key]:
		// These have been counted as part of their merged block.
	case from.Merged:
		t.addToBars(t.unsettled)
		t.merged[key] = true
		delete(t.parts, key)
	default:
		t.parts[key] = append(t.parts[key], t.unsettled...)
	}
	t.unsettled = t.unsettled[:0]
}

func (t *tally) addToBars(counts []barCount) {
	for _, c := range counts {
		t.bars[c.bar].Count += c.objects
	}
}
