package main

import (
	"bytes"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/unwrap"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/restore"
	"github.com/kubewitness/kubewitness/rules"
)

// BenchmarkStages times the daemon's own steps one by one, with no socket, disk or NATS. It is the
// quick way to try a change to one of them. An operation is one pass over the corpus.
func BenchmarkStages(b *testing.B) {
	mix, deletions, err := loadCorpora()
	if err != nil {
		b.Fatal(err)
	}
	b.Run("mix", func(b *testing.B) { benchmarkStages(b, mix) })
	b.Run("ordinary", func(b *testing.B) { benchmarkStages(b, must.Get(loadOrdinary())) })
	if *ownLogs != "" {
		b.Run("logs", func(b *testing.B) { benchmarkStages(b, must.Get(loadLogs(*ownLogs))) })
	}
	b.Run("deletions", func(b *testing.B) { benchmarkStages(b, deletions) })
}

func benchmarkStages(b *testing.B, c *corpus) {
	set, err := rules.Load(rules.DefaultConfig(), nil)
	if err != nil {
		b.Fatal(err)
	}
	read := func(body []byte, emit func(*audit.Event)) {
		if _, err := unwrap.Read(bytes.NewReader(body), decode.Options{Want: set.Wants, Emit: emit}); err != nil {
			b.Fatal(err)
		}
	}
	entriesOf := func(body []byte) [][]byte {
		matcher := set.NewMatcher()
		read(body, matcher.Add)
		entries, err := rules.Arrival{Arrived: time.Now()}.Entries(matcher, 1<<20)
		if err != nil {
			b.Fatal(err)
		}
		return entries
	}
	b.Run("decode", func(b *testing.B) {
		timePerEvent(b, c, func(body []byte) func() { return func() { read(body, func(*audit.Event) {}) } })
	})
	b.Run("decode-and-match", func(b *testing.B) {
		timePerEvent(b, c, func(body []byte) func() { return func() { entriesOf(body) } })
	})
	b.Run("decode-for-the-vault", func(b *testing.B) {
		scope := restore.NewScopeForKeeping()
		options := decode.Options{Want: scope.Wants, Emit: func(e *audit.Event) { scope.EachChange(e, func(*restore.Change) {}) }}
		timePerEvent(b, c, func(body []byte) func() { return func() { must.Get(unwrap.Read(bytes.NewReader(body), options)) } })
	})
	b.Run("engine", func(b *testing.B) {
		engine := rules.NewEngine("bench")
		apply := func(entries ...[]byte) {
			for _, entry := range entries {
				out := must.Get(engine.Apply(entry))
				out.Release()
			}
		}
		apply(set.Entry(time.Now()))
		timePerEvent(b, c, func(body []byte) func() {
			entries := entriesOf(body)
			return func() { apply(entries...) }
		})
	})
}

// timePerEvent reports the CPU time of a step. Prepare gives the step for one batch, and is not timed.
func timePerEvent(b *testing.B, c *corpus, prepare func(body []byte) (step func())) {
	var spent time.Duration
	for b.Loop() {
		for range c.batches {
			step := prepare(c.take().body)
			before := must.Get(ownCPU())
			step()
			spent += must.Get(ownCPU()) - before
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(spent)/float64(b.N*c.events), "ns/event")
}
