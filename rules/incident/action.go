package incident

import "time"

// Action is something that a person says about an incident.
type Action string

// The actions.
const (
	Acknowledge  Action = "acknowledge"
	Close        Action = "close"
	MarkExpected Action = "expected"
)

// Mark tells who took an action, when, and through what.
type Mark struct {
	// By is the name that the credential gives.
	By string `json:"by"`
	// Claimed is a name that the caller gave and that nothing confirms.
	Claimed string    `json:"claimed,omitempty"`
	Via     string    `json:"via"` // such as "slack", "cli" or "api"
	Time    time.Time `json:"time"`
	Note    string    `json:"note,omitempty"`
}
