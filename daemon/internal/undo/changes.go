package undo

import (
	"context"
	"errors"
	"time"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/restore"
)

// changesPatience is how long a list of writes waits for their changed fields.
const changesPatience = 15 * time.Second

func (r reader) Activity(ctx context.Context, q history.Query) (history.Activity, error) {
	activity, err := r.Reader.Activity(ctx, q)
	if err != nil || r.planner.Vault == nil && !q.Values {
		return activity, err
	}
	if r.planner.Vault == nil {
		return activity, r.planner.errOff()
	}
	ctx, cancel := context.WithTimeout(ctx, changesPatience)
	defer cancel()
	r.planner.addChanges(ctx, activity.Writes, q.Values)
	return activity, nil
}

func (p *Planner) addChanges(ctx context.Context, writes []history.Write, withValues bool) {
	history.AddChanges(writes, withValues, func(cluster string, ids []restore.WriteID) (*restore.Edits, error) {
		edits, err := restore.RecallEdits(ctx, p.Vault.Of(cluster), ids, planBudget()/4)
		if err != nil && !errors.Is(err, restore.ErrTooManyVersions) {
			err = errors.New("the vault cannot be read now")
		}
		return edits, err
	})
}
