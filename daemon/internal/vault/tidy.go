package vault

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/restore"
)

const (
	// A shelf is tidied when as much has been added as it kept the last time, so the work stays in
	// step with what comes in. A small shelf waits for tidyAtBytes, or for many small parcels.
	tidyAtBytes   = 256 << 10
	tidyAtParcels = 64
	// ageEvery is the time between two shelves' turns to lose what is too old. All have one in a day.
	ageEvery = 5 * time.Minute
)

// growth is how a shelf has grown since it was tidied.
type growth struct{ kept, added, parcels int }

// mostParcels is how many parcels a shelf of some size may be spread over.
func mostParcels(size int) int { return tidyAtParcels + size>>12 }

func (k *keeper) tidyGrown(ctx context.Context) error {
	// A few at a time, since all shelves tend to fill at once, and the inbox must not wait for them all.
	const most = 16
	tidied := 0
	for shelf := 0; shelf < shelfCount && tidied < most; shelf++ {
		if g := k.growth[shelf]; g.added < max(g.kept, tidyAtBytes) && g.parcels < mostParcels(g.kept) {
			continue
		}
		tidied++
		if err := k.tidy(ctx, shelf, thrift{}); err != nil {
			return err
		}
	}
	return nil
}

// thrift says what a tidying gives up for want of room, beyond what is too old.
type thrift struct {
	// older drops the versions that would have moved to the older ones.
	older bool
	// deletedBefore drops the objects that were deleted before then, unless an open incident lost them.
	deletedBefore time.Time
	// heardBefore drops any object that was last heard of before then.
	heardBefore time.Time
}

// The values of the label that says what was dropped.
const ofDeleted, ofLive = "deleted", "live"

// place is where tidying puts an entry.
type place byte

const (
	nowhere place = iota
	onShelf
	withOlder
)

// tidy rewrites a shelf with only what restoring needs. It decides by the heads, and then opens one
// block at a time, so it holds little more than the shelf's stored size.
func (k *keeper) tidy(ctx context.Context, shelf int, t thrift) error {
	subject := k.shelfSubject(shelf)
	var parcels []store.Parcel
	var heads [][]*entry // by parcel
	isSound := true
	err := k.shelves.Scan(ctx, subject, func(parcel store.Parcel) error {
		var found []*entry
		err := k.unpacker.each(parcel.Data, func(e *entry) error {
			found = append(found, new(*e))
			return nil
		})
		isSound = isSound && err == nil
		parcels, heads = append(parcels, parcel), append(heads, found)
		return k.passOverDamage(parcel, err)
	})
	if err != nil || len(parcels) == 0 {
		return err
	}
	all := slices.Concat(heads...)
	places, err := k.decide(ctx, all, t)
	if err != nil {
		return err
	}
	size := 0
	for _, parcel := range parcels {
		size += len(parcel.Data)
	}
	if isSound && len(parcels) < mostParcels(size)/2 && !slices.ContainsFunc(all, func(e *entry) bool { return places[e] != onShelf }) {
		k.growth[shelf] = growth{kept: size, parcels: len(parcels)}
		return nil
	}
	kept, older := bin{subject: subject}, bin{subject: k.olderSubject(shelf)}
	for i, parcel := range parcels {
		n := 0
		err := k.unpacker.each(parcel.Data, func(e *entry) error {
			head := heads[i][n]
			if n++; places[head] == nowhere {
				return nil
			}
			body, err := k.unpacker.body(e)
			if err != nil {
				return err
			}
			moved := *head
			moved.Body = bytes.Clone(body)
			if places[head] == onShelf {
				kept.add(k, &moved)
			} else {
				older.add(k, &moved)
			}
			return nil
		})
		if err := k.passOverDamage(parcel, err); err != nil {
			return err
		}
	}
	kept.flush(k)
	older.flush(k)
	if err := k.replace(ctx, subject, parcels[len(parcels)-1].Seq, kept.parcels, older.parcels); err != nil {
		return err
	}
	k.growth[shelf] = growth{kept: kept.stored}
	return nil
}

// replace stores a shelf's new parcels in place of those up to through.
func (k *keeper) replace(ctx context.Context, subject string, through uint64, kept, older []store.Parcel) error {
	err := k.shelves.Append(ctx, slices.Concat(kept, older)...)
	if err != nil && !errors.Is(err, store.ErrFull) {
		return err
	}
	if trimErr := k.shelves.Trim(ctx, subject, through); err == nil || trimErr != nil {
		return trimErr
	}
	// With no room for both, as after the limit was lowered, the old parcels had to go first.
	return k.shelves.Append(context.WithoutCancel(ctx), kept...)
}

// bin gathers entries, and packs them a few blocks at a time.
type bin struct {
	subject string
	entries []*entry
	held    int
	parcels []store.Parcel
	stored  int
}

func (b *bin) add(k *keeper, e *entry) {
	b.entries, b.held = append(b.entries, e), b.held+len(e.Body)
	if b.held >= 4*blockSize {
		b.flush(k)
	}
}

func (b *bin) flush(k *keeper) {
	for _, parcel := range k.pack(b.subject, b.entries) {
		b.parcels, b.stored = append(b.parcels, parcel), b.stored+len(parcel.Data)
	}
	b.entries, b.held = nil, 0
}

// decide gives each entry of a shelf its place.
func (k *keeper) decide(ctx context.Context, entries []*entry, t thrift) (map[*entry]place, error) {
	losses, err := k.OpenLosses(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(entries, func(a, b *entry) int { return restore.CompareChanges(&a.Change, &b.Change) })
	byCluster := map[string][]*entry{}
	for _, e := range entries {
		byCluster[e.cluster] = append(byCluster[e.cluster], e)
	}
	tooOld := time.Now().Add(-k.Age)
	places := make(map[*entry]place, len(entries))
	for _, entries := range byCluster {
		changes := make([]*restore.Change, len(entries))
		for i, e := range entries {
			changes[i] = &e.Change
		}
		for i, worth := range restore.Sift(changes) {
			e := entries[i]
			mayGo := !worth.DeletedAt.IsZero() && !slices.ContainsFunc(losses, func(l Loss) bool { return l.covers(e, worth.DeletedAt) })
			switch {
			case worth.Use == restore.Superseded && !t.older:
				places[e] = withOlder
			case worth.Use != restore.Needed, mayGo && worth.DeletedAt.Before(tooOld):
			case mayGo && worth.DeletedAt.Before(t.deletedBefore):
				k.dropped.WithLabelValues(ofDeleted).Inc()
			case worth.LastHeard.Before(t.heardBefore):
				k.dropped.WithLabelValues(ofLive).Inc()
			default:
				places[e] = onShelf
			}
		}
	}
	return places, nil
}

func (l Loss) covers(e *entry, deletedAt time.Time) bool {
	home := e.Key.Home()
	return l.Cluster == e.cluster && !deletedAt.Before(l.Since) && !deletedAt.After(l.Until) &&
		(home == "" || len(l.Namespaces) == 0 || slices.Contains(l.Namespaces, home))
}
