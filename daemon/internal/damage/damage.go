// Package damage tells the operator of stored data that was lost or cannot be read.
//
// Every part of the daemon that passes over such data reports it here, so that each case is both
// logged and counted.
package damage

import (
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
)

// Reporter is safe for concurrent use. A nil Reporter reports nothing.
type Reporter struct {
	log     *slog.Logger
	counter *prometheus.CounterVec
}

// NewReporter takes a counter whose only label is the cluster.
func NewReporter(log *slog.Logger, counter *prometheus.CounterVec) *Reporter {
	return &Reporter{log, counter}
}

// Report logs and counts one case. The cluster is empty if it is not known whose data it was. The
// message and the attributes are as for slog.
func (r *Reporter) Report(cluster, message string, attributes ...any) {
	if r == nil {
		return
	}
	r.counter.WithLabelValues(cluster).Inc()
	if cluster != "" {
		attributes = append([]any{"cluster", cluster}, attributes...)
	}
	r.log.Error(message, attributes...)
}
