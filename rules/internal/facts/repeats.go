package facts

import (
	"slices"

	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

const (
	// These bound a cluster's IDs at 524,288, which take 4 MiB.
	idsPerBlock = 4096
	maxBlocks   = 128
	// blockLifetime is how long a block takes new IDs, so that a quiet cluster's IDs expire too.
	blockLifetime = record.Hour
	// repeatMemory is how long a record is known as a repeat. It is well above the age at which an
	// event stops raising alerts, so a record that has expired can never alert twice.
	repeatMemory = 3 * record.Day
	// A busy cluster reaches the limit in its ordinary work. That is reported as an eviction only if the
	// IDs that it drops are younger than this.
	leastRepeatMemory = record.Hour
)

// seenRecords remembers the IDs of records, so that a batch can be sent again, even hours later.
//
// A map of so many IDs would take several times the memory. They are kept in sorted blocks instead,
// in order of arrival. A repeat has the same time as the original, so only the blocks whose range of
// times includes it are searched. For a live event that is usually the last block alone.
type seenRecords struct {
	blocks []idBlock
}

type idBlock = snapshot.IDBlock

// isNew reports whether this is the first time that a record is seen, and notes it. This is the one
// place where repeats are dropped, whatever their kind. It must get the record as the journal has it.
func (f *Facts) isNew(r *record.Record) bool {
	if r.ID == 0 {
		// A node's Finish is journalled with no ID, since there are many and they say little.
		return f.isNewID(record.Hash(uint64(r.Time), r.Namespace, r.Name), r.Time)
	}
	return f.isNewID(r.ID+uint64(r.Part), r.Start)
}

// isNewID is isNew for an ID that always comes with the same time.
func (f *Facts) isNewID(id uint64, t record.Time) bool {
	if f.seen.has(id, t) {
		return false
	}
	f.out.Evict("requests", f.seen.add(id, t, f.now))
	return true
}

func (s *seenRecords) has(id uint64, t record.Time) bool {
	for i := len(s.blocks) - 1; i >= 0; i-- {
		block := &s.blocks[i]
		if t < block.Earliest || t > block.Latest {
			continue
		}
		if _, found := slices.BinarySearch(block.IDs, id); found {
			return true
		}
	}
	return false
}

// add notes an ID, and returns how many evictions that caused.
func (s *seenRecords) add(id uint64, t, now record.Time) (evicted int) {
	if len(s.blocks) == 0 || isClosed(s.last(), now) {
		if len(s.blocks) >= maxBlocks {
			if oldest := &s.blocks[0]; now-oldest.Opened < leastRepeatMemory {
				evicted = len(oldest.IDs)
			}
			s.blocks = slices.Delete(s.blocks, 0, 1)
		}
		if len(s.blocks) > 0 {
			s.last().IDs = slices.Clone(s.last().IDs) // This frees the room that it had for growing.
		}
		s.blocks = append(s.blocks, idBlock{Opened: now, Earliest: t, Latest: t})
	}
	block := s.last()
	block.Earliest, block.Latest = min(block.Earliest, t), max(block.Latest, t)
	i, _ := slices.BinarySearch(block.IDs, id)
	block.IDs = slices.Insert(block.IDs, i, id)
	return evicted
}

func (s *seenRecords) last() *idBlock { return &s.blocks[len(s.blocks)-1] }

func isClosed(b *idBlock, now record.Time) bool {
	return len(b.IDs) >= idsPerBlock || now-b.Opened >= blockLifetime
}

// expire drops at most one block, so that one entry from a clock that is far ahead loses little.
func (s *seenRecords) expire(now record.Time) {
	if len(s.blocks) > 0 && now-s.blocks[0].Opened > repeatMemory+blockLifetime {
		s.blocks = slices.Delete(s.blocks, 0, 1)
	}
}
