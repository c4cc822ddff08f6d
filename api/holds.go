package api

import (
	"errors"

	"github.com/kubewitness/kubewitness/guard"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// HoldRequest is the body of POST /api/v1/incidents/{id}/hold. That of /release is an ActionRequest.
type HoldRequest struct {
	ActionRequest
	// For is a duration such as 30m. It is DefaultHold if empty.
	For string `json:"for,omitempty"`
}

// DefaultHold is how long a hold lasts unless the request says.
const DefaultHold = "30m"

// HoldState is what has come of a request to place or lift a hold.
type HoldState string

// The states.
const (
	HoldInForce     HoldState = "in-force"    // An apiserver has shown that it applies the hold.
	HoldUnconfirmed HoldState = "unconfirmed" // The hold is stored, and may do nothing.
	HoldReleased    HoldState = "released"
	HoldManual      HoldState = "manual" // Nothing was changed, and a person has to run the command.
)

// HoldResult is the answer to a request to place or lift a hold.
type HoldResult struct {
	guard.Hold
	Cluster string    `json:"cluster"`
	State   HoldState `json:"state"`
	// Reason says why the state is unconfirmed or manual.
	Reason string `json:"reason,omitempty"`
	// Command does what the daemon could not, and Undo lifts the hold that it places.
	Command string `json:"command,omitempty"`
	Undo    string `json:"undo,omitempty"`
}

// UndoHold is what to say before a result's Undo.
const UndoHold = "That hold will not end by itself. To lift it:"

// Sentence says what has come of the request. If there is a Command, it leads up to that.
func (r *HoldResult) Sentence() string {
	scope := "deletions by " + text.List(r.Accounts, 5) + " in " + text.List(r.Namespaces, 10)
	switch {
	case r.State == HoldReleased:
		return "Released: " + scope + " go through again."
	case r.State == HoldManual && r.Undo == "":
		return "To lift the hold, run this against cluster " + r.Cluster + ":"
	case r.State == HoldManual:
		return "To refuse " + scope + ", run this against cluster " + r.Cluster + ":"
	case r.State == HoldInForce:
		return "Held: the apiserver refuses " + scope + " until " + wording.Time(r.Until) + " UTC."
	}
	return "Stored, but not seen to work: a hold on " + scope + " until " + wording.Time(r.Until) + " UTC."
}

// Failure is nil if the request has done what it was meant to.
func (r *HoldResult) Failure() error {
	switch r.State {
	case HoldManual:
		return errors.New("nothing was changed: " + r.Reason)
	case HoldUnconfirmed:
		return errors.New("the deletions may go on: " + r.Reason)
	default:
		return nil
	}
}
