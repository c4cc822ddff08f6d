package metrics

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// This file puts the series of kubewitness_deletions_total in the Prometheus library's types.

const (
	deletionsName = "kubewitness_deletions_total"
	deletionsHelp = `Objects deleted or evicted. A deletecollection of unknown size counts as one. Labels are capped; the rest is "other".`
)

var deletionsDesc = prometheus.NewDesc(deletionsName, deletionsHelp, []string{"cluster", "user", "user_agent", "namespace", "resource"}, nil)

// deletionSample is one series as a scrape sees it.
type deletionSample struct {
	cluster string
	labels  labels
	deletionCount
}

// deletionSamples copies out every series, so that a slow scraper holds up no correlator. They are in a registry's order.
func (m *Metrics) deletionSamples() []deletionSample {
	m.mu.Lock()
	now, total := m.now(), 0
	for _, state := range m.clusters {
		state.series.expire(now)
		total += len(state.series.counts)
	}
	samples := make([]deletionSample, 0, total)
	for cluster, state := range m.clusters {
		for l, count := range state.series.counts {
			samples = append(samples, deletionSample{cluster, l, count})
		}
	}
	m.mu.Unlock()

	slices.SortFunc(samples, func(a, b deletionSample) int {
		if a.cluster != b.cluster {
			return strings.Compare(a.cluster, b.cluster)
		}
		compare := func(i int) int { return strings.Compare(a.labels[i].Value(), b.labels[i].Value()) }
		return cmp.Or(compare(2), compare(3), compare(0), compare(1))
	})
	return samples
}

// deletionMetric has room for all the parts of one sample, so that it can be filled again and again at no cost.
type deletionMetric struct {
	metric  dto.Metric
	pairs   [5]*dto.LabelPair
	counter dto.Counter
	value   float64
	created timestamppb.Timestamp
}

// fill gives the sample as a metric, which is valid until the next call.
func (d *deletionMetric) fill(s *deletionSample, pairs labelPairs) *dto.Metric {
	pair, l, created := pairs.get, s.labels, time.Unix(0, s.created)
	d.pairs = [...]*dto.LabelPair{ // in the order of their names
		pair("cluster", s.cluster), pair("namespace", l[2].Value()), pair("resource", l[3].Value()),
		pair("user", l[0].Value()), pair("user_agent", l[1].Value()),
	}
	d.value, d.created.Seconds, d.created.Nanos = float64(s.objects), created.Unix(), int32(created.Nanosecond())
	d.counter.Value, d.counter.CreatedTimestamp = &d.value, &d.created
	d.metric.Label, d.metric.Counter = d.pairs[:], &d.counter
	return &d.metric
}

// Desc implements prometheus.Metric.
func (*deletionMetric) Desc() *prometheus.Desc { return deletionsDesc }

// Write implements prometheus.Metric.
func (d *deletionMetric) Write(out *dto.Metric) error {
	out.Label, out.Counter = d.metric.Label, d.metric.Counter
	return nil
}

// deletionCollector gives the series to a registry.
type deletionCollector struct{ *Metrics }

func (deletionCollector) Describe(descs chan<- *prometheus.Desc) { descs <- deletionsDesc }

func (c deletionCollector) Collect(metrics chan<- prometheus.Metric) {
	pairs := labelPairs{}
	for _, sample := range c.deletionSamples() {
		metric := new(deletionMetric)
		metric.fill(&sample, pairs)
		metrics <- metric
	}
}
