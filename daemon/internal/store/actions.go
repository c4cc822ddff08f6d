package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/history/actions"
)

// The action log is a stream in which NATS lets nobody delete, purge or replace a message. When it
// is full it refuses new entries, because otherwise a flood of entries could push out an awkward one.
// An entry's subject ends in its kind and the ID of its incident or silence.

// storedAction is the stored form of an entry.
type storedAction struct {
	Format int `json:"format"`
	actions.Entry
}

const actionFormat = 1

// AppendAction returns when the entry is on disk. Each thing that can happen to a silence is logged
// only once, however often it is reported.
func (s *Store) AppendAction(ctx context.Context, entry actions.Entry) error {
	data, err := json.Marshal(storedAction{actionFormat, entry})
	if err != nil {
		return err
	}
	about := entry.Incident
	if entry.Silence != nil {
		about = entry.Silence.ID
	}
	m := &nats.Msg{Subject: actionPrefix + token(string(entry.Action)) + "." + token(about), Data: data, Header: nats.Header{}}
	// The ID lets NATS drop a second try of a write whose answer was lost.
	m.Header.Set(jetstream.MsgIDHeader, fmt.Sprintf("%s.%d", m.Subject, entry.Time.UnixNano()))
	if entry.Silence != nil {
		expect(m, m.Subject, 0)
	}
	_, err = s.publish(ctx, m)
	switch refusal, refused := errors.AsType[*jetstream.APIError](err); {
	case err == nil || conflict(err):
		return nil
	case refused && strings.Contains(refusal.Description, "maximum bytes"):
		return errors.New("the action log is full; raise storage.actionsSize")
	}
	return fmt.Errorf("writing to the action log: %w", err)
}

// Actions gives the newest entries that match. The query must have a limit.
func (s *Store) Actions(ctx context.Context, q actions.Query) (actions.List, error) {
	type numbered struct {
		seq   uint64
		entry actions.Entry
	}
	var found []numbered
	oldest := q.Since // No entry before this time can enter the answer.
	visit := func(m *message) error {
		if isTooOld(m, oldest) {
			return errEnough
		}
		var stored storedAction
		damage := json.Unmarshal(m.data, &stored)
		if stored.Format > actionFormat {
			return fmt.Errorf("an action stored in format %d by a newer kubewitness; this one reads format %d", stored.Format, actionFormat)
		}
		if damage != nil {
			s.reportUnreadable(m)
		}
		if damage == nil && q.Matches(&stored.Entry) {
			found = append(found, numbered{m.seq, stored.Entry})
			if len(found) == q.Limit+1 {
				oldest = slices.MinFunc(found, func(a, b numbered) int { return a.entry.Time.Compare(b.entry.Time) }).entry.Time
			}
		}
		return nil
	}
	subjects := actionPrefix + ">"
	if q.Incident != "" {
		subjects = actionPrefix + "*." + token(q.Incident)
	}
	info, err := s.info(ctx, actionStream, "")
	if err != nil {
		return actions.List{}, err
	}
	if err := s.scanBack(ctx, actionStream, subjects, wholeOf(info), visit); err != nil && !errors.Is(err, errEnough) {
		return actions.List{}, err
	}
	slices.SortFunc(found, func(a, b numbered) int { return cmp.Or(b.entry.Time.Compare(a.entry.Time), cmp.Compare(b.seq, a.seq)) })
	list := actions.List{Actions: []actions.Entry{}, Truncated: len(found) > q.Limit}
	for _, n := range found[:min(len(found), q.Limit)] {
		list.Actions = append(list.Actions, n.entry)
	}
	return list, nil
}

// RulesVersion is the version of the rules that a replica last put in force, or empty.
func (s *Store) RulesVersion(ctx context.Context) (string, error) {
	m, err := s.get(ctx, actionStream, selector{LastFor: rulesVersionSubject})
	if m == nil {
		return "", err
	}
	return string(m.data), err
}

// SetRulesVersion notes the rules in force, so that a change made while the daemon is down is noticed.
func (s *Store) SetRulesVersion(ctx context.Context, version string) error {
	_, err := s.publish(ctx, &nats.Msg{Subject: rulesVersionSubject, Data: []byte(version)})
	return err
}
