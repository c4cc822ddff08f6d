package vault

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/daemon/internal/store"
)

// The inbox is filed once it has this many bytes or messages, or has waited this long. Every search
// reads all of it, and every round writes to most shelves, so it should be neither large nor small.
const (
	fileAtBytes    = 1 << 20
	fileAtMessages = 1000
	fileAfter      = time.Hour
	// roundSize is how many bytes of entries are filed at once, and so held in memory.
	roundSize = 16 << 20
)

// keeper does the work that one replica does for all: filing, tidying and making room.
type keeper struct {
	*Vault
	unpacker unpacker
	packer   packer
	growth   [shelfCount]growth
	// nextAged is the shelf whose turn it is to be tidied for its age, at agedAt.
	nextAged int
	agedAt   time.Time
	filedAt  time.Time
}

func (v *Vault) newKeeper() *keeper {
	// It starts at another shelf each time, so that a daemon that restarts often still gets to them all.
	now := time.Now()
	return &keeper{Vault: v, unpacker: unpacker{key: v.Key}, nextAged: now.Nanosecond() / 1000 % shelfCount, agedAt: now.Add(ageEvery)}
}

// Keep files the inbox and keeps the vault within its limits, until ctx ends. One replica should run it.
func (v *Vault) Keep(ctx context.Context) {
	k := v.newKeeper()
	for failing := false; ; {
		busy, err := k.step(ctx, false)
		if err != nil && !failing && ctx.Err() == nil {
			v.Log.Warn("cannot put the vault in order; trying again", "error", err)
		}
		if failing = err != nil; busy && !failing {
			continue
		}
		k.packer, k.unpacker = packer{}, unpacker{key: v.Key} // An idle vault holds no memory.
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}

// step does what is due, and reports whether it filed anything. With hurry, any filing is due.
func (k *keeper) step(ctx context.Context, hurry bool) (busy bool, err error) {
	if time.Now().After(k.agedAt) {
		if err := k.age(ctx); err != nil {
			return false, err
		}
	}
	inbox, err := k.inbox.Usage(ctx, true)
	if err != nil {
		return false, err
	}
	others := k.otherKeys(inbox)
	for id := range others {
		// What another key sealed cannot be filed. It waits for that key, unless it is in the way.
		if inbox.Bytes > inbox.Limit/2 || time.Since(inbox.Oldest) > k.Age {
			if err := k.inbox.Trim(ctx, id, inbox.Last); err != nil {
				return false, err
			}
		}
	}
	ours := inbox.BySubject[k.Key.id]
	// The size and the age are also those of what other keys sealed, which no filing lessens.
	isLarge := inbox.Bytes >= fileAtBytes || time.Since(inbox.Oldest) > fileAfter
	isDue := hurry || ours >= fileAtMessages || isLarge && (len(others) == 0 || time.Since(k.filedAt) > 10*time.Second)
	if ours == 0 || !isDue {
		return false, nil
	}
	if err := k.makeRoom(ctx); err != nil {
		return false, err
	}
	if err := k.file(ctx, int(inbox.Limit/4)); err != nil {
		return false, err
	}
	k.filedAt = time.Now()
	return true, k.tidyGrown(ctx)
}

var errEnough = errors.New("enough has been read")

// file moves one round from the inbox to the shelves. The round takes up to about most stored bytes.
func (k *keeper) file(ctx context.Context, most int) error {
	var byShelf [shelfCount][]*entry
	var through uint64
	var round []byte // holds the latest bodies
	size := 0
	err := k.inbox.Scan(ctx, k.Key.id, func(parcel store.Parcel) error {
		if size >= roundSize-2*blockSize || most <= 0 {
			return errEnough
		}
		through, most = parcel.Seq, most-len(parcel.Data)
		return k.passOverDamage(parcel, k.unpacker.each(parcel.Data, func(e *entry) error {
			body, err := k.unpacker.body(e)
			if err != nil {
				return err
			}
			const perEntry = 400 // bytes of memory beside the body
			if len(round)+len(body) > cap(round) {
				round = make([]byte, 0, max(len(body), blockSize))
			}
			round, size = append(round, body...), size+len(body)+perEntry
			held := *e
			held.Body = round[len(round)-len(body):]
			for shelf, end := shelvesOf(e); shelf < end; shelf++ {
				byShelf[shelf] = append(byShelf[shelf], &held)
			}
			return nil
		}))
	})
	if err != nil && !errors.Is(err, errEnough) || through == 0 {
		return err
	}
	var parcels []store.Parcel
	for shelf, entries := range byShelf {
		for _, parcel := range k.pack(k.shelfSubject(shelf), entries) {
			parcels = append(parcels, parcel)
			k.growth[shelf].added += len(parcel.Data)
			k.growth[shelf].parcels++
		}
	}
	if err := k.shelves.Append(ctx, parcels...); err != nil {
		return err
	}
	return k.inbox.Trim(ctx, k.Key.id, through)
}

// pack makes parcels of entries. It puts an object's versions side by side, where they compress best.
func (k *keeper) pack(subject string, entries []*entry) (parcels []store.Parcel) {
	slices.SortStableFunc(entries, func(a, b *entry) int {
		if a.Key.Resource.Name != b.Key.Resource.Name {
			return strings.Compare(a.Key.Resource.Name, b.Key.Resource.Name)
		}
		return cmp.Or(strings.Compare(a.Key.Namespace, b.Key.Namespace), strings.Compare(a.Key.Name, b.Key.Name))
	})
	for i, e := range entries {
		if k.packer.add(e); k.packer.isFull() || i == len(entries)-1 {
			parcels = append(parcels, store.Parcel{Subject: subject, Data: k.packer.seal(k.Key, tight)})
		}
	}
	return parcels
}
