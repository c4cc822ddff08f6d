package coverage

import (
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/internal/times"
)

// maxPause is the longest time between two events of an unbroken log. Under the generated policy, every
// apiserver logs its own lease every ten seconds.
const maxPause = 15 * time.Second

// Span is a stretch of time. In a cluster's log it goes by the events' own times.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

func (s Span) length() time.Duration { return s.To.Sub(s.From) }

// within gives the part of s that lies in other. Its length is negative if there is none.
func (s Span) within(other Span) Span {
	return Span{times.Later(s.From, other.From), times.Earlier(s.To, other.To)}
}

// Spans are the unbroken stretches of a log, oldest first.
type Spans []Span

// maxSpans bounds Spans. A log with more pauses than that is not steady, so that to drop some hides no gap.
const maxSpans = 256

// AddEvent notes an event's time. It costs little for one that goes on from the last.
func (list *Spans) AddEvent(t time.Time) {
	if n := len(*list); n > 0 {
		if last := &(*list)[n-1]; !t.Before(last.From) && t.Sub(last.To) <= maxPause {
			last.To = times.Later(last.To, t)
			return
		}
	}
	list.Add(Span{t, t})
}

// Add joins a span to those that it touches.
func (list *Spans) Add(s Span) {
	all := *list
	first, _ := slices.BinarySearchFunc(all, s.From.Add(-maxPause), func(other Span, t time.Time) int { return other.To.Compare(t) })
	end := first
	for ; end < len(all) && all[end].From.Sub(s.To) <= maxPause; end++ {
		s = Span{times.Earlier(s.From, all[end].From), times.Later(s.To, all[end].To)}
	}
	all = slices.Replace(all, first, end, s)
	if len(all) > maxSpans {
		all = slices.Delete(all, 1, 2) // The first stays, since it shows where the last report was left off.
	}
	*list = all
}
