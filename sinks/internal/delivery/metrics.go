package delivery

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// storeRoute is the route label of a sink that cannot reach its stream or its state.
const storeRoute = "jetstream"

// Metrics tell how delivery is going.
type Metrics struct {
	deliveries       *prometheus.CounterVec
	pending, failing *prometheus.GaugeVec
	duration         *prometheus.HistogramVec
}

// NewMetrics registers the metrics with r, unless it is nil.
func NewMetrics(r prometheus.Registerer) *Metrics {
	with := promauto.With(r)
	return &Metrics{
		deliveries: with.NewCounterVec(prometheus.CounterOpts{
			Name: "kubewitness_sink_deliveries_total",
			Help: "Delivery attempts by result: sent, retry, permanent (the set-up needs mending) or dropped (given up).",
		}, []string{"sink", "result"}),
		pending: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "kubewitness_sink_pending_alerts",
			Help: "Incidents, or for the log and Alertmanager alerts, that a sink has yet to tell of.",
		}, []string{"sink"}),
		failing: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "kubewitness_sink_failing",
			Help: "1 if something is waiting for a route after a failed attempt.",
		}, []string{"sink", "route"}),
		duration: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "kubewitness_sink_delivery_duration_seconds",
			Help: "Time taken by one delivery attempt.",
		}, []string{"sink"}),
	}
}

// Count adds n deliveries.
func (m *Metrics) Count(sink string, result Result, n int) {
	m.deliveries.WithLabelValues(sink, string(result)).Add(float64(n))
}

// Observe notes how long one attempt took.
func (m *Metrics) Observe(sink string, took time.Duration) {
	m.duration.WithLabelValues(sink).Observe(took.Seconds())
}

// SetPending says how much a sink has yet to tell.
func (m *Metrics) SetPending(sink string, n int) {
	m.pending.WithLabelValues(sink).Set(float64(n))
}

// start makes the counters exist at zero, so that their first rise shows in a rate.
func (m *Metrics) start(sink string) {
	for _, result := range []Result{Sent, Retry, Permanent, Dropped} {
		m.Count(sink, result, 0)
	}
	m.pending.WithLabelValues(sink).Set(0)
	m.duration.WithLabelValues(sink)
}

// Opened says that a sink has reached its streams and its stored state.
func (m *Metrics) Opened(sink string) { m.failing.DeleteLabelValues(sink, storeRoute) }

// stop leaves the gauges to the replica that delivers next.
func (m *Metrics) stop(sink string) {
	m.pending.DeleteLabelValues(sink)
	m.failing.DeletePartialMatch(prometheus.Labels{"sink": sink})
}

// SetFailing says whether one route of a sink is failing.
func (m *Metrics) SetFailing(sink, route string, failing bool) {
	value := 0.0
	if failing {
		value = 1
	}
	m.failing.WithLabelValues(sink, route).Set(value)
}
