// Package actions describes the action log: what people did in kubewitness, and what came of it later.
// The daemon only ever appends to the log.
package actions

import (
	"context"
	"time"

	"github.com/kubewitness/kubewitness/rules/incident"
)

// Kind says what was done.
type Kind string

// The kinds of entry. The first three have the same names as the values of incident.Action.
const (
	Acknowledge      = Kind(incident.Acknowledge)
	Close            = Kind(incident.Close)
	MarkExpected     = Kind(incident.MarkExpected)
	SilenceAdded     = Kind("silence-added")
	SilenceRemoved   = Kind("silence-removed")
	SilenceExpired   = Kind("silence-expired")
	Hold             = Kind("hold")
	Release          = Kind("release")
	HoldExpired      = Kind("hold-expired")
	RulesReloaded    = Kind("rules-reloaded")
	RulesRefused     = Kind("rules-refused") // a reload failed, so the rules in use were kept
	ClusterForgotten = Kind("cluster-forgotten")
)

// These are the values of Mark.Via: the ways in which an action can reach the daemon.
const (
	ViaAPI    = "api"
	ViaCLI    = "cli"
	ViaSlack  = "slack"
	ViaSignal = "signal" // the daemon was sent SIGHUP
	ViaDaemon = "daemon" // nobody asked: a silence ran out, or a rule file changed
)

// Entry is one line of the action log.
type Entry struct {
	Action Kind `json:"action"`
	// Mark tells who did it, when, and through what. For a silence, its note is the silence's reason.
	incident.Mark
	// Cluster and Incident are set for an action on an incident.
	Cluster  string   `json:"cluster,omitempty"`
	Incident string   `json:"incident,omitempty"`
	Silence  *Silence `json:"silence,omitempty"`
	// Detail is the incident's title at the time, what a hold covers, or what a reload of the rules came to.
	Detail string `json:"detail,omitempty"`
	// RulesVersion identifies the rules that a reload put in force.
	RulesVersion string `json:"rulesVersion,omitempty"`
}

// Silence describes a silence fully enough that the log still explains it when the silence has gone.
type Silence struct {
	ID string `json:"id"`
	// Matchers are written as "rule=a,b namespace=c".
	Matchers string    `json:"matchers"`
	Until    time.Time `json:"until"`
}

// MarkOf gives the mark that an action leaves on an incident. It is nil if nobody has taken that action.
func MarkOf(in *incident.Incident, action incident.Action) *incident.Mark {
	switch action {
	case incident.Acknowledge:
		return in.Acknowledged
	case incident.Close:
		return in.Closed
	case incident.MarkExpected:
		return in.Expected
	}
	return nil
}

// Query picks entries. An empty field matches everything.
type Query struct {
	Since, Until time.Time
	// Cluster leaves out actions on other clusters' incidents. Silences and reloads belong to no one cluster.
	Cluster string
	// Incident is an incident's whole ID.
	Incident string
	Limit    int
}

// Matches reports whether the query asks for the entry.
func (q *Query) Matches(e *Entry) bool {
	switch {
	case e.Time.Before(q.Since), !q.Until.IsZero() && e.Time.After(q.Until):
		return false
	case q.Cluster != "" && e.Cluster != "" && q.Cluster != e.Cluster:
		return false
	}
	return q.Incident == "" || q.Incident == e.Incident
}

// List holds the newest entries that match, newest first.
type List struct {
	Actions []Entry `json:"actions"`
	// Truncated means that there are older matches too.
	Truncated bool `json:"truncated"`
}

// Recorder takes actions on incidents. The daemon gives one to every part that people can act through.
type Recorder interface {
	// Act logs an action on an incident and makes it part of the incident. The ID may be cut short,
	// and a merged incident stands for the one that took it over. Act sets the mark's time. It returns
	// the revision that shows the action, or the one before if the engine is slow to make that.
	Act(ctx context.Context, id string, action incident.Action, mark incident.Mark) (incident.Incident, error)
}
