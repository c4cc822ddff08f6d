package lookup

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/restore"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
)

const (
	// Nearby is how far before and after an incident its timeline shows what the responsible party did.
	Nearby = 15 * time.Minute
	// MaxNearby is the most writes in each of a timeline's three lists. Those nearest the incident are kept.
	MaxNearby = 20
	// maxWritesRead bounds the writes that are read to fill one of those lists.
	maxWritesRead = 5000
)

// Story is an incident with its timeline.
type Story struct {
	incident.Incident
	Timeline Timeline `json:"timeline"`
	// Gaps are the times in its period for which the audit log is missing.
	Gaps []api.Gap `json:"gaps,omitempty"`
	// Undo says how much can be put back. Only a daemon gives it, and only if something is lost.
	Undo *restore.Outlook `json:"undo,omitempty"`
}

// Timeline holds all that is known about an incident. Every list is oldest first, and none is nil.
type Timeline struct {
	// Objects are all that the incident removed. An object's Cause says which other one it went with.
	Objects []incident.Object `json:"objects"`
	// Alerts are at their latest revisions.
	Alerts []alert.Alert `json:"alerts"`
	// Before, During and After are the responsible party's other writes: before the first deletion,
	// between the first and the last, and after the last. They leave out what Objects already shows.
	Before []history.Write `json:"before"`
	During []history.Write `json:"during"`
	After  []history.Write `json:"after"`
	// Causes are the updates and patches that its chain or its alerts name. Context is what else anyone wrote in its namespaces
	// just before it began, and is no evidence of anything. A daemon gives both with their changed fields.
	Causes  []history.Write `json:"causes"`
	Context []history.Write `json:"context"`
	// Actions are what people did about this incident, or about one that was merged into it.
	Actions []actions.Entry `json:"actions"`
}

// Follow is Reader.Incident, except that a merged incident stands for the one that took it over.
func Follow(ctx context.Context, r Reader, id string) (Story, error) {
	story, err := r.Incident(ctx, id)
	for merges := 0; err == nil && story.MergedInto != "" && merges < maxMerges; merges++ {
		story, err = r.Incident(ctx, story.MergedInto)
	}
	return story, err
}

// Incident implements Reader.
func (l *Local) Incident(ctx context.Context, id string) (Story, error) {
	summary, err := l.find(ctx, id)
	if err != nil {
		return Story{}, err
	}
	var story Story
	if story.Incident, err = l.load(ctx, summary); err != nil {
		return Story{}, err
	}
	for _, add := range []func(context.Context, *Story) error{l.addObjects, l.addAlerts, l.addWrites, l.addContext, l.addActions} {
		if err := add(ctx, &story); err != nil {
			return Story{}, err
		}
	}
	return story, nil
}

func (l *Local) addObjects(ctx context.Context, story *Story) error {
	objects, err := l.source.Objects(ctx, story.Cluster, story.ID, nil)
	story.Timeline.Objects = objects
	if objects == nil {
		story.Timeline.Objects = []incident.Object{}
	}
	if len(objects) == 0 && story.MergedInto == "" {
		// The full list can age out before the incident does. The worst losses are then all that is left.
		story.Timeline.Objects = append(story.Timeline.Objects, story.Losses...)
	}
	slices.SortFunc(story.Timeline.Objects, func(a, b incident.Object) int {
		if order := a.DeletedAt.Compare(b.DeletedAt); order != 0 {
			return order
		}
		return cmp.Or(strings.Compare(a.Resource, b.Resource), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	return err
}

func (l *Local) addAlerts(ctx context.Context, story *Story) error {
	story.Timeline.Alerts = []alert.Alert{}
	if len(story.Alerts) == 0 {
		return nil
	}
	list, err := l.source.Alerts(ctx, AlertQuery{Cluster: story.Cluster, IDs: story.Alerts, Limit: history.DefaultLimit})
	story.Timeline.Alerts = append(story.Timeline.Alerts, list.Alerts...)
	slices.SortFunc(story.Timeline.Alerts, func(a, b alert.Alert) int {
		return cmp.Or(a.StartsAt.Compare(b.StartsAt), strings.Compare(a.ID, b.ID))
	})
	return err
}

func (l *Local) addWrites(ctx context.Context, story *Story) error {
	t := &story.Timeline
	t.Before, t.During, t.After = []history.Write{}, []history.Write{}, []history.Write{}
	if story.Responsible == nil {
		return nil
	}
	first, last := story.StartsAt, story.StartsAt
	if n := len(t.Objects); n > 0 {
		first, last = t.Objects[0].DeletedAt, t.Objects[n-1].DeletedAt
	}
	q := history.Query{Cluster: story.Cluster, User: story.Responsible.User, Limit: maxWritesRead}
	// One search usually serves all three lists. It gives the newest writes, so if a busy party fills
	// it, the earlier parts of the timeline are searched again by themselves, unless that would
	// find the same writes.
	var found history.Activity
	var others []history.Write
	var newest time.Time
	for i, part := range []struct {
		list         *[]history.Write
		since, until time.Time
	}{
		{&t.After, last.Add(time.Nanosecond), last.Add(Nearby)},
		{&t.During, first, last},
		{&t.Before, first.Add(-Nearby), first.Add(-time.Nanosecond)},
	} {
		if i == 0 || found.Truncated && newest.After(part.until) {
			var err error
			q.Since, q.Until = first.Add(-Nearby), part.until
			if found, err = l.Activity(ctx, q); err != nil {
				return err
			}
			if len(found.Writes) > 0 {
				newest = found.Writes[0].Time
			}
			others = otherWrites(story, found.Writes)
		}
		for _, w := range slices.Backward(others) {
			if !w.Time.Before(part.since) && !w.Time.After(part.until) {
				*part.list = append(*part.list, w)
			}
		}
	}
	t.Before = t.Before[max(len(t.Before)-MaxNearby, 0):]
	t.During = t.During[:min(len(t.During), MaxNearby)]
	t.After = t.After[:min(len(t.After), MaxNearby)]
	return nil
}

// otherWrites keeps the responsible party's writes that the story's objects do not show already. It changes the list.
func otherWrites(story *Story, writes []history.Write) []history.Write {
	if len(writes) == 0 {
		return nil
	}
	// The set is of the writes, since there may be far more objects.
	unshown := make(map[string]bool, len(writes))
	for i := range writes {
		unshown[writes[i].AuditID] = true
	}
	for i := range story.Timeline.Objects {
		delete(unshown, story.Timeline.Objects[i].AuditID)
	}
	return slices.DeleteFunc(writes, func(w history.Write) bool {
		return w.AuditID != "" && !unshown[w.AuditID] || !sentBy(story.Responsible, &w)
	})
}

// sentBy reports whether a write is the party's own, and not that of another person behind the same cloud role.
func sentBy(party *incident.Party, w *history.Write) bool {
	if w.User != party.User {
		return false
	}
	person := wording.Person(party.User, party.Extra)
	return person == party.User || person == wording.Person(w.User, w.Extra)
}

func (l *Local) addActions(ctx context.Context, story *Story) error {
	story.Timeline.Actions = []actions.Entry{}
	ids, err := l.withMerged(ctx, story.Cluster, story.ID)
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		list, err := l.source.Actions(ctx, actions.Query{Incident: id, Limit: history.DefaultLimit})
		if err != nil {
			return err
		}
		slices.Reverse(list.Actions)
		story.Timeline.Actions = append(story.Timeline.Actions, list.Actions...)
	}
	slices.SortStableFunc(story.Timeline.Actions, func(a, b actions.Entry) int { return a.Time.Compare(b.Time) })
	return nil
}

// withMerged gives the set of an incident's ID and those of all incidents that ended up in it.
func (l *Local) withMerged(ctx context.Context, cluster, id string) (map[string]bool, error) {
	merged, err := l.source.FindIncidents(ctx, func(s *Summary) bool { return s.Cluster == cluster && s.MergedInto != "" })
	ids := map[string]bool{id: true}
	for grown := true; grown; {
		grown = false
		for _, s := range merged {
			if ids[s.MergedInto] && !ids[s.ID] {
				ids[s.ID], grown = true, true
			}
		}
	}
	return ids, err
}
