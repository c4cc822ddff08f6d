package facts

import (
	"cmp"
	"slices"
	"sort"

	"github.com/kubewitness/kubewitness/rules/internal/harm"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/topic"
)

// A deletion is handed on at once, with what is known then. The evidence that a program acted for someone
// else often comes later, and so does what shows a deletion to be harmless or not. So a deletion is kept for a while as provisional, and is worked out again when
// there is news on one of its topics, or when its verdict has waited long enough.
//
// This is the only place where anything is corrected. One correction goes to the rules, the incidents and
// history alike, whether or not an alert has fired.

const (
	// maxProvisional bounds the deletions that can still be corrected. The oldest keep what they have.
	maxProvisional = 30_000
	// maxBroadWakes is how often a deletion is worked out again before broad topics no longer wake it.
	maxBroadWakes = 32
	// A round of corrections costs in step with the list. So a list that is longer than this pauses between rounds,
	// for up to a second when it is full, and a storm's corrections cost a fixed amount each second.
	pauseFrom = 2000
)

// provisional is a deletion that may still be corrected.
type provisional struct {
	observation    *Observation
	arrived, until record.Time
	topics         topic.List
	// wakes counts how often it has been worked out again, and corrections how often that changed it.
	wakes, corrections int32
	// waited is how long its verdict has waited, and waitsFor how long it must.
	waited, waitsFor harm.Wait
}

// provisionals are in order of their events' times, so that news looks only at those from its own time on.
type provisionals struct {
	list      []*provisional
	expiredAt record.Time
	// pauseUntil is the time of arrival before which there is no next round.
	pauseUntil record.Time
	// No wait ends before these times. The first goes by time of arrival, and the second by the settled time. Zero is never.
	nextGlance, nextFullWait record.Time
}

func (ps *provisionals) firstFrom(t record.Time) int {
	return sort.Search(len(ps.list), func(i int) bool { return ps.list[i].observation.Time >= t })
}

// restore makes again what is not stored. It also sorts the list, which format 2 has in order of arrival.
func (ps *provisionals) restore() {
	slices.SortStableFunc(ps.list, func(a, b *provisional) int { return cmp.Compare(a.observation.Time, b.observation.Time) })
	for _, p := range ps.list {
		ps.expect(p)
	}
}

// expect notes when a deletion's wait will be over.
func (ps *provisionals) expect(p *provisional) {
	switch p.waitsFor {
	case harm.Glance:
		ps.nextGlance = record.Earliest(ps.nextGlance, p.arrived+harm.GlanceTime)
	case harm.FullWait:
		ps.nextFullWait = record.Earliest(ps.nextFullWait, p.arrived+harm.FullWaitTime)
	}
}

func (ps *provisionals) isDue(now, settled record.Time) bool {
	return ps.nextGlance != 0 && ps.nextGlance <= now || ps.nextFullWait != 0 && ps.nextFullWait <= settled
}

func (ps *provisionals) add(p *provisional) {
	ps.list = slices.Insert(ps.list, ps.firstFrom(p.observation.Time+1), p)
}

func (ps *provisionals) expire(now record.Time) {
	if now-ps.expiredAt >= 10*record.Second {
		ps.expiredAt, ps.list = now, slices.DeleteFunc(ps.list, func(p *provisional) bool { return p.until < now && p.waitsFor == harm.NoWait })
	}
}

// corrections are the deletions that one round has changed, each with its observation from before the round.
type corrections struct {
	changed []*provisional
	before  map[*provisional]*Observation
}

// correct works out again the deletions that may have changed, and hands on those that have.
func (f *Facts) correct() {
	var round corrections
	ps := &f.provisional
	if surplus := len(ps.list) - maxProvisional; surplus > 0 {
		f.finalizeOldest(surplus, &round)
	}
	if f.now >= ps.pauseUntil {
		worked := f.endWaits(&round)
		if worked = f.spreadNews(&round) || worked; worked && len(ps.list) > pauseFrom {
			ps.pauseUntil = f.now + record.Second*record.Time(len(ps.list))/maxProvisional
		}
	}
	f.handOnCorrections(&round)
}

// finalizeOldest lets the n oldest deletions keep what they have.
func (f *Facts) finalizeOldest(n int, round *corrections) {
	ps := &f.provisional
	for _, p := range ps.list[:n] {
		if p.waitsFor != harm.NoWait {
			p.waited = harm.FullWait // It must not stay undecided.
			f.lookAgain(p, round)
		}
	}
	f.out.Evict("corrections", n)
	clear(ps.list[:n])
	ps.list = ps.list[n:]
}

// endWaits looks again at the deletions whose verdicts have waited long enough, and reports whether there were any.
func (f *Facts) endWaits(round *corrections) (worked bool) {
	ps := &f.provisional
	if !ps.isDue(f.now, f.settled) {
		return false
	}
	ps.nextGlance, ps.nextFullWait = 0, 0
	for _, p := range ps.list {
		if p.waitsFor == harm.NoWait {
			continue
		}
		if p.waited = max(p.waited, f.waitedSince(p.arrived)); p.waited >= p.waitsFor {
			worked = true
			f.lookAgain(p, round)
		}
		ps.expect(p)
	}
	return worked
}

// spreadNews looks again at the deletions that the news bears on, and reports whether there was news. One correction
// can be news for another deletion, as a running pod is for the Job above it, so it goes round until there is none.
func (f *Facts) spreadNews(round *corrections) (worked bool) {
	ps := &f.provisional
	for news := f.news.Take(); news.Earliest != 0; news = f.news.Take() {
		worked = true
		for _, p := range ps.list[ps.firstFrom(news.Earliest):] {
			isOfFormat2 := len(p.topics) == 0 && p.wakes == 0
			if isOfFormat2 || news.Bears(p.topics, p.observation.Time, p.wakes < maxBroadWakes) {
				f.lookAgain(p, round)
			}
		}
	}
	return worked
}

// correctionIsDue reports whether correct would do anything at these times.
func (f *Facts) correctionIsDue(now, settled record.Time) bool {
	return now >= f.provisional.pauseUntil && (f.news.Earliest != 0 || f.provisional.isDue(now, settled))
}

// FinalBefore gives the time before which the limit has made deletions final. It is zero while there is room.
func (f *Facts) FinalBefore() record.Time {
	if list := f.provisional.list; len(list) >= maxProvisional {
		return list[0].observation.Time
	}
	return 0
}

func (f *Facts) waitedSince(arrived record.Time) harm.Wait {
	switch {
	case f.settled >= arrived+harm.FullWaitTime:
		return harm.FullWait
	case f.now >= arrived+harm.GlanceTime:
		return harm.Glance
	}
	return harm.NoWait
}

// lookAgain works a deletion out again. If that changes it, it gets a new observation, since others keep the old one.
func (f *Facts) lookAgain(p *provisional, round *corrections) {
	now := *p.observation
	p.wakes, p.waited = p.wakes+1, max(p.waited, f.waitedSince(p.arrived))
	if f.conclude(p, &now, f.resolver.Resolve(now.Request, now.Object)); isSameConclusion(p.observation, &now) {
		return
	}
	if round.before == nil {
		round.before = map[*provisional]*Observation{}
	}
	if round.before[p] == nil {
		round.changed, round.before[p] = append(round.changed, p), p.observation
	}
	p.observation = new(now)
}

func (f *Facts) handOnCorrections(round *corrections) {
	var before, after []*Observation
	for _, p := range round.changed {
		old, now := round.before[p], p.observation
		if isSameConclusion(old, now) {
			continue
		}
		if f.activityOf(old) != f.activityOf(now) {
			now.Routine = f.learnFromDeletion(now)
		}
		f.resolver.NoteChain(now.Request, now.Object.Name, now.Chain)
		f.held.correct(now)
		f.correctHistory(old, now, int(p.corrections))
		p.corrections++
		before, after = append(before, old), append(after, now)
	}
	if len(after) > 0 {
		f.out.Revise(before, after)
	}
}

func isSameConclusion(a, b *Observation) bool {
	return *a.Harm == *b.Harm && (a.Chain == b.Chain || a.Chain.Hash() == b.Chain.Hash())
}
