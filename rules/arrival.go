package rules

import (
	"time"

	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// NotifyWithin is the age up to which a delivered event can raise an alert. An older one only goes to history.
const NotifyWithin = 24 * time.Hour

// Arrival says how a batch reached the daemon. The engine learns from it how far the cluster's log has got.
type Arrival struct {
	Arrived time.Time
	// Latest is the time of the batch's newest event, even if no rule wants that event.
	Latest time.Time
	// Source is the name of the source, and Delay how long it usually takes. The webhook has neither.
	Source string
	Delay  time.Duration
}

// Heartbeat is the journal message for a batch in which no rule wants any event.
func (a Arrival) Heartbeat() []byte { return a.entry().Encode() }

// Entries gives the journal messages for what was added to the matcher: none, one, or as many as maxBytes
// requires. It leaves the matcher empty.
func (a Arrival) Entries(m *Matcher, maxBytes int) ([][]byte, error) {
	return m.entries(a.entry(), maxBytes)
}

func (a Arrival) entry() record.Entry {
	return record.Entry{
		Arrived: record.At(a.Arrived), Heard: true, Latest: record.At(a.Latest), NotifyFrom: record.At(a.Arrived.Add(-NotifyWithin)),
		Source: a.Source, SourceDelay: record.Span(a.Delay),
	}
}

// NextTick gives the journal message that moves time on for a live cluster, or nil if it would do nothing.
//
// Settled is now less the grace. It does not promise that every earlier event has
// arrived: the engine allows for the sources' delays, and lets deadlines follow the cluster's own
// progress. Deadlines wait if isFailing is true for any source of the cluster's events.
func (e *Engine) NextTick(now, settled time.Time, isFailing func(source string) bool) []byte {
	tick := record.Entry{Arrived: record.At(now), Settled: record.At(settled), Deadlines: record.AtProgress}
	if e.clock.AnySource(isFailing) {
		tick.Deadlines = record.OnHold
	}
	if !e.needs(&tick) {
		return nil
	}
	return tick.Encode()
}

// HeartbeatInterval is how often the journal should hear of a cluster whose events no rule wants.
//
// Each heartbeat costs a sync, so they are as rare as the rules allow. Within the grace they delay no
// deadline, and they must come many times in the span after which the cluster would count as silent.
func (s *Set) HeartbeatInterval() time.Duration {
	const shortest, longest = 5 * time.Second, 15 * time.Second
	interval := s.program.Grace / 2
	if silentAfter := s.silentAfter(); silentAfter != 0 {
		interval = min(interval, silentAfter.Duration()/20)
	}
	return min(max(interval, shortest), longest)
}

// silentAfter is how long a cluster may send nothing before a rule such as audit-silent fires. It is zero
// if there is no such rule, which is how an operator says that silence is normal.
func (s *Set) silentAfter() record.Time {
	var shortest record.Time
	for _, r := range s.rules {
		if r.Source == facts.Heartbeats && r.Deadline != nil && (shortest == 0 || r.After < shortest) {
			shortest = r.After
		}
	}
	return shortest
}
