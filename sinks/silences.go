package sinks

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
)

// silencesName labels the metrics of tendSilences, and its position in the incident stream.
const silencesName = "silences"

// tendSilences does the chores that need one replica alone: it records and removes the silences that
// have expired, and makes a silence for an incident follow that incident's merge.
func tendSilences(ctx context.Context, env delivery.Env) error {
	feed, err := delivery.OpenFeed(ctx, env, silencesName, env.IncidentStream)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return feed.Read(ctx, func(ctx context.Context, batch []delivery.Revision) error { return followMerges(ctx, env, batch) })
	})
	env.Metrics.Opened(silencesName)
	group.Go(func() error {
		for ctx.Err() == nil {
			if err := env.Silences.RemoveExpired(ctx); err != nil {
				return err
			}
			delivery.Sleep(ctx, time.Second)
		}
		return ctx.Err()
	})
	return group.Wait()
}

func followMerges(ctx context.Context, env delivery.Env, batch []delivery.Revision) error {
	for _, rev := range batch {
		if rev.Incident == nil || rev.Incident.MergedInto == "" {
			continue
		}
		if err := env.Silences.FollowMerge(ctx, rev.Incident); err != nil {
			return err
		}
	}
	return nil
}
