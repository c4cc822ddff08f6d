package incidents

import (
	"cmp"

	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// This file takes in what people say about incidents. What they say covers one deed, and not the party's next.

// Act takes in what a person has said about an incident. Last is the revision that they saw. An
// action that is not known only brings a new revision.
func (k *Keeper) Act(action incident.Action, mark incident.Mark, last incident.Incident) {
	id := cmp.Or(last.MergedInto, last.ID)
	for range maxRememberedMerge {
		next, merged := k.mergedInto.Get(id)
		if !merged {
			break
		}
		id = next
	}
	if t := k.byID[id]; t != nil {
		switch {
		case action == incident.Close || action == incident.MarkExpected:
			k.endDeed(t, record.At(mark.Time))
		case action == incident.Acknowledge && t.acknowledged == nil:
			// Whoever has taken it on is not paged again while it goes on, unless it spreads. See publish.
			t.notified.Namespaces = len(t.published.Namespaces) + 1
		}
		setMark(action, &mark, t.published.State, &t.acknowledged, &t.closed, &t.expected)
		before := t.published.Revision
		k.publish(t)
		if t.published.Revision == before {
			k.emit(&t.published)
		}
		return
	}
	// Two people may act on one revision, and the second must not undo the first.
	if known, ok := k.unfollowed.Get(last.ID); ok && known.Revision > last.Revision {
		last = known
	}
	setMark(action, &mark, last.State, &last.Acknowledged, &last.Closed, &last.Expected)
	if last.Closed != nil {
		last.State = incident.Closed
	}
	k.emit(&last)
	k.unfollowed.Put(last.ID, last, maxRememberedMerge)
}

// setMark keeps the first acknowledgement, since it shows how soon somebody took the incident on, and the
// note of whoever closed it first.
func setMark(action incident.Action, mark *incident.Mark, state incident.State, acknowledged, closed, expected **incident.Mark) {
	switch action {
	case incident.Acknowledge:
		*acknowledged = cmp.Or(*acknowledged, mark)
	case incident.Close:
		if state != incident.Closed {
			*closed = mark
		}
	case incident.MarkExpected:
		*expected = mark
	}
}

// endDeed keeps what the party asks for after some time out of an incident.
func (k *Keeper) endDeed(t *tracked, at record.Time) {
	if t.coversUntil != 0 || t.owner.kind == ofBlocker || t.owner.kind == ofAlert {
		return
	}
	// The apiserver's clock may be ahead of ours, and whatever people have seen is covered.
	var alerts []string
	for _, m := range t.members {
		at, alerts = max(at, m.Share.Last), append(alerts, m.ID)
	}
	for _, l := range t.losses {
		at = max(at, l.originTime())
	}
	t.coversUntil = at
	k.out.EndAlerts(alerts, t.owner.name, at)
}

// EndOldDeeds is for a snapshot of format 2, in which an incident that had been dealt with went on taking in
// whatever its party did. It changes nothing in a later one.
func (k *Keeper) EndOldDeeds() {
	for _, t := range k.followed {
		switch {
		case t.coversUntil != 0:
		case t.closed != nil && t.published.State == incident.Closed:
			k.endDeed(t, record.At(t.closed.Time))
		case t.expected != nil:
			if k.endDeed(t, record.At(t.expected.Time)); t.coversUntil != 0 {
				t.closed = nil // It had opened again, and would now pass for closed.
			}
		}
	}
}
