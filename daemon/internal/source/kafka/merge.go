package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// maxQueued is how many bytes of one partition may wait before it is no longer fetched.
	maxQueued = 1 << 20
	// maxWait is how long the other partitions wait for one that has a backlog and gives nothing.
	maxWait = 10 * time.Second
)

// merge puts the partitions' records in order of time.
//
// One cluster's events are spread over all partitions. When there is a backlog, one partition may
// be fetched an hour further than another. The engine would then see an hour in which some
// requests are missing, and take a namespace whose removal is in the slow partition for stuck.
//
// So a record is let out only when no partition can still bring an earlier one. Say partition 0
// has fetched records of 12:00 and 12:30, and partition 1 one of 12:10, with more on the broker.
// Those of 12:00 and 12:10 go out. That of 12:30 waits for partition 1's next fetch. A partition
// that has been read to its end holds up nothing, so nothing waits when there is no backlog.
type merge struct{ queues []*queue }

// queue is one partition's records that have been fetched and not yet let out.
type queue struct {
	id      int32
	records []*kgo.Record
	bytes   int
	// next is the offset that the next fetch starts from, and end is the broker's end as last heard.
	next, end int64
	// awaitedSince is when the merge began to wait for this partition, or zero.
	awaitedSince time.Time
}

func newMerge(partitions []partition, next map[int32]int64) *merge {
	m := &merge{}
	for _, p := range partitions {
		m.queues = append(m.queues, &queue{id: p.id, next: next[p.id], end: p.end})
	}
	return m
}

func (m *merge) add(id int32, end int64, records []*kgo.Record) {
	for _, q := range m.queues {
		if q.id != id || len(records) == 0 {
			continue
		}
		q.records = append(q.records, records...)
		q.next, q.end, q.awaitedSince = records[len(records)-1].Offset+1, end, time.Time{}
		for _, record := range records {
			q.bytes += len(record.Value)
		}
	}
}

// take lets out all that it can. Each partition's records stay in their own order.
func (m *merge) take(now time.Time) []*kgo.Record {
	var taken []*kgo.Record
	for {
		var earliest *queue
		blocked := false
		for _, q := range m.queues {
			if len(q.records) == 0 {
				blocked = q.awaited(now) || blocked
			} else if earliest == nil || q.records[0].Timestamp.Before(earliest.records[0].Timestamp) {
				earliest = q
			}
		}
		if blocked || earliest == nil {
			return taken
		}
		record := earliest.records[0]
		earliest.records[0] = nil
		earliest.records, earliest.bytes = earliest.records[1:], earliest.bytes-len(record.Value)
		taken = append(taken, record)
	}
}

// awaited reports whether the others must wait for this empty queue. The wait has a limit, because
// compaction can leave offsets that no record has.
func (q *queue) awaited(now time.Time) bool {
	if q.next >= q.end {
		return false
	}
	if q.awaitedSince.IsZero() {
		q.awaitedSince = now
	}
	return now.Sub(q.awaitedSince) < maxWait
}

// byFullness gives the partitions that have enough waiting, and those that should be fetched.
func (m *merge) byFullness() (full, free []int32) {
	for _, q := range m.queues {
		if q.bytes >= maxQueued {
			full = append(full, q.id)
		} else {
			free = append(free, q.id)
		}
	}
	return full, free
}
