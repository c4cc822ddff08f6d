package incidents

import (
	"fmt"
	"slices"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// This file decides where an alert belongs. gather.go does the same for losses.

const (
	// reach is how far before its first alert, and after its last deletion, an incident takes in
	// more of its party's work.
	reach = 15 * record.Minute
	// openFor is for how long an incident takes in new work at all, so that a busy account cannot hide
	// an outage in an old incident.
	openFor = record.Hour
)

// Place puts an alert's revision into its incident, and gives that incident's ID. If the alert
// already names an incident that the Keeper has never heard of, it is one from before an upgrade,
// and keeps its ID.
func (k *Keeper) Place(a *alert.Alert, e *Evidence) string {
	shares := e.Shares
	if len(shares) == 0 {
		shares = []Share{{First: record.At(a.StartsAt), Last: record.At(a.StartsAt)}}
	}
	before := slices.Clone(k.byAlert[a.ID])
	if len(before) == 0 && a.Incident != "" && a.Status == alert.Resolved && k.byID[a.Incident] == nil {
		return a.Incident // Its incident is no longer followed, and the end of an alert is no reason to open another.
	}
	var formerID string
	if len(before) == 0 {
		formerID = a.Incident
	}
	var first *member
	for _, share := range shares {
		m := takeMember(&before, share.Party, len(shares) == 1)
		if m == nil {
			m = &member{membership: membership{ID: a.ID}}
			k.indexMember(m)
		}
		k.update(m, newMembership(a, e, share), formerID)
		if first == nil {
			first = m
		}
	}
	for _, m := range before {
		k.unindexMember(m)
		k.leave(m, first.in)
	}
	if a.Incident == "" {
		k.mergeEmptied()
		first.in.named = true
	}
	return first.in.id
}

// takeMember takes a party's member out of a list. If the alert has a single share, any member will do.
func takeMember(list *[]*member, party string, anyWillDo bool) *member {
	i := slices.IndexFunc(*list, func(m *member) bool { return m.Share.Party == party })
	if i < 0 && anyWillDo && len(*list) > 0 {
		i = 0
	}
	if i < 0 {
		return nil
	}
	m := (*list)[i]
	*list = slices.Delete(*list, i, i+1)
	return m
}

// update gives a member its alert's new revision, and moves it and the losses around it as that requires.
func (k *Keeper) update(m *member, next membership, formerID string) {
	was, from := m.membership, m.in
	fromBefore := from.catchment()
	m.membership = next
	k.indexStuck(m)
	to := from
	if from != nil {
		from.forgetBounds()
	}
	if !m.Withdrawn || from == nil {
		to = k.homeOfAlert(m, formerID)
	}
	toBefore := to.catchment()
	k.move(m, to)
	m.in.touched = k.now
	moved, severityChanged := from != m.in, was.Severity != m.Severity
	endedOrResumed := (was.End == 0) != (m.End == 0)
	urgent := moved || severityChanged || endedOrResumed
	k.markChanged(m.in, urgent)
	switch {
	case m.Stuck != nil && !m.in.owner.isParty() && (moved || was.DeletionID != m.DeletionID):
		k.gatherStuck(m)
	case m.in.owner.isParty():
		party := m.in.owner.name
		boundsMoved := moved || severityChanged || was.Share.First != m.Share.First
		// A loss can be in the wrong incident only if the alert has left one, or the party has several.
		leftAnother := moved && from != nil
		if boundsMoved && (leftAnother || len(k.incidentsOf(party)) > 1) {
			k.regroup(party, slices.Concat(spans{{was.Share.First, was.Share.Last}, m.span()},
				difference(fromBefore, from.catchment()), difference(toBefore, to.catchment())))
		}
		k.gather(m)
	}
}

// isParty reports whether an incident of this owner's holds one party's deletions.
func (o owner) isParty() bool {
	return o.kind == ofParty || o.kind == ofRoutine || o.kind == ofHarmless
}

// incidentsOf lists a party's incidents. Those for routine and harmless work come last.
func (k *Keeper) incidentsOf(party string) []*tracked {
	usual, routine, harmless := k.byOwner[owner{ofParty, party}], k.byOwner[owner{ofRoutine, party}], k.byOwner[owner{ofHarmless, party}]
	if len(routine)+len(harmless) == 0 {
		return usual
	}
	return slices.Concat(usual, routine, harmless)
}

// homeOfAlert finds the incident in which a member belongs, and opens one if there is none.
func (k *Keeper) homeOfAlert(m *member, formerID string) *tracked {
	if deleters := k.loudHomeOfStuck(m); deleters != nil {
		return deleters
	}
	o, fits := k.ownerOf(m)
	if o.kind != ofBlocker {
		if blocked := k.blockedHome(m); blocked != nil && m.Overdue == 0 {
			return blocked
		}
	}
	if m.in != nil && m.in.owner == o {
		return m.in
	}
	for _, t := range k.byOwner[o] {
		if len(t.members) < maxMembersPerEach && fits(t) {
			return t
		}
	}
	return k.open(o, m, formerID)
}

// loudHomeOfStuck gives the incident of a stuck object's deleter, if people have been told of that already.
// To move the object to its blocker's incident would take the worst loss, or the deleter's name, from their page.
func (k *Keeper) loudHomeOfStuck(m *member) *tracked {
	if m.Stuck == nil {
		return nil
	}
	isLoud := func(other *member) bool {
		return other.Overdue == 0 && !other.Withdrawn && other.Severity != alert.Info
	}
	for l := range k.byObject.of(record.ObjectKey(m.Stuck.Resource, m.Stuck.Namespace, m.Stuck.Name)) {
		if t := l.in; l.request.ID == m.DeletionID && t != nil && t.owner.kind == ofParty && slices.ContainsFunc(t.members, isLoud) &&
			(t == m.in || len(t.members) < maxMembersPerEach) {
			return t
		}
	}
	return nil
}

// ownerOf says whose incident a member belongs in, and which of that owner's incidents can take it.
func (k *Keeper) ownerOf(m *member) (o owner, fits func(*tracked) bool) {
	if m.Group != "" {
		// Alerts are one incident if they were ever firing together.
		from := max(m.Overdue, m.Start)
		return owner{ofBlocker, m.Group}, func(t *tracked) bool {
			return slices.ContainsFunc(t.members, func(other *member) bool { return other.End == 0 || other.End >= from })
		}
	}
	share, routine, harmless := m.Share, m.Routine, false
	if l := k.followedLoss(m); l != nil {
		// The alert goes where its object's deletion does, so it takes that deletion's party and time.
		share.Party = l.partyKey()
		share.First = l.originTime()
		share.Last = share.First
		routine, harmless = l.routine && m.Severity == alert.Info, l.harm.StandsApart() && m.Severity == alert.Info
	}
	if share.Party == "" || m.Overdue != 0 && m.Outage == nil {
		return owner{ofAlert, m.ID}, func(*tracked) bool { return true }
	}
	o = owner{ofParty, share.Party}
	switch {
	case m.Finding:
		o.kind = ofFinding
	case harmless:
		o.kind = ofHarmless
	case routine:
		o.kind = ofRoutine
	}
	return o, func(t *tracked) bool {
		if !t.mayCover(share.Last) {
			return false
		}
		period := t.period()
		// The hour must not end between two alerts about the same moment.
		sameMoment := func(other *member) bool { return abs(other.Share.First-share.First) <= record.Minute }
		return share.Last >= period.from && (share.First <= period.until || slices.ContainsFunc(t.members, sameMoment))
	}
}

// mayCover reports whether a request is early enough for an incident, which it is unless a person had dealt with that.
func (t *tracked) mayCover(request record.Time) bool {
	return t.coversUntil == 0 || request <= t.coversUntil
}

// followedLoss gives the deletion that an alert such as namespace-deleted is about, or nil.
func (k *Keeper) followedLoss(m *member) *loss {
	if !m.Share.FollowsObject || len(m.Share.Objects) == 0 {
		return nil
	}
	var found *loss
	for l := range k.byObject.of(m.Share.Objects[0]) {
		if l.request.ID == m.DeletionID {
			found = l
		}
	}
	return found
}

// blockedHome gives the incident of a stuck object, if all that an alert is about has moved there.
func (k *Keeper) blockedHome(m *member) *tracked {
	var home *tracked
	for _, object := range m.Share.Objects {
		for l := range k.byObject.of(object) {
			isMeant := m.OfDeletions && l.partyKey() == m.Share.Party && m.covers(l) || !m.OfDeletions && l.request.ID == m.DeletionID
			if !isMeant {
				continue
			}
			if l.in == nil || l.in.owner.isParty() || home != nil && l.in != home {
				return nil
			}
			home = l.in
		}
	}
	return home
}

// span gives the times of the requests that an alert is about.
func (m *member) span() span { return span{m.Share.First, m.Share.Last} }

// covers reports whether a loss goes back to one of those requests.
func (m *member) covers(l *loss) bool { return m.span().has(l.originTime()) }

// open starts an incident. A party's incident is named after the party's first request in it, and not
// after the rule that happened to fire first. So a replay of the same log gives the same ID as the daemon did.
func (k *Keeper) open(o owner, first *member, formerID string) *tracked {
	seed := record.Hash(0, first.ID)
	if p := k.parties[o.name]; p != nil && o.isParty() {
		var earliest record.Time
		for _, l := range p.loose {
			if at := l.originTime(); at >= first.Share.First-reach && at <= first.Share.Last && l.opens(o.kind) {
				earliest = record.Earliest(earliest, at)
			}
		}
		// What follows long after a request may find that request's first incident forgotten, and must not take its ID.
		if first.Start-earliest < followInfoFor {
			seed = uint64(earliest)
		}
	}
	id := formerID
	for n := uint64(0); id == "" || k.isTaken(id); n++ {
		id = fmt.Sprintf("%016x", record.Hash(seed+n, k.cluster, o.name))
	}
	t := &tracked{id: id, owner: o, touched: k.now}
	k.follow(t)
	return t
}

// opens reports whether a loss may be the first of a party's incident of some kind.
func (l *loss) opens(kind ownerKind) bool {
	if l.harm.StandsApart() {
		return kind == ofHarmless
	}
	return !l.incidental && kind != ofHarmless && l.routine == (kind == ofRoutine)
}

func (k *Keeper) isTaken(id string) bool {
	_, merged := k.mergedInto.Get(id)
	return merged || k.byID[id] != nil
}

func (k *Keeper) follow(t *tracked) {
	k.followed, k.byID[t.id], k.byOwner[t.owner] = append(k.followed, t), t, append(k.byOwner[t.owner], t)
}

func (k *Keeper) move(m *member, to *tracked) {
	if m.in == to {
		return
	}
	k.leave(m, to)
	m.in, to.members = to, append(to.members, m)
	to.forgetBounds()
	k.markChanged(to, true)
}

func (k *Keeper) leave(m *member, heir *tracked) {
	if from := m.in; from != nil {
		from.members, from.heir = without(from.members, m), heir
		from.forgetBounds()
		k.markChanged(from, true)
	}
}

// reconsiderAlerts moves the alerts of a party's incidents after the losses that they are about have moved.
func (k *Keeper) reconsiderAlerts(party string) {
	for _, t := range slices.Clone(k.incidentsOf(party)) {
		k.reconsiderAlertsOf(t)
	}
}

func (k *Keeper) reconsiderAlertsOf(t *tracked) {
	for _, m := range slices.Clone(t.members) {
		if m.in != t {
			continue // It has moved with an earlier one.
		}
		// A revised alert about deletions comes back through Place, with its new party.
		if m.Withdrawn || m.Stuck != nil && !t.owner.isParty() {
			continue
		}
		k.move(m, k.homeOfAlert(m, ""))
		switch {
		case m.in == t:
		case m.in.owner.isParty():
			k.gather(m)
		case m.Stuck != nil:
			k.gatherStuck(m)
		}
	}
}

func abs(t record.Time) record.Time { return max(t, -t) }
