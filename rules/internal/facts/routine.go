package facts

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Routine is learned from daily peaks. For example, a CI runner deletes 30 pods each night in
// namespaces like ci-*. On the fourth night, a burst of 40 is at a like rate to three earlier days,
// so it is routine. A burst of 400 is like no earlier day, so it is not.

const (
	// RoutineDays is how many earlier days make something routine.
	RoutineDays = 3
	// rememberedDays is how far back earlier days count.
	rememberedDays = 30
	maxActivities  = 10_000
)

// Routine compares a deletion with what the same party did on earlier days.
type Routine struct {
	// Days counts the earlier days with a like or higher rate.
	Days int32
	// Usual is the highest of the earlier days' peaks over two minutes.
	Usual int32
	// Burst is how many there have been in the last two minutes, this one included.
	Burst int32
	// NamespacePattern stands for the namespaces that are like this one, such as "ci-*".
	NamespacePattern string
}

// routines is all that has been learned.
type routines struct {
	activities        map[uint64]*activity
	namespacesCreated recent.Map[string, record.Time]
	// byPartyFrom is the first day after an upgrade from a release that learned by caller, or zero.
	byPartyFrom int
}

// activity is one party's deletions of one resource, in the namespaces of one pattern.
type activity struct {
	peaks          []dailyPeak
	minutes, hours splitRate
}

// dailyPeak is an activity's highest counts on one day, over two minutes and over two hours.
type dailyPeak struct {
	day            int // since 1970, in UTC
	minutes, hours int
}

// Excusable reports whether a deletion may become routine, or have an exception suggested for it.
// That takes a known user whose request was allowed.
func (o *Observation) Excusable() bool {
	r := o.RoutineRequest()
	unexplained := o.Cascade && o.Cause == nil && o.Chain.Origin() == nil || o.Chain != nil && o.Chain.Fault == record.CollectedWithoutCause
	return r.Actor.User != kube.Anonymous && r.Actor.User != "" && r.Outcome() != alert.Denied && !unexplained
}

// learnRoutine learns from a request that deleted n objects, and says how usual that is.
func (f *Facts) learnRoutine(o *Observation, n int) Routine {
	r := o.RoutineRequest()
	pattern := f.namespacePattern(o.Request.Namespace, o.Time)
	if !f.learning || n == 0 || !o.Excusable() || r.Wholesale() {
		return Routine{NamespacePattern: pattern}
	}
	keyOf := func(r *record.Request) uint64 {
		principal := r.Actor.Principal()
		return record.Hash(0, principal.Person+principal.User, principal.Impersonated, o.Resource, pattern)
	}
	a := f.activity(keyOf(r))
	today := a.add(o.Time, n)
	peaks := a.peaks
	if instigator := o.Instigator(); instigator.Actor.User != r.Actor.User {
		peaks = f.routines.withDaysBeforeUpgrade(peaks, keyOf(instigator))
	}
	routine := compareDays(today, peaks)
	routine.NamespacePattern = pattern
	return routine
}

// withDaysBeforeUpgrade adds to a party's days those that an earlier release learned under the
// controller that did the deleting. They run out as other days do.
func (r *routines) withDaysBeforeUpgrade(peaks []dailyPeak, controller uint64) []dailyPeak {
	if a := r.activities[controller]; a != nil {
		for _, peak := range a.peaks {
			if peak.day < r.byPartyFrom && !slices.ContainsFunc(peaks, func(p dailyPeak) bool { return p.day == peak.day }) {
				peaks = append(slices.Clip(peaks), peak)
			}
		}
	}
	return peaks
}

// add counts n deletions at time t, and gives the rates that they bring.
func (a *activity) add(t record.Time, n int) dailyPeak {
	today := dailyPeak{day: int(t / record.Day), minutes: a.minutes.add(t, record.Minute, n), hours: a.hours.add(t, record.Hour, n)}
	a.raisePeak(today)
	return today
}

// compareDays compares today's rates with those of earlier days.
func compareDays(today dailyPeak, peaks []dailyPeak) Routine {
	routine := Routine{Burst: int32(today.minutes)}
	for _, earlier := range peaks {
		if earlier.day >= today.day || earlier.day < today.day-rememberedDays {
			continue
		}
		routine.Usual = max(routine.Usual, int32(earlier.minutes))
		if isLike(today.minutes, earlier.minutes) && isLike(today.hours, earlier.hours) {
			routine.Days++
		}
	}
	return routine
}

// raisePeak notes a day's rates if they are its highest so far. Days are forgotten by their number and
// not by their age, so that one wrong date costs one day and no more.
func (a *activity) raisePeak(today dailyPeak) {
	if i := slices.IndexFunc(a.peaks, func(p dailyPeak) bool { return p.day == today.day }); i >= 0 {
		peak := &a.peaks[i]
		peak.minutes, peak.hours = max(peak.minutes, today.minutes), max(peak.hours, today.hours)
		return
	}
	a.peaks = append(a.peaks, today)
	if len(a.peaks) > rememberedDays+1 {
		slices.SortFunc(a.peaks, func(a, b dailyPeak) int { return cmp.Compare(a.day, b.day) })
		a.peaks = slices.Delete(a.peaks, 0, 1)
	}
}

// isLike reports whether a count is in the range of an earlier day's. A handful of deletions raised
// no alert on that day, so nobody has judged it, and it excuses less than a burst does.
func isLike(count, earlier int) bool {
	const handful = 9
	if earlier <= handful {
		return count <= 2*earlier
	}
	return count <= 3*earlier
}

// activity finds or makes an activity.
func (f *Facts) activity(key uint64) *activity {
	if a := f.routines.activities[key]; a != nil {
		return a
	}
	if f.routines.activities == nil {
		f.routines.activities = map[uint64]*activity{}
	}
	if len(f.routines.activities) >= maxActivities {
		f.evictActivities()
	}
	a := &activity{}
	f.routines.activities[key] = a
	return a
}

// evictActivities drops a tenth of the activities: first those that have stopped, and then those
// with the fewest days. A flood of one-off users therefore unlearns nothing.
func (f *Facts) evictActivities() {
	all := f.routines.activities
	worth := func(a *activity) int {
		if a.hours.live.Period*record.Hour < f.now-rememberedDays*record.Day {
			return 0
		}
		return min(len(a.peaks), RoutineDays)
	}
	keys := slices.SortedFunc(maps.Keys(all), func(a, b uint64) int {
		return cmp.Or(cmp.Compare(worth(all[a]), worth(all[b])), cmp.Compare(all[a].minutes.live.Period, all[b].minutes.live.Period), cmp.Compare(a, b))
	})
	for _, key := range keys[:maxActivities/10] {
		delete(all, key)
	}
	f.out.Evict("routine", maxActivities/10)
}

// NoteUpgrade says that what has been learned so far comes from a release that knew no parties.
func (f *Facts) NoteUpgrade() { f.routines.byPartyFrom = int(f.now/record.Day) + 1 }

// learnFromDeletions learns from one request's deletions, and tells each how usual it is.
func (f *Facts) learnFromDeletions(all []*provisional) {
	running := 0
	for _, p := range all {
		if !p.observation.Object.Finished {
			running++
		}
	}
	routine := f.learnRoutine(all[0].observation, running)
	for _, p := range all {
		p.observation.Routine = routine
	}
}
