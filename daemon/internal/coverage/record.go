package coverage

import (
	"maps"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/internal/times"
)

// A hole is the time between two unbroken stretches of a log. Most holes of a sparse log are only
// quiet times, so a hole is a gap only where the log would have shown something:
//
//   - The log was steady before it.
//   - Or the daemon was away in it, and the cluster posts to the webhook, which has no way to catch up.
//
// A late batch may still fill a hole. So a gap is listed at once, but is final, and told, only after a wait.

const (
	// A log is steady once it has been unbroken for steadyAfter. Where it has shown no quiet time
	// before, at its start or after a gap, steadyAtFirstAfter will do.
	steadyAfter, steadyAtFirstAfter = 10 * time.Minute, time.Minute
	// minGap allows for what a replica that is killed has accepted and not yet noted.
	minGap = 30 * time.Second
	// retrySpan is how long an apiserver retries a batch by default, at the least.
	retrySpan = 80 * time.Second
	// lateBatchWait is how long a hole may still fill by itself, on top of its source's usual delay.
	lateBatchWait = time.Minute
	// silentAfter is how long a steady log may bring nothing before its end counts as a gap.
	silentAfter = 2 * time.Minute

	maxRuns, maxGaps = 32, 20
	// shortfallMemory is how long a policy is held to be too little after an event last showed that.
	shortfallMemory = 24 * time.Hour
)

// record is what is stored of one cluster. The names in its tags are part of the format.
type record struct {
	// Runs are the newest unbroken stretches, oldest first. The holes between them are not final yet.
	Runs []run `json:"runs,omitempty"`
	// WasQuiet is set if a quiet time came before the first of Runs.
	WasQuiet bool `json:"wasQuiet,omitempty"`
	// Gaps are those that are final, oldest first.
	Gaps []gap `json:"gaps,omitempty"`

	// These are of the batch that brought the newest event. The webhook has no Source and no Delay.
	Arrived time.Time     `json:"arrived,omitzero"`
	Source  string        `json:"source,omitempty"`
	Delay   time.Duration `json:"delay,omitempty"`

	Shortfalls map[string]shortfall `json:"shortfalls,omitempty"` // by rule
	// Forgotten is when the cluster was retired. The next event that arrives clears it.
	Forgotten time.Time `json:"forgotten,omitzero"`
}

type run struct {
	Span
	Arrived time.Time `json:"arrived"` // when its first events did
}

type gap struct {
	// Span is the gap as it was found, and Missing what has not been filled since.
	Span
	Missing []Span `json:"missing,omitempty"`
	Told    bool   `json:"told,omitempty"`
}

type shortfall struct {
	Blind bool      `json:"blind,omitempty"`
	Seen  time.Time `json:"seen"`
}

// absence is a time in which no replica could take a batch.
type absence struct {
	Span
	// Clean is set if it began with an orderly stop, so that all that came before it has been noted.
	Clean bool `json:"clean,omitempty"`
}

// news is what one replica has accepted of a cluster, and has yet to store.
type news struct {
	spans      Spans
	first      time.Time // when the first of it arrived
	arrived    time.Time // and the newest event
	source     string
	delay      time.Duration
	shortfalls map[string]shortfall
}

func (r *record) lastEvent() time.Time {
	if len(r.Runs) == 0 {
		return time.Time{}
	}
	return r.Runs[len(r.Runs)-1].To
}

// add takes in news. To add the same news again changes nothing.
func (r *record) add(n *news, absences []absence) {
	if !n.arrived.After(r.Forgotten) {
		return
	}
	r.Forgotten = time.Time{}
	for _, s := range n.spans {
		if s.To.After(r.lastEvent()) {
			r.Arrived, r.Source, r.Delay = n.arrived, n.source, n.delay
		}
		for i := range r.Gaps {
			r.Gaps[i].fill(s)
		}
		r.addRun(run{s, n.first})
		if len(r.Runs) > maxRuns {
			r.finalizeFirstHole(absences)
		}
	}
	if r.Shortfalls == nil {
		r.Shortfalls = map[string]shortfall{}
	}
	maps.Copy(r.Shortfalls, n.shortfalls)
}

func (r *record) addRun(added run) {
	if len(r.Runs) > 0 && r.Runs[0].From.Sub(added.To) > maxPause {
		return // It is from a time that has been judged, or from before the cluster was watched.
	}
	r.Runs = slices.DeleteFunc(r.Runs, func(other run) bool {
		touches := added.within(other.Span).length() >= -maxPause
		if touches {
			added = run{Span{times.Earlier(added.From, other.From), times.Later(added.To, other.To)}, times.Earlier(added.Arrived, other.Arrived)}
		}
		return touches
	})
	r.Runs = append(r.Runs, added)
	slices.SortFunc(r.Runs, func(a, b run) int { return a.From.Compare(b.From) })
}

// fill takes a span out of what is missing. A rest that is no longer than a pause goes too.
func (g *gap) fill(s Span) {
	var missing []Span
	for _, m := range g.Missing {
		rests := []Span{m}
		// Splitting is bounded: past that, the middle of a gap stays listed until an end of it is filled.
		if s.within(m).length() >= 0 && (len(g.Missing) < maxGaps || !s.From.After(m.From.Add(maxPause)) || !s.To.Before(m.To.Add(-maxPause))) {
			rests = []Span{{m.From, s.From}, {s.To, m.To}}
		}
		for _, rest := range rests {
			if rest.length() > maxPause {
				missing = append(missing, rest)
			}
		}
	}
	g.Missing = missing
}

func isSteady(before run, wasQuiet bool) bool {
	return before.length() >= steadyAfter || !wasQuiet && before.length() >= steadyAtFirstAfter
}

// judge gives the part of the hole after a run that is a gap, if any is.
func (r *record) judge(before run, wasQuiet bool, holeEnd time.Time, absences []absence) (lost Span, isGap bool) {
	hole := Span{before.To, holeEnd}
	if isSteady(before, wasQuiet) && hole.length() > minGap {
		return hole, true
	}
	for _, a := range absences {
		switch away := hole.within(a.Span); {
		case r.Source != "" || away.length() <= 0:
		case before.length() > 0 && a.From.Sub(before.To) <= minGap && isLostWhenAway(hole, away, a.Clean):
			return hole, true // Events were coming when the daemon went.
		case away.length() > retrySpan && isGap:
			lost.To = away.To
		case away.length() > retrySpan:
			lost, isGap = away, true
		}
	}
	return lost, isGap
}

// isLostWhenAway reports whether a hole that began as the daemon went is explained by that. It is if it
// ended no later than the daemon's return: a log that stayed quiet after that was only quiet.
func isLostWhenAway(hole, away Span, clean bool) bool {
	return hole.To.Sub(away.To) <= maxPause && (hole.length() > minGap || clean && away.length() > maxPause)
}

// finalize judges the holes that have had their time to fill, and lets go of what is over.
func (r *record) finalize(now time.Time, absences []absence) {
	for len(r.Runs) > 1 && now.Sub(r.Runs[1].Arrived) >= lateBatchWait+r.Delay {
		r.finalizeFirstHole(absences)
	}
	// One that was told stays until its end has been told too.
	r.Gaps = slices.DeleteFunc(r.Gaps, func(g gap) bool { return len(g.Missing) == 0 && !g.Told })
	maps.DeleteFunc(r.Shortfalls, func(_ string, s shortfall) bool { return now.Sub(s.Seen) > shortfallMemory })
}

func (r *record) finalizeFirstHole(absences []absence) {
	lost, isGap := r.judge(r.Runs[0], r.WasQuiet, r.Runs[1].From, absences)
	r.Runs, r.WasQuiet = r.Runs[1:], !isGap
	switch last := len(r.Gaps) - 1; {
	case !isGap:
	case len(r.Gaps) < maxGaps:
		r.Gaps = append(r.Gaps, gap{Span: lost, Missing: []Span{lost}})
	case len(r.Gaps[last].Missing) == 0:
		r.Gaps[last].To, r.Gaps[last].Missing = lost.To, []Span{lost}
	default:
		// A log that keeps breaking has one long gap from here on, which is told no more.
		r.Gaps[last].To, r.Gaps[last].Missing[len(r.Gaps[last].Missing)-1].To = lost.To, lost.To
	}
}

// missing lists what the log lacks, oldest first. It leaves out holes that were found after foundBy.
// Ongoing is set if the last goes on until now.
func (r *record) missing(now, foundBy time.Time, absences []absence) (spans []Span, ongoing bool) {
	for _, g := range r.Gaps {
		spans = append(spans, g.Missing...)
	}
	wasQuiet := r.WasQuiet
	for i, before := range r.Runs {
		if i == len(r.Runs)-1 {
			// Events may still be on their way.
			if now.Sub(r.Arrived) < silentAfter+r.Delay {
				break
			}
			if lost, isGap := r.judge(before, wasQuiet, now, absences); isGap {
				return append(spans, lost), lost == Span{before.To, now}
			}
			break
		}
		lost, isGap := r.judge(before, wasQuiet, r.Runs[i+1].From, absences)
		if wasQuiet = !isGap; isGap && !r.Runs[i+1].Arrived.After(foundBy) {
			spans = append(spans, lost)
		}
	}
	return spans, false
}
