package outbox

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/internal/state"
)

// entry is all that the outbox knows of one incident. The incident and the alerts are replaced,
// never changed, so a Delivery can share them without the lock.
type entry struct {
	key      string
	incident *incident.Incident
	// summary is set while the incident is only a summary of the alerts.
	summary bool
	alerts  []*alert.Alert // The weightiest is first.
	// ownMarks are what people said about a summary, which has no other record to keep them.
	ownMarks marks
	silenced *alert.Silenced // The silence that covers the incident now.

	// news rises each time that people should be notified, and version with every change.
	news, version int
	// excused is how much of the news is owed to nobody, because the incident ended under a silence.
	excused int
	newsAt  time.Time
	// newsSize is the count of the alert that last made a summary news.
	newsSize int
	changed  time.Time

	progress map[string]*progress // By destination.
}

type marks struct{ acknowledged, closed, expected *incident.Mark }

// progress is how far one destination has been told about one entry.
type progress struct {
	told Status
	// memo is the sink's own, such as where its Slack message is.
	memo json.RawMessage
	// attempt is a call that was claimed and whose outcome is not known.
	attempt *Attempt
	// followUp is set if the sink asked to be called again.
	followUp bool

	// The rest is not stored. After a restart, everything is tried again at once.
	followUpAt time.Time
	failures   int // In a row.
	notBefore  time.Time
	lastTried  time.Time
}

// Status is an incident reduced to what decides whether a destination is up to date.
type Status struct {
	// News counts the times that people should have been notified. It is 0 if they never were.
	News int
	// Version rises with every change, however small.
	Version int
	State   incident.State
	Merged  bool
	// Over is set if the incident has recovered or is closed. For a merged incident it tells of the
	// one that took it over. For an alert it tells of its incident, once the alert itself has ended.
	Over bool
	// Acknowledged and Expected are the times of those marks in Unix milliseconds, or 0.
	Acknowledged, Expected int64
	// Silence is the ID of the silence that covers the incident.
	Silence string
}

// Key gives the key of the entry for an incident or an alert.
func Key(cluster, id string) string { return state.Key(cluster + "/" + id) }

func isOver(s incident.State) bool { return s == incident.Recovered || s == incident.Closed }

func markTime(m *incident.Mark) int64 {
	if m == nil {
		return 0
	}
	return m.Time.UnixMilli()
}

// owesNews reports whether a destination has yet to be notified, even if a silence holds that back.
func (e *entry) owesNews(p *progress) bool {
	return e.news > max(p.told.News, e.excused) && e.incident.MergedInto == ""
}

// mayHaveTold reports whether any destination has heard of the entry, or might have.
func (e *entry) mayHaveTold() bool {
	for _, p := range e.progress {
		if p.told.News > 0 || p.attempt != nil {
			return true
		}
	}
	return false
}

// maxMerges bounds the walk from a merged incident to the one that holds its deletions now.
const maxMerges = 16

// successor gives the entry that took over a merged one. It is nil if there is none, or none yet.
func (o *Outbox) successor(e *entry) *entry {
	var last *entry
	for range maxMerges {
		if e.incident.MergedInto == "" {
			break
		}
		e = o.entries[o.incidentKey(e.incident.Cluster, e.incident.MergedInto)]
		if e == nil {
			break
		}
		last = e
	}
	return last
}

// unrecoveredIncidentOf gives the entry of an alert's incident, if the alert may have paged someone and the incident is not over.
func (o *Outbox) unrecoveredIncidentOf(e *entry) *entry {
	if o.settings.TellsOf != Alerts || !e.summary || e.incident.Severity == alert.Info || e.alerts[0].Details["withdrawn"] != "" {
		return nil
	}
	own := o.entries[o.incidentKey(e.incident.Cluster, e.incident.ID)]
	if own == nil || isOver(cmp.Or(o.successor(own), own).incident.State) {
		return nil
	}
	return own
}

// status gives what a destination would have been told if it were brought up to date now.
func (o *Outbox) status(e *entry, p *progress) Status {
	inc := e.incident
	s := Status{
		News: p.told.News, Version: e.version, State: inc.State, Over: isOver(inc.State),
		Acknowledged: markTime(inc.Acknowledged), Expected: markTime(inc.Expected),
	}
	if e.silenced != nil {
		s.Silence = e.silenced.ID
	} else if e.owesNews(p) {
		s.News = e.news
	}
	if o.settings.TellsOf == Alerts {
		s.Over = inc.State != incident.Ongoing && o.unrecoveredIncidentOf(e) == nil
	}
	if inc.MergedInto != "" {
		next := o.successor(e)
		s.Merged = true
		s.Over = next != nil && next.incident.MergedInto == "" && isOver(next.incident.State)
	}
	return s
}

// Reason says why a delivery is made. If several hold, it is the first of these.
type Reason int

// The reasons.
const (
	upToDate Reason = iota
	// News means that people should be notified: the incident is new, has escalated, or has begun again.
	News
	// Marked means that someone has acknowledged, closed or silenced the incident, or marked it as expected.
	Marked
	// StateChanged means that the incident has another state, or was merged.
	StateChanged
	// Updated means that something else has changed, such as a count.
	Updated
	// FollowUp means that the sink asked to be called again, or that the outcome of a call is not known.
	FollowUp
)

func (p *progress) reason(now Status) Reason {
	told := p.told
	switch {
	case now.News > told.News:
		return News
	case told.News == 0:
		// A destination that never heard of the incident need not hear of its changes.
	case now.Acknowledged != told.Acknowledged, now.Expected != told.Expected, now.Silence != told.Silence,
		now.State == incident.Closed && told.State != incident.Closed:
		return Marked
	case now.State != told.State, now.Merged != told.Merged, now.Over != told.Over:
		return StateChanged
	case now.Version != told.Version:
		return Updated
	}
	if p.followUp || p.attempt != nil {
		return FollowUp
	}
	return upToDate
}
