package incidents

import (
	"math"
	"slices"

	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/inventory"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// This file follows what becomes of each loss.

const (
	// keepCreates covers a deletion that waits for its cause, or whose batch is retried.
	keepCreates = 10 * record.Minute
	maxCreates  = 8192
	// ever is for asking whether the log holds a sort of request at all. If it does now, it did at the deletion too.
	ever = record.Time(math.MaxInt64)
)

type create struct {
	Time record.Time
	// Described and Volume are as in record.Write.
	Described    bool
	Volume       record.Mark
	ByController bool
}

// Created takes in a request that made an object.
func (k *Keeper) Created(r *record.Record) {
	if r.Name == "" {
		return
	}
	c := create{Time: r.Time, Described: r.Write.Described, Volume: r.Write.Volume, ByController: r.Actor.Controller != ""}
	key := record.ObjectKey(r.Resource, r.Scope(), r.Name)
	if known, _ := k.creates.Get(key); known.Time < c.Time {
		k.creates.Put(key, c, maxCreates)
	}
	for l := range k.byObject.of(key) {
		if !l.awaitsPod && l.noteCreate(c) && l.in != nil {
			k.markChanged(l.in, false)
		}
	}
}

// lookBack gives a new loss what followed it and arrived first.
func (k *Keeper) lookBack(l *loss) {
	if l.awaitsPod {
		k.inventory.Touch(l.namespace(), l.name, l.time)
	} else if c, ok := k.creates.Get(l.key()); ok {
		l.noteCreate(c)
	}
}

// followInventory takes in what the current entry has shown: replaced pods, and more sorts of request.
func (k *Keeper) followInventory() {
	k.inventory.Replacements(func(r inventory.Replacement) {
		for l := range k.byObject.of(r.Pod) {
			after := l.aftermath()
			if !l.awaitsPod || l.time != r.DeletedAt || after.backAt == r.ReplacedAt {
				continue
			}
			if after.backAt, after.backAs = r.ReplacedAt, incident.Back; r.ReplacedAt == 0 {
				after.backAs = ""
			}
			l.knownAftermath, l.stale = new(after), true
			if l.in != nil {
				k.markChanged(l.in, false)
			}
		}
	})
	if shown := k.inventory.SortsShown(); shown != k.sortsShown {
		k.sortsShown = shown
		for _, t := range k.followed {
			k.markChanged(t, false)
		}
	}
}

// noteCreate takes in that an object of the loss's name was made, and reports whether that changes anything.
func (l *loss) noteCreate(c create) bool {
	fate, after := l.fateAfter(c), l.aftermath()
	// An empty claim may be replaced by one that has the old data. Otherwise the first create counts.
	isBetter := fate == incident.Back && after.backAs != incident.Back || (fate == incident.Back) == (after.backAs == incident.Back) && c.Time < after.backAt
	if c.Time <= l.time || after.backAt != 0 && !isBetter {
		return false
	}
	after.backAt, after.backAs = c.Time, fate
	l.knownAftermath, l.stale = new(after), true
	return true
}

// fateAfter says what a new object under the loss's name amounts to.
func (l *loss) fateAfter(c create) incident.Fate {
	switch l.request.Resource {
	case "persistentvolumeclaims":
		// A claim has its data back only if it asks for its old volume.
		if !c.Described && !c.ByController {
			return incident.Unknown
		}
		if c.Volume == 0 || l.volume != 0 && c.Volume != l.volume {
			return incident.Emptied
		}
	case "persistentvolumes":
		if l.chain != nil {
			return incident.Emptied // Its provisioner has deleted the disk.
		}
	}
	return incident.Back
}

// fateOf says what has become of a loss. Remaining are the resources that still hold its namespace.
func (k *Keeper) fateOf(l *loss, remaining []string) incident.Fate {
	switch after := l.aftermath(); {
	case l.name == "":
		return incident.Unknown
	case after.backAs != "":
		return after.backAs
	case after.held, slices.Contains(remaining, l.request.Resource) && !l.goneAtOnce:
		return incident.Terminating
	case l.returns == withOwner:
		return incident.Managed
	case l.awaitsPod && !k.showsScheduling(), !l.awaitsPod && !k.inventory.ShowsCreates(l.request.Resource, ever):
		return incident.Unknown
	case l.returns == byReplacement:
		return incident.Managed
	}
	return incident.Gone
}

func (k *Keeper) showsScheduling() bool { return k.inventory.Shows(inventory.Scheduling, ever) }
