package lookup

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/internal/product/history"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// A deletion is stored at once, with the party that is known by then. The evidence that names a
// person often comes later, and changes only the incident. So an answer is corrected from incidents.
//
// For example, Argo CD deletes a Deployment at 12:00:01, and history says that Argo CD did it. At
// 12:00:09 Argo CD removes its finalizer from the Application that alice deleted, and the incident
// names her. The Deployment is among that incident's objects, so its row names her too.
const (
	// maxIncidentsRead and maxObjectsRead bound what is read to correct one answer. The latest incidents come first.
	maxIncidentsRead = 300
	maxObjectsRead   = 300_000
	// leadTime is how long before its start an incident may have deletions: those that came before a threshold was reached.
	leadTime = time.Hour
)

// corrections holds the objects of some incidents.
type corrections struct {
	read    map[string]bool // by incident ID
	objects map[clusterRef][]member
}

type clusterRef struct {
	cluster string
	incident.Ref
}

// member is an object together with its incident.
type member struct {
	object   *incident.Object
	incident *incident.Incident
}

// Deletions implements Reader.
func (l *Local) Deletions(ctx context.Context, q history.Query) (history.Answer, error) {
	known, err := l.prepare(ctx, &q)
	if err != nil {
		return history.Answer{}, err
	}
	search := history.NewSearch(q)
	search.Revise = known.revise
	if err := l.source.SearchDeletions(ctx, search); err != nil {
		return history.Answer{}, err
	}
	answer := search.Answer()
	if q.Incident != "" || len(answer.Deletions) == 0 {
		return answer, nil
	}
	// The rows that were found may belong to incidents that the query did not point to.
	if err := l.readIncidents(ctx, known, mayHold(answer.Deletions)); err != nil {
		return history.Answer{}, err
	}
	for i := range answer.Deletions {
		known.revise(&answer.Deletions[i])
	}
	answer.Deletions = slices.DeleteFunc(answer.Deletions, func(row history.Row) bool { return !q.Accepts(&row) })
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
	count.Revise = known.revise
	err = l.source.SearchDeletions(ctx, count)
	return count.Chart(), err
}

// prepare reads the incidents that decide which rows match: the one asked for, or those of the user
// asked for. It completes the query's incident ID.
func (l *Local) prepare(ctx context.Context, q *history.Query) (*corrections, error) {
	known := &corrections{read: map[string]bool{}, objects: map[clusterRef][]member{}}
	switch {
	case q.Incident != "":
		found, err := l.findSurvivor(ctx, q.Incident)
		if err != nil {
			return nil, err
		}
		q.Incident = found.ID
		if err := l.readIncidents(ctx, known, func(s *Summary) bool { return s.ID == found.ID && s.Cluster == found.Cluster }); err != nil {
			return nil, err
		}
		if len(known.objects) == 0 && len(found.Resources) > 0 {
			return nil, NotFound("the list of objects of incident %s has aged out; ask by time and namespace instead", found.ID)
		}
		// Only the incident's own time needs to be searched.
		first, last := known.span()
		if first = first.Add(-time.Second); first.After(q.Since) {
			q.Since = first
		}
		if last = last.Add(time.Second); q.Until.IsZero() || last.Before(q.Until) {
			q.Until = last
		}
	case q.User != "":
		theirs := IncidentQuery{User: q.User, Cluster: q.Cluster, Since: q.Since}
		if !q.Until.IsZero() {
			theirs.Until = q.Until.Add(leadTime)
		}
		if err := l.readIncidents(ctx, known, func(s *Summary) bool { return theirs.matches(s, nil) }); err != nil {
			return nil, err
		}
	}
	return known, nil
}

// mayHold matches the incidents that could have one of the rows among their objects. The rows are newest first.
func mayHold(rows []history.Row) func(*Summary) bool {
	return func(s *Summary) bool {
		if s.MergedInto != "" {
			return false
		}
		// Deletions go on between an incident's revisions, so UpdatedAt is not quite its last one.
		earliest, latest := s.StartsAt.Add(-leadTime), s.UpdatedAt.Add(time.Minute)
		i, _ := slices.BinarySearchFunc(rows, latest, func(row history.Row, t time.Time) int { return t.Compare(row.Time) })
		for ; i < len(rows) && !rows[i].Time.Before(earliest); i++ {
			row := &rows[i]
			sameResource := func(name string) bool { plural, _, _ := strings.Cut(name, "."); return plural == row.Resource }
			if row.Cluster == s.Cluster && slices.ContainsFunc(s.Resources, sameResource) {
				return true
			}
		}
		return false
	}
}

// readIncidents adds the objects of the incidents that match, within the limits.
func (l *Local) readIncidents(ctx context.Context, known *corrections, match func(*Summary) bool) error {
	found, err := l.source.FindIncidents(ctx, func(s *Summary) bool { return !known.read[s.ID] && match(s) })
	if err != nil {
		return err
	}
	slices.SortFunc(found, latestFirst)
	incidents, err := l.source.LoadIncidents(ctx, found[:min(len(found), maxIncidentsRead)])
	if err != nil {
		return err
	}
	for i := 0; i < len(incidents) && len(known.objects) < maxObjectsRead; i++ {
		in := &incidents[i]
		objects, err := l.source.Objects(ctx, in.Cluster, in.ID)
		if err != nil {
			return err
		}
		known.read[in.ID] = true
		for j := range objects {
			key := clusterRef{in.Cluster, objects[j].Ref}
			known.objects[key] = append(known.objects[key], member{&objects[j], in})
		}
	}
	return nil
}

// span gives the times of the earliest and the latest deletion.
func (c *corrections) span() (first, last time.Time) {
	for _, members := range c.objects {
		for _, m := range members {
			at := m.object.DeletedAt
			if first.IsZero() || at.Before(first) {
				first = at
			}
			if at.After(last) {
				last = at
			}
		}
	}
	return first, last
}

// revise corrects a row from the incident that has its object.
func (c *corrections) revise(row *history.Row) {
	if len(c.objects) == 0 {
		return
	}
	for _, m := range c.membersNamed(row) {
		if sameRequest(m.object, row) {
			row.Incident, row.Fate, row.Finalizers = m.incident.ID, m.object.Fate, nil
			if row.Fate == incident.Terminating {
				row.Finalizers = m.object.Finalizers
			}
			// An incident about several people's stuck objects names nobody, but each deletion still has its party.
			if m.incident.Responsible != nil {
				row.Responsible = m.incident.Responsible
			}
			return
		}
	}
}

// membersNamed finds the objects that have a row's name. Only a custom resource's Ref includes its group.
func (c *corrections) membersNamed(row *history.Row) []member {
	key := clusterRef{row.Cluster, incident.Ref{Resource: row.Resource, Namespace: row.Namespace, Name: row.Name}}
	if row.Possibly {
		key.Name = ""
	}
	members := c.objects[key]
	if row.Group != "" {
		key.Resource += "." + row.Group
		members = slices.Concat(members, c.objects[key])
	}
	return members
}

func sameRequest(object *incident.Object, row *history.Row) bool {
	if object.AuditID != "" && row.AuditID != "" {
		return object.AuditID == row.AuditID
	}
	return object.DeletedAt.Sub(row.Time).Abs() < time.Millisecond
}
