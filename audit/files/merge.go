package files

import (
	"cmp"
	"container/heap"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/unwrap"
)

// maxReversed is how many wanted events may be held to turn a file round.
const maxReversed = 1_000_000

// merge emits the values of all files, the earliest first. A file is not opened until the merge
// has reached its start, so rotated files are read one after another.
func (j *job[T]) merge(ctx context.Context, files []*file, emit func(T)) error {
	if len(files) > 1 {
		for _, f := range files {
			f.start = j.startOf(ctx, f)
		}
		slices.SortStableFunc(files, func(a, b *file) int { return a.start.Compare(b.start) })
	}
	var open cursors[T]
	for rank := 0; rank < len(files) || len(open) > 0; {
		if rank < len(files) && (len(open) == 0 || !files[rank].start.After(open[0].values[0].time)) {
			c := &cursor[T]{file: files[rank], rank: rank, batches: j.split(ctx, files[rank])}
			rank++
			if err := j.refill(ctx, c); err != nil {
				return err
			}
			if len(c.values) > 0 {
				heap.Push(&open, c)
			}
			continue
		}
		c := open[0]
		emit(c.values[0].value)
		c.values, c.sorted = c.values[1:], c.sorted-1
		c.held[0]--
		if err := j.refill(ctx, c); err != nil {
			return err
		}
		if len(c.values) > 0 {
			heap.Fix(&open, 0)
		} else {
			heap.Pop(&open)
		}
	}
	return ctx.Err()
}

// startOf looks at the first events of f. It returns the zero time if they do not tell when f starts.
func (j *job[T]) startOf(ctx context.Context, f *file) time.Time {
	if !f.regular() {
		return time.Time{}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	look := &job[T]{plan: j.plan, want: func(*audit.Head) bool { return false }}
	look.chunkSize, look.ahead = 16<<10, 0
	var first batch[T]
	if slot, ok := <-look.split(ctx, f); ok {
		first = <-slot
	}
	if first.order.rises == 0 || first.order.newestFirst() {
		return time.Time{}
	}
	return first.order.earliest
}

// cursor is the merge's place in one file.
type cursor[T any] struct {
	*file
	rank    int
	batches <-chan chan batch[T] // nil once the file has ended
	values  []timed[T]
	sorted  int   // how many of the values are known to be in order
	held    []int // the number of values that each batch still stands for, oldest first
	summary decode.Summary
	empty   error
	order   order // of its first events
}

// refill waits until c has read far enough ahead to know its earliest value, or its file has ended.
func (j *job[T]) refill(ctx context.Context, c *cursor[T]) error {
	defer c.sort()
	for {
		for len(c.held) > 0 && c.held[0] == 0 {
			c.held = c.held[1:]
		}
		if c.batches == nil || len(c.held) >= j.window && c.order.known() && !c.order.newestFirst() {
			return nil
		}
		var slot chan batch[T]
		select {
		case slot = <-c.batches:
		case <-ctx.Done():
			return ctx.Err()
		}
		if slot == nil {
			return j.finish(ctx, c)
		}
		b := <-slot
		if b.err != nil {
			return fmt.Errorf("%s: %w", c.path, b.err)
		}
		c.summary.Add(b.summary)
		c.empty, c.held = b.empty, append(c.held, len(b.values))
		if !c.order.known() {
			c.order.join(b.order)
		}
		c.values = append(c.values, b.values...)
		if len(c.values) > maxReversed && c.order.newestFirst() {
			return fmt.Errorf("%s: it runs newest first and is too long to turn round: export it oldest first", c.path)
		}
		if j.progress != nil {
			j.progress()
		}
	}
}

// sort puts the values that have just been read in their places.
func (c *cursor[T]) sort() {
	if c.sorted == len(c.values) {
		return
	}
	earliest := slices.MinFunc(c.values[c.sorted:], byTime)
	first, _ := slices.BinarySearchFunc(c.values[:c.sorted], earliest, byTime)
	slices.SortStableFunc(c.values[first:], byTime)
	c.sorted = len(c.values)
}

func byTime[T any](a, b timed[T]) int { return a.time.Compare(b.time) }

// finish accounts for a file that has ended.
func (j *job[T]) finish(ctx context.Context, c *cursor[T]) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c.batches = nil
	if c.order.newestFirst() {
		slices.Reverse(c.values)
	}
	var err error
	switch {
	case c.summary.Events == 0 && (c.summary.Skipped > 0 || c.empty != nil):
		err = fmt.Errorf("%s: %w", c.path, cmp.Or(c.empty, unwrap.NoEvents(c.summary.FirstSkip)))
		c.summary.Skipped, c.summary.FirstSkip = 1, err.Error() // the file as a whole
	case c.summary.Skipped > 0:
		c.summary.FirstSkip = c.path + ": " + c.summary.FirstSkip
	}
	j.summary.Add(c.summary)
	if c.named {
		return err
	}
	return nil
}

// cursors is a heap of files that have a value, by its time.
type cursors[T any] []*cursor[T]

func (h cursors[T]) Len() int      { return len(h) }
func (h cursors[T]) Swap(a, b int) { h[a], h[b] = h[b], h[a] }
func (h *cursors[T]) Push(c any)   { *h = append(*h, c.(*cursor[T])) }

func (h cursors[T]) Less(a, b int) bool {
	order := h[a].values[0].time.Compare(h[b].values[0].time)
	return order < 0 || order == 0 && h[a].rank < h[b].rank
}

func (h *cursors[T]) Pop() any {
	last := len(*h) - 1
	*h = slices.Delete(*h, last, last+1)
	return nil
}
