// Package undo answers questions about the way back, from the vault and the stored incidents.
package undo

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/daemon/internal/vault"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/restore"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

const (
	// planTime bounds a plan, including its wait for a turn.
	planTime = 50 * time.Second
)

// planBudget is the most memory that one plan's changes may take. One plan is made at a time.
func planBudget() int { return int(min(512<<20, debug.SetMemoryLimit(-1)/3)) }

// Options are a Planner's parts.
type Options struct {
	// Vault is nil if it is off, and Off then says why.
	Vault    *vault.Vault
	Off      string
	Source   lookup.Source
	Clusters func(context.Context) ([]string, error)
	// LogGaps gives the times for which a cluster's audit log is missing.
	LogGaps func(ctx context.Context, cluster string, since, until time.Time) ([]api.Gap, error)
}

// Planner is safe for concurrent use.
type Planner struct {
	Options
	turn     chan struct{}
	outlooks outlooks
}

// New makes a Planner.
func New(o Options) *Planner {
	return &Planner{Options: o, turn: make(chan struct{}, 1), outlooks: outlooks{turn: make(chan struct{}, 1)}}
}

// Plan gives the way back. It is an error if there is nothing to say.
func (p *Planner) Plan(ctx context.Context, q lookup.RestoreQuery) (*restore.Plan, error) {
	if p.Vault == nil {
		return nil, p.errOff()
	}
	ctx, cancel := context.WithTimeout(ctx, planTime)
	defer cancel()
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return nil, errors.New("the daemon is busy with another restore")
	}
	scope, cluster, err := p.scopeOf(ctx, q)
	if err != nil {
		return nil, err
	}
	plan, err := restore.Recall(ctx, p.Vault.Of(cluster), scope, planBudget())
	if err == nil {
		err = p.warnOfLogGaps(ctx, plan, cluster, q)
	}
	switch {
	case errors.Is(err, restore.ErrTooMuch):
		return nil, lookup.BadQuery("%v", err)
	case err != nil:
		return nil, fmt.Errorf("the vault cannot be read: %w", err)
	case plan.IsEmpty() && len(plan.Gaps) > 0:
		return nil, fmt.Errorf("found nothing, but %s", strings.Join(plan.Gaps, "; and "))
	case plan.IsEmpty() && !q.At.IsZero():
		return nil, lookup.NotFound("the vault has no such object in cluster %s at that time", cluster)
	case plan.IsEmpty() && q.Incident != "":
		return nil, lookup.NotFound("the incident removed nothing of that sort that needs restoring: controllers make their own pods again")
	case plan.IsEmpty():
		return nil, lookup.NotFound("the vault shows no such deletion or scale-down in cluster %s; for an earlier version of a live object, give --at", cluster)
	}
	return plan, nil
}

func (p *Planner) errOff() error {
	return fmt.Errorf("the daemon keeps no bodies: %s. Give audit logs that have them with --file", p.Off)
}

// warnOfLogGaps says when the vault may have missed a deletion, or a later version of an object.
func (p *Planner) warnOfLogGaps(ctx context.Context, plan *restore.Plan, cluster string, q lookup.RestoreQuery) error {
	gaps, err := p.LogGaps(ctx, cluster, q.Since, q.Until)
	for _, gap := range gaps {
		plan.Gaps = append(plan.Gaps, fmt.Sprintf("the audit log has a gap from %s to %s, which may hide deletions and newer versions; kubewitness status says how to fill it",
			gap.From.UTC().Format(time.RFC3339), gap.To.UTC().Format(time.RFC3339)))
	}
	return err
}

func (p *Planner) scopeOf(ctx context.Context, q lookup.RestoreQuery) (scope *restore.Scope, cluster string, err error) {
	scope = restore.NewScope(q.Query)
	if q.Incident != "" {
		story, err := lookup.Follow(ctx, lookup.New(p.Source), q.Incident)
		if err != nil {
			return nil, "", err
		}
		if q.Cluster != "" && q.Cluster != story.Cluster {
			return nil, "", lookup.BadQuery("that incident is in cluster %s, not in %s", story.Cluster, q.Cluster)
		}
		scope.LimitToIncident(&story.Incident, story.Timeline.Objects)
		return scope, story.Cluster, nil
	}
	if q.Cluster != "" {
		return scope, q.Cluster, nil
	}
	clusters, err := p.Clusters(ctx)
	switch {
	case err != nil:
		return nil, "", err
	case len(clusters) == 0:
		return nil, "", lookup.NotFound("no cluster has sent any events yet")
	case len(clusters) > 1:
		return nil, "", lookup.BadQuery("the daemon has the clusters %s; choose one with --cluster", text.List(slices.Sorted(slices.Values(clusters)), 10))
	}
	return scope, clusters[0], nil
}

// OpenLosses says what the incidents have lost that are neither over nor merely informing.
func OpenLosses(ctx context.Context, source lookup.Source) ([]vault.Loss, error) {
	open, err := source.FindIncidents(ctx, func(s *lookup.Summary) bool {
		return s.MergedInto == "" && s.Severity != alert.Info && (s.State == incident.Ongoing || s.State == incident.Stopped)
	})
	losses := make([]vault.Loss, len(open))
	for i, s := range open {
		// An incident starts when a rule is met, which can be a while after its first deletion.
		losses[i] = vault.Loss{Cluster: s.Cluster, Namespaces: s.Namespaces, Since: s.StartsAt.Add(-time.Hour), Until: s.UpdatedAt.Add(time.Hour)}
	}
	return losses, err
}
