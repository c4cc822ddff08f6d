// Package prometheus turns what the rule engine finds into metrics, for programs that run the
// engine themselves. It is not a sink: it counts the engine's output and reads no alert stream.
package prometheus

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubewitness/kubewitness/internal/product/metrics"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
)

// Metrics holds the alert, deletion and namespace metrics of some clusters.
type Metrics struct{ metrics *metrics.Metrics }

// New registers the metrics.
func New(registry prometheus.Registerer) *Metrics { return &Metrics{metrics.New(registry)} }

// Record counts what one journal entry brought.
func (m *Metrics) Record(cluster string, out rules.Output) { m.metrics.Record(cluster, out) }

// SetState says what is firing and terminating now. The caller must not change terminating afterwards.
func (m *Metrics) SetState(cluster string, firing []alert.Alert, terminating []rules.Terminating) {
	m.metrics.SetState(cluster, firing, terminating)
}

// Forget drops a cluster's series.
func (m *Metrics) Forget(cluster string) { m.metrics.Forget(cluster) }

// Handler serves /metrics. A Prometheus server sees each new counter at 0 once, so that rate() and
// increase() show the burst that made the series.
func Handler(registry prometheus.Gatherer) http.Handler { return metrics.Handler(registry) }
