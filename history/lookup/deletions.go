package lookup

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// History does not say which incident a deletion is part of, or what has become of the object since. An answer
// gets those from the incidents' lists of objects.
//
// Rows from before format 3 also get their party from there, because later evidence then corrected only the incident.
const (
	// maxIncidentsRead and maxObjectsRead bound what is read and kept to correct one answer. The latest incidents come first.
	maxIncidentsRead = 300
	maxObjectsRead   = 300_000
	// leadTime is how long before its start an incident may have deletions: those that came before a threshold was reached.
	leadTime = time.Hour
)

// corrections holds the objects of some incidents.
type corrections struct {
	read    map[string]bool // by incident ID
	members []member
	// latest has the index of the last member with each name. The members with one name make a chain,
	// which is much cheaper than a list for each name.
	latest map[qualifiedName]int
	// periods has the time from the first deletion to the last, for each incident that gave objects.
	periods []history.Period
	// revisions tell a search which rows revise may give another party.
	revisions []history.Revision
}

type qualifiedName struct{ namespace, name string }

// member is an object together with its incident.
type member struct {
	object   *incident.Object
	incident *incident.Incident
	// earlier is the index of the member before it with the same name, or -1.
	earlier int
}

// Deletions implements Reader.
func (l *Local) Deletions(ctx context.Context, q history.Query) (history.Answer, error) {
	known, err := l.prepare(ctx, &q)
	if err != nil {
		return history.Answer{}, err
	}
	search := history.NewSearch(q)
	if known.leavesNoRow(&q) {
		return search.Answer(), nil
	}
	search.ReviseWith(known.revise, known.revisions)
	search.SetUnlistedAside()
	for again := true; again; again = search.Widen() {
		if err := l.source.SearchDeletions(ctx, search); err != nil {
			return history.Answer{}, err
		}
	}
	answer := search.Answer()
	if q.Incident != "" || len(answer.Deletions)+len(answer.Unlisted) == 0 {
		return answer, nil
	}
	// The rows that were found may belong to incidents that the query did not point to.
	found := slices.Concat(answer.Deletions, answer.Unlisted)
	if len(answer.Unlisted) > 0 {
		slices.SortStableFunc(found, func(a, b history.Row) int { return b.Time.Compare(a.Time) })
	}
	if err := l.readForRows(ctx, known, found); err != nil {
		return history.Answer{}, err
	}
	for _, rows := range []*[]history.Row{&answer.Deletions, &answer.Unlisted} {
		for i := range *rows {
			known.revise(&(*rows)[i])
		}
		*rows = slices.DeleteFunc(*rows, func(row history.Row) bool { return !q.Accepts(&row) })
	}
	return answer, nil
}

// DeletionChart implements Reader.
func (l *Local) DeletionChart(ctx context.Context, q history.Query, bars int) (history.Chart, error) {
	if q.Since.IsZero() || q.Until.Before(q.Since) {
		return history.Chart{}, BadQuery("a chart needs since, and an until that is not before it")
	}
	known, err := l.prepare(ctx, &q)
	if err != nil {
		return history.Chart{}, err
	}
	count := history.NewCount(q, bars)
	if known.leavesNoRow(&q) {
		return count.Chart(), nil
	}
	count.ReviseWith(known.revise, known.revisions)
	err = l.source.SearchDeletions(ctx, count)
	chart := count.Chart()
	return chart, errors.Join(err, l.addSeverities(ctx, &q, chart.Bars))
}

// prepare reads the incidents that decide which rows match: the one asked for, or those of the user
// asked for. It completes the query's incident ID.
func (l *Local) prepare(ctx context.Context, q *history.Query) (*corrections, error) {
	known := &corrections{read: map[string]bool{}}
	switch {
	case q.Incident != "":
		found, err := l.findSurvivor(ctx, q.Incident)
		if err != nil {
			return nil, err
		}
		q.Incident = found.ID
		if err := l.readObjects(ctx, known, found, nil); err != nil {
			return nil, err
		}
		if len(known.periods) == 0 {
			if len(found.Resources) > 0 {
				return nil, NotFound("the list of objects of incident %s has aged out; ask by time and namespace instead", found.ID)
			}
			return known, nil
		}
		// Only the incident's own time needs to be searched.
		period := known.periods[0]
		if period.From.After(q.Since) {
			q.Since = period.From
		}
		if q.Until.IsZero() || period.To.Before(q.Until) {
			q.Until = period.To
		}
	case q.User != "":
		theirs := IncidentQuery{User: q.User, Cluster: q.Cluster, Since: q.Since}
		if !q.Until.IsZero() {
			theirs.Until = q.Until.Add(leadTime)
		}
		found, err := l.unreadIncidents(ctx, known, func(s *Summary) bool { return theirs.matches(s, nil) })
		if err != nil {
			return nil, err
		}
		var names map[string]bool
		if q.Name != "" {
			names = map[string]bool{q.Name: true, "": true}
		}
		for i := 0; i < len(found) && len(known.members) < maxObjectsRead; i++ {
			if err := l.readObjects(ctx, known, found[i], names); err != nil {
				return nil, err
			}
		}
	}
	return known, nil
}

// leavesNoRow reports whether the query is for an incident that removed nothing.
func (c *corrections) leavesNoRow(q *history.Query) bool {
	return q.Incident != "" && len(c.members) == 0
}

// mayHold matches the incidents that could have one of the rows among their objects. The rows are newest first.
func mayHold(rows []history.Row) func(*Summary) bool {
	type kind struct{ cluster, plural string }
	times := map[kind][]time.Time{}
	for i := range rows {
		k := kind{rows[i].Cluster, rows[i].Resource}
		times[k] = append(times[k], rows[i].Time)
	}
	return func(s *Summary) bool {
		// Deletions go on between an incident's revisions, so UpdatedAt is not quite its last one.
		earliest, latest := s.StartsAt.Add(-leadTime), s.UpdatedAt.Add(time.Minute)
		return s.MergedInto == "" && slices.ContainsFunc(s.Resources, func(resource string) bool {
			plural, _, _ := strings.Cut(resource, ".")
			ofKind := times[kind{s.Cluster, plural}]
			i, _ := slices.BinarySearchFunc(ofKind, latest, func(at, t time.Time) int { return t.Compare(at) })
			return i < len(ofKind) && !ofKind[i].Before(earliest)
		})
	}
}

// readForRows reads what incidents say about the rows that have no incident yet. It keeps only the
// objects with those rows' names, and stops as soon as every row has been found.
func (l *Local) readForRows(ctx context.Context, known *corrections, rows []history.Row) error {
	open := slices.DeleteFunc(slices.Clone(rows), known.has)
	isWanted := mayHold(open)
	found, err := l.unreadIncidents(ctx, known, isWanted)
	if err != nil {
		return err
	}
	names := map[string]bool{}
	for i := range open {
		names[objectName(&open[i])] = true
	}
	for _, summary := range found {
		if !isWanted(summary) {
			continue
		}
		before := len(known.periods)
		if err := l.readObjects(ctx, known, summary, names); err != nil {
			return err
		}
		if len(known.periods) > before {
			open = slices.DeleteFunc(open, known.has)
			isWanted = mayHold(open)
		}
	}
	return nil
}

// unreadIncidents finds the latest incidents that match, up to the limit.
func (l *Local) unreadIncidents(ctx context.Context, known *corrections, match func(*Summary) bool) ([]*Summary, error) {
	found, err := l.source.FindIncidents(ctx, func(s *Summary) bool { return !known.read[s.ID] && match(s) })
	slices.SortFunc(found, latestFirst)
	return found[:min(len(found), maxIncidentsRead)], err
}

// readObjects adds an incident's objects, or only those with the given names unless that is nil.
func (l *Local) readObjects(ctx context.Context, known *corrections, summary *Summary, names map[string]bool) error {
	known.read[summary.ID] = true
	objects, err := l.source.Objects(ctx, summary.Cluster, summary.ID, names)
	if err != nil || len(objects) == 0 {
		return err
	}
	loaded, err := l.source.LoadIncidents(ctx, []*Summary{summary})
	if err != nil || len(loaded) == 0 {
		return err
	}
	known.add(&loaded[0], objects)
	all := periodOf(&objects[0])
	for caller, period := range periodsByCaller(objects) {
		all = all.Join(period)
		if party := loaded[0].Responsible; party != nil {
			known.revisions = append(known.revisions, history.Revision{Period: period, Caller: caller, Party: party})
		}
	}
	known.periods = append(known.periods, all)
	return nil
}

// periodOf gives a period that has the time of an object's row.
func periodOf(object *incident.Object) history.Period {
	return history.Period{From: object.DeletedAt.Add(-time.Second), To: object.DeletedAt.Add(time.Second)}
}

// periodsByCaller gives, for each user who sent deletes for the objects, the time from the first to the last.
func periodsByCaller(objects []incident.Object) map[string]history.Period {
	periods := map[string]history.Period{}
	for i := range objects {
		caller, period := objects[i].DeletedBy, periodOf(&objects[i])
		if earlier, known := periods[caller]; known {
			period = period.Join(earlier)
		}
		periods[caller] = period
	}
	return periods
}

func (c *corrections) add(in *incident.Incident, objects []incident.Object) {
	if c.latest == nil {
		c.latest = make(map[qualifiedName]int, len(objects))
	}
	c.members = slices.Grow(c.members, len(objects))
	for i := range objects {
		name := qualifiedName{objects[i].Namespace, objects[i].Name}
		earlier, known := c.latest[name]
		if !known {
			earlier = -1
		}
		c.latest[name] = len(c.members)
		c.members = append(c.members, member{&objects[i], in, earlier})
	}
}

// has reports whether a row's object is among those that have been read.
func (c *corrections) has(row history.Row) bool { return c.find(&row) != nil }

// objectName is the name that a row's object has in an incident, which is none if its list is unknown.
func objectName(row *history.Row) string {
	if row.Possibly {
		return ""
	}
	return row.Name
}

// revise corrects a row from the incident that has its object.
func (c *corrections) revise(row *history.Row) {
	m := c.find(row)
	if m == nil {
		return
	}
	row.Incident, row.Fate, row.Finalizers = m.incident.ID, m.object.Fate, nil
	if row.Fate == incident.Terminating {
		row.Finalizers = m.object.Finalizers
	}
	// An incident about several people's stuck objects names nobody, but each deletion still has its party.
	if row.Uncorrected && m.incident.Responsible != nil {
		row.Responsible = m.incident.Responsible
	}
}

// find gives the first member that is a row's object, or nil.
func (c *corrections) find(row *history.Row) (found *member) {
	i, known := c.latest[qualifiedName{row.Namespace, objectName(row)}]
	for ; known && i >= 0; i = c.members[i].earlier {
		m := &c.members[i]
		// Only a custom resource's object includes its group.
		sameResource := m.object.Resource == row.Resource || row.Group != "" && m.object.Resource == row.Resource+"."+row.Group
		if m.incident.Cluster == row.Cluster && sameResource && sameRequest(m.object, row) {
			found = m
		}
	}
	return found
}

func sameRequest(object *incident.Object, row *history.Row) bool {
	if object.AuditID != "" && row.AuditID != "" {
		return object.AuditID == row.AuditID
	}
	return object.DeletedAt.Sub(row.Time).Abs() < time.Millisecond
}
