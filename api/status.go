package api

import "time"

// GapRule stands in the place of a rule's name on the incident that tells of a gap.
const GapRule = "audit-gap"

// CoversParameter lets a post to the webhook say that the sender's log has no more events in a period
// than it has sent. Its value is two RFC 3339 times with a slash between them.
const CoversParameter = "covers"

// Gap is a time for which a cluster's audit events are missing.
type Gap struct {
	Cluster string    `json:"cluster"`
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	// Ongoing is set if no event has come since From. To is then the present.
	Ongoing bool `json:"ongoing,omitempty"`
	// Fill is the command that fills it from a log file.
	Fill string `json:"fill"`
}

// Status is the answer to GET /api/v1/status.
type Status struct {
	Time time.Time `json:"time"`
	// Started is when the replica that answers was started.
	Started time.Time `json:"started,omitzero"`
	// PolicyChanged is when the rules came to need another audit policy, if that was in the last week.
	PolicyChanged time.Time       `json:"policyChanged,omitzero"`
	Clusters      []ClusterStatus `json:"clusters"`
	Sources       []SourceStatus  `json:"sources"`
	Sinks         []SinkStatus    `json:"sinks"`
	Vault         VaultStatus     `json:"vault"`
	// Certificates has when the webhook's own certificates end: "ca" and "server".
	Certificates map[string]time.Time `json:"certificates,omitempty"`
	// Troubles say what is wrong with the daemon as a whole.
	Troubles []string `json:"troubles,omitempty"`
}

// ClusterStatus says whether one cluster is being watched.
type ClusterStatus struct {
	Name string `json:"name"`
	LogStatus
	// Backlog is how many journal entries wait to be correlated.
	Backlog int `json:"backlog"`
	// CertificateEnds is when the client certificate that it last showed ends.
	CertificateEnds time.Time `json:"certificateEnds,omitzero"`
	// Guard is nil if the daemon has no access to the cluster, or got no answer from it.
	Guard *GuardStatus `json:"guard,omitempty"`
}

// GuardStatus says whether the guard is installed, and how many namespaces have each value of its label.
type GuardStatus struct {
	Installed bool `json:"installed"`
	Enforce   int  `json:"enforce"`
	Warn      int  `json:"warn"`
}

// LogStatus describes what has arrived of a cluster's audit log.
type LogStatus struct {
	// LastEvent is the newest event's own time, and LastBatch is when that arrived. Both are left out
	// if there has been none.
	LastEvent time.Time `json:"lastEvent,omitzero"`
	LastBatch time.Time `json:"lastBatch,omitzero"`
	// LagSeconds is the time between the two.
	LagSeconds float64 `json:"lagSeconds"`
	// Source is the name of the source that brought it. It is empty for the webhook.
	Source string `json:"source,omitempty"`
	Gaps   []Gap  `json:"gaps"`
	// Shortfalls are the rules for which the audit policy has logged too little in the last day.
	Shortfalls []Shortfall `json:"shortfalls,omitempty"`
}

// Shortfall is a rule that needs more than the audit policy logs.
type Shortfall struct {
	Rule string `json:"rule"`
	// Blind is set if the rule cannot fire on such an event. Otherwise it only says less.
	Blind    bool      `json:"blind"`
	LastSeen time.Time `json:"lastSeen"`
}

// SourceStatus is the health of a file or cloud source.
type SourceStatus struct {
	Name       string  `json:"name"`
	Failing    bool    `json:"failing"`
	LagSeconds float64 `json:"lagSeconds"`
}

// SinkStatus is the health of a sink.
type SinkStatus struct {
	Name string `json:"name"`
	// Pending is how many incidents or alerts it has yet to tell of.
	Pending int `json:"pending"`
	// Failing are the routes for which something waits after a failed attempt.
	Failing []string `json:"failing"`
}
