package lookup

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// IncidentQuery picks incidents. An empty field matches everything.
type IncidentQuery struct {
	// Since leaves out incidents that had ended and last changed before it. Until leaves out those that started after it.
	Since, Until time.Time
	// User is a pattern for the responsible party, the person behind its role, or anyone in the chain.
	User string
	// Rule is a pattern for the rule of any of its alerts.
	Rule      string
	Cluster   string
	Namespace string
	State     incident.State
	Severity  alert.Severity
	// Text holds words that must all occur, in any case, in the ID, title, cluster, users, namespaces or rules.
	Text  string
	Limit int
}

// IncidentList holds the incidents that match, the latest to start first.
type IncidentList struct {
	Incidents []incident.Incident `json:"incidents"`
	// Truncated means that there are earlier matches too.
	Truncated bool `json:"truncated"`
	// Gaps are the times in its period for which the audit log is missing.
	Gaps []api.Gap `json:"gaps,omitempty"`
}

// Summary is the part of an incident's latest revision by which it can be found. It is small, so
// that the summaries of all incidents fit in memory.
type Summary struct {
	// Position tells the source where it keeps the whole revision.
	Position                       uint64
	ID, Cluster, Title, MergedInto string
	State                          incident.State
	Severity                       alert.Severity
	StartsAt, UpdatedAt            time.Time
	Silenced                       *alert.Silenced
	// Users has every name that IncidentQuery.User can match. Resources are those that were removed.
	Users, Namespaces, Rules, Resources []string
}

// Summarize gives the summary of a revision that its source keeps at position.
func Summarize(position uint64, in *incident.Incident) *Summary {
	var users []string
	if party := in.Responsible; party != nil {
		users = slices.AppendSeq([]string{party.User, party.Impersonated}, maps.Values(party.Extra))
	}
	for _, link := range in.Chain {
		users = append(users, link.User)
	}
	return &Summary{
		Position: position, ID: in.ID, Cluster: in.Cluster, Title: in.Title, MergedInto: in.MergedInto,
		State: in.State, Severity: in.Severity, StartsAt: in.StartsAt, UpdatedAt: in.UpdatedAt, Silenced: in.Silenced,
		Users: distinctNames(users), Namespaces: in.Namespaces, Rules: in.Rules, Resources: slices.Sorted(maps.Keys(in.Removed)),
	}
}

func distinctNames(names []string) []string {
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	slices.Sort(names)
	return slices.Compact(names)
}

// anyMatches reports whether one of the names matches the pattern. An empty pattern always matches.
func anyMatches(pattern string, names []string) bool {
	return pattern == "" || slices.ContainsFunc(names, func(name string) bool { return text.Glob(pattern, name) })
}

// matches reports whether the query asks for an incident. words are the query's text in lower case.
func (q *IncidentQuery) matches(s *Summary, words []string) bool {
	switch {
	case s.MergedInto != "",
		s.State != incident.Ongoing && s.UpdatedAt.Before(q.Since),
		!q.Until.IsZero() && s.StartsAt.After(q.Until),
		q.Cluster != "" && q.Cluster != s.Cluster,
		q.State != "" && q.State != s.State,
		q.Severity != "" && q.Severity != s.Severity,
		q.Namespace != "" && !slices.Contains(s.Namespaces, q.Namespace),
		!anyMatches(q.Rule, s.Rules),
		!anyMatches(q.User, s.Users):
		return false
	}
	if len(words) == 0 {
		return true
	}
	all := strings.ToLower(strings.Join(slices.Concat([]string{s.ID, s.Title, s.Cluster}, s.Users, s.Namespaces, s.Rules), " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(all, word) })
}

func latestFirst(a, b *Summary) int {
	if order := b.StartsAt.Compare(a.StartsAt); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.Cluster, b.Cluster), strings.Compare(a.ID, b.ID))
}

// Incidents implements Reader.
func (l *Local) Incidents(ctx context.Context, q IncidentQuery) (IncidentList, error) {
	words := strings.Fields(strings.ToLower(q.Text))
	found, err := l.source.FindIncidents(ctx, func(s *Summary) bool { return q.matches(s, words) })
	if err != nil {
		return IncidentList{}, err
	}
	slices.SortFunc(found, latestFirst)
	limit := limitOrDefault(q.Limit)
	incidents, err := l.source.LoadIncidents(ctx, found[:min(len(found), limit)])
	return IncidentList{Incidents: append([]incident.Incident{}, incidents...), Truncated: len(found) > limit}, err
}

// find gives the one incident whose ID is, or starts with, id.
func (l *Local) find(ctx context.Context, id string) (*Summary, error) {
	if id == "" {
		return nil, BadQuery("an incident's ID cannot be empty")
	}
	found, err := l.source.FindIncidents(ctx, func(s *Summary) bool { return strings.HasPrefix(s.ID, id) })
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(found, func(s *Summary) bool { return s.ID == id }); i >= 0 {
		return found[i], nil
	}
	switch len(found) {
	case 0:
		return nil, l.explainMissing(ctx, id)
	case 1:
		return found[0], nil
	}
	return nil, BadQuery("more than one incident's ID starts with %q", id)
}

// explainMissing says why there is no such incident. Releases that kept no incidents still gave
// their alerts an incident ID, and people also mistake an alert's ID for an incident's.
func (l *Local) explainMissing(ctx context.Context, id string) error {
	list, err := l.source.Alerts(ctx, AlertQuery{Incident: id, Limit: 1})
	if err != nil {
		return err
	}
	if len(list.Alerts) > 0 {
		return NotFound("incident %q has alerts but no record: they were stored by a release that kept no incidents, "+
			"or the record has aged out; see kubewitness alerts %s", id, list.Alerts[0].ID)
	}
	list, err = l.source.Alerts(ctx, AlertQuery{ID: id, Limit: 1})
	if err != nil {
		return err
	}
	if len(list.Alerts) > 0 {
		return NotFound("%q is an alert's ID; its incident is %s; see `kubewitness incidents %[2]s`, or `kubewitness alerts %[1]s`",
			id, list.Alerts[0].Incident)
	}
	return NotFound("no incident has the ID %q", id)
}

// maxMerges bounds how many merges in a row are followed, so that damaged data cannot make a loop.
const maxMerges = 32

// findSurvivor is find, except that a merged incident stands for the one that took it over.
func (l *Local) findSurvivor(ctx context.Context, id string) (*Summary, error) {
	found, err := l.find(ctx, id)
	for merges := 0; err == nil && found.MergedInto != "" && merges < maxMerges; merges++ {
		found, err = l.find(ctx, found.MergedInto)
	}
	return found, err
}

// Current gives an incident's latest revision without its timeline. It follows merges.
func (l *Local) Current(ctx context.Context, id string) (incident.Incident, error) {
	found, err := l.findSurvivor(ctx, id)
	if err != nil {
		return incident.Incident{}, err
	}
	return l.load(ctx, found)
}

func (l *Local) load(ctx context.Context, summary *Summary) (incident.Incident, error) {
	loaded, err := l.source.LoadIncidents(ctx, []*Summary{summary})
	if err != nil {
		return incident.Incident{}, err
	}
	if len(loaded) == 0 {
		return incident.Incident{}, NotFound("incident %q has aged out", summary.ID)
	}
	return loaded[0], nil
}
