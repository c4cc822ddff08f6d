package outbox

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
)

const (
	maxEntries = 10_000
	// All entries are read at once, so together they stay below what a NATS client buffers.
	maxBytes = 48 << 20
	maxAge   = 90 * 24 * time.Hour

	// An entry keeps this many alerts, and the evidence of the first maxWholeAlerts.
	maxAlerts      = 200
	maxWholeAlerts = 12
	// An entry that is larger than softEntryBytes loses alerts. One that is still larger than
	// hardEntryBytes would not fit in a NATS message.
	softEntryBytes = 512 << 10
	hardEntryBytes = 950 << 10
)

// worth is what it would cost to forget an entry.
type worth int

const (
	finished worth = iota // Or no destination wants it.
	unresolved
	ongoing
	untold // The incident's severity is added to this.
)

func (o *Outbox) worth(e *entry) worth {
	w := finished
	if o.settings.TellsOf == Alerts && !e.summary && !isOver(e.incident.State) && e.incident.MergedInto == "" {
		return unresolved // Without it, its alerts would end.
	}
	for _, p := range e.progress {
		status := o.status(e, p)
		switch {
		case e.owesNews(p):
			return untold + worth(e.incident.Severity.Rank())
		case status.State == incident.Ongoing && !status.Merged:
			w = ongoing
		case p.reason(status) != upToDate, p.told.News > 0 && !status.Over && (!e.summary || o.settings.TellsOf == Alerts):
			w = max(w, unresolved)
		}
	}
	return w
}

// sweep forgets the entries that are too old.
func (o *Outbox) sweep(ctx context.Context, now time.Time) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	// A merged entry needs its successor to know that it is over.
	needed := map[*entry]bool{}
	for _, e := range o.entries {
		if next := o.successor(e); next != nil {
			needed[next] = true
		}
		if own := o.unrecoveredIncidentOf(e); own != nil {
			needed[own] = true
		}
	}
	for _, e := range o.entries {
		age := now.Sub(e.changed)
		mayGoOn := e.incident.State == incident.Ongoing && e.incident.MergedInto == ""
		if age > maxAge || age > o.settings.Keep && o.worth(e) == finished && !mayGoOn && !needed[e] {
			if err := o.forget(ctx, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// evict forgets the entries that are worth least, if there are too many. It makes a little room, so
// that it need not sort them again for each new one.
func (o *Outbox) evict(ctx context.Context) error {
	over := func(percent int) bool {
		return len(o.entries) > maxEntries/100*percent || o.table.Bytes() > o.maxBytes/100*percent
	}
	if !over(100) {
		return nil
	}
	worths := map[*entry]worth{}
	for _, e := range o.entries {
		worths[e] = o.worth(e)
	}
	leastFirst := slices.SortedFunc(maps.Keys(worths), func(a, b *entry) int {
		return cmp.Or(cmp.Compare(worths[a], worths[b]), a.changed.Compare(b.changed))
	})
	for _, e := range leastFirst {
		if !over(99) {
			break
		}
		if err := o.forget(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

func (o *Outbox) forget(ctx context.Context, e *entry) error {
	if o.worth(e) >= ongoing {
		o.env.Metrics.Count(o.settings.Name, delivery.Dropped, 1)
		o.env.Log.Error("gave up an incident, to stay within the limits on stored state", "incident", e.incident.ID)
	}
	delete(o.entries, e.key)
	for name := range e.progress {
		delete(o.destinations[name].watched, e.key)
	}
	return o.table.Delete(ctx, e.key)
}

// trimAlerts keeps the first few of an entry's alerts, and strips the evidence from the lighter ones.
func (e *entry) trimAlerts(keep int) {
	if len(e.alerts) <= min(keep, maxWholeAlerts) {
		return
	}
	kept := make([]*alert.Alert, min(keep, len(e.alerts)))
	for i := range kept {
		a := *e.alerts[i]
		if i >= maxWholeAlerts {
			a.Objects, a.AuditIDs, a.Details, a.NextSteps = nil, nil, nil, nil
		}
		kept[i] = &a
	}
	e.alerts = kept
}
