package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
)

func TestClustersShareASyncAndFailAlone(t *testing.T) {
	ctx, s := t.Context(), open(t)
	writers := make([]*HistoryWriter, 5*minBatch)
	for i := range writers {
		writers[i] = must.Get(must.Get(s.AcquireAlone(ctx, fmt.Sprint("c", i), "me")).HistoryWriter(ctx))
	}
	s.shared[historyStream].writers++ // With a write under way, every other one joins a group.
	flushAll := func(position uint64) []error {
		errs := make([]error, len(writers))
		var group errgroup.Group
		for i, w := range writers {
			must.Do(w.Add(position, &rules.Output{Deletions: deletions(int(position), 1, time.Now())}))
			group.Go(func() error {
				errs[i] = w.Flush(ctx)
				return nil
			})
		}
		must.Do(group.Wait())
		return errs
	}

	// Each round's writes expect the sequences that the round before gave them.
	const rounds = 5
	for position := range uint64(rounds) {
		for i, err := range flushAll(position + 1) {
			last := must.Get(s.get(ctx, historyStream, selector{LastFor: writers[i].appender.subjects}))
			if err != nil || last.seq != writers[i].appender.seq {
				t.Fatalf("c%d: %v; its last message is %d, and it takes that for %d", i, err, last.seq, writers[i].appender.seq)
			}
		}
	}
	stored, batched := 0, 0
	must.Do(s.scan(ctx, historyStream, ">", 1, 1<<40, func(m *message) error {
		stored++
		if m.header.Get("Nats-Batch-Id") != "" {
			batched++
		}
		return nil
	}))
	if stored != rounds*len(writers) || batched == 0 {
		t.Errorf("%d messages are stored, %d of them in batches; want %d, and some", stored, batched, rounds*len(writers))
	}

	// Another replica has taken one of the clusters, and has written for it.
	const taken = 7
	must.Get(s.publish(ctx, &nats.Msg{Subject: writers[taken].subject + fullBlock}))
	for i, err := range flushAll(rounds + 1) {
		if (err != nil) != (i == taken) {
			t.Errorf("c%d: %v", i, err)
		}
	}
	if got := must.Get(s.info(ctx, historyStream, "")).State.Msgs; got != uint64(stored+len(writers)) {
		t.Errorf("%d messages are stored, want %d", got, stored+len(writers))
	}
}
