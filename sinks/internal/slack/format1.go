package slack

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/internal/outbox"
	"github.com/kubewitness/kubewitness/sinks/internal/state"
)

// Format 1 kept an incident's alerts, and for each channel what it should be told and what it had
// been told. Each such record becomes an entry of the outbox under the same key, so the incident
// goes on in its thread and the buttons of its message keep working.

type oldRecord struct {
	Incident *oldIncident `json:"incident"`
	Digest   *oldDigest   `json:"digest"`
}

type oldIncident struct {
	Alerts   map[string]*alert.Alert `json:"alerts"`
	Posts    map[string]oldPost      `json:"posts"` // By target.
	Acked    *oldPress               `json:"acked"`
	Expected *oldPress               `json:"expected"`
	Changed  time.Time               `json:"changed"`
}

type oldPress struct {
	User string    `json:"user"`
	At   time.Time `json:"at"`
}

type oldPost struct {
	Want     oldProgress `json:"want"`
	Told     oldProgress `json:"told"`
	NewsAt   time.Time   `json:"newsAt"`
	NewsSize int         `json:"newsSize"`
	Notes    []note      `json:"notes"`
	Intent   *oldIntent  `json:"intent"`
	Channel  string      `json:"channel"`
	TS       string      `json:"ts"`
}

type oldProgress struct {
	News    int  `json:"news"`
	Version int  `json:"version"`
	Open    bool `json:"open"`
}

type oldAttempt struct {
	Token string    `json:"token"`
	At    time.Time `json:"at"`
	Until time.Time `json:"until"`
}

// oldIntent is a call whose outcome was not known.
type oldIntent struct {
	oldAttempt
	Edit  bool        `json:"edit"`
	Told  oldProgress `json:"told"`
	Notes int         `json:"notes"`
}

// oldDigest is a digest whose outcome was not known.
type oldDigest struct {
	oldAttempt
	Target string         `json:"target"`
	News   map[string]int `json:"news"` // By the key of each incident in it.
}

// Format 1 counted news and versions for each channel, and the outbox counts them for the entry. So
// the entry's counters are set to latest, and a channel's to one of these.
const (
	never = iota
	earlier
	latest
)

func upgrade(records map[string]state.Record) map[string]*outbox.StoredEntry {
	entries := map[string]*outbox.StoredEntry{}
	var digests []*oldDigest
	for key, record := range records {
		var old oldRecord
		if json.Unmarshal(record.Data, &old) == nil && old.Digest != nil {
			digests = append(digests, old.Digest)
		} else {
			entries[key] = old.Incident.upgrade()
		}
	}
	for _, digest := range digests {
		digest.upgrade(entries)
	}
	return entries
}

// upgrade gives an empty entry for a record that could not be read, which the outbox then reports.
func (old *oldIncident) upgrade() *outbox.StoredEntry {
	if old == nil {
		return &outbox.StoredEntry{}
	}
	e := &outbox.StoredEntry{
		Alerts: slices.Collect(maps.Values(old.Alerts)), Acknowledged: old.Acked.upgrade(), Expected: old.Expected.upgrade(),
		News: latest, Version: latest, Changed: old.Changed, Progress: map[string]*outbox.StoredProgress{},
	}
	firing := slices.ContainsFunc(e.Alerts, func(a *alert.Alert) bool { return a != nil && a.Status == alert.Firing })
	owed := false
	for target, post := range old.Posts {
		owed = owed || post.Want.News > post.Told.News
		if post.NewsAt.After(e.NewsAt) {
			e.NewsAt, e.NewsSize = post.NewsAt, post.NewsSize
		}
		e.Progress[target] = post.upgrade(old)
	}
	if !firing && !owed {
		e.Excused = e.News // A channel that has not been told was silenced to the end.
	}
	return e
}

func (old *oldPress) upgrade() *incident.Mark {
	if old == nil {
		return nil
	}
	return &incident.Mark{By: memberPrefix + old.User, Via: actions.ViaSlack, Time: old.At}
}

func (old oldPost) upgrade(of *oldIncident) *outbox.StoredProgress {
	p := &outbox.StoredProgress{Told: old.status(old.Told, of), FollowUp: len(old.Notes) > 0}
	t := thread{Posted: old.TS != "" || old.Told.Open, Channel: old.Channel, TS: old.TS, Said: p.Told.State, Notes: old.Notes}
	if old.TS != "" && !old.Want.Open {
		t.Said = incident.Stopped // The note that says so has been sent, or is among those that wait.
	}
	if in := old.Intent; in != nil && !in.Edit {
		p.Attempt = &outbox.StoredAttempt{Token: in.Token, At: in.At, Until: in.Until, Now: old.status(in.Told, of)}
		t.Claimed = call{Kind: postCall, State: p.Attempt.Now.State}
		if old.TS != "" {
			t.Claimed.Kind, t.Claimed.Notes = announceCall, in.Notes
		}
	}
	p.Memo, _ = json.Marshal(t) // A thread always encodes.
	return p
}

func (old oldPost) status(told oldProgress, of *oldIncident) outbox.StoredStatus {
	s := outbox.StoredStatus{News: earlier, Version: earlier, State: incident.Stopped}
	switch told.News {
	case 0:
		s.News = never
	case old.Want.News:
		s.News = latest
	}
	if told.Version == old.Want.Version {
		s.Version = latest
	}
	if told.Open {
		s.State = incident.Ongoing
	}
	if of.Acked != nil {
		s.Acknowledged = of.Acked.At.UnixMilli()
	}
	if of.Expected != nil {
		s.Expected = of.Expected.At.UnixMilli()
	}
	return s
}

// upgrade makes the digest an attempt of its first incident that includes the others.
func (old *oldDigest) upgrade(entries map[string]*outbox.StoredEntry) {
	told := outbox.StoredStatus{News: latest, Version: latest, State: incident.Ongoing}
	attempt := &outbox.StoredAttempt{Token: old.Token, At: old.At, Until: old.Until, Now: told, Included: map[string]outbox.StoredStatus{}}
	var first *outbox.StoredProgress
	for _, key := range slices.Sorted(maps.Keys(old.News)) {
		switch e := entries[key]; {
		case e == nil || e.Progress[old.Target] == nil:
		case first == nil:
			first = e.Progress[old.Target]
			first.Attempt = attempt
			first.Memo, _ = json.Marshal(thread{Claimed: call{Kind: digestCall}}) // A thread always encodes.
		default:
			attempt.Included[key] = told
		}
	}
}
