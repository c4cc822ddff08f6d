package recent

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestListsRememberAndForgetAsAMapDoes(t *testing.T) {
	const keys, maxKeys, keep = 300, 200, 300 // A generation fills several pages.
	random := rand.New(rand.NewPCG(1, 2))
	var got Lists[int]
	var want Map[uint64, []int]
	for now := range int64(5000) {
		got.Age(now, keep)
		want.Age(now, keep)
		// Some spells are too quiet to reach the limit, so that age has its turn.
		key, list := random.Uint64N([]uint64{keys, 10}[now/1000%2]), random.Perm(1+random.IntN(4))
		if dropped, wantDropped := got.Put(key, list, maxKeys), want.Put(key, list, maxKeys); dropped != wantDropped {
			t.Fatalf("at %d: dropped %d keys, want %d", now, dropped, wantDropped)
		}
		if random.IntN(20) == 0 {
			got = ListsOf(got.AsMap())
		}
		for key := range uint64(keys) {
			if list, _ := want.Get(key); !slices.Equal(got.Get(key), list) {
				t.Fatalf("at %d: key %d has %v, want %v", now, key, got.Get(key), list)
			}
		}
	}
}

func TestLongListsAreLimitedToo(t *testing.T) {
	var l Lists[byte]
	dropped := 0
	for key := range uint64(100) {
		dropped += l.Put(key, make([]byte, maxValues/8), 1000)
	}
	if held := l.newer.values + l.older.values; held > 2*maxValues || dropped != 100-held/(maxValues/8) {
		t.Errorf("%d values are held, and %d keys were dropped", held, dropped)
	}
}
