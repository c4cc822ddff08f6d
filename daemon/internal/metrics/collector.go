package metrics

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/kubewitness/kubewitness/rules"
)

// maxTerminating is how many namespaces of a cluster get a series of their own: the oldest.
const maxTerminating = 500

var (
	firingGauge = newGauge("kubewitness_alerts_firing",
		"Alerts that are firing now, silenced ones included.", "cluster", "rule", "severity")
	ageGauge = newGauge("kubewitness_namespace_terminating_seconds",
		"How long a namespace has been Terminating.", "cluster", "namespace")
	terminatingGauge = newGauge("kubewitness_namespaces_terminating",
		"Namespaces that are Terminating now.", "cluster")
)

// gauge is a metric whose samples are made at each scrape.
type gauge struct {
	desc   *prometheus.Desc
	labels []string
}

// newGauge takes the names of the labels in alphabetical order, which is how a sample must have them.
func newGauge(name, help string, labels ...string) *gauge {
	return &gauge{prometheus.NewDesc(name, help, labels, nil), labels}
}

// gaugeSample is like a constant metric of the Prometheus library, except that it shares its label pairs.
type gaugeSample struct {
	desc  *prometheus.Desc
	pairs []*dto.LabelPair
	value float64
}

func (s *gaugeSample) Desc() *prometheus.Desc { return s.desc }

func (s *gaugeSample) Write(out *dto.Metric) error {
	out.Label, out.Gauge = s.pairs, &dto.Gauge{Value: &s.value}
	return nil
}

// collector reads the gauges at scrape time, so that ages advance on a cluster that sends nothing.
type collector struct{ *Metrics }

func (c collector) Describe(descs chan<- *prometheus.Desc) {
	c.alerts.Describe(descs)
	c.incidents.Describe(descs)
	descs <- openGauge.desc
	descs <- unattendedGauge.desc
	descs <- stillGoneGauge.desc
	descs <- firingGauge.desc
	descs <- ageGauge.desc
	descs <- terminatingGauge.desc
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	for _, sample := range c.samples() {
		metrics <- sample
	}
	c.alerts.Collect(metrics)
	c.incidents.Collect(metrics)
}

// samples copies out what is kept under the lock, so that a slow scraper holds up no correlator.
func (c collector) samples() []prometheus.Metric {
	c.mu.Lock()
	defer c.mu.Unlock()
	var samples []prometheus.Metric
	pairs := labelPairs{}
	add := func(g *gauge, value float64, labels ...string) {
		sample := &gaugeSample{desc: g.desc, value: value, pairs: make([]*dto.LabelPair, len(labels))}
		for i, name := range g.labels {
			sample.pairs[i] = pairs.get(name, labels[i])
		}
		samples = append(samples, sample)
	}
	now := c.now()
	for cluster, state := range c.clusters {
		state.incidents.gauges(cluster, add)
		for k, n := range state.firing {
			add(firingGauge, float64(n), cluster, k.rule, string(k.severity))
		}
		add(terminatingGauge, float64(len(state.terminating)), cluster)
		oldest := slices.SortedFunc(slices.Values(state.terminating), func(a, b rules.Terminating) int {
			return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Name, b.Name))
		})
		// Two names that are cut to one label would fail the whole scrape.
		seen := map[string]bool{}
		for _, namespace := range oldest[:min(len(oldest), maxTerminating)] {
			if name := label(namespace.Name); !seen[name] {
				seen[name] = true
				add(ageGauge, max(0, now.Sub(namespace.Since).Seconds()), cluster, name)
			}
		}
	}
	return samples
}
