package holds

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/guard"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/rules/incident"
)

const (
	// lookEvery is how soon a hold is noticed that another replica or a person has placed.
	lookEvery = time.Minute
	// After a failure, the next look is soon while a hold may be waiting. It is later each time
	// otherwise, since many clusters have no ConfigMap for holds.
	retryEvery, longestPause = 5 * time.Second, 15 * time.Minute
)

// Watch lifts a cluster's holds when their time is up, until ctx ends.
func (k *Keeper) Watch(ctx context.Context, cluster string) {
	var pause time.Duration
	for hasHolds, warned := false, false; ; {
		next, err := k.liftDue(ctx, cluster)
		switch {
		case err == nil:
			hasHolds, warned, pause = !next.IsZero(), false, lookEvery
			if hasHolds {
				pause = min(pause, time.Until(next))
			}
		case hasHolds:
			if !warned && ctx.Err() == nil {
				k.Log.Warn("cannot look after a hold, so it may outlast its time; will keep trying", "cluster", cluster, "error", err)
			}
			warned, pause = true, retryEvery
		default:
			pause = min(max(2*pause, retryEvery), longestPause)
		}
		select {
		case <-time.After(pause):
		case <-k.placed[cluster]:
			hasHolds = true
		case <-ctx.Done():
			return
		}
	}
}

// liftDue lifts the holds whose time is up, and gives the time of the next, or zero.
func (k *Keeper) liftDue(ctx context.Context, cluster string) (next time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, workTime)
	defer cancel()
	c := k.Cluster(cluster)
	placed, version, err := c.Client.ConfigMap(ctx, c.ConfigMap.Namespace, c.ConfigMap.Name)
	if err != nil {
		return next, err
	}
	var due []guard.Hold
	patch := guard.Patch{Data: map[string]*string{}}
	for _, key := range slices.Sorted(maps.Keys(placed)) {
		switch hold := guard.ParseHold(key, placed[key]); {
		case hold.Until.IsZero():
		case !hold.Until.After(time.Now()):
			due, patch.Data[key] = append(due, hold), nil
		case next.IsZero() || hold.Until.Before(next):
			next = hold.Until
		}
	}
	if len(due) == 0 {
		return next, nil
	}
	// The version keeps a hold that has just been renewed from being lifted, and lets only one replica log the end.
	patch.Metadata.ResourceVersion = version
	if err := c.patch(ctx, patch, false); err != nil {
		return next, err
	}
	// A hold ends even if the log cannot take that down.
	for _, hold := range due {
		entry := entryFor(actions.HoldExpired, incident.Mark{By: "kubewitness", Via: actions.ViaDaemon}, cluster, hold)
		if err := k.Record(ctx, entry); err != nil {
			k.Log.Error("a hold has ended, and the action log does not say so", "cluster", cluster, "incident", hold.Incident, "error", err)
		}
	}
	return next, nil
}
