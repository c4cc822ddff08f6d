package restore

import (
	"context"
	"errors"
	"hash/maphash"
	"slices"

	"github.com/kubewitness/kubewitness/kube"
)

// Archive holds one cluster's changes. The daemon's vault is one.
type Archive interface {
	// Search visits the changes that s asks for, in no order, and some perhaps twice. The visitor may keep
	// them. gaps say, for people, why some may be missing.
	Search(ctx context.Context, s Search, visit func(*Change) error) (gaps []string, err error)
}

// Search says which changes are wanted. With a Name and Older it gives all the versions of one object.
type Search struct {
	// Homes and Name only narrow the search: other changes may be offered to Wants too. Homes are
	// values of Key.Home, or nil for all. Name is an object's name, or empty for all.
	Homes []string
	Name  string
	// Older also reads the changes that Sift has found superseded.
	Older         bool
	WithoutBodies bool
	// Wants is shown each change without its body, and must keep nothing of it.
	Wants func(*Change) bool
}

// ErrTooMuch means that a scope's objects do not fit in the memory that was allowed.
var ErrTooMuch = errors.New("that is too much to restore at once; choose a part of it by its namespace or its resource")

// Recall makes a plan from an archive. It holds at most about budget bytes of changes in memory.
func Recall(ctx context.Context, archive Archive, scope *Scope, budget int) (*Plan, error) {
	r := recall{ctx: ctx, archive: archive, scope: scope, budget: budget}
	search := Search{Homes: scope.homes()}
	if search.Homes != nil {
		search.Homes = append(search.Homes, "")
	}
	var err error
	if scope.At.IsZero() {
		search.Wants, err = r.findLosses(search.Homes)
	} else {
		search.Name, search.Wants = scope.Name, func(c *Change) bool {
			return scope.selects(c.Key) || c.Key.Resource == kube.Namespaces && scope.hasNamespace(c.Key.Name) ||
				c.Key.Resource == kube.Definitions && c.IsDeletion()
		}
	}
	if err == nil {
		err = r.gather(search)
	}
	if err != nil {
		return nil, err
	}

	slices.SortStableFunc(r.changes, CompareChanges)
	cluster := NewCluster(scope)
	cluster.source = theVault
	for i, repeat := range repeatsIn(r.changes) {
		if !repeat {
			cluster.Add(r.changes[i])
		}
		r.changes[i] = nil
	}
	cluster.addUnseenLosses()
	plan := cluster.Plan()
	slices.Sort(r.gaps)
	plan.Gaps = slices.Compact(r.gaps)
	return plan, nil
}

// addUnseenLosses adds the deletions that the incident knows of and the archive has missed, so that
// no loss is passed over in silence.
func (c *Cluster) addUnseenLosses() {
	for _, lost := range c.scope.stillGone {
		key := keyOf(lost.Ref)
		if !c.scope.At.IsZero() || !c.scope.selects(key) || c.find(key) == nil && key.Is(kube.Managed|kube.Mirror|kube.SystemMade) {
			continue
		}
		if o := c.follow(key); o.deletion == nil && o.former == nil && (o.last == nil || o.last.time.Before(lost.DeletedAt)) {
			o.markDeleted(&deletion{time: lost.DeletedAt, user: lost.DeletedBy})
			c.markContents(o)
		}
	}
}

// recall is one call of Recall.
type recall struct {
	ctx     context.Context
	archive Archive
	scope   *Scope
	budget  int

	changes []*Change
	// size is that of changes, and sifted is what it was when they were last sifted.
	size, sifted int
	gaps         []string
}

// findLosses reads no body. It returns the test for the changes that the plan needs, which spares it the
// bodies of the many objects to which nothing has happened.
func (r *recall) findLosses(homes []string) (needs func(*Change) bool, err error) {
	// These go by hashes, to stay small. A clash costs one body too many.
	seed, scope := maphash.MakeSeed(), r.scope
	struck, counts := map[uint64]bool{}, map[uint64]int64{}
	isStruck := func(k Key) bool { return struck[maphash.Comparable(seed, k)] }
	for _, lost := range scope.stillGone {
		struck[maphash.Comparable(seed, keyOf(lost.Ref))] = true
	}
	_, err = r.archive.Search(r.ctx, Search{Homes: homes, WithoutBodies: true, Wants: func(c *Change) bool {
		if !c.IsDeletion() && c.Replicas == nil || !scope.mayFollow(c.Key) {
			return false
		}
		key := maphash.Comparable(seed, c.Key)
		if c.Replicas != nil {
			other, known := counts[key]
			if counts[key] = *c.Replicas; known && other != *c.Replicas || c.Running > *c.Replicas {
				struck[key] = true
			}
		}
		if c.IsDeletion() && (c.Key.Namespace == "" || !c.Time.Before(scope.Since)) {
			struck[key] = true
		}
		return false
	}}, nil)
	return func(c *Change) bool {
		k := c.Key
		if !scope.mayFollow(k) {
			return false
		}
		_, isRecord := helmRecordOf(k)
		return k.Name == "" || k.Resource == kube.Claims || k.Resource == kube.Volumes || k.Resource == kube.Namespaces || isRecord ||
			isStruck(k) || isStruck(namespaceKey(k.Namespace)) || isStruck(Key{Resource: k.Resource, Namespace: k.Namespace}) ||
			kube.Custom(k.Group) && isStruck(definitionKey(k.Resource)) || k.Resource == kube.Services && isStruck(Key{kube.Endpoints, k.Namespace, k.Name})
	}, err
}

func (r *recall) gather(s Search) error {
	at, wants := r.scope.At, s.Wants
	searches := []Search{s}
	if !at.IsZero() {
		// What came later mostly just says whether an object is still the same one.
		s.Older, s.Wants = true, func(c *Change) bool { return !c.Time.After(at) && wants(c) }
		isLater := func(withBody bool) func(*Change) bool {
			return func(c *Change) bool { return c.Time.After(at) && c.tellsOfThePast(at) == withBody && wants(c) }
		}
		searches = []Search{
			s, {Homes: s.Homes, Name: s.Name, WithoutBodies: true, Wants: isLater(false)}, {Homes: s.Homes, Name: s.Name, Older: true, Wants: isLater(true)},
		}
	}
	for _, s := range searches {
		gaps, err := r.archive.Search(r.ctx, s, r.add)
		if err != nil {
			return err
		}
		r.gaps = append(r.gaps, gaps...)
	}
	return nil
}

func sizeOf(c *Change) int {
	const overhead = 1300 // the change, and what a Cluster makes of it
	return len(c.Body) + len(c.whole.packed) + overhead
}

func (r *recall) add(c *Change) error {
	r.scope.pack(c)
	r.changes, r.size = append(r.changes, c), r.size+sizeOf(c)
	if r.size < max(2*r.sifted, r.budget/8) && r.size < r.budget+r.budget/4 {
		return nil
	}
	// One busy object can have any number of versions.
	slices.SortStableFunc(r.changes, CompareChanges)
	past := len(r.changes)
	if at := r.scope.At; !at.IsZero() {
		for past > 0 && r.changes[past-1].Time.After(at) {
			past--
		}
	}
	worth, kept := Sift(r.changes[:past]), r.changes[:0]
	r.size = 0
	for i, c := range r.changes {
		if i >= past || worth[i].Use == Needed {
			kept, r.size = append(kept, c), r.size+sizeOf(c)
		}
	}
	clear(r.changes[len(kept):])
	if r.changes, r.sifted = kept, r.size; r.size > r.budget {
		return ErrTooMuch
	}
	return nil
}
