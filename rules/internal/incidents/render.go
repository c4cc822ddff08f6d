package incidents

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	// maxListed bounds the namespaces and the resources that one revision names.
	maxListed = 100
	// growthFactor is how many times over the loss must grow for people to be notified again.
	growthFactor = 10
)

// notified is what an incident had reached when people were last notified.
type notified struct {
	Rank, Removed, Stuck, Loud int
	// Namespaces is how many it must touch for that to be news. It is zero until it is acknowledged.
	Namespaces int
}

// rendering is an incident as it is now, with what its revision leaves out.
type rendering struct {
	incident.Incident
	objects []object  // worst first
	members []*member // most urgent first
	reached notified
	// linkCertainty is that of the chain which it shows.
	linkCertainty alert.Certainty
}

// publish emits a revision if anything that it shows has changed, and an Update for each object that has.
func (k *Keeper) publish(t *tracked) {
	t.publishedAt, t.urgent = k.now, false
	r := k.render(t)
	for _, o := range r.objects {
		if o.told != o.fate || o.stale || o.latest.stale {
			o.told, o.stale, o.latest.stale = o.fate, false, false
			k.out.Update(incident.Update{Incident: t.id, Object: o.public()})
		}
	}
	if r.State == incident.Ongoing && t.lastLoss != 0 {
		k.expectStop(t)
	}
	next, previous := r.Incident, t.published
	next.Revision, next.UpdatedAt, next.Escalation = previous.Revision, previous.UpdatedAt, previous.Escalation
	if t.isNews(r.reached) {
		t.notified = notified{max(t.notified.Rank, r.reached.Rank), r.reached.Removed, r.reached.Stuck, r.reached.Loud, t.notified.Namespaces}
		if t.hasSpread(r.reached) {
			t.notified.Namespaces = 2 * r.reached.Namespaces
		}
		if previous.Revision > 0 {
			next.Escalation++
		}
	} else if next.State == incident.Ongoing {
		t.notified.Loud = r.reached.Loud
	}
	if t.acknowledged != nil && next.State != incident.Ongoing {
		k.endDeed(t, record.At(t.acknowledged.Time))
	}
	if !sameRevision(next, previous) {
		k.emit(&next)
		t.published = next
	}
}

// sameRevision compares two revisions. A restored one has nil where the other has an empty list.
func sameRevision(a, b incident.Incident) bool {
	return reflect.DeepEqual(withoutEmpties(a), withoutEmpties(b))
}

func withoutEmpties(i incident.Incident) incident.Incident {
	fields := reflect.ValueOf(&i).Elem()
	for _, field := range fields.Fields() {
		if kind := field.Kind(); (kind == reflect.Map || kind == reflect.Slice) && field.Len() == 0 {
			field.SetZero()
		}
	}
	return i
}

// isNews reports whether people should be notified again.
func (t *tracked) isNews(now notified) bool {
	before := t.notified
	beganAgain := t.published.State != incident.Ongoing && now.Loud > before.Loud
	return now.Rank > before.Rank || now.Stuck > before.Stuck || beganAgain || t.hasSpread(now) ||
		now.Removed >= growthFactor*max(before.Removed, growthFactor)
}

func (t *tracked) hasSpread(now notified) bool {
	return t.notified.Namespaces != 0 && now.Namespaces >= t.notified.Namespaces
}

// render writes an incident as it is now. Its revision and escalation are left to publish.
func (k *Keeper) render(t *tracked) *rendering {
	r := &rendering{objects: k.objectsOf(t), members: slices.SortedFunc(slices.Values(t.members), moreUrgent)}
	r.Incident = incident.Incident{
		Schema: incident.Schema, ID: t.id, Cluster: k.cluster, Severity: t.severity(), Routine: t.owner.kind == ofRoutine,
		Chain: []incident.Link{}, Namespaces: []string{}, Alerts: []string{}, Rules: []string{}, Details: map[string]string{},
		Removed: map[string]int{}, StillGone: map[string]int{}, Unknown: map[string]int{},
		Acknowledged: t.acknowledged, Closed: t.closed, Expected: t.expected, StartsAt: k.now.UTC(),
	}
	r.addObjects(t.unlisted)
	r.addAlerts()
	r.addChain(t)
	r.NamespaceMetadata = k.out.NamespaceMetadata(r.Namespaces)
	r.reached.Namespaces = len(r.Namespaces)
	k.addState(t, r)
	r.Title = r.title(t)
	r.addNextSteps()
	r.addPrevention(k.kubectlContext)
	return r
}

func (r *rendering) noteStart(t record.Time) {
	if t != 0 && t.UTC().Before(r.StartsAt) {
		r.StartsAt = t.UTC()
	}
}

func (r *rendering) addNamespace(name string) {
	if name != "" && len(r.Namespaces) < maxListed {
		r.Namespaces = appendNew(r.Namespaces, name)
	}
}

func (r *rendering) addAlerts() {
	r.reached.Rank = r.Severity.Rank()
	for _, m := range r.members {
		r.Alerts, r.Rules = append(r.Alerts, m.ID), appendNew(r.Rules, m.Rule)
		if m.Withdrawn {
			continue
		}
		r.noteStart(m.Start)
		if m.Severity != alert.Info {
			r.reached.Loud++
		}
		if len(r.objects) == 0 || !m.OfDeletions {
			for _, namespace := range m.Namespaces {
				r.addNamespace(namespace)
			}
		}
		// The alert of a crowd has no losses of its own, since they stay with each of its parties.
		for resource, n := range m.Resources {
			if n > 0 && m.OfDeletions && len(r.objects) == 0 {
				r.Removed[resource], r.Unknown[resource] = n, n
			}
		}
		// One write may take many Services down, and that is news once.
		if m.Overdue != 0 && (m.Outage == nil || m == r.leadingOutage()) {
			r.reached.Stuck++
		}
		if m.Stuck != nil {
			r.Details[incident.DetailBlocker] = cmp.Or(r.Details[incident.DetailBlocker], m.Stuck.Blocker)
		}
		if m.Stuck != nil && m.End == 0 {
			r.Stuck = append(r.Stuck, *m.Stuck)
		}
	}
	slices.SortStableFunc(r.Stuck, func(a, b incident.Stuck) int { return a.Since.Compare(b.Since) })
	r.Stuck = r.Stuck[:min(len(r.Stuck), incident.MaxLosses)]
}

// moreUrgent orders alerts: what is stuck first, since it can still be saved, and then by severity and age.
func moreUrgent(a, b *member) int {
	weight := func(m *member) int {
		if m.Withdrawn {
			return 0
		}
		if m.Overdue != 0 && m.End == 0 {
			return m.Severity.Rank() + alert.Critical.Rank()
		}
		return m.Severity.Rank()
	}
	return cmp.Or(cmp.Compare(weight(b), weight(a)), cmp.Compare(a.Start, b.Start), strings.Compare(a.Rule, b.Rule), strings.Compare(a.ID, b.ID))
}
