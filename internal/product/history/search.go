// Package history answers "who deleted this?", from stored blocks or from deletions as they are read.
package history

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
)

// DefaultLimit is the number of rows in an answer when the query does not say.
const DefaultLimit = 1000

// Query picks deletions. An empty field matches everything.
type Query struct {
	Cluster string
	// Resource is a plural, singular, short name or kind, with or without its group.
	Resource  string
	Name      string
	Namespace string
	Since     time.Time
	Limit     int
}

// Answer holds the newest matches, newest first.
type Answer struct {
	Deletions []Row `json:"deletions"`
	// Truncated means that there are older matches too.
	Truncated bool `json:"truncated"`
}

// Row is one deleted object, or a deletecollection whose list the log does not show.
type Row struct {
	Time      time.Time `json:"time"`
	Cluster   string    `json:"cluster"`
	Group     string    `json:"group,omitempty"`
	Resource  string    `json:"resource"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	// Possibly marks a deletecollection with an unknown list. Name is then the one asked for, if any.
	Possibly     bool              `json:"possibly,omitempty"`
	Verb         string            `json:"verb"`
	Selector     string            `json:"selector,omitempty"`
	Outcome      alert.Outcome     `json:"outcome"`
	User         string            `json:"user"`
	Impersonated string            `json:"impersonated,omitempty"`
	UserAgent    string            `json:"userAgent"`
	SourceIP     string            `json:"sourceIP,omitempty"`
	Extra        map[string]string `json:"extra,omitempty"`
	AuditID      string            `json:"auditID,omitempty"`
	Cause        *alert.Cause      `json:"cause,omitempty"`
}

// Search gathers an answer from deletions in any order, in memory bounded by the limit.
type Search struct {
	query     Query
	resource  resourceName
	rows      []Row
	truncated bool
	// oldest is the time before which nothing can enter the answer.
	oldest time.Time
}

// NewSearch starts an empty search.
func NewSearch(q Query) *Search {
	if q.Limit <= 0 {
		q.Limit = DefaultLimit
	}
	return &Search{query: q, resource: parseResource(q.Resource), oldest: q.Since}
}

// Add takes in the objects of d that match.
func (s *Search) Add(cluster string, d rules.Deletion) {
	q := &s.query
	if d.Time.Before(s.oldest) || q.Cluster != "" && q.Cluster != cluster || !s.resource.matches(d.Group, d.Resource) {
		return
	}
	if len(d.Objects) == 0 && (q.Namespace == "" || q.Namespace == d.Namespace) && !excludes(d.Selector, q.Name) {
		s.keep(cluster, &d, rules.Deleted{Namespace: d.Namespace, Name: q.Name})
	}
	for _, object := range d.Objects {
		object.Namespace = cmp.Or(object.Namespace, d.Namespace)
		place := object.Namespace
		if d.Resource == "namespaces" && d.Group == "" {
			place = object.Name
		}
		if (q.Name == "" || q.Name == object.Name) && (q.Namespace == "" || q.Namespace == place) {
			s.keep(cluster, &d, object)
		}
	}
}

// excludes reports whether a selector asks for another object by name.
func excludes(selector, name string) bool {
	for term := range strings.SplitSeq(selector, ",") {
		if other, ok := strings.CutPrefix(term, "metadata.name="); ok && name != "" && strings.TrimPrefix(other, "=") != name {
			return true
		}
	}
	return false
}

func (s *Search) keep(cluster string, d *rules.Deletion, object rules.Deleted) {
	s.rows = append(s.rows, Row{
		Time: d.Time.UTC(), Cluster: cluster, Group: d.Group, Resource: d.Resource,
		Namespace: object.Namespace, Name: object.Name, Possibly: len(d.Objects) == 0,
		Verb: d.Verb, Selector: d.Selector, Outcome: d.Outcome,
		User: d.Actor.User, Impersonated: d.Actor.Impersonated, UserAgent: d.Actor.UserAgent,
		SourceIP: d.Actor.SourceIP, Extra: d.Actor.Extra, AuditID: d.AuditID, Cause: d.Cause,
	})
	if len(s.rows)/2 > s.query.Limit {
		s.settle()
	}
}

// settle orders the rows, and drops repeats and those beyond the limit.
func (s *Search) settle() {
	slices.SortFunc(s.rows, compare)
	s.rows = slices.CompactFunc(s.rows, func(a, b Row) bool { return compare(a, b) == 0 })
	if limit := s.query.Limit; len(s.rows) > limit {
		s.rows, s.truncated, s.oldest = s.rows[:limit], true, s.rows[limit-1].Time
	}
}

func compare(a, b Row) int {
	if order := b.Time.Compare(a.Time); order != 0 {
		return order
	}
	return cmp.Or(
		strings.Compare(a.Cluster, b.Cluster), strings.Compare(a.Resource, b.Resource), strings.Compare(a.Group, b.Group),
		strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name),
		strings.Compare(a.AuditID, b.AuditID), strings.Compare(a.User, b.User),
	)
}

// Oldest is the time before which no deletion can change the answer any more.
func (s *Search) Oldest() time.Time {
	s.settle()
	return s.oldest
}

// Answer gives what has been found so far.
func (s *Search) Answer() Answer {
	s.settle()
	return Answer{Deletions: append([]Row{}, s.rows...), Truncated: s.truncated}
}
