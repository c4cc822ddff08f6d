package facts

import (
	"testing"

	"github.com/kubewitness/kubewitness/rules/internal/record"
)

func daysAgo(days int) record.Time { return noon - record.Time(days)*record.Day }

func TestWhichEarlierDaysAreAtALikeRate(t *testing.T) {
	for _, c := range []struct{ earlier, today, wantDays int }{
		{30, 5, 3}, {30, 90, 3}, {30, 91, 0},
		{9, 18, 3}, {9, 19, 0}, // A handful excuses only twice as many.
	} {
		var a activity
		for days := 3; days > 0; days-- {
			a.add(daysAgo(days), c.earlier)
		}
		if got := compareDays(a.add(noon, c.today), a.peaks, isLike); int(got.Days) != c.wantDays || int(got.Usual) != c.earlier {
			t.Errorf("%d after three days of %d: %+v", c.today, c.earlier, got)
		}
	}
}

func TestOnlyTheLastThirtyDaysCount(t *testing.T) {
	var a activity
	for days := 100; days >= 29; days-- {
		a.add(daysAgo(days), 30)
	}
	if got := compareDays(a.add(noon, 30), a.peaks, isLike); got.Days != 2 || len(a.peaks) > rememberedDays+1 {
		t.Errorf("%d days count, and %d are kept", got.Days, len(a.peaks))
	}
}

func TestOneWrongDateNeitherUnlearnsNorInflatesARoutine(t *testing.T) {
	for _, wrong := range []record.Time{daysAgo(-365), daysAgo(9000)} {
		var a activity
		a.add(daysAgo(3), 30)
		a.add(wrong, 1)
		a.add(daysAgo(2), 30)
		a.add(daysAgo(1), 30)
		if got := compareDays(a.add(noon, 30), a.peaks, isLike); got.Days != 3 || got.Usual != 30 || got.Burst != 30 {
			t.Errorf("after an event on %v: %+v", wrong.UTC(), got)
		}
	}
}

func TestNamespacePatterns(t *testing.T) {
	f := newRig(t).facts
	f.rememberCreation("preview-fix-login", daysAgo(1))
	f.rememberCreation("shop-pr-7-fix", daysAgo(1))
	f.rememberCreation("team-billing", daysAgo(4))
	for namespace, want := range map[string]string{
		"shop": "shop", "ci-4711": "ci-*", "build12": "build*", "build-a1b2c3-7": "build-*", "12345": "12345",
		"preview-fix-login": "preview-*", "shop-pr-7-fix": "shop-pr-*", "team-billing": "team-billing",
		"shop-prod-2": "shop-prod-2", "kube-system": "kube-system",
	} {
		if got := f.namespacePattern(namespace, noon); got != want {
			t.Errorf("%s: got %s, want %s", namespace, got, want)
		}
	}
}
