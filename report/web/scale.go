package web

import (
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/internal/text"
)

// These are percentages of a drawing's width.
const (
	scaleStart, scaleEnd = 2.0, 98.0
	breakWidth           = 12.0
	// tickSpacing keeps two labels apart on a phone.
	tickSpacing = 26.0
)

const (
	maxBreaks = 3
	// minBreak is the shortest pause that is worth cutting out.
	minBreak = 10 * time.Second
)

// scale places times along a drawing, with long pauses cut out.
//
// A cascade may take three seconds, and the repair come 20 minutes later. On an even scale the whole
// cascade would be one dot. So the pause becomes a narrow break, labelled "20m", and the stretches
// on either side of it share the rest of the width in proportion to their lengths.
type scale struct {
	stretches []stretch // in order of time, never empty
}

// stretch is a part of the time that is drawn evenly.
type stretch struct {
	from, to time.Time
	x, width float64
}

// pause is a break between two stretches.
type pause struct {
	X, Width float64
	Label    string
}

// Middle is where the label goes.
func (p pause) Middle() float64 { return p.X + p.Width/2 }

// newScale makes room for the given times. There must be at least one.
func newScale(times []time.Time) scale {
	slices.SortFunc(times, time.Time.Compare)
	cuts, drawn := chooseCuts(times)
	pauseWidth := breakWidth
	if drawn == 0 && len(cuts) > 0 {
		pauseWidth = (scaleEnd - scaleStart) / float64(len(cuts))
	}
	room := scaleEnd - scaleStart - pauseWidth*float64(len(cuts))
	var s scale
	first, x := 0, scaleStart
	for _, end := range append(cuts, len(times)) {
		part := stretch{from: times[first], to: times[end-1], x: x}
		if drawn > 0 {
			part.width = room * float64(part.to.Sub(part.from)) / float64(drawn)
		}
		s.stretches = append(s.stretches, part)
		first, x = end, x+part.width+pauseWidth
	}
	return s
}

// chooseCuts cuts out the longest pause for as long as it would take up a third of the drawing. It
// gives the indexes of the times that follow a cut, in order, and how much time is left to draw.
func chooseCuts(times []time.Time) (cuts []int, drawn time.Duration) {
	drawn = times[len(times)-1].Sub(times[0])
	for range maxBreaks {
		at, longest := 0, time.Duration(0)
		for i := 1; i < len(times); i++ {
			if gap := times[i].Sub(times[i-1]); gap > longest && !slices.Contains(cuts, i) {
				at, longest = i, gap
			}
		}
		if longest < minBreak || longest < drawn/3 {
			break
		}
		cuts, drawn = append(cuts, at), drawn-longest
	}
	slices.Sort(cuts)
	return cuts, max(drawn, 0)
}

// x places one of the times that the scale was made for.
func (s scale) x(t time.Time) float64 {
	part := s.stretches[0]
	for _, later := range s.stretches[1:] {
		if !t.Before(later.from) {
			part = later
		}
	}
	if length := part.to.Sub(part.from); length > 0 {
		return part.x + part.width*float64(t.Sub(part.from))/float64(length)
	}
	return part.x
}

func (s scale) pauses() []pause {
	var all []pause
	for i, after := range s.stretches[1:] {
		// The margin keeps the break clear of the dots on either side.
		const margin = 2
		before := s.stretches[i]
		x := before.x + before.width + margin
		all = append(all, pause{x, after.x - margin - x, text.Duration(after.from.Sub(before.to))})
	}
	return all
}

// ticks labels the start, the middle and the end of each stretch, as far as there is room.
func (s scale) ticks() []tick {
	var all []tick
	firstDay := s.stretches[0].from.UTC().Format(time.DateOnly)
	for _, part := range s.stretches {
		for _, t := range []time.Time{part.from, part.from.Add(part.to.Sub(part.from) / 2), part.to} {
			next := tick{s.x(t), t.UTC().Format(time.TimeOnly)}
			if t.UTC().Format(time.DateOnly) != firstDay {
				next.Label = t.UTC().Format("Jan 2 15:04")
			}
			if n := len(all); n == 0 || next.X-all[n-1].X >= tickSpacing && next.Label != all[n-1].Label {
				all = append(all, next)
			}
		}
	}
	return all
}
