package coverage

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/rules/alert"
)

// Log is what is known of one cluster's log.
type Log struct {
	api.LogStatus
	// Forgotten is set for a cluster that was retired, of which nothing else is known.
	Forgotten bool
}

// Logs describes one cluster's log, or with no name that of every cluster that has sent events.
func (t *Tracker) Logs(ctx context.Context, cluster string) (map[string]Log, error) {
	// News that is on its way to the bucket would be found in neither place.
	select {
	case t.storing <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	unstored := t.copyNews(cluster)
	<-t.storing

	present, _, err := load[presence](ctx, t, presenceKey)
	if err != nil {
		return nil, err
	}
	records := shard{}
	for n := range uint32(shards) {
		if cluster == "" || shardKeyOf(cluster) == shardKey(n) {
			stored, _, err := load[shard](ctx, t, shardKey(n))
			if err != nil {
				return nil, err
			}
			maps.Copy(records, stored)
		}
	}
	records.add(unstored, present.Absences)

	now := t.Now().UTC().Round(0)
	foundBy := now
	if !t.Alone {
		foundBy = now.Add(-storeEvery - 2*checkEvery) // Another replica may have what fills a newer hole.
	}
	logs := map[string]Log{}
	for name, r := range records {
		if r != nil && (cluster == "" || name == cluster) {
			logs[name] = r.describe(name, now, foundBy, present.Absences)
		}
	}
	return logs, nil
}

func (r *record) describe(cluster string, now, foundBy time.Time, absences []absence) Log {
	status := api.LogStatus{LastEvent: r.lastEvent(), LastBatch: r.Arrived, Source: r.Source, Gaps: []api.Gap{}}
	if !r.Arrived.IsZero() {
		status.LagSeconds = r.Arrived.Sub(r.lastEvent()).Round(time.Millisecond).Seconds()
	}
	missing, ongoing := r.missing(now, foundBy, absences)
	for i, s := range missing {
		status.Gaps = append(status.Gaps, api.Gap{Cluster: cluster, From: s.From, To: s.To, Ongoing: ongoing && i == len(missing)-1, Fill: fillStep(s).Command})
	}
	for _, rule := range slices.Sorted(maps.Keys(r.Shortfalls)) {
		status.Shortfalls = append(status.Shortfalls, api.Shortfall{Rule: rule, Blind: r.Shortfalls[rule].Blind, LastSeen: r.Shortfalls[rule].Seen})
	}
	return Log{status, !r.Forgotten.IsZero()}
}

func fillStep(s Span) alert.Step {
	step := alert.Call("Fill it from the apiservers' own log files, on a machine that has them and the webhook's kubeconfig",
		"fill", "--since", s.From.Format(time.RFC3339), "--until", s.To.Add(time.Second).Format(time.RFC3339),
		"--kubeconfig", "webhook.kubeconfig", "audit.log")
	step.Args = nil // It asks nothing of the daemon, so nothing should make a link of it, or add --server to it.
	return step
}

// Gaps lists the gaps that reach into a period, by cluster and then oldest first. An empty cluster or
// a zero time sets no bound.
func (t *Tracker) Gaps(ctx context.Context, cluster string, since, until time.Time) ([]api.Gap, error) {
	logs, err := t.Logs(ctx, cluster)
	var gaps []api.Gap
	for _, name := range slices.Sorted(maps.Keys(logs)) {
		for _, g := range logs[name].Gaps {
			if !g.To.Before(since) && (until.IsZero() || !g.From.After(until)) {
				gaps = append(gaps, g)
			}
		}
	}
	return gaps, err
}
