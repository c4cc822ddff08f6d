// Package alert is the alert as it appears on NATS, in the admin API and in replay's output.
package alert

import "time"

// Schema names this form of the alert. Fields are added to it, never changed or removed.
const Schema = "kubewitness.alert/v1"

// Alert is one revision of one episode.
type Alert struct {
	Schema   string `json:"schema"`
	ID       string `json:"id"`
	Revision int    `json:"revision"`
	// Incident is the incident that the alert joined when it fired. It never changes, even if that one is merged.
	Incident string   `json:"incident"`
	Cluster  string   `json:"cluster"`
	Rule     string   `json:"rule"`
	Key      string   `json:"key"`
	Severity Severity `json:"severity"`
	Status   Status   `json:"status"`
	// Escalation rises each time that people should be told afresh.
	Escalation int       `json:"escalation"`
	Summary    string    `json:"summary"`
	StartsAt   time.Time `json:"startsAt"`
	// FiredAt is the time of the first revision, whereas StartsAt is that of the first evidence. Older releases left it out.
	FiredAt   time.Time `json:"firedAt,omitzero"`
	UpdatedAt time.Time `json:"updatedAt"`
	EndsAt    time.Time `json:"endsAt,omitzero"`

	Actors []Actor `json:"actors"` // busiest first
	Cause  *Cause  `json:"cause,omitempty"`
	// Party is the first request of the chain behind these deletions, through any controller. It is
	// nil if the actors are themselves responsible, or if nobody is named.
	Party      *Cause   `json:"party,omitempty"`
	Namespaces []string `json:"namespaces"`
	// Count is nil when the log cannot tell. AtLeast then holds what is proven.
	Count    *int              `json:"count"`
	AtLeast  int               `json:"atLeast,omitempty"`
	Outcome  Outcome           `json:"outcome"`
	Objects  []string          `json:"objects"`  // a sample
	AuditIDs []string          `json:"auditIDs"` // a sample
	Details  map[string]string `json:"details"`

	// NamespaceMetadata has an entry for each of Namespaces that is known to have labels or annotations.
	NamespaceMetadata map[string]NamespaceMetadata `json:"namespaceMetadata,omitempty"`

	NextSteps []Step `json:"nextSteps,omitempty"`
	// Exception would have kept this alert quiet. It is nil where none should.
	Exception *Exception `json:"exception,omitempty"`
	Silenced  *Silenced  `json:"silenced,omitempty"`
}

// Actor is a client that took part.
type Actor struct {
	User         string            `json:"user"`
	Impersonated string            `json:"impersonated,omitempty"`
	UserAgent    string            `json:"userAgent"`
	SourceIP     string            `json:"sourceIP"`
	Extra        map[string]string `json:"extra,omitempty"`
	Count        int               `json:"count"`
}

// Cause is the request that made a controller delete something.
type Cause struct {
	User         string    `json:"user"`
	Impersonated string    `json:"impersonated,omitempty"`
	UserAgent    string    `json:"userAgent"`
	SourceIP     string    `json:"sourceIP,omitempty"`
	Verb         string    `json:"verb"`
	Resource     string    `json:"resource"`
	Namespace    string    `json:"namespace,omitempty"`
	Name         string    `json:"name,omitempty"`
	Time         time.Time `json:"time"`
	AuditID      string    `json:"auditID,omitempty"`
	Certainty    Certainty `json:"certainty"`
	// Text tells it as a clause: "dev@example.com deleted deployment web".
	Text string `json:"text"`
}

// Silenced tells which silence kept a revision from notifying anyone.
type Silenced struct {
	ID     string    `json:"id"`
	Author string    `json:"author"`
	Reason string    `json:"reason"`
	Until  time.Time `json:"until"`
	// By is the name of the credential that added the silence, whereas anyone can give any Author.
	// It is empty for a silence from a release that did not keep it.
	By string `json:"by,omitempty"`
	// Removed is set, in the admin API's answers, if someone has ended the silence and Until has not yet come.
	Removed bool `json:"removed,omitempty"`
}

// InForce reports whether the silence still holds. It is false for nil.
func (s *Silenced) InForce(now time.Time) bool { return s != nil && !s.Removed && s.Until.After(now) }

// Status is firing or resolved.
type Status string

// The statuses.
const (
	Firing   Status = "firing"
	Resolved Status = "resolved"
)

// Outcome is how the apiserver answered.
type Outcome string

// The outcomes. After a timeout the objects may be gone. Only a rule that asks for failed
// requests gives Failed.
const (
	Done    Outcome = "done"
	Timeout Outcome = "timeout"
	Denied  Outcome = "denied"
	Failed  Outcome = "failed"
	// Interrupted is a deletecollection that was refused or failed midway. What came before that point is gone.
	Interrupted Outcome = "interrupted"
)

// Certainty is how well a cause is established.
type Certainty string

// Certain rests on owner references or the same namespace's deletion; Likely on time, place and names.
const (
	Certain Certainty = "certain"
	Likely  Certainty = "likely"
)

// Severity is info, warning or critical.
type Severity string

// The severities.
const (
	Info     Severity = "info"
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

// Rank orders severities from 1, for info, upwards. It is 0 for any other text.
func (s Severity) Rank() int {
	switch s {
	case Info:
		return 1
	case Warning:
		return 2
	case Critical:
		return 3
	}
	return 0
}
