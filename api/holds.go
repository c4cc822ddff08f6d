package api

import "github.com/kubewitness/kubewitness/guard"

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
