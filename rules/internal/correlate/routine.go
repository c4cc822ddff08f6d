package correlate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// routineTally sums up how usual an episode's items are. It decides whether the alert is routine,
// and which exception the alert suggests.
type routineTally struct {
	// weightByDays is the weight of the items that were matched on 0, 1, 2, and 3 or more earlier days.
	weightByDays [facts.RoutineDays + 1]int
	// burstByDays is the largest burst that those items were part of.
	burstByDays [facts.RoutineDays + 1]int
	// days and usual are the highest Routine.Days and Routine.Usual of any item.
	days, usual int
	// unusualNamespaces and unusualObjects cover only the items that are not routine.
	unusualNamespaces counts
	unusualObjects    samples

	users, namespacePatterns counts
	// inexcusable is set if an item is of a kind that no exception should be suggested for.
	inexcusable bool
	// peak is the highest value that rate has had.
	rate facts.Rate
	peak int
}

func (t *routineTally) addRoutine(it *item, weight int, window record.Time, threshold int) {
	o := it.observation
	t.peak = max(t.peak, t.rate.Add(it.time, window, weight))
	t.inexcusable = t.inexcusable || !o.Excusable()
	t.users.add(o.RoutineRequest().Actor.User, weight)
	t.namespacePatterns.add(cmp.Or(o.Routine.NamespacePattern, o.Request.Namespace), weight)

	days := min(int(o.Routine.Days), facts.RoutineDays)
	if it.atOnce {
		t.weightByDays[days] += threshold
	} else {
		t.weightByDays[days] += weight
	}
	t.burstByDays[days] = max(t.burstByDays[days], int(o.Routine.Burst))
	t.days, t.usual = max(t.days, int(o.Routine.Days)), max(t.usual, int(o.Routine.Usual))
	if days < facts.RoutineDays && (o.Source == facts.Deletions || o.Harm.Reason != "") {
		t.unusualNamespaces.add(o.Request.Namespace, weight)
		if o.Object.Name != "" {
			t.unusualObjects.add(o.Time, func() string { return objectPath(o) })
		}
	}
}

// routineDays is on how many earlier days the episode as a whole was matched. It adds up the items
// from the least usual on, and stops where they would have fired the rule by themselves.
//
// For example, with a threshold of 10: 200 routine deletions and 4 new ones give 3 days, and the
// alert is routine. With 12 new ones they give 0 days. A burst that outgrows the usual rate is
// unusual as a whole, although its first items looked routine.
func (t *routineTally) routineDays(threshold int) int {
	total := 0
	for days, weight := range t.weightByDays {
		total += weight
		if total >= threshold || t.burstByDays[days] >= threshold {
			return days
		}
	}
	return 0
}

// isRoutine reports whether the episode is work that its party does on most days.
func (e *episode) isRoutine() bool {
	return e.key.rule.Routine && e.key.deadline == nil && e.routineDays(e.key.rule.Thresholds[0].Count) == facts.RoutineDays
}

// explainRoutine says in the alert how the episode compares with earlier days, and lowers the
// severity of one that is routine.
func (e *episode) explainRoutine(a *alert.Alert) {
	days := e.routineDays(e.key.rule.Thresholds[0].Count)
	switch {
	case days == facts.RoutineDays:
		a.Severity = alert.Info
		a.Details["routine"] = fmt.Sprintf("Routine: %s did the same, in %s and at a like rate, on %d earlier days (up to %d in two minutes).",
			text.List(e.users.busiest(), 2), e.describePatterns(), e.days, e.usual)
	case days == facts.RoutineDays-1:
		a.Details["routine"] = fmt.Sprintf("Last day of warnings: this also happened on %d earlier days, so from tomorrow it counts as routine and is only info. If it is a fault, mend it now.", days)
	case e.days >= facts.RoutineDays:
		a.Details["routine"] = fmt.Sprintf("This user has a routine, and this goes beyond it: a new kind, a new sort of namespace, or far above the usual rate (up to %d in two minutes).", e.usual)
	}
}

func (t *routineTally) describePatterns() string {
	patterns := withoutEmpty(t.namespacePatterns.busiest())
	if len(patterns) == 0 {
		return "no namespace"
	}
	return "namespaces like " + text.List(patterns, 3)
}

// withoutEmpty removes the empty namespace, which stands for objects of the whole cluster.
func withoutEmpty(namespaces []string) []string {
	return slices.DeleteFunc(namespaces, func(name string) bool { return name == "" })
}
