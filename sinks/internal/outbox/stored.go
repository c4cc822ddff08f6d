package outbox

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// This file is the stored form of an entry, apart from the structs that the code works with, so that
// renaming one of those cannot change the format. The JSON names here never change. Incidents and
// alerts are stored in their published schemas. See entry and progress for what the fields mean.

// format is 2. In format 1 each sink had records of its own; see Settings.Upgrade.
const format = 2

// StoredEntry is an entry in format 2.
type StoredEntry struct {
	// Incident is nil if a summary of the alerts stands in for it.
	Incident     *incident.Incident         `json:"incident,omitempty"`
	Alerts       []*alert.Alert             `json:"alerts,omitempty"`
	Acknowledged *incident.Mark             `json:"acknowledged,omitempty"`
	Closed       *incident.Mark             `json:"closed,omitempty"`
	Expected     *incident.Mark             `json:"expected,omitempty"`
	Silenced     *alert.Silenced            `json:"silenced,omitempty"`
	News         int                        `json:"news"`
	Version      int                        `json:"version"`
	Excused      int                        `json:"excused,omitempty"`
	NewsAt       time.Time                  `json:"newsAt"`
	NewsSize     int                        `json:"newsSize,omitempty"`
	Changed      time.Time                  `json:"changed"`
	Progress     map[string]*StoredProgress `json:"progress"`
}

// StoredProgress is how far one destination has been told.
type StoredProgress struct {
	Told     StoredStatus    `json:"told"`
	Memo     json.RawMessage `json:"memo,omitempty"`
	Attempt  *StoredAttempt  `json:"attempt,omitempty"`
	FollowUp bool            `json:"followUp,omitempty"`
}

// StoredStatus is a Status.
type StoredStatus struct {
	News         int            `json:"news"`
	Version      int            `json:"version"`
	State        incident.State `json:"state,omitempty"`
	Merged       bool           `json:"merged,omitempty"`
	Over         bool           `json:"over,omitempty"`
	Acknowledged int64          `json:"acknowledged,omitempty"`
	Expected     int64          `json:"expected,omitempty"`
	Silence      string         `json:"silence,omitempty"`
}

// StoredAttempt is an Attempt.
type StoredAttempt struct {
	Token    string                  `json:"token"`
	At       time.Time               `json:"at"`
	Until    time.Time               `json:"until"`
	Now      StoredStatus            `json:"now"`
	Included map[string]StoredStatus `json:"included,omitempty"`
}

func (e *entry) stored() *StoredEntry {
	s := &StoredEntry{
		Alerts: e.alerts, Silenced: e.silenced,
		Acknowledged: e.ownMarks.acknowledged, Closed: e.ownMarks.closed, Expected: e.ownMarks.expected,
		News: e.news, Version: e.version, Excused: e.excused, NewsAt: e.newsAt, NewsSize: e.newsSize,
		Changed: e.changed, Progress: map[string]*StoredProgress{},
	}
	if !e.summary {
		s.Incident = e.incident
	}
	for name, p := range e.progress {
		stored := &StoredProgress{Told: StoredStatus(p.told), Memo: p.memo, FollowUp: p.followUp}
		if a := p.attempt; a != nil {
			stored.Attempt = &StoredAttempt{Token: a.Token, At: a.At, Until: a.Until, Now: StoredStatus(a.Now), Included: map[string]StoredStatus{}}
			for key, status := range a.included {
				stored.Attempt.Included[key] = StoredStatus(status)
			}
		}
		s.Progress[name] = stored
	}
	return s
}

// entry fails if there is neither an incident nor alerts to summarise.
func (s *StoredEntry) entry(key string) (e *entry, ok bool) {
	if s.Incident == nil && len(s.Alerts) == 0 || slices.Contains(s.Alerts, nil) {
		return nil, false
	}
	e = &entry{
		key: key, incident: s.Incident, summary: s.Incident == nil, alerts: s.Alerts, silenced: s.Silenced,
		ownMarks: marks{acknowledged: s.Acknowledged, closed: s.Closed, expected: s.Expected},
		news:     s.News, version: s.Version, excused: s.Excused, newsAt: s.NewsAt, newsSize: s.NewsSize,
		changed: s.Changed, progress: map[string]*progress{},
	}
	slices.SortFunc(e.alerts, byWeight)
	if e.summary {
		e.incident = summarise(e.alerts)
		e.applyOwnMarks()
	}
	for name, stored := range s.Progress {
		if stored == nil {
			continue
		}
		p := &progress{told: Status(stored.Told), memo: stored.Memo, followUp: stored.FollowUp}
		if a := stored.Attempt; a != nil {
			p.attempt = &Attempt{Token: a.Token, At: a.At, Until: a.Until, Now: Status(a.Now), included: map[string]Status{}}
			for key, status := range a.Included {
				p.attempt.included[key] = Status(status)
			}
		}
		e.progress[name] = p
	}
	return e, true
}
