package incidents

import (
	"cmp"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// This file says how far an incident has got. A false "Recovered" ends somebody's page, so anything in doubt stays stopped.

// addState sets the incident's state, and when it stopped being ongoing.
func (k *Keeper) addState(t *tracked, r *rendering) {
	lastNews, end := record.Time(0), t.lastLoss
	for _, m := range t.members {
		lastNews = max(lastNews, m.Overdue)
		if t.coversUntil == 0 {
			lastNews = max(lastNews, t.lastLoss, m.Start)
		}
		if m.Overdue != 0 || t.lastLoss == 0 {
			end = max(end, m.End)
		}
	}
	deleting := t.lastLoss != 0 && t.stopsAt() > k.settled
	ongoing := deleting || t.hasOpenDeadline() || t.lastLoss == 0 && t.isFiring()
	r.State, r.EndsAt = incident.Stopped, cmp.Or(end, k.now).UTC()
	switch {
	// Something that gets stuck after a person has closed the incident opens it again.
	case t.closed != nil && record.At(t.closed.Time) >= lastNews:
		r.State, r.EndsAt = incident.Closed, cmp.Or(t.published.EndsAt, t.closed.Time)
	case ongoing && !t.gone:
		r.State, r.EndsAt = incident.Ongoing, time.Time{}
	case ongoing || len(t.unlisted) > 0 || !r.isAllMadeAgain():
	default:
		if doubt := k.doubtOfRecovery(r.objects); doubt != "" {
			r.Details[incident.DetailNotRecovered] = doubt
		} else {
			r.State, r.EndsAt = incident.Recovered, end.UTC()
		}
	}
}

// isAllMadeAgain reports whether something is back, and all the rest is for controllers to make.
func (r *rendering) isAllMadeAgain() bool {
	if slices.ContainsFunc(r.members, func(m *member) bool { return m.Finding && !m.Refused }) {
		return false // Only a person can say that it has been undone.
	}
	if slices.ContainsFunc(r.members, (*member).isUnmended) {
		return false
	}
	// What the garbage collector was refused stays one annotation away from its end.
	if slices.ContainsFunc(r.members, func(m *member) bool { return m.OfGuard && slices.ContainsFunc(m.Steps, isFirst) }) {
		return false
	}
	if len(r.objects) == 0 {
		// The log may show that something was removed without showing what, and a refused caller may be trying still.
		return !slices.ContainsFunc(r.members, func(m *member) bool {
			return m.OfGuard || (m.OfDeletions || m.OfScaling || m.Share.FollowsObject) && !m.Withdrawn && !m.Refused
		})
	}
	anyBack := false
	for _, o := range r.objects {
		if o.fate != incident.Back && o.fate != incident.Managed {
			return false
		}
		anyBack = anyBack || o.fate == incident.Back
	}
	return anyBack
}

// doubtOfRecovery says why things may not work although all has been made again. It is empty if they do.
func (k *Keeper) doubtOfRecovery(objects []object) string {
	pods := 0
	for _, o := range objects {
		if o.harm.ContentsUnknown && !o.harm.StandsApart() {
			return wording.Capital(describeLosses([]object{o})) + " is there again, but the log never showed all that it held. Check its contents, then close this incident."
		}
		if o.latest.awaitsPod && o.fate != incident.Back {
			pods++
		}
	}
	switch {
	case pods == 0:
		return ""
	case !k.showsScheduling():
		return "The audit policy does not log pods being scheduled. Check that they run, then close this incident."
	}
	return "No replacement has been scheduled for " + text.Count(pods, "pods") + "."
}
