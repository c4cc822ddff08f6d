package correlate

import "testing"

// These are the worked examples of distinct.go.

func TestEachCounterCountsAnItemOnce(t *testing.T) {
	var set distinctSet
	ann, bob := actorCounter(0), actorCounter(maxActors-1)
	for i, step := range []struct{ counters, wantNewTo counterSet }{
		{totalCounter | ann, totalCounter | ann},
		{totalCounter | ann, 0},
		{totalCounter | bob, bob},
	} {
		if got := set.add(&item{identity: 100, weight: 1}, step.counters).newTo; got != step.wantNewTo {
			t.Errorf("step %d: new to %b, want %b", i, got, step.wantNewTo)
		}
	}
}

func TestAnObjectCountsOnceWithOrWithoutItsUID(t *testing.T) {
	for _, c := range []struct {
		uids []uint64
		want int
	}{{[]uint64{0, 1}, 1}, {[]uint64{1, 0}, 1}, {[]uint64{1, 1}, 1}, {[]uint64{1, 2}, 2}, {[]uint64{0, 1, 2, 0}, 2}} {
		var list items
		for _, uid := range c.uids {
			list = append(list, item{identity: 100, uid: uid, weight: 1})
		}
		if got := distinctWeight(10, list); got != c.want {
			t.Errorf("one name with the UIDs %v counts %d times, want %d", c.uids, got, c.want)
		}
	}
}

func TestAnItemCountsAtItsHighestWeight(t *testing.T) {
	list := items{{identity: 100, weight: 3}, {identity: 100, weight: 5}, {identity: 100, weight: 2}}
	if !reaches(5, list) || reaches(6, list) {
		t.Errorf("the weight is %d, want 5", distinctWeight(10, list))
	}
}
