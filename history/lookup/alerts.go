package lookup

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
)

// AlertQuery picks alerts. An empty field matches everything.
type AlertQuery struct {
	Cluster string
	Status  alert.Status
	// Rule and User are patterns. User matches an alert's callers, and whoever set off its cascade.
	Rule, User string
	// ID and Incident are the starts of an alert's own ID and of its incident's.
	ID, Incident string
	// IDs are whole IDs, one of which the alert must have. The admin API has no such parameter.
	IDs []string
	// Since leaves out alerts that resolved earlier, and Until those that started later.
	Since, Until time.Time
	Limit        int
}

// AlertSummary is the part of an alert's latest revision by which it can be found.
type AlertSummary struct {
	// Position tells the source where it keeps the whole revision. A later revision has a higher one.
	Position                    uint64
	ID, Cluster, Rule, Incident string
	Firing                      bool
	StartsAt, ChangedAt         time.Time
	Users                       []string
}

// SummarizeAlert gives the summary of a revision that its source stored at position, at the time changed.
func SummarizeAlert(position uint64, changed time.Time, a *alert.Alert) *AlertSummary {
	var users []string
	for _, actor := range a.Actors {
		users = slices.AppendSeq(append(users, actor.User, actor.Impersonated), maps.Values(actor.Extra))
	}
	if a.Cause != nil {
		users = append(users, a.Cause.User, a.Cause.Impersonated)
	}
	return &AlertSummary{
		Position: position, ID: a.ID, Cluster: a.Cluster, Rule: a.Rule, Incident: a.Incident,
		Firing: a.Status == alert.Firing, StartsAt: a.StartsAt, ChangedAt: changed, Users: distinctNames(users),
	}
}

// Matches reports whether the query asks for an alert.
func (q *AlertQuery) Matches(s *AlertSummary) bool {
	switch {
	case q.Cluster != "" && q.Cluster != s.Cluster,
		q.Status != "" && s.Firing != (q.Status == alert.Firing),
		!s.Firing && s.ChangedAt.Before(q.Since),
		!q.Until.IsZero() && s.StartsAt.After(q.Until),
		!strings.HasPrefix(s.ID, q.ID),
		!strings.HasPrefix(s.Incident, q.Incident),
		q.IDs != nil && !slices.Contains(q.IDs, s.ID),
		q.Rule != "" && !text.Glob(q.Rule, s.Rule):
		return false
	}
	return anyMatches(q.User, s.Users)
}

// SortAlerts puts firing alerts first, and then the last changed first.
func SortAlerts(summaries []*AlertSummary) {
	slices.SortFunc(summaries, func(a, b *AlertSummary) int {
		switch {
		case a.Firing == b.Firing:
			return cmp.Compare(b.Position, a.Position)
		case a.Firing:
			return -1
		}
		return 1
	})
}
