package recorder

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/incident"
)

const (
	maxNoteBytes = 4096
	maxNameBytes = 256
	// maxDetailBytes bounds an entry's detail, which is cut and never refused.
	maxDetailBytes = 1024
	// actTime bounds the writing of an action. revisionWait is how long its caller then waits to see it in the incident.
	actTime      = 20 * time.Second
	revisionWait = 5 * time.Second
)

var knownActions = []string{string(incident.Acknowledge), string(incident.Close), string(incident.MarkExpected)}

// Act implements actions.Recorder.
//
// The action reaches the incident through the cluster's journal, like everything else that the
// engine knows. So any replica can take it, and a restart or a failover loses none.
func (r *Recorder) Act(ctx context.Context, id string, action incident.Action, mark incident.Mark) (incident.Incident, error) {
	mark.Note, mark.Time = strings.TrimSpace(mark.Note), time.Now().UTC()
	if !slices.Contains(knownActions, string(action)) {
		return incident.Incident{}, lookup.NotFound("no action is called %q; %s", action, text.Choices(string(action), knownActions))
	}
	if err := checkMark(mark); err != nil {
		return incident.Incident{}, err
	}
	// Once the log has the action, a caller who hangs up must not keep it from the journal.
	writing, cancel := context.WithTimeout(context.WithoutCancel(ctx), actTime)
	defer cancel()
	last, err := lookup.New(r.Incidents).Current(writing, id)
	if err != nil {
		return incident.Incident{}, err
	}
	if err := r.Journal.Ready(); err != nil {
		return incident.Incident{}, fmt.Errorf("cannot take an action now: %w", err)
	}
	entry := actions.Entry{
		Action: actions.Kind(action), Mark: mark, Cluster: last.Cluster, Incident: last.ID, Detail: text.Cut(last.Title, maxDetailBytes),
	}
	if err := r.Store.AppendAction(writing, entry); err != nil {
		return incident.Incident{}, err
	}
	if err := r.tellEngine(writing, action, mark, last); err != nil {
		return incident.Incident{}, fmt.Errorf("the action is logged, but may not have reached the incident; try again: %w", err)
	}
	return r.awaitMark(ctx, last, action), nil
}

func checkMark(mark incident.Mark) error {
	switch {
	case len(mark.Note) > maxNoteBytes:
		return lookup.BadQuery("a note may have at most %d bytes", maxNoteBytes)
	case len(mark.Claimed) > maxNameBytes:
		return lookup.BadQuery("an author's name may have at most %d bytes", maxNameBytes)
	}
	return nil
}

// Record logs an action that the engine is not told of. That is a hold, or an action on an incident
// that Slack has made from alerts that are older than the incident record.
func (r *Recorder) Record(ctx context.Context, entry actions.Entry) error {
	if err := checkMark(entry.Mark); err != nil {
		return err
	}
	entry.Detail = text.Cut(entry.Detail, maxDetailBytes)
	return r.Store.AppendAction(ctx, entry)
}

func (r *Recorder) tellEngine(ctx context.Context, action incident.Action, mark incident.Mark, last incident.Incident) error {
	return r.Rules.Append(ctx, r.Journal, last.Cluster, rules.ActionEntry(time.Now(), action, mark, last))
}

// awaitMark gives the revision that shows an action. If that is slow in coming, it gives the latest so far.
func (r *Recorder) awaitMark(ctx context.Context, before incident.Incident, action incident.Action) incident.Incident {
	ctx, cancel := context.WithTimeout(ctx, revisionWait)
	defer cancel()
	latest := before
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 25*time.Millisecond) {
		select {
		case <-ctx.Done():
			return latest
		case <-time.After(pause):
		}
		current, err := lookup.New(r.Incidents).Current(ctx, before.ID)
		if err != nil {
			continue
		}
		latest = current
		isNewer := current.ID != before.ID || current.Revision > before.Revision
		if isNewer && actions.MarkOf(&current, action) != nil {
			return current
		}
	}
}
