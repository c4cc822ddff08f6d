package alertmanager

import (
	"encoding/json"
	"time"

	"github.com/kubewitness/kubewitness/internal/times"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/internal/outbox"
	"github.com/kubewitness/kubewitness/sinks/internal/state"
)

// This file is what the sink stores. The JSON names here never change.

// memo is what the outbox keeps for one alert or incident, and one peer.
type memo struct {
	Labels  map[string]string `json:"labels"`
	Earlier []labelSet        `json:"earlier,omitempty"`
	// EndsAt is the end that the peer is told, again and again until RepeatUntil.
	EndsAt      time.Time `json:"endsAt,omitzero"`
	RepeatUntil time.Time `json:"repeatUntil,omitzero"`
}

type labelSet struct {
	Labels     map[string]string `json:"labels"`
	ReplacedAt time.Time         `json:"at"`
}

// oldRecord is one alert in format 1, which kept one record for all peers.
type oldRecord struct {
	Alert   *alert.Alert      `json:"alert"`
	Labels  map[string]string `json:"labels"`
	Retired []labelSet        `json:"retired"`
	// Delivered was set once any peer had had the alert firing under its present labels.
	Delivered bool      `json:"delivered"`
	Changed   time.Time `json:"changed"`
	// LateUntil replaced the end of an alert that was first delivered after it had resolved.
	LateUntil time.Time `json:"lateUntil"`
}

// upgrade turns each record of format 1 into an entry under the same key, with a follow-up for
// every peer. A record that cannot be read gives an empty entry, which the outbox reports.
func upgrade(records map[string]state.Record, peers []string) map[string]*outbox.StoredEntry {
	entries := map[string]*outbox.StoredEntry{}
	for key, record := range records {
		var old oldRecord
		entries[key] = &outbox.StoredEntry{}
		if json.Unmarshal(record.Data, &old) == nil && old.Alert != nil {
			entries[key] = old.upgrade(peers)
		}
	}
	return entries
}

func (old *oldRecord) upgrade(peers []string) *outbox.StoredEntry {
	// The entry has had two pieces of news, so that a peer can have had none, the first, or both.
	e := &outbox.StoredEntry{Alerts: []*alert.Alert{old.Alert}, News: 2, Changed: old.Changed, Progress: map[string]*outbox.StoredProgress{}}
	told := outbox.StoredStatus{State: incident.Ongoing}
	if old.Delivered {
		told.News = 2
	} else if len(old.Retired) > 0 {
		told.News = 1
	}
	m := memo{Labels: old.Labels, Earlier: old.Retired}
	if old.Alert.Status == alert.Resolved && (old.Delivered || old.Alert.Silenced != nil) {
		e.Excused = e.News
		m.EndsAt, m.RepeatUntil = times.Earlier(old.Alert.EndsAt, old.Changed), old.Changed.Add(repeatEnd)
		if !old.LateUntil.IsZero() {
			m.EndsAt = old.LateUntil
		}
	}
	data, _ := json.Marshal(m) // A memo always encodes.
	for _, peer := range peers {
		e.Progress[peer] = &outbox.StoredProgress{Told: told, Memo: data, FollowUp: told.News > 0}
	}
	return e
}
