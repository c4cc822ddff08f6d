// Package heapcap keeps a long-running process from holding much more memory than it uses.
package heapcap

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// budget is the memory that the runtime should keep to. The program's own pages take about 50 MiB
// more, and the sum is to stay under 200 MiB.
const budget = 145 << 20

// patience outlasts the peak of a checkpoint, and of the caches that NATS fills for it.
const patience = 15 * time.Second

// Run sets Go's soft memory limit until ctx ends, never above GOMEMLIMIT. With GOGC set, it does nothing.
func Run(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	used := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	limit := debug.SetMemoryLimit(-1)
	c := chooser{ceiling: limit, roomy: time.Now()}
	defer debug.SetMemoryLimit(c.ceiling)
	for ; ctx.Err() == nil; time.Sleep(250 * time.Millisecond) {
		metrics.Read(used)
		if next := c.limit(int64(used[0].Value.Uint64()+used[1].Value.Uint64()), time.Now()); next != limit {
			limit = next
			debug.SetMemoryLimit(limit) // it stops the world
		}
	}
}

type chooser struct {
	ceiling int64
	roomy   time.Time // when the budget last had room
}

// limit is the soft limit for a process that holds live bytes.
//
// Left alone, the heap grows to twice what is live. A fixed limit would make a process that needs
// more, for a fleet or in a flood, do little but collect. So the limit follows what is live once that
// has left too little room under the budget for a while.
func (c *chooser) limit(live int64, now time.Time) int64 {
	if live <= budget*2/3 {
		c.roomy = now
	}
	if now.Sub(c.roomy) > patience {
		return min(live*7/4, c.ceiling)
	}
	return min(max(budget, live*5/4), c.ceiling)
}
