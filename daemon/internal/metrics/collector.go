package metrics

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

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

func newGauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// collector reads the gauges at scrape time, so that ages advance on a cluster that sends nothing.
type collector struct{ *Metrics }

func (c collector) Describe(descs chan<- *prometheus.Desc) {
	c.alerts.Describe(descs)
	c.incidents.Describe(descs)
	descs <- openGauge
	descs <- unattendedGauge
	descs <- stillGoneGauge
	descs <- firingGauge
	descs <- ageGauge
	descs <- terminatingGauge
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
	add := func(gauge *prometheus.Desc, value float64, labels ...string) {
		samples = append(samples, prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value, labels...))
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
