package lookup

import (
	"context"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/history"
)

// addSeverities gives each bar the severity of the worst incident that began in it, among all that
// have the query's cluster, namespace and user.
func (l *Local) addSeverities(ctx context.Context, q *history.Query, bars []history.Bar) error {
	wanted := IncidentQuery{Cluster: q.Cluster, Namespace: q.Namespace, User: q.User}
	found, err := l.source.FindIncidents(ctx, func(s *Summary) bool { return !s.StartsAt.Before(bars[0].Start) && wanted.matches(s, nil) })
	for _, s := range found {
		i, _ := slices.BinarySearchFunc(bars, s.StartsAt.Add(time.Nanosecond), func(bar history.Bar, t time.Time) int { return bar.End.Compare(t) })
		if i < len(bars) && s.Severity.Rank() > bars[i].Severity.Rank() {
			bars[i].Severity = s.Severity
		}
	}
	return err
}
