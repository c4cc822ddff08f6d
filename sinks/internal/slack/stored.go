package slack

import (
	"time"

	"github.com/kubewitness/kubewitness/rules/incident"
)

// This file is what the sink stores. The JSON names here never change.

// thread is the outbox's memo for one incident in one channel. Its states are in thread.go.
type thread struct {
	// Posted is set once the incident has a message of its own. Channel and TS locate a bot's.
	Posted  bool   `json:"posted,omitempty"`
	Channel string `json:"channel,omitempty"`
	TS      string `json:"ts,omitempty"`
	// Mentions are those of the first post. Each edit repeats them, or it would remove them.
	Mentions []string `json:"mentions,omitempty"`
	// Said is the incident's state when a post or a reply last gave it.
	Said incident.State `json:"said,omitempty"`
	// Stale is set if the thread has had news that the message above it does not show yet.
	Stale bool   `json:"stale,omitempty"`
	Notes []note `json:"notes,omitempty"`
	// Claimed is the last call that was claimed, and FailedLooks counts the tries to learn its outcome.
	Claimed     call `json:"claimed,omitzero"`
	FailedLooks int  `json:"failedLooks,omitempty"`
}

// call is what must be known of a call to move the thread on when it has arrived.
type call struct {
	Kind     callKind       `json:"kind"`
	State    incident.State `json:"state,omitempty"`
	Mentions []string       `json:"mentions,omitempty"`
	// Notes is how many of the thread's notes the call carries.
	Notes int `json:"notes,omitempty"`
}

// note is a line that waits to be said in a thread.
type note struct {
	Text string `json:"text"`
	// User is the ID of the Slack member whom the line starts with, if any.
	User string `json:"user,omitempty"`
	// Code is shown below the line, to be copied.
	Code string `json:"code,omitempty"`
}

// storedReview is the one record of the weekly review's bucket, in format 1.
type storedReview struct {
	// Until is the end of the last week that was told, or when the review was switched on.
	Until time.Time `json:"until"`
}
