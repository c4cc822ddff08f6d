package recorder

import (
	"context"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

const (
	// noteSilence asks the engine for an incident's next revision and nothing else. The revision
	// gets its silenced mark as it is stored, like any other.
	noteSilence incident.Action = "silenced"
	// silenceDelay lets a new silence reach every replica before its incidents are marked.
	silenceDelay = time.Second
	// maxMarked bounds the incidents that one new silence marks at once. Others get the mark with their next revision.
	maxMarked = 1000
)

var silenceKinds = map[silence.ChangeKind]actions.Kind{
	silence.Added: actions.SilenceAdded, silence.Removed: actions.SilenceRemoved, silence.Expired: actions.SilenceExpired,
}

// SilenceChanging logs a change to a silence that is about to be made.
func (r *Recorder) SilenceChanging(ctx context.Context, change silence.Change) error {
	s := change.Silence
	entry := actions.Entry{
		Action: silenceKinds[change.Kind], Mark: change.By,
		Silence: &actions.Silence{ID: s.ID, Matchers: s.Matchers.String(), Until: s.Until},
	}
	entry.Note = s.Reason
	if change.Kind == silence.Expired {
		entry.By, entry.Via = config.DaemonName, actions.ViaDaemon
	}
	if err := r.Store.AppendAction(ctx, entry); err != nil {
		return err
	}
	if change.Kind == silence.Added {
		time.AfterFunc(silenceDelay, func() {
			r.later("which incidents a silence covers", func(ctx context.Context) error { return r.markCovered(ctx, &s) })
		})
	}
	return nil
}

// markCovered marks the incidents that a new silence covers, since they may have no further revision
// while it lasts. It leaves alone those that were over already, unless the silence names them:
// a silence for tonight's maintenance says nothing about yesterday's outage.
func (r *Recorder) markCovered(ctx context.Context, s *silence.Silence) error {
	found, err := r.Incidents.FindIncidents(ctx, func(in *lookup.Summary) bool {
		return in.Silenced == nil && in.MergedInto == "" && (in.State == incident.Ongoing || slices.Contains(s.Matchers.Incidents, in.ID))
	})
	if err != nil {
		return err
	}
	candidates, err := r.Incidents.LoadIncidents(ctx, found[:min(len(found), maxMarked)])
	if err != nil {
		return err
	}
	for _, in := range candidates {
		r.MarkSilenced(&in)
		if in.Silenced == nil {
			continue
		}
		if err := r.tellEngine(ctx, noteSilence, incident.Mark{}, in); err != nil {
			return err
		}
	}
	return nil
}
