package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

var (
	openGauge = newGauge("kubewitness_incidents_open",
		"Incidents that are ongoing, or have stopped and are still followed.", "cluster", "severity", "state")
	unattendedGauge = newGauge("kubewitness_incidents_unacknowledged",
		"Open incidents that nobody has acknowledged or marked as expected.", "cluster", "severity")
	stillGoneGauge = newGauge("kubewitness_incident_objects_gone",
		"Objects that open incidents removed and that have not been made again.", "cluster")
)

var (
	severities = []alert.Severity{alert.Info, alert.Warning, alert.Critical}
	openStates = []incident.State{incident.Ongoing, incident.Stopped}
)

func newIncidentCounter() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "kubewitness_incidents_total",
		Help: "Incidents that opened. One whose severity rises counts again, at the new severity.",
	}, []string{"cluster", "severity"})
}

// incidentState is what the metrics know of one cluster's incidents.
type incidentState struct {
	open       map[openKind]int
	unattended map[alert.Severity]int
	stillGone  int
	// counted has, by ID, the highest severity at which an incident was counted.
	counted map[string]alert.Severity
}

type openKind struct {
	severity alert.Severity
	state    incident.State
}

// isNews reports whether this revision opens an incident or raises its severity.
func (s *incidentState) isNews(in *incident.Incident) bool {
	highest, known := s.counted[in.ID]
	// A later revision of an unknown incident was counted before a restart, or by another replica.
	if in.MergedInto != "" || !known && in.Revision > 1 || in.Severity.Rank() <= highest.Rank() {
		return false
	}
	if s.counted == nil {
		s.counted = map[string]alert.Severity{}
	}
	s.counted[in.ID] = in.Severity
	return true
}

// SetIncidents says which incidents a cluster's engine follows now.
func (m *Metrics) SetIncidents(cluster string, followed []incident.Incident) {
	m.mu.Lock()
	defer m.mu.Unlock()
	state := &m.state(cluster).incidents
	before := state.counted
	*state = incidentState{open: map[openKind]int{}, unattended: map[alert.Severity]int{}, counted: make(map[string]alert.Severity, len(followed))}
	for i := range followed {
		in := &followed[i]
		state.counted[in.ID] = in.Severity
		if before[in.ID].Rank() > in.Severity.Rank() {
			state.counted[in.ID] = before[in.ID]
		}
		if in.MergedInto != "" || in.State != incident.Ongoing && in.State != incident.Stopped {
			continue
		}
		state.open[openKind{in.Severity, in.State}]++
		if in.Acknowledged == nil && in.Expected == nil {
			state.unattended[in.Severity]++
		}
		for _, n := range in.StillGone {
			state.stillGone += n
		}
	}
}

// gauges gives every series, at zero too, so that "none" can be told from "not watched".
func (s *incidentState) gauges(cluster string, add func(g *prometheus.Desc, value float64, labels ...string)) {
	for _, severity := range severities {
		for _, state := range openStates {
			add(openGauge, float64(s.open[openKind{severity, state}]), cluster, string(severity), string(state))
		}
		add(unattendedGauge, float64(s.unattended[severity]), cluster, string(severity))
	}
	add(stillGoneGauge, float64(s.stillGone), cluster)
}
