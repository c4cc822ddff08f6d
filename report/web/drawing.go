package web

import (
	"math"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/report"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// maxObjectLanes is how many lanes of objects are drawn. The worst losses get them.
const maxObjectLanes = 10

// drawing is an incident's timeline as lanes. Its size does not grow with the number of objects,
// because those at the same place share a dot.
type drawing struct {
	Lanes  []*lane
	Pauses []pause
	Ticks  []tick
	// Omitted counts the objects that got no lane.
	Omitted int
}

// lane shows the objects of one resource that share a fate, or one kind of other thing that happened.
type lane struct {
	Label string
	// Fate is empty for a lane that shows no objects.
	Fate incident.Fate
	Dots []dot
	// BandX and BandWidth show for how long the objects were, or may have been, away. Managed ones have no band.
	BandX, BandWidth float64

	moments []moment
}

// moment is something that happened in a lane. Its class picks a colour.
type moment struct {
	at    time.Time
	class string
}

// dot stands for the moments of one class that fall at one place.
type dot struct {
	X     float64
	Class string
	First time.Time
	Count int
}

// Radius grows slowly with the count, in pixels.
func (d dot) Radius() int { return 4 + min(int(math.Log10(float64(d.Count))*2), 4) }

// draw returns nil for an incident that removed nothing.
func draw(in *report.Incident) *drawing {
	objectLanes, omitted := lanesOfObjects(in)
	if len(objectLanes) == 0 {
		return nil
	}
	writes := laneOfEntries(in, "Other writes", report.Origin, report.Before, report.Meanwhile, report.After)
	response := laneOfEntries(in, "Alerts and response", report.Alert, report.Action)
	d := &drawing{Omitted: omitted, Lanes: slices.Concat([]*lane{writes}, objectLanes, []*lane{response})}
	d.Lanes = slices.DeleteFunc(d.Lanes, func(l *lane) bool { return len(l.moments) == 0 })

	var times []time.Time
	for _, l := range d.Lanes {
		times = slices.Grow(times, len(l.moments)+1)
		for _, m := range l.moments {
			times = append(times, m.at)
		}
	}
	if in.State == incident.Ongoing {
		times = append(times, in.Now)
	}
	s := newScale(times)
	d.Pauses, d.Ticks = s.pauses(), s.ticks()
	for _, l := range d.Lanes {
		l.place(s)
	}
	return d
}

// lanesOfObjects gives the lanes of the worst losses, in the order in which they began.
func lanesOfObjects(in *report.Incident) (lanes []*lane, omitted int) {
	for objects := in.WorstFirst(); len(objects) > 0; {
		first := objects[0]
		end := slices.IndexFunc(objects, func(o *incident.Object) bool { return o.Fate != first.Fate || o.Resource != first.Resource })
		if end < 0 {
			end = len(objects)
		}
		if len(lanes) == maxObjectLanes {
			omitted = len(objects)
			break
		}
		l := &lane{Label: wording.Count(end, first.Resource), Fate: first.Fate, moments: make([]moment, 0, end)}
		for _, o := range objects[:end] {
			l.moments = append(l.moments, moment{o.DeletedAt, "removal"})
			if !o.BackAt.IsZero() {
				l.moments = append(l.moments, moment{o.BackAt, string(report.Remade)})
			}
		}
		lanes, objects = append(lanes, l), objects[end:]
	}
	slices.SortStableFunc(lanes, func(a, b *lane) int { return a.moments[0].at.Compare(b.moments[0].at) })
	return lanes, omitted
}

func laneOfEntries(in *report.Incident, label string, kinds ...report.Kind) *lane {
	l := &lane{Label: label}
	for _, e := range in.Entries {
		if slices.Contains(kinds, e.Kind) {
			l.moments = append(l.moments, moment{e.Time, string(e.Kind)})
		}
	}
	return l
}

// place turns the lane's moments into dots, at most one of a class for each percent of the width.
func (l *lane) place(s scale) {
	type spot struct {
		percent int
		class   string
	}
	dots := map[spot]int{}
	l.BandX = s.x(l.moments[0].at)
	last := l.BandX
	for _, m := range l.moments {
		x := s.x(m.at)
		last = max(last, x)
		i, known := dots[spot{int(x), m.class}]
		if !known {
			i, dots[spot{int(x), m.class}] = len(l.Dots), len(l.Dots)
			l.Dots = append(l.Dots, dot{X: x, Class: m.class, First: m.at})
		}
		l.Dots[i].Count++
	}
	switch l.Fate {
	case incident.Gone, incident.Terminating, incident.Emptied, incident.Unknown:
		l.BandWidth = 100 - l.BandX
	case incident.Back:
		l.BandWidth = last - l.BandX
	}
}

// Key lists the fates whose colours the drawing uses.
func (d *drawing) Key() []incident.Fate {
	return slices.DeleteFunc(slices.Clone(report.Fates), func(fate incident.Fate) bool {
		return !slices.ContainsFunc(d.Lanes, func(l *lane) bool { return l.Fate == fate })
	})
}
