// Package history answers "who deleted this?" and "what else did they do?". It packs deletions and
// other writes into blocks, and searches those blocks. An outline (outline.go) lets a search pass over
// many blocks at once. The objects of incidents are packed in much the same way (objects.go).
package history

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// Search gathers an answer from deletions in any order, in memory bounded by the limit.
type Search struct {
	query     Query
	resource  kube.Name
	rows      []*Row // A row is too large to move about in a sort.
	truncated bool
	// room is how many rows are kept. It is the limit, until Widen raises it.
	room int
	// retracted counts the rows that are kept only to cancel a row which may still come.
	retracted int
	// candidate is the row being looked at. It lives here so that a row which is turned down costs no allocation.
	candidate Row
	parties   parties
	// spareTable is the memory of the last block's shared strings.
	spareTable table
	// oldest is the time before which nothing can enter the answer.
	oldest time.Time
	// unlisted, if set, gathers Answer.Unlisted.
	unlisted *Search
	// tally, if set, counts the matches in place of rows.
	tally *tally

	// revise, if set, may correct a row before the query is applied to it.
	revise func(*Row)
	// gains are the revisions that may give a row to the user asked for, and losses those that may take one away.
	gains, losses []Revision
}

// Period is a stretch of time that includes both of its ends.
type Period struct{ From, To time.Time }

// Join gives the shortest period that covers both.
func (p Period) Join(other Period) Period {
	if other.From.Before(p.From) {
		p.From = other.From
	}
	if other.To.After(p.To) {
		p.To = other.To
	}
	return p
}

// Revision says that some of the rows that one caller sent in a period have another responsible party
// than the one that was stored with them. Only rows from before format 3 can, since later ones are corrected by rows.
type Revision struct {
	Period
	Caller string
	Party  *incident.Party
}

// ReviseWith has each row corrected before the query is applied to it. The function may change a row's
// responsible party only as one of the revisions says, since the search passes over rows by them.
func (s *Search) ReviseWith(revise func(*Row), revisions []Revision) {
	s.revise = revise
	pattern := s.query.User
	for _, r := range revisions {
		switch {
		case pattern == "" || text.Glob(pattern, r.Caller):
			// These rows match whoever their party is.
		case MatchesUser(pattern, r.Party.User, r.Party.Impersonated, r.Party.Extra):
			s.gains = append(s.gains, r)
		default:
			s.losses = append(s.losses, r)
		}
	}
}

// NewSearch starts an empty search.
func NewSearch(q Query) *Search {
	if q.Limit <= 0 {
		q.Limit = DefaultLimit
	}
	return &Search{query: q, resource: kube.ParseName(q.Resource), oldest: q.Since, room: q.Limit}
}

// SetUnlistedAside keeps a search for a name from giving that name to every deletecollection with an unknown list.
func (s *Search) SetUnlistedAside() {
	const most = 5
	if s.query.Name != "" {
		s.unlisted = NewSearch(Query{Limit: most})
	}
}

// Cluster is the only cluster that the search wants, or empty if it wants all.
func (s *Search) Cluster() string { return s.query.Cluster }

func (s *Search) wantsTime(at time.Time) bool {
	return !at.Before(s.oldest) && (s.query.Until.IsZero() || !at.After(s.query.Until))
}

func (s *Search) wantsResource(group, resource string) bool {
	resource, _, _ = strings.Cut(resource, "/")
	if isEvent(group, resource) && s.query.HideEvents && s.query.Resource == "" {
		return false
	}
	return s.resource.Matches(group, resource)
}

func isEvent(group, resource string) bool {
	return resource == "events" && (group == "" || group == "events.k8s.io")
}

func isNamespace(d *rules.Deletion) bool {
	plural, _, _ := strings.Cut(d.Resource, "/")
	return plural == "namespaces" && d.Group == ""
}

// CouldMatch reports whether Add might keep something of d. It goes by time, resource and names only.
func (s *Search) CouldMatch(d *rules.Deletion) bool {
	if !s.wantsTime(d.Time) || !s.wantsResource(d.Group, d.Resource) {
		return false
	}
	return len(d.Objects) == 0 || slices.ContainsFunc(d.Objects, func(object rules.Deleted) bool { return s.wantsObject(d, object) })
}

func (s *Search) wantsObject(d *rules.Deletion, object rules.Deleted) bool {
	// A namespace counts as being in itself.
	namespace := cmp.Or(object.Namespace, d.Namespace)
	if isNamespace(d) {
		namespace = object.Name
	}
	q := &s.query
	return (q.Name == "" || q.Name == object.Name) && (q.Namespace == "" || q.Namespace == namespace)
}

// Add takes in the objects of d that match.
func (s *Search) Add(cluster string, d rules.Deletion) { s.add(cluster, &d, false) }

func (s *Search) add(cluster string, d *rules.Deletion, uncorrected bool) {
	q := &s.query
	if !s.wantsTime(d.Time) || q.Cluster != "" && q.Cluster != cluster || !s.wantsResource(d.Group, d.Resource) {
		return
	}
	if len(d.Objects) == 0 && (q.Namespace == "" || q.Namespace == d.Namespace) {
		if name := selectedName(d.Selector); name == "" || q.Name == "" || name == q.Name {
			s.keep(cluster, d, rules.Deleted{Namespace: d.Namespace, Name: name}, uncorrected)
		}
	}
	for _, object := range d.Objects {
		if s.wantsObject(d, object) {
			object.Namespace = cmp.Or(object.Namespace, d.Namespace)
			s.keep(cluster, d, object, uncorrected)
		}
	}
}

// selectedName gives the one name that a selector asks for, if it does.
func selectedName(selector string) string {
	for term := range strings.SplitSeq(selector, ",") {
		if name, ok := strings.CutPrefix(term, "metadata.name="); ok {
			return strings.TrimPrefix(name, "=")
		}
	}
	return ""
}

func (s *Search) keep(cluster string, d *rules.Deletion, object rules.Deleted, uncorrected bool) {
	row := &s.candidate
	*row = Row{
		Time: d.Time.UTC(), Cluster: cluster, Group: d.Group, Resource: d.Resource,
		Namespace: object.Namespace, Name: object.Name, Possibly: len(d.Objects) == 0,
		Verb: d.Verb, Selector: d.Selector, Outcome: d.Outcome,
		User: d.Actor.User, Impersonated: d.Actor.Impersonated, UserAgent: d.Actor.UserAgent,
		SourceIP: d.Actor.SourceIP, Extra: d.Actor.Extra, AuditID: d.AuditID, Cause: d.Cause,
		Responsible: s.parties.of(d), Finalizers: d.Finalizers, Explanation: d.Explanation,
		Uncorrected: uncorrected, Version: versionOf(d),
	}
	if s.revise != nil {
		s.revise(row)
	}
	if !s.query.Accepts(row) {
		return
	}
	if s.tally != nil {
		objects := 1
		if isRetraction(row.Version) {
			objects = -1
		}
		s.tally.count(row.Time, objects)
		return
	}
	switch {
	case s.unlisted == nil || !row.Possibly || row.Name != "":
		s.put(row)
	case s.query.Resource != "" && s.query.Namespace != "" && kube.Controller(row.User, row.UserAgent) == "":
		// A client asked for all of this very kind in this namespace to go, which answers the question. A sweep takes every kind, needed or not.
		row.Name = s.query.Name
		s.put(row)
	default:
		s.unlisted.put(row)
	}
}

func (s *Search) put(row *Row) {
	s.rows = append(s.rows, new(*row))
	if len(s.rows)/2 > s.room+s.retracted {
		s.settle()
	}
}

// settle orders the rows, keeps the last word on each deletion, and drops those beyond the limit.
func (s *Search) settle() {
	slices.SortFunc(s.rows, func(a, b *Row) int { return cmp.Or(compare(a, b), b.Version-a.Version) })
	s.rows = slices.CompactFunc(s.rows, func(a, b *Row) bool { return compare(a, b) == 0 })
	s.retracted = 0
	for i := range s.rows {
		if isRetraction(s.rows[i].Version) {
			s.retracted++
		} else if i-s.retracted == s.room {
			s.rows, s.truncated, s.oldest = slices.Delete(s.rows, i, len(s.rows)), true, s.rows[i-1].Time
			return
		}
	}
}

func compare(a, b *Row) int {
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
	// This is asked for every block, so it sorts the rows only until they have first filled the answer.
	if !s.truncated && len(s.rows) > s.room+s.retracted {
		s.settle()
	}
	return s.oldest
}

// Answer gives what has been found so far.
func (s *Search) Answer() Answer {
	s.settle()
	rows := make([]Row, 0, len(s.rows))
	for _, row := range s.rows {
		if !isRetraction(row.Version) {
			rows = append(rows, *row)
			rows[len(rows)-1].Version = 0
		}
	}
	answer := Answer{Deletions: rows[:min(len(rows), s.query.Limit)], Truncated: s.truncated || len(rows) > s.query.Limit}
	if s.unlisted != nil {
		answer.Unlisted = s.unlisted.Answer().Deletions
	}
	return answer
}

// Widen reports whether the search must be given its blocks once more. That is so if it has dropped rows to
// keep within its limit, and has then found that some of those it kept were retracted.
func (s *Search) Widen() bool {
	if s.settle(); !s.truncated || len(s.rows)-s.retracted >= s.query.Limit {
		return false
	}
	s.room, s.truncated, s.oldest = 8*s.room, false, s.query.Since
	return true
}
