package correlate

import (
	"cmp"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// A deadline rule fires when one observation opens a key and no other closes it in time.
//
// For example, take a rule that allows 10 minutes, and a namespace that is deleted at 12:00:
//
//   - If it has gone at 12:04, nothing fires. The time of the close is kept for a while, so that the
//     delete cannot open the key again if its batch arrives after the close.
//   - If time settles up to 12:10 with the key still open, the alert fires. The close resolves it.
//   - If a close at 12:12 arrives before time has settled that far, the alert fires and resolves at once.

const (
	maxOpens = 16
	// leastAgeStep is the least time between two revisions that only say that an alert has grown older.
	leastAgeStep = 10 * record.Minute
)

// deadline is the state of a key that must be closed in time.
type deadline struct {
	// opens are the observations that opened the key since it was last closed. An item's time is the
	// time from which the rule counts, which may be before its observation. The first one decides.
	opens    items
	closedAt record.Time
	// latest is the observation from which the alert's texts are written.
	latest *facts.Observation
}

func (c *Correlator) observeForDeadline(rs *ruleState, o *facts.Observation, verdict *lang.Verdict) {
	opens := verdict.Opens
	if opens && rs.Excepted(o) != nil {
		c.out.Trace.Note(rs.Name, "fell under an exception", "")
		opens = false
	}
	if !opens && !verdict.Closes && rs.keys[verdict.Key] == nil {
		return
	}
	k := c.keyFor(rs, verdict.Key)
	if k.deadline == nil {
		k.deadline = &deadline{}
	}
	d := k.deadline
	since := min(cmp.Or(verdict.Since, o.Time), o.Time)
	switch {
	case verdict.Closes:
		c.out.Trace.Note(rs.Name, "closed a key", "")
		c.closeDeadline(k, o)
	case o.Time <= d.closedAt:
		// It arrived late, and is about something that has been closed since.
	case opens:
		c.out.Trace.Note(rs.Name, "opened a key", "")
		c.openDeadline(k, o, since)
		c.noteProgress(k, o)
	default:
		if rs.Deadline.Since != "" && len(d.opens) > 0 {
			d.opens[0].time = min(d.opens[0].time, since)
		}
		c.noteProgress(k, o)
	}
	c.afterObservation(k)
}

// closeIfOpen lets an observation close a key, and do nothing else.
func (c *Correlator) closeIfOpen(rs *ruleState, o *facts.Observation) {
	if rs.Deadline == nil {
		return
	}
	verdict := rs.verdict(o)
	if verdict.Err == nil && verdict.Unmet == nil && verdict.Closes && rs.keys[verdict.Key] != nil {
		c.observeForDeadline(rs, o, verdict)
	}
}

// noteProgress brings the key, and its alert if it has one, up to date with an observation.
func (c *Correlator) noteProgress(k *key, o *facts.Observation) {
	d := k.deadline
	// A step in an object's deletion holds all that is known so far, so the last to arrive is the best.
	// Any other observation tells only of its own time.
	if d.latest == nil || o.Time >= d.latest.Time || o.Source == facts.Namespaces || o.Source == facts.Terminations {
		d.latest = o
	}
	if e := k.firing(); e != nil {
		e.start, e.latest = min(e.start, d.opens[0].time), d.latest
		c.markChanged(e)
	}
}

// openDeadline adds an open. Under a rule that renews, it replaces the earlier one and resolves its alert.
func (c *Correlator) openDeadline(k *key, o *facts.Observation, since record.Time) {
	d := k.deadline
	if k.rule.Deadline.Renew && len(d.opens) > 0 {
		if since <= d.opens[0].time {
			return
		}
		if e := k.firing(); e != nil {
			c.resolve(e, o.Time)
		}
		d.opens, k.episodes = nil, nil
	}
	it := newItem(o, c.now)
	it.time = since
	d.opens.insert(it)
	d.opens.keepEarliest(maxOpens)
	if e := k.firing(); e != nil {
		c.count(e, it)
	}
}

// closeDeadline ends what was opened before the observation. What was opened after it stays open.
func (c *Correlator) closeDeadline(k *key, o *facts.Observation) {
	d := k.deadline
	d.closedAt = max(d.closedAt, o.Time)
	var before, after items
	for _, it := range d.opens {
		if it.observation.Time > o.Time {
			after = append(after, it)
		} else {
			before = append(before, it)
		}
	}
	if len(before) > 0 {
		d.opens = before
		c.traceDeadline(k, o.Time)
		if k.firing() == nil && o.Time >= k.passesAt() {
			c.fireDeadline(k, o.Time)
		}
		if e := k.firing(); e != nil {
			e.latest = o
			c.resolve(e, o.Time)
		}
		k.episodes = nil
	}
	d.opens = after
}

// waitsForEvents reports whether the key is an open deadline that goes by the cluster's progress. A
// deadline on heartbeats does not, since it is there to tell that progress has stopped.
func (k *key) waitsForEvents() bool {
	return k.deadline != nil && len(k.deadline.opens) > 0 && k.rule.Source != facts.Heartbeats
}

// passesAt is when the deadline of an open key passes.
func (k *key) passesAt() record.Time { return k.deadline.opens[0].time + k.rule.After }

func (c *Correlator) fireDeadline(k *key, at record.Time) {
	d := k.deadline
	e := c.startEpisode(k, d.opens[0])
	for _, it := range d.opens {
		c.count(e, it)
	}
	e.last = at
	if d.latest != nil {
		e.latest = d.latest
	}
}

// lapsesAt is when an open key closes by itself, under a rule that wants its opens repeated.
func (k *key) lapsesAt() record.Time {
	if k.rule.Lapse == 0 || k.deadline.latest == nil {
		return never
	}
	return k.deadline.latest.Time + k.rule.Lapse
}

// deadlineDue is when the key next needs attention, or zero if it holds nothing. With keepAge set, that
// includes bringing the age in a firing alert up to date, whenever it has grown by a tenth.
func (k *key) deadlineDue(keepAge bool) record.Time {
	switch e := k.firing(); {
	case e != nil && keepAge:
		return min(e.last+max(leastAgeStep, (e.last-e.start)/10), k.lapsesAt())
	case e != nil:
		return k.lapsesAt()
	case len(k.deadline.opens) > 0:
		return min(k.passesAt(), k.lapsesAt())
	case k.deadline.closedAt != 0:
		return k.lastArrival + keepForLateBatches
	}
	return 0
}

// settleDeadline acts on a key that has come due.
func (c *Correlator) settleDeadline(k *key, settled record.Time) {
	switch d := k.deadline; {
	case len(d.opens) == 0:
		d.closedAt = 0
	case k.lapsesAt() <= settled:
		c.closeDeadline(k, d.latest)
	case k.firing() == nil:
		c.fireDeadline(k, settled)
	default:
		c.updateAge(k, settled)
	}
}

func (c *Correlator) updateAge(k *key, now record.Time) {
	e := k.firing()
	e.last = max(e.last, now)
	c.markChanged(e)
}

// traceDeadline notes how near an open key had come to its deadline at some time.
func (c *Correlator) traceDeadline(k *key, at record.Time) {
	if c.out.Trace == nil {
		return
	}
	lasted, allowed := at-k.deadline.opens[0].time, k.rule.After
	c.out.Trace.Near(k.rule.Name, k.name, float64(lasted)/float64(allowed),
		"open for "+text.Duration(lasted.Duration())+" of "+text.Duration(allowed.Duration()))
}

func (c *Correlator) traceOpenDeadlines() {
	for _, k := range c.allKeys() {
		if k.deadline != nil && len(k.deadline.opens) > 0 {
			c.traceDeadline(k, c.now)
		}
	}
}
