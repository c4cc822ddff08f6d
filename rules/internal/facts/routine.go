package facts

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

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
	// bySortFrom is the same for a release that did not tell young objects from established ones.
	bySortFrom int
}

// activity is one party's deletions of one sort of object, in the namespaces of one pattern.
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

// activityKey says whose deletions of which sort of object an activity counts.
type activityKey struct {
	principal         kube.Principal
	resource, pattern string
	// sort is an age, or harmless. It is empty where the object's age is unknown, as it was for all before format 3.
	sort     record.Age
	runsOnce bool
}

// harmless is the sort that keeps a habit of harmless deletions from excusing any other.
const harmless record.Age = "harmless"

// hash is part of the stored format.
func (k activityKey) hash() uint64 {
	h := record.Hash(0, k.principal.Person+k.principal.User, k.principal.Impersonated, k.resource, k.pattern)
	if k.sort != "" {
		h = record.Hash(h, string(k.sort), strconv.FormatBool(k.runsOnce))
	}
	return h
}

// activityOf gives the activity that a deletion is a part of, or the zero value if it can never be routine.
func (f *Facts) activityOf(o *Observation) activityKey {
	r, h := o.RoutineRequest(), o.Harm
	losesOldData := h.DestroysData && h.Age == record.Established
	if !f.learning || o.Object.Finished || h.Harmless == record.Undecided || losesOldData || !o.Excusable() || r.Wholesale() {
		return activityKey{}
	}
	key := activityKey{principal: r.Actor.Principal(), resource: o.Resource, pattern: f.namespacePattern(o.Request.Namespace, o.Time)}
	if h.Harmless == "" {
		key.sort, key.runsOnce = h.Age, h.RunsOnce
	} else {
		key.sort = harmless
	}
	return key
}

// learnFromDeletion learns from one deleted object, and says how usual that is.
func (f *Facts) learnFromDeletion(o *Observation) Routine {
	key := f.activityOf(o)
	if key == (activityKey{}) {
		return Routine{NamespacePattern: f.namespacePattern(o.Request.Namespace, o.Time)}
	}
	a := f.activity(key.hash())
	today := a.add(o.Time, 1)
	routine := compareDays(today, f.routines.withDaysBeforeUpgrades(a.peaks, key, o), isLike)
	routine.NamespacePattern = key.pattern

	// A habit of restarting one workload, or a few of its pods at a time, says nothing of another or of all at once.
	if owner := ownerPattern(o); owner != "" && key.sort != "" && key.sort != harmless && !key.runsOnce && !o.Incidental() {
		ofOwner := f.activity(record.Hash(key.hash(), owner))
		days := compareDays(ofOwner.add(o.Time, 1), ofOwner.peaks, func(count, earlier int) bool { return count <= earlier+(earlier+3)/4 }).Days
		// Days from before an upgrade knew no owners, and count once this owner has been seen.
		if days == 0 || int(days) < len(a.peaks)-1 {
			routine.Days = min(routine.Days, days)
		}
	}
	return routine
}

// ownerPattern stands for the workloads or custom resources whose names are like that of a pod's owner. It is empty if none is known.
func ownerPattern(o *Observation) string {
	owner := o.Workload()
	if o.Resource == "pods" && owner == "" && o.Object.Owner != nil {
		owner = o.Object.Owner.Name
	}
	return patternOf(owner, false)
}

// learnFromChange learns from a write to a workload that some rule has matched, such as a nightly scale to zero.
func (f *Facts) learnFromChange(r *record.Request) Routine {
	key := activityKey{principal: r.Actor.Principal(), resource: r.Resource + "/" + r.Name, pattern: f.namespacePattern(r.Namespace, r.Time)}
	if !f.learning || r.Actor.User == kube.Anonymous {
		return Routine{NamespacePattern: key.pattern}
	}
	a := f.activity(key.hash())
	routine := compareDays(a.add(r.Time, 1), a.peaks, isLike)
	routine.NamespacePattern = key.pattern
	return routine
}

// withDaysBeforeUpgrades adds to an activity's days those that earlier releases learned under other keys. They run
// out as other days do. Format 2 knew no sorts, and format 1 went by the controller that did the deleting.
func (r *routines) withDaysBeforeUpgrades(peaks []dailyPeak, key activityKey, o *Observation) []dailyPeak {
	isSeenAgain := slices.ContainsFunc(peaks, func(p dailyPeak) bool { return p.day < int(o.Time/record.Day) })
	if r.bySortFrom == 0 || key.sort == record.Established && !isSeenAgain {
		return peaks
	}
	add := func(key activityKey, before int) {
		if a := r.activities[key.hash()]; a != nil {
			for _, peak := range a.peaks {
				if peak.day < before && !slices.ContainsFunc(peaks, func(p dailyPeak) bool { return p.day == peak.day }) {
					peaks = append(slices.Clip(peaks), peak)
				}
			}
		}
	}
	key.sort = ""
	add(key, r.bySortFrom)
	key.principal = o.Instigator().Actor.Principal()
	add(key, r.byPartyFrom)
	return peaks
}

// add counts n deletions at time t, and gives the rates that they bring.
func (a *activity) add(t record.Time, n int) dailyPeak {
	today := dailyPeak{day: int(t / record.Day), minutes: a.minutes.add(t, record.Minute, n), hours: a.hours.add(t, record.Hour, n)}
	a.raisePeak(today)
	return today
}

// compareDays compares today's rates with those of earlier days.
func compareDays(today dailyPeak, peaks []dailyPeak, isLike func(count, earlier int) bool) Routine {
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
		f.out.Evict("routine", f.dropLeastRoutine())
	}
	a := &activity{}
	f.routines.activities[key] = a
	return a
}

// dropLeastRoutine drops a tenth of the activities: first those that have stopped, and then those
// with the fewest days. A flood of one-off users therefore unlearns nothing.
func (f *Facts) dropLeastRoutine() (dropped int) {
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
	dropped = (len(keys) + 9) / 10
	for _, key := range keys[:dropped] {
		delete(all, key)
	}
	return dropped
}

// NoteUpgrade says that what has been learned so far comes from a release that knew no parties.
func (f *Facts) NoteUpgrade() { f.routines.byPartyFrom = int(f.now/record.Day) + 1 }
