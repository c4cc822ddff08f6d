package heapcap

import (
	"context"
	"fmt"
	"math"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
)

func TestLimit(t *testing.T) {
	const ceiling = 460
	now, collected := time.Now(), 0.0
	c := chooser{ceiling: ceiling << 20, lastFitted: now}
	for _, step := range []struct {
		name       string
		lasts      time.Duration
		collecting float64 // cores
		live, want int64   // MiB
	}{
		{"idle", time.Minute, 0, 10, 145},
		{"a busy cluster", time.Minute, 0.05, 110, 145},
		{"a peak above the budget", 10 * time.Second, 0.05, 200, 145},
		{"the peak lasts", 6 * time.Second, 0.05, 200, ceiling},
		{"a dip", 5 * time.Second, 0.05, 100, ceiling},
		{"the need goes on", time.Minute, 0.05, 200, ceiling},
		{"room again", 16 * time.Second, 0.05, 80, 145},
		{"one costly cycle", checkEvery, 1, 100, 145},
		{"calm", time.Second, 0.05, 100, 145},
		{"a checkpoint's cycles", 3 * checkEvery, 1, 150, 153},
		{"calm for a moment", 10 * time.Second, 0.05, 100, 153},
		{"calm for a while", 10 * time.Second, 0.05, 100, 145},
		{"a flood", 9 * checkEvery, 1, 100, ceiling},
		{"the flood is over", 16 * time.Second, 0.05, 100, 145},
		{"far too much is live", checkEvery, 0.05, 300, ceiling},
	} {
		var got int64
		for range step.lasts / checkEvery {
			now, collected = now.Add(checkEvery), collected+step.collecting*checkEvery.Seconds()
			got = c.limit(step.live<<20, 100, collected, now) >> 20
		}
		if got != step.want {
			t.Errorf("%s: %d MiB, want %d", step.name, got, step.want)
		}
	}
}

func TestMakeRoomLiftsTheRealLimitForAWhile(t *testing.T) {
	t.Setenv("GOGC", "")
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { Run(ctx) })
	await := func(want int64) {
		t.Helper()
		testenv.Eventually(t, func() error {
			if got := debug.SetMemoryLimit(-1); got != want {
				return fmt.Errorf("the limit is %d, want %d", got, want)
			}
			return nil
		})
	}
	await(budget)
	MakeRoom()
	await(leastLifted)
	await(budget)
	stop()
	running.Wait()
	await(math.MaxInt64)
}

func TestCeilingBelowTheBudget(t *testing.T) {
	c := chooser{ceiling: 100 << 20, lastFitted: time.Now()}
	if got := c.limit(10<<20, 100, 0, time.Now()); got != c.ceiling {
		t.Errorf("%d, want %d", got, c.ceiling)
	}
}

func TestLiftedLimitWithoutACeiling(t *testing.T) {
	for live, want := range map[int64]int64{50: 290, 300: 450} { // MiB
		c := chooser{ceiling: math.MaxInt64}
		if got := c.limit(live<<20, 2*maxGoroutines, 0, time.Now()) >> 20; got != want {
			t.Errorf("with %d MiB live: %d MiB, want %d", live, got, want)
		}
	}
}

func TestAPartOfGOMEMLIMITIsKeptBack(t *testing.T) {
	if set, unset := ceilingUnder(460<<20), ceilingUnder(math.MaxInt64); set != 437<<20 || unset != math.MaxInt64 {
		t.Errorf("%d MiB under a limit of 460, and %d bytes under none", set>>20, unset)
	}
}
