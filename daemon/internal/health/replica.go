package health

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Replica is what only one replica knows of how things stand. It is read from its gauges, so that
// `status` and Prometheus cannot disagree.
type Replica struct {
	// Trouble says why the replica takes no batches, if it does not.
	Trouble string `json:"trouble,omitempty"`
	// These have a gauge's values by its first label.
	Backlog       map[string]float64 `json:"backlog"`
	SourceFailing map[string]float64 `json:"sourceFailing"`
	SourceLag     map[string]float64 `json:"sourceLag"`
	SinkPending   map[string]float64 `json:"sinkPending"`
	// FailingRoutes are by sink.
	FailingRoutes map[string][]string `json:"failingRoutes"`
	// Certificates has the ends of "ca", "server" and "client/CLUSTER".
	Certificates map[string]time.Time `json:"certificates"`
	// RulesRefused is set if the rule files on disk could not be loaded.
	RulesRefused bool `json:"rulesRefused,omitempty"`
}

// Describe reads a replica's gauges.
func Describe(registry prometheus.Gatherer) Replica {
	r := Replica{
		Backlog: map[string]float64{}, SourceFailing: map[string]float64{}, SourceLag: map[string]float64{}, SinkPending: map[string]float64{},
		FailingRoutes: map[string][]string{}, Certificates: map[string]time.Time{},
	}
	families, _ := registry.Gather() // An error in one family still leaves the others.
	for _, family := range families {
		for _, series := range family.GetMetric() {
			label := func(name string) string {
				for _, pair := range series.GetLabel() {
					if pair.GetName() == name {
						return pair.GetValue()
					}
				}
				return ""
			}
			switch value := series.GetGauge().GetValue(); strings.TrimPrefix(family.GetName(), prefix) {
			case "journal_lag_messages":
				r.Backlog[label("cluster")] = value
			case "source_failing":
				r.SourceFailing[label("source")] = value
			case "source_lag_seconds":
				r.SourceLag[label("source")] = value
			case "sink_pending_alerts":
				r.SinkPending[label("sink")] = value
			case "sink_failing":
				if value > 0 {
					r.FailingRoutes[label("sink")] = append(r.FailingRoutes[label("sink")], label("route"))
				}
			case "certificate_expiry_timestamp_seconds":
				r.Certificates[label("certificate")] = time.Unix(int64(value), 0).UTC()
			case "rules_reload_success":
				r.RulesRefused = value == 0
			}
		}
	}
	return r
}

// Forget drops the gauges by which a retired cluster would go on looking late, or about to expire.
func (m *Metrics) Forget(cluster string) {
	m.LastEvent.DeleteLabelValues(cluster)
	m.UsualDelay.DeleteLabelValues(cluster)
	m.Gaps.DeleteLabelValues(cluster)
	m.CertificateExpiry.DeleteLabelValues("client/" + cluster)
}
