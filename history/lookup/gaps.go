package lookup

import (
	"context"
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/history"
)

// Period is what an answer covers. An empty cluster or a zero time sets no bound.
type Period struct {
	Cluster      string
	Since, Until time.Time
}

// GapVisitor is given each answer's period and its list of gaps. The daemon fills the list in, and
// whatever shows the answer reads it.
type GapVisitor func(ctx context.Context, covered Period, gaps *[]api.Gap) error

// VisitGaps makes a Reader call visit for each answer that a gap in the audit log could make wrong.
func VisitGaps(reader Reader, visit GapVisitor) Reader { return gapReader{reader, visit} }

type gapReader struct {
	Reader
	visit GapVisitor
}

// aroundIncident is how far before and after an incident a gap could hide its cause, or more of it.
const aroundIncident = 15 * time.Minute

func (r gapReader) Incidents(ctx context.Context, q IncidentQuery) (list IncidentList, err error) {
	if list, err = r.Reader.Incidents(ctx, q); err == nil {
		err = r.visit(ctx, Period{q.Cluster, q.Since, q.Until}, &list.Gaps)
	}
	return list, err
}

func (r gapReader) Incident(ctx context.Context, id string) (story Story, err error) {
	if story, err = r.Reader.Incident(ctx, id); err != nil {
		return story, err
	}
	covered := Period{Cluster: story.Cluster, Since: story.StartsAt.Add(-aroundIncident)}
	if !story.EndsAt.IsZero() {
		covered.Until = story.EndsAt.Add(aroundIncident)
	}
	err = r.visit(ctx, covered, &story.Gaps)
	return story, err
}

func (r gapReader) Deletions(ctx context.Context, q history.Query) (answer history.Answer, err error) {
	if answer, err = r.Reader.Deletions(ctx, q); err != nil {
		return answer, err
	}
	covered := Period{q.Cluster, q.Since, q.Until}
	if rows := answer.Deletions; q.Incident != "" && len(rows) > 0 {
		covered = Period{rows[0].Cluster, rows[len(rows)-1].Time.Add(-aroundIncident), rows[0].Time.Add(aroundIncident)}
	}
	err = r.visit(ctx, covered, &answer.Gaps)
	return answer, err
}

func (r gapReader) DeletionChart(ctx context.Context, q history.Query, bars int) (chart history.Chart, err error) {
	if chart, err = r.Reader.DeletionChart(ctx, q, bars); err == nil {
		err = r.visit(ctx, Period{q.Cluster, q.Since, q.Until}, &chart.Gaps)
	}
	return chart, err
}

func (r gapReader) Activity(ctx context.Context, q history.Query) (activity history.Activity, err error) {
	if activity, err = r.Reader.Activity(ctx, q); err == nil {
		err = r.visit(ctx, Period{q.Cluster, q.Since, q.Until}, &activity.Gaps)
	}
	return activity, err
}

func (r gapReader) Alerts(ctx context.Context, q AlertQuery) (list api.AlertList, err error) {
	// A question for one alert, or one incident's, is about no period.
	if list, err = r.Reader.Alerts(ctx, q); err == nil && q.ID == "" && q.Incident == "" && q.IDs == nil {
		err = r.visit(ctx, Period{q.Cluster, q.Since, q.Until}, &list.Gaps)
	}
	return list, err
}
