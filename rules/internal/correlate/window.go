package correlate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// A window rule fires when enough distinct items under one key fall within one span of time.
//
// An item is pending until it belongs to an episode. An episode consists of the items in the window
// that reached a threshold, and of every later item that follows another within the quiet time,
// which is the rule's shortest window. This depends only on the items' times, so the order in which
// they arrive does not matter.
//
// For example, take a threshold of 3 within 60 s, and items with these times, in order of arrival:
//
//	item   pending      episode               what happens
//	100    100
//	130    100 130
//	150                 100 130 150           startIfFull finds 3 within 60 s. The alert fires.
//	200                 100 ... 200           It is within 60 s of the last item, so absorb takes it.
//	 80                  80 ... 200           It came late. 80, 100 and 130 fill a window too, so
//	                                          extend moves the start back.
//	270    270           80 ... 200           It is more than 60 s after the last item.
//	240                  80 ... 270           It came late and joins, and extend then takes 270 too.
//
// When time has settled up to 330, nothing more can join, and settleWindow resolves the alert with
// a count of 7.
//
// Five things add to that:
//
//   - A rule may have several thresholds, and the shortest window is tried first. Add a threshold of
//     5 within 10 min, and items at 0, 100, 200, 300 and 400 fire it. The quiet time is still 60 s, so
//     that episode ends at 460.
//   - An item for which the rule's atOnce is true reaches any threshold alone. A deletecollection of
//     unknown size is such an item in mass-pod-removal.
//   - A rule's alsoUnder counts an item under a second key too, where it only supports. An episode of
//     nothing but supporting items has no alert. So 6 pods that alice deletes and 6 that her cascade
//     removes fire one alert, and 10 that she deletes do not fire two.
//   - An episode takes no item that is more than an hour after its start, or more than its window if
//     that is longer. Later items must fill a window of their own.
//   - Items just beyond a firing episode are held back. With a grace of 15 s, say that 265, 266 and 267
//     arrive while the episode above ends at 260. They fill a window, but start no episode, since 240
//     may still be on its way (mayYetJoin). If it comes, all join the first episode. If that resolves
//     without them, they start their own (startHeldBack).

const (
	// maxEpisodeLength ends an episode that would otherwise go on for ever. The next item starts afresh.
	maxEpisodeLength = record.Hour
	// keepEnded is how long an episode that has ended still takes in late items. Package facts
	// drops repeated records for longer than this, so a repeat cannot start a second alert.
	keepEnded = 5 * record.Minute
)

func (c *Correlator) observeForWindow(rs *ruleState, o *facts.Observation, verdict *lang.Verdict) {
	it := newItem(o, c.now)
	it.weight, it.atOnce = int32(verdict.Weight), verdict.AtOnce
	if verdict.Identity != 0 {
		it.identity, it.uid = verdict.Identity, 0
	}
	ceiling, excepted := rs.ceilingFor(o)
	if excepted {
		c.out.Trace.Note(rs.Name, "fell under an exception", "")
		if ceiling == 0 {
			return
		}
		it.atOnce = false
	}
	if o.Harm.Reason == "" {
		c.out.Trace.Note(rs.Name, "counted", "")
	} else {
		c.out.Trace.Note(rs.Name, "counted: ", o.Harm.Reason)
	}
	c.countUnder(rs, verdict.Key, ceiling, it)
	if verdict.AlsoUnder != "" && verdict.AlsoUnder != verdict.Key {
		it.supports, it.atOnce = true, false
		c.countUnder(rs, verdict.AlsoUnder, ceiling, it)
	}
}

// ceilingFor gives the ceiling of the exception that covers an observation, if one does. Zero means no ceiling.
func (rs *ruleState) ceilingFor(o *facts.Observation) (ceiling int, excepted bool) {
	if exception := rs.Excepted(o); exception != nil {
		return exception.UpTo, true
	}
	return 0, false
}

// keyName gives what an exception covers a key of its own, so that the same user's other deletions
// still meet the usual threshold.
func keyName(key string, ceiling int) string {
	if ceiling == 0 {
		return key
	}
	return fmt.Sprintf("%s|over %d", key, ceiling)
}

func (c *Correlator) countUnder(rs *ruleState, key string, ceiling int, it item) {
	k := c.keyFor(rs, keyName(key, ceiling))
	k.ceiling = ceiling
	c.addItem(k, it)
	c.afterObservation(k)
}

// thresholds are the rule's, shortest window first. Under an exception, the only one is its ceiling.
func (k *key) thresholds() []lang.Threshold {
	all := k.rule.Thresholds
	if k.ceiling > 0 {
		return []lang.Threshold{{Count: max(k.ceiling+1, all[0].Count), Within: all[0].Within}}
	}
	return all
}

// quietTime is how long nothing must be added for an episode to end.
func (k *key) quietTime() record.Time { return record.Span(k.rule.Thresholds[0].Within) }

func (k *key) longestWindow() record.Time {
	all := k.thresholds()
	return record.Span(all[len(all)-1].Within)
}

// window is the length of the window whose threshold the episode reached.
func (e *episode) window() record.Time { return record.Span(e.threshold.Within) }

// joinUntil is the latest time that an item can have and still join the episode.
func (e *episode) joinUntil() record.Time {
	return min(e.last+e.key.quietTime(), e.start+max(maxEpisodeLength, e.window()), cmp.Or(e.endsAt, never))
}

// episodeAt gives the episode that covers a time, or nil.
func (k *key) episodeAt(t record.Time) *episode {
	for _, e := range slices.Backward(k.episodes) {
		if e.start <= t && t <= e.joinUntil() {
			return e
		}
	}
	return nil
}

// addItem puts an item in the episode that covers its time, or else among the pending items.
func (c *Correlator) addItem(k *key, it item) {
	if e := k.episodeAt(it.time); e != nil {
		late := it.time < e.last
		c.absorb(e, it)
		c.extend(e, late)
		return
	}
	k.expirePending(c.now)
	k.dropRedundantRepeat(&it)
	k.pending.insert(it)
	for _, e := range k.episodes {
		if it.time < e.start && e.start-it.time <= e.window() {
			c.extend(e, true)
		}
	}
	room := k.pendingRoom()
	// Items that are held back stay pending, and a flood of them would be evicted before it was counted.
	// So holding back ends when the list is half full: a second alert is better than a lost item.
	holdBack := c.mayYetJoin(k, it.time) && len(k.pending) <= room/2
	if !holdBack {
		c.startIfFull(k, it.time)
	}
	if len(k.pending) > room {
		c.evictPending(k, it.time)
	}
}

// mayYetJoin reports whether a batch that is still on its way could close the gap between the
// firing episode and time t. While it could, an item at t starts no episode of its own.
func (c *Correlator) mayYetJoin(k *key, t record.Time) bool {
	e := k.firing()
	if e == nil || t <= e.last {
		return false
	}
	hasRoomToGrow := e.joinUntil() == e.last+k.quietTime()
	return hasRoomToGrow && t-c.grace <= e.joinUntil()
}

// startIfFull starts an episode if the pending items reach a threshold in some window that includes
// time t. It reports whether it did.
func (c *Correlator) startIfFull(k *key, t record.Time) bool {
	for _, threshold := range k.thresholds() {
		c.traceWindow(k, threshold, t)
		if i, j, found := k.pending.firstFullWindow(threshold, t); found {
			e := c.startEpisode(k, k.pending[i])
			e.threshold = threshold
			c.absorbPending(e, i, j)
			c.extend(e, true)
			return true
		}
	}
	return false
}

// firstFullWindow gives the range [i, j) of the earliest window that includes time t and reaches
// the threshold. It need only try the windows that end at an item.
func (list items) firstFullWindow(threshold lang.Threshold, t record.Time) (i, j int, found bool) {
	within := record.Span(threshold.Within)
	// All these windows lie in one span. If that falls short, so does each of them.
	if !reaches(threshold.Count, list.between(t-within, t+within)) {
		return 0, 0, false
	}
	ends := list.between(t, t+within)
	for n, end := range ends {
		if n > 0 && ends[n-1].time == end.time {
			continue
		}
		i, j = list.indexes(end.time-within, end.time)
		if reaches(threshold.Count, list[i:j]) {
			return i, j, true
		}
	}
	return 0, 0, false
}

// extend takes in the pending items that now follow on from the episode. If lookBack is set, it
// also takes those before its start that now begin a full window, which only a late item can bring
// about. Each step moves the episode's bounds, so it repeats until nothing more fits.
func (c *Correlator) extend(e *episode, lookBack bool) {
	for len(e.key.pending) > 0 {
		i, j := e.key.pending.indexes(e.start, e.joinUntil())
		if i >= j && lookBack {
			i, j = e.earlierFullWindow()
		}
		if i >= j {
			return
		}
		c.absorbPending(e, i, j)
	}
}

// earlierFullWindow gives the longest range [i, j) of pending items just before the episode that
// fills a window together with the episode's earliest items. The range is empty if there is none.
func (e *episode) earlierFullWindow() (i, j int) {
	pending := e.key.pending
	for i, j = pending.indexes(e.start-e.window(), e.start-1); i < j; i++ {
		if reaches(e.threshold.Count, pending[i:j], e.earliest.between(e.start, pending[i].time+e.window())) {
			break
		}
	}
	return i, j
}

// absorbPending moves the range [i, j) of the pending items into an episode.
func (c *Correlator) absorbPending(e *episode, i, j int) {
	for _, it := range e.key.pending[i:j] {
		c.absorb(e, it)
	}
	e.key.pending.remove(i, j)
}

// absorb makes an item part of an episode.
func (c *Correlator) absorb(e *episode, it item) {
	e.start, e.last, e.lastArrival = min(e.start, it.time), max(e.last, it.time), c.now
	if e.ended() && e.joinUntil() > e.end {
		e.end = 0 // The late item shows that it had not ended after all.
	}
	c.count(e, it)
	e.keepForRevision(it)
	room := 2 * e.threshold.Count
	if len(e.earliest) < room || it.time < e.earliest[len(e.earliest)-1].time {
		it.observation = nil
		e.earliest.insert(it)
		e.earliest.keepEarliest(room)
	}
}

// due is when a firing episode ends, or when one that has ended is forgotten. It is never before the
// arrival of the latest item, so that a forwarder's delay does not cut one burst into many alerts.
func (e *episode) due() record.Time {
	if e.ended() {
		return max(e.end, e.lastArrival) + keepEnded
	}
	return max(e.joinUntil(), e.lastArrival)
}

// windowDue is when the key next needs attention, or zero if it holds nothing.
func (k *key) windowDue() record.Time {
	due := never
	if len(k.pending) > 0 {
		due = k.lastArrival + k.keepPending()
	}
	for _, e := range k.episodes {
		due = min(due, e.due())
	}
	if due == never {
		return 0
	}
	return due
}

// settleWindow resolves the episodes that nothing can join any more, and forgets what has expired.
func (c *Correlator) settleWindow(k *key, settled record.Time) {
	var endedAt record.Time
	for _, e := range k.episodes {
		if !e.ended() && e.due() <= settled {
			c.resolve(e, e.joinUntil())
			endedAt = e.end
		}
	}
	if endedAt != 0 {
		c.startHeldBack(k, endedAt)
	}
	k.episodes = slices.DeleteFunc(k.episodes, func(e *episode) bool { return e.ended() && e.due() <= settled })
	if k.lastArrival+k.keepPending() <= settled {
		k.pending = nil
	}
}

// startHeldBack lets the pending items from a time on start episodes. They were held back by
// mayYetJoin, for an episode that has now ended without them.
func (c *Correlator) startHeldBack(k *key, from record.Time) {
	for i, _ := k.pending.indexes(from, never); i < len(k.pending); {
		t := k.pending[i].time
		if c.startIfFull(k, t) {
			i = k.pending.firstAfter(t) // The new episode took items out of the list.
		} else {
			i++
		}
	}
}

// traceWindow notes how near the window that ends at t has come to a threshold.
func (c *Correlator) traceWindow(k *key, threshold lang.Threshold, t record.Time) {
	if c.out.Trace == nil {
		return
	}
	n := distinctWeight(threshold.Count, k.pending.between(t-record.Span(threshold.Within), t))
	c.out.Trace.Near(k.rule.Name, k.name, float64(n)/float64(threshold.Count),
		fmt.Sprintf("%d of %d within %s", n, threshold.Count, text.Duration(threshold.Within)))
}
