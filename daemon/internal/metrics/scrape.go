package metrics

import (
	"bytes"
	"io"
	"maps"
	"slices"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
)

// kubewitness_deletions_total is in no registry, because a registry holds all of a scrape's series in memory at once.
// With 1,000 clusters and 200,000 series, that raises the daemon's peak by over 100 MiB. So this metric is
// written after the others, one cluster at a time.
const (
	deletionsName = "kubewitness_deletions_total"
	deletionsHelp = `Objects deleted or evicted. A deletecollection of unknown size counts as one. Labels are capped; the rest is "other".`
)

// writeDeletions writes the metric in the text format. A series for which isNew is true is written as 0.
func (m *Metrics) writeDeletions(w io.Writer, isNew func(created time.Time) bool) error {
	m.mu.Lock()
	clusters := slices.Sorted(maps.Keys(m.clusters))
	m.mu.Unlock()

	var buffer bytes.Buffer
	described := false
	for _, cluster := range clusters {
		family := m.deletionsOf(cluster, isNew)
		if len(family.Metric) == 0 {
			continue
		}
		buffer.Reset()
		if _, err := expfmt.MetricFamilyToText(&buffer, family); err != nil {
			return err
		}
		lines := buffer.Bytes()
		for described && bytes.HasPrefix(lines, []byte("#")) { // HELP and TYPE may stand only once.
			_, lines, _ = bytes.Cut(lines, []byte("\n"))
		}
		described = true
		if _, err := w.Write(lines); err != nil {
			return err
		}
	}
	return nil
}

// deletionsOf copies out one cluster's series, so that a slow scraper holds up no correlator.
func (m *Metrics) deletionsOf(cluster string, isNew func(created time.Time) bool) *dto.MetricFamily {
	family := &dto.MetricFamily{Name: new(deletionsName), Help: new(deletionsHelp), Type: dto.MetricType_COUNTER.Enum()}
	m.mu.Lock()
	defer m.mu.Unlock()
	state := m.clusters[cluster]
	if state == nil {
		return family
	}
	state.series.expire(m.now())
	pair := func(name, value string) *dto.LabelPair { return &dto.LabelPair{Name: &name, Value: &value} }
	for l, count := range state.series.counts {
		if isNew(time.Unix(0, count.created)) {
			count.objects = 0
		}
		family.Metric = append(family.Metric, &dto.Metric{
			Label: []*dto.LabelPair{
				pair("cluster", cluster), pair("namespace", l[2].Value()), pair("resource", l[3].Value()),
				pair("user", l[0].Value()), pair("user_agent", l[1].Value()),
			},
			Counter: &dto.Counter{Value: new(float64(count.objects))},
		})
	}
	return family
}
