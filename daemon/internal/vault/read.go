package vault

import (
	"context"
	"errors"
	"fmt"

	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/restore"
)

// Of gives one cluster's part of the vault.
func (v *Vault) Of(cluster string) restore.Archive { return archive{v, cluster} }

type archive struct {
	*Vault
	cluster string
}

// Search implements restore.Archive.
func (a archive) Search(ctx context.Context, s restore.Search, visit func(*restore.Change) error) (gaps []string, err error) {
	u := unpacker{key: a.Key}
	take := func(e *entry) (err error) {
		if e.cluster != a.cluster || !s.Wants(&e.Change) {
			return nil
		}
		if !s.WithoutBodies {
			if e.Body, err = u.body(e); err != nil {
				return err
			}
		}
		return visit(e.Clone())
	}
	damaged := 0
	read := func(stream *store.Parcels, subject string) error {
		return stream.Scan(ctx, subject, func(parcel store.Parcel) error {
			err := u.each(parcel.Data, take)
			if errors.Is(err, errDamaged) {
				damaged++
			}
			return a.passOverDamage(parcel, err)
		})
	}
	if err := read(a.inbox, a.Key.id); err != nil {
		return nil, err
	}
	shelves, err := a.shelves.Usage(ctx, true)
	if err != nil {
		return nil, err
	}
	for shelf, wanted := range a.shelvesFor(s) {
		// Tidying may have made older versions since they were counted, but only from what was on the shelf.
		if !wanted || shelves.BySubject[a.shelfSubject(shelf)]+shelves.BySubject[a.olderSubject(shelf)] == 0 {
			continue
		}
		err := read(a.shelves, a.shelfSubject(shelf))
		if err == nil && s.Older {
			err = read(a.shelves, a.olderSubject(shelf))
		}
		if err != nil {
			return nil, err
		}
	}
	if damaged > 0 {
		gaps = append(gaps, fmt.Sprintf("the vault has damage in %s, so an object may be missing, or older than it should be", text.Count(damaged, "places")))
	}
	if problem := a.Status().Problem; problem != "" {
		gaps = append(gaps, problem)
	}
	return gaps, nil
}

func (a archive) shelvesFor(s restore.Search) (wanted [shelfCount]bool) {
	// What is in no namespace is read whole, since it has the definitions.
	inRow := func(first int, whole bool) {
		for place := range shelvesInRow {
			wanted[first+place] = wanted[first+place] || whole || s.Name == "" || place == placeInRow(s.Name)
		}
	}
	for _, namespace := range s.Homes {
		inRow(rowOf(a.cluster, namespace), namespace == "")
	}
	for row := 0; s.Homes == nil && row < rows; row++ {
		inRow(row*shelvesInRow, row*shelvesInRow == rowOf(a.cluster, ""))
	}
	return wanted
}

// passOverDamage takes the result of reading a parcel. It reports damage, once, and returns any other error.
func (v *Vault) passOverDamage(parcel store.Parcel, err error) error {
	if !errors.Is(err, errDamaged) {
		return err
	}
	if _, known := v.reported.LoadOrStore(fmt.Sprint(parcel.Subject, " ", parcel.Seq), true); !known {
		v.Damage.Report("", "passing over a part of the vault that cannot be read", "subject", parcel.Subject, "sequence", parcel.Seq)
	}
	return nil
}
