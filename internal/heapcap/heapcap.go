// Package heapcap keeps a long-running process from holding much more memory than it uses.
//
// Left alone, Go lets the heap grow to twice what is live. That would take one busy cluster's daemon
// past 200 MiB, so a soft limit holds the heap within a budget. A process that needs more, for a
// fleet, a flood or a long search, would do little but collect under that limit. So the limit can
// rise in two ways. Relief adds a little to the budget, and more for as long as the collector stays
// busy: 145 MiB becomes 149, 153, 161 and so on. Lifting goes straight to the highest limit.
package heapcap

import (
	"context"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// budget is the memory that the runtime should keep to. The program's own pages take about 50 MiB
	// more, and the sum is to stay under 200 MiB.
	budget = 145 << 20
	// mostInBudget is the most that can stay live within the budget, and still leave the collector room to work.
	mostInBudget = budget * 4 / 5
	// mostInAPeak is more than a busy cluster's checkpoint makes live.
	mostInAPeak = budget * 3 / 2
	// patience outlasts the peak of a checkpoint, and of the caches that NATS fills for it.
	patience = 15 * time.Second

	// maxCollecting is the share of one core that the collector may take before it gets more room.
	maxCollecting = 0.1
	// firstRelief is how much more it gets at first.
	firstRelief = 4 << 20

	// A daemon with more than maxGoroutines serves hundreds of clusters, and the budget is not meant for that.
	maxGoroutines = 1000

	// A lifted limit is liftedGrowth times what is live, and at least leastLifted. At Go's own factor
	// of two, a flood of a million deletions would take the daemon past 512 MiB.
	liftedGrowth = 1.5
	leastLifted  = 2 * budget

	// An idle daemon has less than idleHeap live. So small a heap costs little to collect, and may grow by only idlePercent.
	idleHeap                  = 14 << 20
	idlePercent, usualPercent = 25, 100

	checkEvery = 250 * time.Millisecond
	// roomTime is for how long MakeRoom lifts the limit. Work that takes longer gets relief by itself.
	roomTime = 3 * time.Second
)

// roomWanted is global, as the collector is.
var roomWanted = make(chan struct{}, 1)

// MakeRoom lifts the limit for a few seconds, for short work that someone is waiting for. Such work
// would be over before Run had seen the need, and could take twice as long. Without Run, it does nothing.
func MakeRoom() {
	select {
	case roomWanted <- struct{}{}:
	default:
	}
}

// Run tunes Go's collector until ctx ends. The soft limit is never above GOMEMLIMIT. With GOGC set, Run does nothing.
func Run(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}, {Name: "/cpu/classes/gc/total:cpu-seconds"},
	}
	limit, percent := debug.SetMemoryLimit(-1), usualPercent
	c := chooser{ceiling: ceilingUnder(limit), lastFitted: time.Now()}
	defer debug.SetMemoryLimit(limit)
	defer debug.SetGCPercent(usualPercent)
	// Each setting stops the world, so it is made only when it changes.
	set := func(nextLimit int64, nextPercent int) {
		if nextLimit != limit {
			limit = nextLimit
			debug.SetMemoryLimit(limit)
		}
		if nextPercent != percent {
			percent = nextPercent
			debug.SetGCPercent(percent)
		}
	}
	set(min(budget, c.ceiling), idlePercent)
	var live int64
	for check := time.Tick(checkEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-roomWanted:
			c.roomUntil = time.Now().Add(roomTime)
			set(c.lifted(live), usualPercent)
		case now := <-check:
			metrics.Read(samples)
			live = int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
			set(c.limit(live, runtime.NumGoroutine(), samples[2].Value.Float64(), now), c.percent(live, now))
		}
	}
}

// ceilingUnder gives the highest soft limit for a GOMEMLIMIT. The runtime overshoots its limit in a burst, as when
// a whole fleet stops, so a twentieth is kept back for that.
func ceilingUnder(memoryLimit int64) int64 {
	if memoryLimit == math.MaxInt64 {
		return memoryLimit // There is none.
	}
	return memoryLimit - memoryLimit/20
}

// chooser works out the settings from what the runtime reports.
type chooser struct {
	ceiling     int64
	lastFitted  time.Time // when what is live last fitted the budget
	liftedUntil time.Time // the end of a lift for what is live, or for a fleet
	roomUntil   time.Time // the end of a lift that MakeRoom asked for
	relief      relief
}

// percent is by how much the heap may grow between collections, as GOGC would say it.
func (c *chooser) percent(live int64, now time.Time) int {
	if live < idleHeap && !now.Before(c.roomUntil) {
		return idlePercent
	}
	return usualPercent
}

// limit is the soft limit for a process that holds live bytes, and whose collector has used so many
// seconds of CPU in all. Call it once in checkEvery.
//
// The limit is lifted at once if far too much is live. It is lifted after a while if a little too much
// is live, or if the daemon serves a fleet. It comes back when none of that has been so for a while.
func (c *chooser) limit(live int64, goroutines int, collected float64, now time.Time) int64 {
	lifted := c.lifted(live)
	c.relief.update(collected, lifted, now)

	fits := live <= mostInBudget && goroutines <= maxGoroutines
	if fits {
		c.lastFitted = now
	}
	stillNeeded := now.Before(c.liftedUntil) && !fits
	if live > mostInAPeak || now.Sub(c.lastFitted) > patience || stillNeeded {
		c.liftedUntil = now.Add(patience)
	}
	if now.Before(c.liftedUntil) || now.Before(c.roomUntil) {
		return lifted
	}
	return min(budget+c.relief.bytes, lifted)
}

// lifted is the limit for a process that needs more than the budget. One that has a GOMEMLIMIT may use all up to its ceiling.
func (c *chooser) lifted(live int64) int64 {
	if c.ceiling != math.MaxInt64 {
		return c.ceiling
	}
	return max(leastLifted, int64(float64(live)*liftedGrowth))
}

// relief is room above the budget for a collector that is working hard. It doubles for as long as that
// goes on, so the short peak of a checkpoint gets little, and a flood gets all that it needs in two seconds.
type relief struct {
	bytes  int64
	raised time.Time // when bytes last grew

	collected float64 // the collector's CPU seconds at the last check
	wasBusy   bool    // whether it had taken more than maxCollecting then
}

// update doubles the relief, up to most, if the collector is busy. It takes all of it back once the
// collector has been calm for patience. Call it once in checkEvery, with the collector's CPU seconds in all.
func (r *relief) update(collected float64, most int64, now time.Time) {
	isBusy := collected-r.collected > maxCollecting*checkEvery.Seconds()
	// A single cycle is enough to make one check busy, so it takes two in a row.
	if isBusy && r.wasBusy {
		r.bytes, r.raised = min(max(2*r.bytes, firstRelief), most), now
	} else if now.Sub(r.raised) > patience {
		r.bytes = 0
	}
	r.collected, r.wasBusy = collected, isBusy
}
