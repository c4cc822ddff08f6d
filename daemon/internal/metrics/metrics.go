// Package metrics turns what the rule engine finds into Prometheus metrics, and serves them.
//
// The replica that correlates a cluster counts its output directly, so metrics do not wait for
// the alert stream as a sink does. Every label that a client can choose has a limit.
package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
)

// Metrics holds the alert, deletion and namespace metrics of the clusters that this replica correlates.
type Metrics struct {
	now       func() time.Time
	alerts    *prometheus.CounterVec
	incidents *prometheus.CounterVec

	mu          sync.Mutex
	clusters    map[string]*clusterState
	labels      *labelCache
	seriesInAll int
}

type clusterState struct {
	firing      map[kind]int // a kind that has stopped firing stays, at 0
	terminating []rules.Terminating
	counted     map[string]alert.Severity // by ID, the highest severity at which a firing alert was counted
	series      *deletionSeries
	incidents   incidentState
}

type kind struct {
	rule     string
	severity alert.Severity
}

// New registers the metrics, but for the one that names people. Handler adds that.
func New(registry prometheus.Registerer) *Metrics {
	m := &Metrics{
		now: time.Now,
		alerts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "kubewitness_alerts_total",
			Help: "Alerts that fired. One whose severity rises counts again, at the new severity.",
		}, []string{"cluster", "rule", "severity"}),
		incidents: newIncidentCounter(),
		clusters:  map[string]*clusterState{},
		labels:    newLabelCache(),
	}
	registry.MustRegister(collector{m})
	return m
}

// Record counts what one journal entry brought.
func (m *Metrics) Record(cluster string, out rules.Output) {
	m.mu.Lock()
	defer m.mu.Unlock()
	state, now := m.state(cluster), m.now()
	for i := range out.Alerts {
		if a := &out.Alerts[i]; state.isNews(a) {
			m.alerts.WithLabelValues(cluster, a.Rule, string(a.Severity)).Inc()
		}
	}
	for i := range out.Incidents {
		if in := &out.Incidents[i]; state.incidents.isNews(in) {
			m.incidents.WithLabelValues(cluster, string(in.Severity)).Inc()
		}
	}
	for i := range out.Deletions {
		if d := &out.Deletions[i]; !d.IsCorrection() {
			state.series.add(d, m.labels, now)
		}
	}
}

// isNews reports whether this revision starts an alert or raises its severity.
func (s *clusterState) isNews(a *alert.Alert) bool {
	highest, known := s.counted[a.ID]
	rose := a.Severity.Rank() > highest.Rank()
	if a.Status == alert.Resolved {
		delete(s.counted, a.ID)
	} else if rose {
		s.counted[a.ID] = a.Severity
	}
	// A later revision of an unknown alert was counted before a restart, or by another replica.
	return rose && (known || a.Revision == 1)
}

// SetState says what is firing and terminating now. The caller must not change terminating afterwards.
func (m *Metrics) SetState(cluster string, firing []alert.Alert, terminating []rules.Terminating) {
	m.mu.Lock()
	defer m.mu.Unlock()
	state := m.state(cluster)
	state.terminating = terminating
	for k := range state.firing {
		state.firing[k] = 0
	}
	counted := make(map[string]alert.Severity, len(firing))
	for i := range firing {
		a := &firing[i]
		state.firing[kind{a.Rule, a.Severity}]++
		counted[a.ID] = a.Severity
		if before := state.counted[a.ID]; before.Rank() > a.Severity.Rank() {
			counted[a.ID] = before
		}
	}
	state.counted = counted
}

// Forget drops a cluster's series, for when another replica takes it over.
func (m *Metrics) Forget(cluster string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seriesInAll -= len(m.state(cluster).series.counts)
	delete(m.clusters, cluster)
	m.alerts.DeletePartialMatch(prometheus.Labels{"cluster": cluster})
	m.incidents.DeletePartialMatch(prometheus.Labels{"cluster": cluster})
}

func (m *Metrics) state(cluster string) *clusterState {
	state := m.clusters[cluster]
	if state == nil {
		state = &clusterState{
			firing:  map[kind]int{},
			counted: map[string]alert.Severity{},
			series:  newDeletionSeries(&m.seriesInAll),
		}
		m.clusters[cluster] = state
	}
	return state
}
