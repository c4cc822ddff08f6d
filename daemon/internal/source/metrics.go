package source

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics tell how the sources are doing. Only the replica that reads a source has its gauges.
type Metrics struct {
	messages, unreadable, errors *prometheus.CounterVec
	failing, lag                 *prometheus.GaugeVec
}

// NewMetrics registers the metrics.
func NewMetrics(registry prometheus.Registerer) *Metrics {
	with := promauto.With(registry)
	return &Metrics{
		messages: with.NewCounterVec(prometheus.CounterOpts{
			Name: "kubewitness_source_messages_total",
			Help: "Lines, log events, records or messages taken from a source.",
		}, []string{"source"}),
		unreadable: with.NewCounterVec(prometheus.CounterOpts{
			Name: "kubewitness_source_unreadable_total",
			Help: "Messages, or events inside them, that could not be read and were passed over.",
		}, []string{"source"}),
		errors: with.NewCounterVec(prometheus.CounterOpts{
			Name: "kubewitness_source_errors_total",
			Help: "Failed attempts to read a source, by reason.",
		}, []string{"source", "reason"}),
		failing: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "kubewitness_source_failing",
			Help: "1 if the last attempt to read a source failed.",
		}, []string{"source"}),
		lag: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "kubewitness_source_lag_seconds",
			Help: "Age of the newest event in a source's last batch when it was read. It grows while the source fails, and is 0 while it is idle.",
		}, []string{"source"}),
	}
}

// start makes a source's counters exist at zero, so that their first rise shows in a rate.
func (m *Metrics) start(name string) {
	m.messages.WithLabelValues(name)
	m.unreadable.WithLabelValues(name)
	for _, reason := range reasons {
		m.errors.WithLabelValues(name, string(reason))
	}
	m.failing.WithLabelValues(name).Set(0)
	m.lag.WithLabelValues(name).Set(0)
}

// stop leaves the gauges to the replica that reads the source next.
func (m *Metrics) stop(name string) {
	m.failing.DeleteLabelValues(name)
	m.lag.DeleteLabelValues(name)
}
