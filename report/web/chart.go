package web

import (
	"time"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/wording"
)

const (
	chartBars = 60
	day       = 24 * time.Hour
)

// chart draws deletions over time. Positions and sizes are percentages of the drawing.
type chart struct {
	Bars           []chartBar
	Ticks          []tick
	Total, Highest int
	// Each is the time that one bar covers.
	Each string
}

type chartBar struct {
	X, Y, Width, Height float64
	// Severity is that of the worst incident that started in the bar's time, if any did.
	Severity alert.Severity
	Label    string
	// Query lists the bar's deletions on the page of deletions.
	Query string
}

// tick is a label on an axis.
type tick struct {
	X     float64
	Label string
}

// Anchor keeps the label of a tick near either end inside the drawing.
func (t tick) Anchor() string {
	switch {
	case t.X < 8:
		return "start"
	case t.X > 92:
		return "end"
	}
	return "middle"
}

func newChart(counts history.Chart, q history.Query) *chart {
	// A bar is never lower than lowest, so that one deletion still shows beside thousands.
	const lowest, filled = 3, 0.8
	each := counts.Bars[0].End.Sub(counts.Bars[0].Start)
	c := &chart{Each: text.Duration(each)}
	for _, bar := range counts.Bars {
		c.Total, c.Highest = c.Total+bar.Count, max(c.Highest, bar.Count)
	}
	slot := 100 / float64(len(counts.Bars))
	step := tickStep(each, len(counts.Bars))
	for i, bar := range counts.Bars {
		if bar.Start.Truncate(step).Equal(bar.Start) {
			c.Ticks = append(c.Ticks, tick{float64(i) * slot, tickLabel(bar.Start.UTC(), step)})
		}
		if bar.Count == 0 {
			continue
		}
		height := max(100*float64(bar.Count)/float64(c.Highest), lowest)
		within := history.Query{Cluster: q.Cluster, Namespace: q.Namespace, User: q.User, Since: bar.Start, Until: bar.End}
		c.Bars = append(c.Bars, chartBar{
			X: float64(i) * slot, Y: 100 - height, Width: slot * filled, Height: height, Severity: bar.Severity,
			Label: wording.Count(bar.Count, "deletions") + " from " + wording.Time(bar.Start),
			Query: "?" + lookup.DeletionParameters(&within).Encode(),
		})
	}
	return c
}

// tickStep is a round length of time that is a whole number of bars, and gives at most eight ticks.
func tickStep(barWidth time.Duration, bars int) time.Duration {
	const mostTicks = 8
	barsPerTick := time.Duration((bars + mostTicks - 1) / mostTicks)
	for _, step := range []time.Duration{10 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 6 * time.Hour, day, 7 * day} {
		if step >= barsPerTick*barWidth && step%barWidth == 0 {
			return step
		}
	}
	return barsPerTick * barWidth
}

func tickLabel(t time.Time, step time.Duration) string {
	switch {
	case t.Truncate(day).Equal(t):
		return t.Format("Jan 2")
	case step < time.Minute:
		return t.Format(time.TimeOnly)
	}
	return t.Format("15:04")
}
