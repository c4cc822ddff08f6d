package rules

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Write is one request by which a person or a program changed something.
type Write = facts.Write

// action is the stored form of what a person has said about an incident.
type action struct {
	Action incident.Action   `json:"action"`
	Mark   incident.Mark     `json:"mark"`
	Last   incident.Incident `json:"last"`
}

// ActionEntry is the journal message for what a person has said about an incident. The engine answers
// with the incident's next revision. Last is the latest stored revision: the engine goes on from it
// if it no longer follows that incident.
func ActionEntry(now time.Time, a incident.Action, mark incident.Mark, last incident.Incident) []byte {
	data, _ := json.Marshal(action{a, mark, last}) // these types hold nothing that JSON cannot
	return record.Entry{Arrived: record.At(now), Action: data}.Encode()
}

// Incidents lists the incidents that the engine still follows, at their latest revisions.
func (e *Engine) Incidents() []incident.Incident { return e.incidents.Followed() }

// act takes in the action of a journal entry.
func (e *Engine) act(data []byte) error {
	var a action
	if err := json.Unmarshal(data, &a); err != nil {
		return fmt.Errorf("action on an incident: %w", err)
	}
	e.incidents.Act(a.Action, a.Mark, a.Last)
	return nil
}
