package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/restore/diff"
)

// WriteID names one request's write to one object.
type WriteID struct {
	Key
	AuditID string
	// Micros is its time, which tells writes apart in a log that has no audit IDs.
	Micros int64
}

func (c *Change) id() WriteID { return WriteID{c.Key, c.AuditID, c.Time.UnixMicro()} }

// Edit is what one write did to its object's fields.
type Edit struct {
	Fields []diff.Field
	// Note says why the fields are unknown, or are not exactly this write's. It holds nothing of a body.
	Note string
	// UndoAt is a time at which the object was as the write found it. It is zero unless that version is known.
	UndoAt time.Time
}

// MaxEdits is the most writes whose edits are worked out for one question.
const MaxEdits = 1000

// Edits finds the versions before and after some writes. It must never credit a write with another's
// fields, so it follows what lies between two bodies too.
type Edits struct {
	// recent has each object's last few changes, in the order in which they took effect.
	recent map[Key][]*step
	// wanted has the latest MaxEdits of the writes that were asked for, and queue has their order.
	wanted map[WriteID]*step
	queue  []WriteID
	// room is how many more bytes of bodies recent may hold.
	room int
}

// step is one change, and what was known of its object before it.
type step struct {
	*Change
	before state
	// found is what was read from the cluster next, for a write that was logged without its body.
	found *Change
}

// state is what is known of an object at one moment.
type state struct {
	whole *Change
	// replicas and generation are those of whole, as later scalings have left them.
	replicas   *int64
	generation int64
	// unseen is set if a write since whole is known to be missing, or to have no body.
	unseen bool
	// time is that of the last change that made the state.
	time time.Time
}

// NewEdits makes an Edits that holds about budget bytes of bodies, beside those of the writes asked for.
func NewEdits(budget int) *Edits {
	return &Edits{recent: map[Key][]*step{}, wanted: map[WriteID]*step{}, room: budget}
}

// Add takes in a change, and keeps it. Changes must come in order of time.
func (e *Edits) Add(c *Change, isWanted bool) {
	if c.Key.Name == "" {
		return
	}
	steps := e.recent[c.Key]
	if slices.ContainsFunc(steps, func(s *step) bool { return s.id() == c.id() && s.Action == c.Action }) || steps == nil && e.room < 0 && !isWanted {
		return
	}
	at := len(steps)
	for at > 0 && c.cameBefore(steps[at-1].Change) {
		at--
	}
	added := &step{Change: c}
	if at == 0 && len(steps) > 0 {
		added.before = steps[0].before
	}
	steps = slices.Insert(steps, at, added)
	for i := max(at, 1); i < len(steps); i++ {
		link(steps, i)
	}
	const mostRecent = 8
	for e.room -= sizeOf(c); len(steps) > mostRecent || len(steps) > 1 && c.Time.Sub(steps[0].Time) > overtaking; {
		e.room += sizeOf(steps[0].Change)
		steps = slices.Delete(steps, 0, 1)
	}
	e.recent[c.Key] = steps
	if isWanted && (c.Action == Written || c.Action == Scaled || c.Action == Created) {
		if e.wanted[c.id()], e.queue = added, append(e.queue, c.id()); len(e.queue) > MaxEdits {
			delete(e.wanted, e.queue[0])
			e.queue = e.queue[1:]
		}
	}
}

// cameBefore reports whether c took effect before a change that ended sooner, as when a controller is quick to answer it.
func (c *Change) cameBefore(other *Change) bool {
	isSighting := other.Action == Read || other.Action == Found
	if isSighting && c.Action == Written && c.ResourceVersion != 0 && c.ResourceVersion == other.ResourceVersion {
		return c.Time.Sub(other.Time) <= overtaking
	}
	return c.Action != Created && c.wasOvertakenBy(other.ResourceVersion, 0, other.Time)
}

// link gives a step the state in which the one before it left the object.
func link(steps []*step, i int) {
	last, next := steps[i-1], steps[i]
	s := last.before
	switch {
	case last.Detail == Whole:
		s = state{whole: last.Change, replicas: last.Replicas, generation: last.Generation}
	case last.Action == Created:
		s = state{}
	case last.Action == Scaled && last.Replicas != nil && last.Key.Is(kube.Scalable):
		s.replicas, s.generation = last.Replicas, s.generation+1
	case last.Action == Written, last.Action == Scaled:
		s.unseen = true
	}
	s.time = last.Time
	if replaced := last.ReplacedAt; !replaced.IsZero() && replaced.Before(next.Time) &&
		!slices.ContainsFunc(steps, func(s *step) bool { return s.Time.Equal(replaced) }) {
		s.unseen, s.replicas = true, nil // The vault has dropped a version for want of room.
	}
	if s.whole != nil && next.UID != "" && s.whole.UID != "" && next.UID != s.whole.UID {
		s = state{}
	}
	if next.before, last.found = s, nil; last.Detail != Whole && next.Detail == Whole && (next.Action == Found || next.Action == Read) {
		last.found = next.Change
	}
}

// Of says what a write that was asked for has changed.
func (e *Edits) Of(id WriteID) Edit {
	s := e.wanted[id]
	switch {
	case s == nil:
		return Edit{Note: "no body of it is kept"}
	case s.Action == Created: // by a server-side apply
		return Edit{Note: "it made the object"}
	case s.Action == Scaled && s.Replicas != nil:
		return s.scaling()
	}
	before, after := s.before, s.after()
	isKnown := func(c *Change) bool { return c != nil && (c.Body != nil || c.whole.packed != nil) }
	isComparable := isKnown(before.whole) && isKnown(after) && before.whole.APIVersion == after.APIVersion
	isShared := isComparable && (before.unseen || before.generation != 0 && after.Generation > before.generation+1)
	if !isComparable || isShared {
		if fields := diff.InPatch(id.Resource, []byte(s.Patch)); len(fields) > 0 {
			return Edit{Fields: fields}
		}
	}
	switch {
	case !isKnown(after):
		return Edit{Note: "no body of it is kept"}
	case !isComparable:
		return Edit{Note: "no earlier version to compare with"}
	}
	edit := Edit{Fields: diff.Between(id.Resource, withReplicas(before.whole.document(), before.replicas), after.document())}
	if isShared {
		edit.Note = "by this write or by others since " + when(before.whole.Time)
	} else {
		edit.UndoAt = s.undoAt()
	}
	return edit
}

func (c *Change) document() document {
	if c.Body != nil {
		return parseDocument(c.Body)
	}
	return parseDocument(c.whole.body())
}

func (s *step) undoAt() time.Time {
	if s.before.whole == nil || !s.before.time.Before(s.Time) {
		return time.Time{}
	}
	return s.before.time.UTC()
}

// after gives the version that the step's write left, or nil.
func (s *step) after() *Change {
	if s.Detail == Whole {
		return s.Change
	}
	return s.found
}

func (s *step) scaling() Edit {
	count := func(n *int64) document { return withReplicas(document{"spec": map[string]any{}}, n) }
	if s.before.replicas == nil || s.before.unseen {
		return Edit{Fields: diff.InPatch(s.Key.Resource, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, *s.Replicas))}
	}
	return Edit{Fields: diff.Between(s.Key.Resource, count(s.before.replicas), count(s.Replicas)), UndoAt: s.undoAt()}
}

// RecallEdits finds the edits of at most MaxEdits writes in an archive. It reads only the bodies that it
// will compare, and holds about budget bytes.
func RecallEdits(ctx context.Context, archive Archive, writes []WriteID, budget int) (*Edits, error) {
	search, heads, err := headsAround(ctx, archive, writes, budget)
	if err != nil {
		return nil, err
	}
	asked := map[WriteID]bool{}
	for _, id := range writes {
		asked[id] = true
	}
	slices.SortStableFunc(heads, CompareChanges)
	edits := NewEdits(budget)
	for _, c := range heads {
		edits.Add(c, asked[c.id()])
	}
	needed := map[WriteID]*Change{}
	for _, s := range edits.wanted {
		if before, after := s.before.whole, s.after(); before != nil && after != nil {
			needed[before.id()], needed[after.id()] = before, after
		} else if after != nil {
			after.Body = []byte("{}") // Of only asks whether there is one.
		}
	}
	if len(needed) == 0 {
		return edits, nil
	}
	search.WithoutBodies, search.Wants = false, func(c *Change) bool { return c.Detail == Whole && needed[c.id()] != nil }
	_, err = archive.Search(ctx, search, func(c *Change) error {
		if needed[c.id()].Body, budget = c.Body, budget-len(c.Body); budget < 0 {
			return ErrTooManyVersions
		}
		return nil
	})
	return edits, err
}

// ErrTooManyVersions means that the versions around some writes do not fit in the memory that was allowed.
var ErrTooManyVersions = errors.New("too many versions to compare; narrow the question")

// headsAround reads, without bodies, the written objects' changes from a little before the first write to
// a little after the last. It also gives the search that finds them.
func headsAround(ctx context.Context, archive Archive, writes []WriteID, budget int) (search Search, heads []*Change, err error) {
	type span struct {
		first, last int64
		// earlier are the latest changes before first, which are at most twice mostEarlier.
		earlier []*Change
	}
	const mostEarlier = 16
	spans, homes, names := map[Key]*span{}, map[string]bool{}, map[string]bool{}
	for _, id := range writes {
		s := cmp.Or(spans[id.Key], &span{first: id.Micros, last: id.Micros})
		s.first, s.last = min(s.first, id.Micros), max(s.last, id.Micros)
		spans[id.Key], homes[id.Home()], names[id.Name] = s, true, true
	}
	search = Search{Homes: slices.Collect(maps.Keys(homes)), Older: true, WithoutBodies: true, Wants: func(c *Change) bool {
		s := spans[c.Key]
		return s != nil && c.Time.UnixMicro() <= s.last+readingLag.Microseconds()
	}}
	if len(names) == 1 {
		search.Name = writes[0].Name
	}
	_, err = archive.Search(ctx, search, func(c *Change) error {
		s := spans[c.Key]
		if c.Time.UnixMicro() >= s.first {
			if heads = append(heads, c); len(heads)*sizeOf(c) > budget {
				return ErrTooManyVersions
			}
		} else if s.earlier = append(s.earlier, c); len(s.earlier) == 2*mostEarlier {
			s.earlier = latestOf(s.earlier, mostEarlier)
		}
		return nil
	})
	for _, s := range spans {
		heads = append(heads, s.earlier...)
	}
	return search, heads, err
}

// latestOf keeps the latest few changes. Of the rest it keeps the last body and the last write without one,
// which a run of scalings can leave far behind.
func latestOf(changes []*Change, most int) []*Change {
	slices.SortStableFunc(changes, CompareChanges)
	var whole, bodiless *Change
	first := len(changes) - most
	for i, c := range changes[:first] {
		if c.LacksBody() {
			bodiless = c
		} else if c.Detail == Whole {
			if whole = c; !c.ReplacedAt.Before(changes[i+1].Time) {
				c.ReplacedAt, c.Generation = time.Time{}, 0 // Or else what is dropped here would pass for missing.
			}
		}
	}
	return slices.DeleteFunc(append([]*Change{whole, bodiless}, changes[first:]...), func(c *Change) bool { return c == nil })
}
