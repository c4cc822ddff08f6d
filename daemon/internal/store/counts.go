package store

import (
	"context"
	"errors"
	"maps"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/internal/product/history"
)

// countCache remembers how many deletions each block of history has in each minute. The list of
// incidents shows a chart of all deletions, and would otherwise read millions of them every time.
//
// It covers one run of the stream's sequences. The run grows to the stream's end whenever a chart
// is asked for, and back towards its start as far as any chart has reached.
type countCache struct {
	mu          sync.Mutex
	first, last uint64
	// firstStored is when the oldest block in the run was stored.
	firstStored time.Time
	blocks      map[blockKey]*countedBlock
}

// blockKey has a sequence for a full block, and none for a segment, whose blocks are counted together.
type blockKey struct {
	subject string
	seq     uint64
}

type countedBlock struct {
	seq    uint64 // the highest, for a segment
	counts []history.MinuteCount
}

// feed gives a chart all counts that could matter to it.
func (c *countCache) feed(ctx context.Context, s *Store, chart *history.Search) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.grow(ctx, s, chart.Oldest()); err != nil {
		c.blocks = nil // A run that was read in part would be counted twice.
		return err
	}
	for key, block := range c.blocks {
		chart.AddCounts(clusterOf(key.subject), block.counts)
	}
	return nil
}

func (c *countCache) grow(ctx context.Context, s *Store, since time.Time) error {
	info, err := s.info(ctx, historyStream, "")
	if err != nil {
		return err
	}
	start, end := max(info.State.FirstSeq, 1), info.State.LastSeq
	if c.blocks == nil || end < c.last {
		c.blocks, c.first, c.last, c.firstStored = map[blockKey]*countedBlock{}, end+1, end, time.Time{}
	}
	maps.DeleteFunc(c.blocks, func(_ blockKey, block *countedBlock) bool { return block.seq < start })
	// Nothing in a block is later than the block itself, so those stored before since do not matter.
	for span := uint64(16); c.first > start && (c.firstStored.IsZero() || !c.firstStored.Add(clockSkew).Before(since)); span *= 2 {
		first := c.first - min(span, c.first-start)
		if err := s.scan(ctx, historyStream, ">", first, c.first-1, c.add); err != nil {
			return err
		}
		c.first = first
	}
	// The end comes last, so that a segment which was merged meanwhile replaces its parts.
	return s.scan(ctx, historyStream, ">", c.last+1, math.MaxInt64, c.add)
}

func (c *countCache) add(m *message) error {
	counts, err := history.CountBlock(m.data)
	if err != nil && !errors.Is(err, history.ErrDamaged) {
		return err
	}
	c.last = max(c.last, m.seq)
	if c.firstStored.IsZero() || m.time.Before(c.firstStored) {
		c.firstStored = m.time
	}
	key := blockKey{subject: strings.Clone(m.subject)}
	if strings.HasSuffix(m.subject, "."+fullBlock) {
		key.seq = m.seq
	}
	block := c.blocks[key]
	if block == nil || m.header.Get(jetstream.MsgRollup) != "" {
		block = &countedBlock{}
		c.blocks[key] = block
	}
	block.seq, block.counts = max(block.seq, m.seq), append(block.counts, counts...)
	return nil
}
