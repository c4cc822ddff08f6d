package incidents

import (
	"slices"
	"testing"

	"github.com/kubewitness/kubewitness/rules/internal/record"
)

func TestAnObjectThatKeepsComingBackHasOnlyItsLatestLossesInTheIndex(t *testing.T) {
	const deletions = 3 * maxIndexedLosses
	index := lossIndex{}
	all := make([]*loss, deletions)
	for i := range all {
		all[i] = &loss{request: record.NoRequest, name: "lock", time: record.Time(i)}
		index.add(all[i])
		if i > 0 { // The log never shows the end of the first, so that one may still need news.
			all[i].noteCreate(create{Time: all[i].time + 1})
		}
	}
	want := slices.Concat(all[:1], all[deletions-maxIndexedLosses+1:])
	if got := slices.Collect(index.of(all[0].key())); !slices.Equal(got, want) {
		t.Errorf("the index has %d losses, want the first and the latest %d", len(got), len(want)-1)
	}
	for _, l := range all {
		index.remove(l)
	}
	if len(index) > 0 {
		t.Error("a loss is left after all were removed")
	}
}
