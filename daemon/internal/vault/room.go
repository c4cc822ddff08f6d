package vault

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/daemon/internal/store"
)

// The shelves give things up when they are this full, in percent, until they are no fuller than the
// second mark. The rest is room for filing and tidying, which write before they remove.
const crowded, roomy = 80, 70

// makeRoom gives up as little as it must, in this order: what another key sealed, older versions,
// deleted objects from the longest gone, and only then live objects and what open incidents lost.
func (k *keeper) makeRoom(ctx context.Context) error {
	if excess, err := k.over(ctx, crowded); err != nil || excess <= 0 {
		return err
	}
	u, err := k.shelves.Usage(ctx, true)
	for id := range k.otherKeys(u) {
		err = errors.Join(err, k.shelves.Trim(ctx, id+".>", u.Last))
	}
	if err != nil {
		return err
	}
	excess, err := k.over(ctx, roomy)
	if err == nil {
		err = k.dropOlder(ctx, func(parcel store.Parcel) bool {
			goes := excess > 0
			excess -= int64(len(parcel.Data))
			return goes
		})
	}
	if err != nil {
		return err
	}

	const day = 24 * time.Hour
	now := time.Now()
	for _, age := range []time.Duration{k.Age, 7 * day, day, time.Hour, 0} {
		if enough, err := k.tidyUntilRoomy(ctx, u, thrift{older: true, deletedBefore: now.Add(-age)}); enough || err != nil {
			return err
		}
	}
	k.Log.Warn("the vault is too small for the last version of every object, and drops the oldest; raise storage.vaultSize")
	times, err := k.timesOnShelves(ctx)
	for eighths := 2; err == nil && len(times) > 0 && eighths < 8; eighths++ {
		var enough bool
		if enough, err = k.tidyUntilRoomy(ctx, u, thrift{true, now, time.UnixMicro(times[len(times)*eighths/8] + 1)}); enough {
			break
		}
	}
	return err
}

// over gives the bytes by which the shelves are fuller than a mark.
func (k *keeper) over(ctx context.Context, mark uint64) (int64, error) {
	u, err := k.shelves.Usage(ctx, false)
	return int64(u.Bytes) - int64(u.Limit/100*mark), err
}

// tidyUntilRoomy tidies the shelves that u shows to be in use, one by one. It reports whether there is
// then enough room to be worth no dearer step.
func (k *keeper) tidyUntilRoomy(ctx context.Context, u store.Usage, t thrift) (enough bool, err error) {
	for shelf := range shelfCount {
		if u.BySubject[k.shelfSubject(shelf)] == 0 {
			continue
		}
		if excess, err := k.over(ctx, roomy); err != nil || excess <= 0 {
			return err == nil, err
		}
		if err := k.tidy(ctx, shelf, t); err != nil {
			return false, err
		}
	}
	excess, err := k.over(ctx, (crowded+roomy)/2)
	return err == nil && excess <= 0, err
}

// timesOnShelves gives the times of all entries on the shelves, in order.
func (k *keeper) timesOnShelves(ctx context.Context) (times []int64, err error) {
	err = k.shelves.Scan(ctx, k.Key.id+".shelf.*", func(parcel store.Parcel) error {
		return k.passOverDamage(parcel, k.unpacker.each(parcel.Data, func(e *entry) error {
			times = append(times, e.Time.UnixMicro())
			return nil
		}))
	})
	slices.Sort(times)
	return times, err
}

// dropOlder removes older versions, from the oldest, for as long as goes says so.
func (k *keeper) dropOlder(ctx context.Context, goes func(store.Parcel) bool) error {
	subject := k.Key.id + ".older.*"
	var through uint64
	err := k.shelves.Scan(ctx, subject, func(parcel store.Parcel) error {
		if !goes(parcel) {
			return errEnough
		}
		through = parcel.Seq
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	if through == 0 {
		return nil
	}
	return k.shelves.Trim(ctx, subject, through)
}

// age removes the older versions that are too old, and gives the next shelf its turn.
func (k *keeper) age(ctx context.Context) error {
	k.agedAt, k.nextAged = time.Now().Add(ageEvery), (k.nextAged+1)%shelfCount
	tooOld := time.Now().Add(-k.Age)
	err := k.dropOlder(ctx, func(parcel store.Parcel) bool { return parcel.Stored.Before(tooOld) })
	return errors.Join(err, k.tidy(ctx, k.nextAged, thrift{}))
}
