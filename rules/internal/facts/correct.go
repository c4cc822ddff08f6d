package facts

import (
	"cmp"
	"slices"
	"sort"

	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/topic"
)

// A deletion is handed on at once, with what is known then. The evidence that a program acted for someone
// else often comes later. So a deletion is kept for a while as provisional, and is worked out again when
// there is news on one of its topics.
//
// This is the only place where anything is corrected. One correction goes to the rules, the incidents and
// history alike, whether or not an alert has fired.

const (
	// maxProvisional bounds the deletions that can still be corrected. The oldest keep what they have.
	maxProvisional = 30_000
	// maxBroadWakes is how often a deletion is worked out again before broad topics no longer wake it.
	maxBroadWakes = 32
)

// provisional is a deletion that may still be corrected.
type provisional struct {
	observation *Observation
	until       record.Time // by time of arrival
	topics      topic.List
	// wakes counts how often it has been worked out again, and corrections how often that changed it.
	wakes, corrections int
}

// provisionals are in order of their events' times, so that news looks only at those from its own time on.
type provisionals struct {
	list      []*provisional
	expiredAt record.Time
}

func (ps *provisionals) firstFrom(t record.Time) int {
	return sort.Search(len(ps.list), func(i int) bool { return ps.list[i].observation.Time >= t })
}

func (ps *provisionals) sort() {
	slices.SortStableFunc(ps.list, func(a, b *provisional) int { return cmp.Compare(a.observation.Time, b.observation.Time) })
}

// add keeps a deletion, and returns how many others that pushed out.
func (ps *provisionals) add(p *provisional) (dropped int) {
	if ps.list = slices.Insert(ps.list, ps.firstFrom(p.observation.Time+1), p); len(ps.list) <= maxProvisional {
		return 0
	}
	ps.list[0], ps.list = nil, ps.list[1:]
	return 1
}

func (ps *provisionals) expire(now record.Time) {
	if now-ps.expiredAt >= 10*record.Second {
		ps.expiredAt, ps.list = now, slices.DeleteFunc(ps.list, func(p *provisional) bool { return p.until < now })
	}
}

// correct works out again the deletions that the news bears on, and hands on those that have changed.
func (f *Facts) correct() {
	news := f.news.Take()
	if news.Earliest() == 0 {
		return
	}
	var before, after []*Observation
	for _, p := range f.provisional.list[f.provisional.firstFrom(news.Earliest()):] {
		was := p.observation
		if (len(p.topics) > 0 || p.wakes > 0) && !news.Bears(p.topics, was.Time, p.wakes < maxBroadWakes) {
			continue
		}
		if f.lookAgain(p); p.observation != was {
			before, after = append(before, was), append(after, p.observation)
		}
	}
	if len(after) > 0 {
		f.out.Revise(before, after)
	}
}

// lookAgain works a deletion out again. If that changes it, it gets a new observation, since others keep the old one.
func (f *Facts) lookAgain(p *provisional) {
	was := p.observation
	now := *was
	p.wakes++
	if f.conclude(p, &now, f.resolver.Resolve(was.Request, was.Object)); isSameConclusion(was, &now) {
		return
	}
	if !now.RoutineRequest().Actor.Is(was.RoutineRequest().Actor) && !now.Object.Finished {
		now.Routine = f.learnRoutine(&now, 1)
	}
	p.observation = new(now)
	f.resolver.NoteChain(now.Request, now.Object.Name, now.Chain)
	f.held.correct(p.observation)
	f.correctHistory(was, p.observation, p.corrections)
	p.corrections++
}

func isSameConclusion(a, b *Observation) bool {
	return a.Chain == b.Chain || a.Chain.Hash() == b.Chain.Hash()
}
