package runner

import (
	"context"
	"runtime/metrics"
	"slices"
	"sync"

	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/rules"
)

// Each of an engine's tables has a limit, but a replica may correlate thousands of clusters. So the engines also
// share a little under half of the runtime's memory limit. The rest is for NATS, requests, checkpoints and the collector.
//
// While they fit, no cluster gives up anything. When they do not, the largest shrink, so a flood in one
// cluster costs the others nothing that is within their equal part.

// measureEvery is after how many bytes of entries an engine is measured again.
const measureEvery = 128 << 10

// enginesMemory gives the bytes that all engines may take. With no limit set, that is more than any machine has.
func enginesMemory() int {
	samples := []metrics.Sample{{Name: "/gc/gomemlimit:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	limit, live := int(samples[0].Value.Uint64()), int(samples[1].Value.Uint64())
	// Sizes are estimated from counts, and names may be far longer than usual. So a heap that is nearly full has the last word.
	excess := max(live-limit/5*4, 0)
	return max(limit/20*9-excess, limit/4)
}

// need is what one cluster's engine takes.
type need struct {
	bytes int
	// isUrgent is set while it follows an incident that people have been told of.
	isUrgent bool
}

// ledger has the needs of the engines that are running. It is safe for concurrent use.
type ledger struct {
	mu    sync.Mutex
	needs map[string]need
	total int
}

// note replaces a cluster's need. The zero need removes it.
func (l *ledger) note(cluster string, n need) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.total += n.bytes - l.needs[cluster].bytes
	if l.needs[cluster] = n; n.bytes == 0 {
		delete(l.needs, cluster)
	}
}

// share gives the bytes that a cluster may keep. Urgent ones have the first claim on half of the memory, or
// an outage in one of a thousand clusters would have a thousandth. What is left is shared by all.
func (l *ledger) share(cluster string, memory int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.total <= memory {
		return memory
	}
	var urgent, rest []int
	for _, n := range l.needs {
		if n.isUrgent {
			urgent = append(urgent, n.bytes)
		}
	}
	first := level(urgent, memory/2)
	claim := func(n need) int {
		if n.isUrgent {
			return min(n.bytes, first)
		}
		return 0
	}
	for _, n := range l.needs {
		rest, memory = append(rest, n.bytes-claim(n)), memory-claim(n)
	}
	return claim(l.needs[cluster]) + level(rest, memory)
}

// level gives the highest cap under which some sizes fit in a total. It sorts them.
func level(sizes []int, total int) int {
	slices.Sort(sizes)
	for i, size := range sizes {
		if equalPart := total / (len(sizes) - i); size > equalPart {
			return equalPart
		}
		total -= size
	}
	return total + slices.Max(append(sizes, 0))
}

// measure tells the ledger of the engine as it is now.
func (r *run) measure() {
	r.need, r.unmeasured = need{r.engine.Size(), r.engine.HasLoudIncident()}, 0
	r.memory.note(r.cluster, r.need)
}

// keepWithinShare has the engine shrink if it has outgrown its share. That takes a write, so it shrinks by an eighth more.
func (r *run) keepWithinShare(ctx context.Context) error {
	const leastWorthShrinking = 32 << 10
	if r.unmeasured > 0 {
		r.measure()
	}
	r.repeatShrink()
	// Entries whose outputs are stored already must give the same ones again.
	if r.need.bytes < leastWorthShrinking || r.position < r.countFrom || len(r.shrinks) > 0 || r.engine.IsToShrink() {
		return nil
	}
	share := r.memory.share(r.cluster, r.enginesMemory())
	if r.need.bytes <= share {
		return nil
	}
	r.need.bytes = share - share/8
	r.memory.note(r.cluster, r.need)
	r.engine.ShrinkTo(r.need.bytes)
	return r.lease.AddShrink(ctx, store.Shrink{After: r.position, Bytes: r.need.bytes})
}

// repeatShrink tells the engine what an earlier run told it at this position, if that was anything.
func (r *run) repeatShrink() {
	for len(r.shrinks) > 0 && r.shrinks[0].After <= r.position {
		r.engine.ShrinkTo(r.shrinks[0].Bytes)
		r.shrinks = r.shrinks[1:]
	}
}

// noteGrowth takes in an entry that has been applied, and what it gave.
func (r *run) noteGrowth(ctx context.Context, entry *store.Entry, out *rules.Output) error {
	if out.Evictions[rules.ShortOfMemory] > 0 {
		r.shortOfMemory.Do(func() {
			r.log.Warn("memory is short, so the largest clusters forget what matters least; raise the memory limit and GOMEMLIMIT")
		})
	}
	if r.unmeasured += len(entry.Data); r.unmeasured < measureEvery {
		return nil
	}
	return r.keepWithinShare(ctx)
}
