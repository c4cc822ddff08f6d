package rules_test

import (
	"bytes"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
)

// BenchmarkSteps gives the time of each step on the recordings, as a multiple of decoding's.
func BenchmarkSteps(b *testing.B) {
	set := load(b, "", "")
	var batches [][]byte
	for _, name := range slices.Sorted(maps.Keys(expectations(b))) {
		for lines := range slices.Chunk(slices.Collect(bytes.Lines(bytes.TrimSpace(testenv.Recording(b, name)))), 400) {
			batches = append(batches, slices.Concat([]byte(`{"kind":"EventList","items":[`), bytes.Join(lines, []byte(",")), []byte("]}")))
		}
	}
	var decode, match, correlate time.Duration
	for b.Loop() {
		engine := rules.NewEngine("default")
		_, err := engine.Apply(set.Entry(noon))
		must.OK(b, err)
		for _, batch := range batches {
			began := time.Now()
			stats, err := audit.Read(bytes.NewReader(batch), set.Wants, func(*audit.Event) {})
			must.OK(b, err)
			decoded := time.Now()
			m := set.NewMatcher()
			_, err = audit.Read(bytes.NewReader(batch), set.Wants, m.Add)
			must.OK(b, err)
			entries, err := m.Entries(stats.Latest, 1<<20)
			must.OK(b, err)
			matched := time.Now()
			for _, entry := range entries {
				_, err := engine.Apply(entry)
				must.OK(b, err)
			}
			decode, match, correlate = decode+decoded.Sub(began), match+matched.Sub(decoded)-decoded.Sub(began), correlate+time.Since(matched)
		}
	}
	b.ReportMetric(match.Seconds()/decode.Seconds(), "match/decode")
	b.ReportMetric(correlate.Seconds()/decode.Seconds(), "engine/decode")
}
