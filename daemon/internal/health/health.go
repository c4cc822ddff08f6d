// Package health holds the metrics that tell how the daemon itself is doing.
package health

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/kubewitness/kubewitness/internal/version"
)

const prefix = "kubewitness_"

// Metrics are shared by the daemon's parts.
type Metrics struct {
	EventsReceived, EventsSkipped, Batches                *prometheus.CounterVec
	RuleFailures, Evictions, AccessErrors, Damaged        *prometheus.CounterVec
	BatchDuration                                         prometheus.Histogram
	LastEvent, UsualDelay, Lag, Active, CertificateExpiry *prometheus.GaugeVec
	Gaps                                                  *prometheus.GaugeVec
	JournalBytes, JournalLimit, HistoryBytes              prometheus.Gauge
	ReloadSuccess, RulesLoaded                            prometheus.Gauge
	Shortfalls, PushedOut                                 *prometheus.CounterVec
}

// New registers the metrics, with those of the process.
func New(registry prometheus.Registerer) *Metrics {
	with := promauto.With(registry)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	gauges := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: prefix + name, Help: help}, labels)
	}
	gauge := func(name, help string) prometheus.Gauge { return gauges(name, help).WithLabelValues() }

	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	gauges("build_info", "Always 1.", "version").WithLabelValues(version.String()).Set(1)
	return &Metrics{
		EventsReceived: counters("events_received_total", "Audit events in accepted batches.", "cluster"),
		EventsSkipped:  counters("events_skipped_total", "Events that could not be read, in accepted batches.", "cluster"),
		Batches:        counters("batches_total", "Webhook requests by HTTP status. The cluster is empty until a request has proved its own.", "cluster", "code"),
		RuleFailures:   counters("rule_failures_total", "Times that a rule's expression failed on an event.", "cluster", "rule"),
		Shortfalls:     counters("audit_shortfalls_total", "Batches with an event that was logged in less detail than a rule needs. The rule is then blind or weakened.", "cluster", "rule", "effect"),
		Evictions:      counters("state_evictions_total", "Things forgotten early because a table was full.", "cluster", "table"),
		PushedOut:      counters("pushed_out_total", "Alerts, incidents and blocks of objects that were removed before their age limit, to make room.", "cluster", "kind"),
		AccessErrors:   counters("cluster_access_errors_total", "Failed attempts to list a cluster's namespaces.", "cluster"),
		Damaged:        counters("damaged_records_total", "Places where stored data was damaged, and journal entries that made the engine panic. The cluster is empty if it is not known.", "cluster"),
		BatchDuration: with.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "batch_duration_seconds", Help: "Time taken to answer a webhook request.",
			Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30},
		}),
		UsualDelay:        gauges("usual_delay_seconds", "The usual delay of the source that brought a cluster's last batch.", "cluster"),
		LastEvent:         gauges("last_event_timestamp_seconds", "Time of the newest event that this replica has accepted.", "cluster"),
		Lag:               gauges("journal_lag_messages", "Journal entries that wait to be correlated.", "cluster"),
		Gaps:              gauges("log_gaps", "Gaps in a cluster's audit log that have not been filled. There is no series while there are none.", "cluster"),
		Active:            gauges("correlator_active", "1 on the replica that correlates the cluster.", "cluster"),
		CertificateExpiry: gauges("certificate_expiry_timestamp_seconds", "When a certificate expires: ca, server or client/CLUSTER.", "certificate"),
		JournalBytes:      gauge("journal_bytes", "Size of the journal."),
		JournalLimit:      gauge("journal_limit_bytes", "Size at which the journal refuses batches."),
		HistoryBytes:      gauge("history_bytes", "Size of the history of deletions."),
		ReloadSuccess:     gauge("rules_reload_success", "0 if the rule files on disk could not be loaded, and earlier rules are in use."),
		RulesLoaded:       gauge("rules_loaded", "Rules in use."),
	}
}

// Count adds counts by their second label to a counter whose first is the cluster.
func Count(counter *prometheus.CounterVec, cluster string, counts map[string]int) {
	for label, n := range counts {
		counter.WithLabelValues(cluster, label).Add(float64(n))
	}
}
