package rules_test

import (
	"bytes"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/unwrap"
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
	var decoding, match, correlate time.Duration
	for b.Loop() {
		engine := rules.NewEngine("default")
		_, err := engine.Apply(set.Entry(noon))
		must.OK(b, err)
		for _, batch := range batches {
			began := time.Now()
			stats, err := unwrap.Read(bytes.NewReader(batch), decode.Options{Want: set.Wants, Emit: func(*audit.Event) {}})
			must.OK(b, err)
			decoded := time.Now()
			m := set.NewMatcher()
			_, err = unwrap.Read(bytes.NewReader(batch), decode.Options{Want: set.Wants, Emit: m.Add})
			must.OK(b, err)
			entries, err := m.Entries(stats.Latest, 1<<20)
			must.OK(b, err)
			matched := time.Now()
			for _, entry := range entries {
				_, err := engine.Apply(entry)
				must.OK(b, err)
			}
			decoding, match, correlate = decoding+decoded.Sub(began), match+matched.Sub(decoded)-decoded.Sub(began), correlate+time.Since(matched)
		}
	}
	b.ReportMetric(match.Seconds()/decoding.Seconds(), "match/decode")
	b.ReportMetric(correlate.Seconds()/decoding.Seconds(), "engine/decode")
}
