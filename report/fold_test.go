package report

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/rules/incident"
)

// Causes come from owner references, which a client can make into loops and endless chains.
func TestEveryObjectIsFoldedOnceWhateverItsCause(t *testing.T) {
	ref := func(i int) incident.Ref { return incident.Ref{Resource: fmt.Sprint("kind", i%3), Name: fmt.Sprint(i)} }
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		objects := make([]incident.Object, 1+random.IntN(60))
		for i := range objects {
			objects[i] = incident.Object{Ref: ref(i), Fate: Fates[random.IntN(2)], DeletedAt: time.Unix(random.Int64N(3600), 0)}
			switch random.IntN(8) {
			case 0: // no cause
			case 1:
				objects[i].Cause = new(ref(random.IntN(len(objects) + 5)))
			default:
				objects[i].Cause = new(ref(i - 1))
			}
		}
		seen := map[incident.Ref]int{}
		for _, cascade := range fold(objects, func(user string) string { return user }) {
			above := -1
			for _, g := range cascade {
				if g.depth > above+1 || g.depth > maxDepth {
					t.Fatalf("seed %d: depth %d follows depth %d", seed, g.depth, above)
				}
				above = g.depth
				for _, o := range g.objects {
					seen[o.Ref]++
				}
			}
		}
		for _, o := range objects {
			if seen[o.Ref] != 1 {
				t.Fatalf("seed %d: %v is shown %d times", seed, o.Ref, seen[o.Ref])
			}
		}
	}
}
