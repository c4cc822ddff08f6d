package incidents

import (
	"cmp"
	"slices"

	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/clock"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/inventory"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// stopsAfter is for how long nothing must be deleted for an incident to have stopped.
const stopsAfter = record.Minute

// Outputs takes what a Keeper gives. None of the functions may be nil.
type Outputs struct {
	// Emit takes each revision, and Update each change to an incident's objects.
	Emit   func(incident.Incident)
	Update func(incident.Update)
	// Evict is told how many entries a limit pushed out of a table.
	Evict func(table string, n int)
	// NamespaceMetadata gives the labels and annotations of namespaces.
	NamespaceMetadata func(names []string) map[string]alert.NamespaceMetadata
	// EndAlerts keeps what happens after a time out of some alerts of a party's.
	EndAlerts func(ids []string, party string, t record.Time)
	// LastOnly holds each incident back until it is forgotten or the input ends. A replay wants no more.
	LastOnly bool
}

// Keeper holds one cluster's incidents. It is for one goroutine.
type Keeper struct {
	out            Outputs
	cluster        string
	kubectlContext wording.Context
	// now is when the current entry arrived. No more events from before settled are expected.
	now, settled record.Time
	expiredAt    record.Time

	parties   map[string]*party // by key
	followed  []*tracked        // oldest first
	inventory *inventory.Inventory
	// creates holds recent creates by record.ObjectKey, for the deletions that arrive after them.
	creates recent.Map[uint64, create]
	// mergedInto leads from the ID of a merged incident to the one that took it over.
	mergedInto recent.Map[string, string]
	// unfollowed holds the last revisions of incidents that were revised just before they were forgotten, or since.
	unfollowed recent.Map[string, incident.Incident]

	// The rest follows from the above, and is not stored.
	byID       map[string]*tracked
	byOwner    map[owner][]*tracked // oldest first
	byAlert    map[string][]*member
	byObject   lossIndex
	stuck      map[uint64]*member // by stuckKey
	looseCount int
	sortsShown int // what the inventory said at the last Flush
	changed    []*tracked
	nextStop   record.Time // when an incident may next stop, or zero
}

// party holds a responsible party's losses that are in no incident, in order of arrival.
type party struct{ loose []*loss }

// owner says whose alerts an incident gathers.
type owner struct {
	kind ownerKind
	name string
}

type ownerKind uint8

const (
	ofParty    ownerKind = iota // The name is the party's key.
	ofRoutine                   // The same, for the party's routine work, which stays apart.
	ofBlocker                   // The name is the value of the rules' incident expression.
	ofAlert                     // The name is the ID of an alert that stands alone.
	ofHarmless                  // The name is the party's key, for its harmless deletions, which stay apart too.
	ofFinding                   // The same, for findings about it. These have no losses.
)

// tracked is an incident that is still followed.
type tracked struct {
	id      string
	owner   owner
	members []*member
	losses  []*loss
	// lastLoss is the time of its latest deletion, and touched is when something last joined it.
	lastLoss, touched record.Time
	// lossArrived is when its latest deletion arrived. A late source must not make it look as if it had stopped.
	lossArrived record.Time

	// unlisted counts, by resource, the losses for which it had no room.
	unlisted map[string]int

	acknowledged, closed, expected *incident.Mark
	// coversUntil is set once a person has dealt with it. What its party asks for after that is another deed.
	coversUntil record.Time

	published   incident.Incident // Its Revision is zero until there is one.
	publishedAt record.Time
	notified    notified
	// changed is set while it is in Keeper.changed. An urgent change does not wait for the next interval.
	changed, urgent bool

	// named is set once an alert has been given its ID, which can then no longer change.
	named bool

	bounds alertBounds
	// origins has the time of each loss's first request, and may be wider. It is not stored.
	origins span

	// These matter only within one entry, and are not stored.
	heir     *tracked // Its latest alert or loss to leave went there.
	loosened []*loss  // These left for no incident, but may join one before the entry ends.
	gone     bool     // It has been merged or forgotten.
}

// New starts with no incidents.
func New(cluster string, known *inventory.Inventory, out Outputs) *Keeper {
	return &Keeper{
		out: out, cluster: cluster, inventory: known, parties: map[string]*party{}, byID: map[string]*tracked{}, byOwner: map[owner][]*tracked{},
		byAlert: map[string][]*member{}, byObject: lossIndex{}, stuck: map[uint64]*member{},
	}
}

// Cluster is the name of the cluster.
func (k *Keeper) Cluster() string { return k.cluster }

// UseContext says which kubectl context leads to the cluster.
func (k *Keeper) UseContext(context wording.Context) { k.kubectlContext = context }

// Advance moves now on to an entry's time of arrival, and forgets what has expired by then.
func (k *Keeper) Advance(now record.Time) {
	leapt := clock.IsLeap(k.now, now)
	k.now = max(k.now, now)
	if !leapt && k.now-k.expiredAt >= record.Minute {
		k.expiredAt = k.now
		k.expire()
	}
}

// Observe takes in what facts has found.
func (k *Keeper) Observe(o *facts.Observation) {
	switch o.Source {
	case facts.Deletions:
		k.addLoss(o)
	case facts.Namespaces:
		if o.StillHeld || o.Namespace.Step == "gone" {
			k.noteHold(o, hold{held: o.StillHeld, remaining: o.Namespace.Blocker.Remaining()})
		}
	case facts.Terminations:
		k.noteHold(o, hold{held: o.Held.Step != "gone", finalizers: o.Held.Finalizers})
	}
}

func (k *Keeper) markChanged(t *tracked, urgent bool) {
	t.urgent = t.urgent || urgent
	if !t.changed {
		t.changed = true
		k.changed = append(k.changed, t)
	}
}

// mayPublish reports whether a changed incident may have a revision now. Writing one costs in step
// with the incident's size, so a large one has them less often.
func (t *tracked) mayPublish(now record.Time) bool {
	const lossesPerSecond = 5000
	return t.urgent || now >= t.publishedAt+record.Second*record.Time(1+len(t.losses)/lossesPerSecond)
}

// Due reports whether Settle or Flush would do anything at these times.
func (k *Keeper) Due(now, settled record.Time) bool {
	return k.nextStop != 0 && k.nextStop <= settled || slices.ContainsFunc(k.changed, func(t *tracked) bool { return t.mayPublish(now) })
}

// Settle stops the incidents that have been quiet for long enough, given that no more events from
// before settled are expected.
func (k *Keeper) Settle(settled record.Time) {
	k.settled = max(k.settled, settled)
	if k.nextStop == 0 || k.nextStop > k.settled {
		return
	}
	k.nextStop = 0
	for _, t := range k.followed {
		if t.published.State != incident.Ongoing || t.lastLoss == 0 {
			continue
		}
		if t.stopsAt() > k.settled {
			k.expectStop(t)
		} else if !t.hasOpenDeadline() {
			k.markChanged(t, true)
		}
	}
}

func (t *tracked) stopsAt() record.Time { return max(t.lastLoss+stopsAfter, t.lossArrived) }

func (k *Keeper) expectStop(t *tracked) {
	if at := t.stopsAt(); at > k.settled && (k.nextStop == 0 || at < k.nextStop) {
		k.nextStop = at
	}
}

// Flush emits a revision of each incident that has changed, unless its last one was too recent.
func (k *Keeper) Flush() {
	k.followInventory()
	k.mergeEmptied()
	// The order must not depend on when each one changed, since a snapshot does not keep that.
	slices.SortFunc(k.changed, func(a, b *tracked) int { return cmp.Compare(a.id, b.id) })
	heldBack := k.changed[:0]
	for _, t := range k.changed {
		t.heir, t.loosened = nil, nil
		switch {
		case t.gone || k.out.LastOnly:
			t.changed = false
		case t.mayPublish(k.now):
			t.changed = false
			k.publish(t)
		default:
			heldBack = append(heldBack, t)
		}
	}
	clear(k.changed[len(heldBack):])
	k.changed = heldBack
	k.keepWithinLimit()
}

// Finish is Flush for the end of the input, when no revision may be held back.
func (k *Keeper) Finish() {
	k.Flush()
	for _, t := range k.followed {
		k.publish(t)
	}
	k.changed = nil
}

// Followed lists the incidents that are still followed, at their latest revisions, oldest first.
func (k *Keeper) Followed() []incident.Incident {
	list := make([]incident.Incident, 0, len(k.followed))
	for _, t := range k.followed {
		if t.published.Revision > 0 {
			list = append(list, t.published)
		}
	}
	return list
}

func (t *tracked) severity() alert.Severity {
	worst := alert.Info
	for _, m := range t.members {
		if m.Severity.Rank() > worst.Rank() {
			worst = m.Severity
		}
	}
	return worst
}

func (t *tracked) isFiring() bool {
	return slices.ContainsFunc(t.members, func(m *member) bool { return m.End == 0 })
}

func (t *tracked) hasOpenDeadline() bool {
	return slices.ContainsFunc(t.members, func(m *member) bool { return m.End == 0 && m.Overdue != 0 })
}
