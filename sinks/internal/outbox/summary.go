package outbox

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// A summary stands in for an incident when there are only alerts: the sink tells of alerts, the
// alerts are from a release that had no incidents, or the incident's revision was lost.
// Alerts cannot tell what has come back, so a summary is ongoing or stopped, and never recovered.

const (
	// awaitIncident is how long alerts wait for their incident before their summary is told instead.
	awaitIncident = 10 * time.Second
	// Alerts that make news this soon after one another are taken to tell of the same deletions.
	sameNews = time.Minute
)

// byWeight puts first the alert that best stands for its incident.
func byWeight(a, b *alert.Alert) int {
	return cmp.Or(cmp.Compare(a.Status, b.Status), // "firing" sorts before "resolved".
		b.Severity.Rank()-a.Severity.Rank(), size(b)-size(a), len(b.Summary)-len(a.Summary), cmp.Compare(a.ID, b.ID))
}

func size(a *alert.Alert) int {
	if a.Count != nil {
		return *a.Count
	}
	return a.AtLeast
}

// takeAlert keeps a revision unless the entry has a later one, and says whether it is news. It
// never is once the entry has a real incident, which says for itself what is news.
func (e *entry) takeAlert(a *alert.Alert, past bool, now time.Time) (taken, news bool) {
	var last *alert.Alert
	others := make([]*alert.Alert, 0, len(e.alerts)+1)
	for _, known := range e.alerts {
		if known.ID == a.ID {
			last = known
		} else {
			others = append(others, known)
		}
	}
	if last != nil && a.Revision <= last.Revision || e.incident == nil && past {
		return false, false
	}
	e.summary = e.summary || e.incident == nil
	news = e.summary && !past && e.isNews(a, last, now)
	if news {
		e.newsSize = size(a)
	}
	e.alerts = append(others, a)
	slices.SortFunc(e.alerts, byWeight)
	if e.summary {
		e.incident = summarise(e.alerts)
	}
	return true, news
}

// isNews judges a revision of one of a summary's alerts. last is nil if the alert is new.
func (e *entry) isNews(a, last *alert.Alert, now time.Time) bool {
	if e.incident == nil {
		return true
	}
	quiet := e.alerts[0].Status == alert.Resolved
	graver := a.Severity.Rank() > e.incident.Severity.Rank()
	later := now.Sub(e.newsAt) > sameNews
	switch {
	case last == nil:
		return quiet || graver || later && !slices.Contains(e.incident.Rules, a.Rule)
	case a.Escalation > last.Escalation:
		return graver || later || size(a) >= 2*e.newsSize
	}
	return quiet && a.Status == alert.Firing
}

// summarise needs at least one alert, and the weightiest first.
func summarise(alerts []*alert.Alert) *incident.Incident {
	lead := alerts[0]
	inc := &incident.Incident{
		Schema: incident.Schema, ID: cmp.Or(lead.Incident, lead.ID), Cluster: lead.Cluster, Severity: lead.Severity,
		State: incident.Ongoing, Title: lead.Summary, Responsible: responsibleFor(lead), NextSteps: lead.NextSteps,
		Silenced: lead.Silenced, StartsAt: lead.StartsAt, UpdatedAt: lead.UpdatedAt,
		NamespaceMetadata: map[string]alert.NamespaceMetadata{},
	}
	if lead.Status == alert.Resolved {
		inc.State, inc.EndsAt = incident.Stopped, lead.EndsAt
	}
	for _, a := range alerts {
		inc.Alerts = append(inc.Alerts, a.ID)
		inc.Namespaces = append(inc.Namespaces, a.Namespaces...)
		if !slices.Contains(inc.Rules, a.Rule) {
			inc.Rules = append(inc.Rules, a.Rule)
		}
		maps.Copy(inc.NamespaceMetadata, a.NamespaceMetadata)
		if a.Silenced == nil {
			inc.Silenced = nil
		}
	}
	slices.Sort(inc.Namespaces)
	inc.Namespaces = slices.Compact(inc.Namespaces)
	return inc
}

func responsibleFor(a *alert.Alert) *incident.Party {
	if c := a.Cause; c != nil {
		return &incident.Party{User: c.User, Impersonated: c.Impersonated, UserAgent: c.UserAgent, SourceIP: c.SourceIP, Certainty: c.Certainty}
	}
	if len(a.Actors) == 0 {
		return nil
	}
	busiest := a.Actors[0]
	return &incident.Party{
		User: busiest.User, Impersonated: busiest.Impersonated, UserAgent: busiest.UserAgent,
		SourceIP: busiest.SourceIP, Extra: busiest.Extra, Certainty: alert.Certain,
	}
}

// ErrUnknown means that the outbox has no such entry, or has forgotten it.
var ErrUnknown = errors.New("the incident is not known")

// MarkSummary keeps what a person said about an entry that is only a summary.
func (o *Outbox) MarkSummary(ctx context.Context, key string, action incident.Action, mark incident.Mark) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	e := o.entries[key]
	if e == nil {
		return ErrUnknown
	}
	switch action {
	case incident.Acknowledge:
		e.ownMarks.acknowledged = cmp.Or(e.ownMarks.acknowledged, &mark)
	case incident.Close:
		e.ownMarks.closed = cmp.Or(e.ownMarks.closed, &mark)
	case incident.MarkExpected:
		e.ownMarks.expected = cmp.Or(e.ownMarks.expected, &mark)
	}
	e.applyOwnMarks()
	e.version++
	e.changed = time.Now()
	o.watch(e)
	return o.save(ctx, e)
}

// applyOwnMarks puts the entry's own marks on its incident, where that has none.
func (e *entry) applyOwnMarks() {
	if e.ownMarks == (marks{}) {
		return
	}
	inc := *e.incident
	inc.Acknowledged = cmp.Or(inc.Acknowledged, e.ownMarks.acknowledged)
	inc.Expected = cmp.Or(inc.Expected, e.ownMarks.expected)
	if e.summary && e.ownMarks.closed != nil {
		inc.Closed, inc.State = e.ownMarks.closed, incident.Closed
	}
	e.incident = &inc
}
