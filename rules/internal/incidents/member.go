package incidents

import (
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// Evidence is what an alert's revision does not say, and the Keeper needs in order to place it.
type Evidence struct {
	// Shares has one entry for each party that answers for the alert. With none, the alert stands alone.
	Shares []Share
	// Group is the value of the rule's incident expression.
	Group string
	// Overdue is when the deadline passed, for an alert of a deadline rule.
	Overdue record.Time
	// Stuck is the object that the alert is about, if it cannot finish its deletion.
	Stuck *incident.Stuck
	// DeletionID is, for an alert about one object, the request that deleted it. It is zero if the log lacks that.
	DeletionID uint64
	// OfDeletions is set if the alert counts deletions. Resources counts them by resource, where no
	// party's losses can stand for them.
	OfDeletions bool
	Resources   map[string]int
	// Routine is set if the alert is routine as a whole. Unusual are the namespaces in which it is not.
	Routine bool
	Unusual []string
	// Withdrawn is set if later evidence has taken the alert's deletions away from its party.
	Withdrawn bool
	// Finding is set if the alert is about something that stays until a person undoes it, such as a grant.
	Finding bool
	// OfScaling is set if the alert is about writes that take pods away.
	OfScaling bool
	// Outage is set if the alert is about one.
	Outage *Outage
	// OfGuard is set if the alert is about what the guard or a hold did, or what was done to the guard.
	OfGuard bool
}

// Share is one party's part in an alert.
type Share = snapshot.Share

// member is an alert as a part of an incident. An alert for which several parties answer has one in
// each of their incidents.
type member struct {
	membership
	in *tracked
}

// membership is what is kept of an alert's latest revision.
type membership struct {
	ID, Rule, Summary string
	Severity          alert.Severity
	Start, End        record.Time // End is zero while it fires.
	Namespaces        []string
	Steps             []alert.Step

	Share       Share
	Group       string
	Overdue     record.Time
	Stuck       *incident.Stuck
	DeletionID  uint64
	OfDeletions bool
	Resources   map[string]int
	Routine     bool
	Unusual     []string
	Withdrawn   bool
	Refused     bool
	Finding     bool
	OfScaling   bool
	Outage      *Outage
	OfGuard     bool
}

func newMembership(a *alert.Alert, e *Evidence, share Share) membership {
	return membership{
		ID: a.ID, Rule: a.Rule, Summary: a.Summary, Steps: a.NextSteps, Severity: a.Severity, Start: record.At(a.StartsAt), End: record.At(a.EndsAt),
		Namespaces: a.Namespaces, Share: share, Group: e.Group, Overdue: e.Overdue, Stuck: e.Stuck, DeletionID: e.DeletionID,
		OfDeletions: e.OfDeletions, Resources: e.Resources, Routine: e.Routine, Unusual: e.Unusual, Withdrawn: e.Withdrawn, Refused: a.Outcome == alert.Denied,
		Finding: e.Finding, OfScaling: e.OfScaling, Outage: e.Outage, OfGuard: e.OfGuard,
	}
}

// Retell takes in the texts of an alert's revision. Those of its first are written again after Place,
// since they may mention the incident's ID.
func (k *Keeper) Retell(a *alert.Alert) {
	for _, m := range k.byAlert[a.ID] {
		m.Summary, m.Steps = a.Summary, a.NextSteps
	}
}

// stuckKey identifies the deletion of one object by one request.
func stuckKey(request uint64, name string) uint64 { return record.Hash(request, name) }

func (k *Keeper) indexMember(m *member) {
	k.byAlert[m.ID] = append(k.byAlert[m.ID], m)
	k.indexStuck(m)
}

func (k *Keeper) indexStuck(m *member) {
	if m.Stuck == nil || m.DeletionID == 0 {
		return
	}
	// If several rules find one object stuck, the same one of their alerts must stand for it after a restore.
	key := stuckKey(m.DeletionID, m.Stuck.Name)
	if other := k.stuck[key]; other == nil || m.ID < other.ID {
		k.stuck[key] = m
	}
}

func (k *Keeper) unindexMember(m *member) {
	removeFrom(k.byAlert, m.ID, m)
	if m.Stuck != nil && k.stuck[stuckKey(m.DeletionID, m.Stuck.Name)] == m {
		delete(k.stuck, stuckKey(m.DeletionID, m.Stuck.Name))
	}
}
