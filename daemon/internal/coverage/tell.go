package coverage

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// A gap is told as an incident, so that it reaches people as every other does. That is ongoing until the
// gap is filled, a person closes it, or the gap is forgotten.
//
// A revision is published before the record says so. After a crash between the two it is found among
// the stored incidents, and not published again.

// review makes the gaps in a shard final, and tells of their beginnings and ends.
func (t *Tracker) review(ctx context.Context, key string, absences []absence) error {
	now := t.Now()
	records, err := update(ctx, t, key, func(s *shard) {
		for cluster := range *s {
			s.recordOf(cluster).finalize(now, absences)
		}
	})
	if err != nil {
		return err
	}
	for cluster, r := range records {
		if !t.Tells(cluster) {
			t.Counted(cluster, 0)
			continue
		}
		open := 0
		for _, g := range r.Gaps {
			if err := t.tell(ctx, cluster, g, now); err != nil {
				return err
			}
			open += len(g.Missing)
		}
		t.Counted(cluster, open)
	}
	return nil
}

func (t *Tracker) tell(ctx context.Context, cluster string, g gap, now time.Time) (err error) {
	var isOver bool
	switch isOld := now.Sub(g.To) > t.Keep; {
	case !g.Told && isOld:
		isOver = true
	case !g.Told:
		err = t.tellBeginning(ctx, cluster, g)
	case len(g.Missing) == 0:
		isOver, err = t.tellEnd(ctx, cluster, g, incident.Recovered)
	case isOld:
		isOver, err = t.tellEnd(ctx, cluster, g, incident.Stopped)
	}
	if err != nil || g.Told && !isOver {
		return err
	}
	_, err = update(ctx, t, shardKeyOf(cluster), func(s *shard) {
		r := s.recordOf(cluster)
		switch i := slices.IndexFunc(r.Gaps, func(other gap) bool { return other.From.Equal(g.From) }); {
		case i >= 0 && isOver:
			r.Gaps = slices.Delete(r.Gaps, i, i+1)
		case i >= 0:
			r.Gaps[i].Told = true
		case !isOver && r.Forgotten.IsZero(): // It was filled while it was being told, and its end must be told too.
			r.Gaps = append(r.Gaps, gap{Span: g.Span, Told: true})
		}
	})
	return err
}

func incidentID(cluster string, g gap) string {
	sum := sha256.Sum256(fmt.Append(nil, "gap ", cluster, " ", g.From.UnixNano()))
	return hex.EncodeToString(sum[:8])
}

func describe(g gap) string {
	return fmt.Sprintf("gap of %s, from %s to %s UTC", text.Duration(g.length()), g.From.Format(time.DateTime), g.To.Format(time.DateTime))
}

func (t *Tracker) tellBeginning(ctx context.Context, cluster string, g gap) error {
	id := incidentID(cluster, g)
	if stored, err := t.Stored(ctx, cluster, id); stored != nil || err != nil {
		return err
	}
	t.Log.Warn("the audit log has a gap; `kubewitness status` says how to fill it", "cluster", cluster, "from", g.From, "to", g.To)
	return t.Publish(ctx, incident.Incident{
		Schema: incident.Schema, ID: id, Revision: 1, Cluster: cluster, Severity: alert.Warning, State: incident.Ongoing,
		Title: "The audit log has a " + describe(g), Rules: []string{api.GapRule},
		Details:   map[string]string{"effect": "What happened in that time raised no alert, and is in no answer. If the gap cannot be filled, close this incident."},
		NextSteps: []alert.Step{fillStep(g.Span)},
		StartsAt:  g.From, UpdatedAt: t.Now().UTC(),
		Chain: []incident.Link{}, Namespaces: []string{}, Losses: []incident.Object{}, Alerts: []string{},
		Removed: map[string]int{}, StillGone: map[string]int{},
	})
}

// tellEnd reports false if it must be called again, because the first revision has yet to be stored.
func (t *Tracker) tellEnd(ctx context.Context, cluster string, g gap, state incident.State) (done bool, err error) {
	last, err := t.Stored(ctx, cluster, incidentID(cluster, g))
	if err != nil || last == nil {
		const longestLag = 24 * time.Hour // Past that, the incident has rather aged out.
		return err == nil && t.Now().Sub(g.To) > longestLag, err
	}
	if last.State != incident.Ongoing {
		return true, nil
	}
	next := *last
	next.Revision, next.State, next.UpdatedAt, next.EndsAt = last.Revision+1, state, t.Now().UTC(), g.To
	next.Title = "The audit log was left with a " + describe(g)
	if state == incident.Recovered {
		next.Title, next.Details, next.NextSteps = "The audit log's "+describe(g)+", has been filled", nil, nil
	}
	return true, t.Publish(ctx, next)
}
