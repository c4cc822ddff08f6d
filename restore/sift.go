package restore

import (
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/kube"
)

// Use says what a change is still good for.
type Use int

// The uses.
const (
	// Useless changes repeat others.
	Useless Use = iota
	// Superseded changes matter only to a question about the past.
	Superseded
	// Needed changes give, by themselves, the same plan as all changes do.
	Needed
)

// Worth is what Sift makes of one change.
type Worth struct {
	Use Use
	// DeletedAt is when the change's object was deleted, or zero if it lives. LastHeard is the time of its last change.
	DeletedAt, LastHeard time.Time
}

// Sift judges one cluster's changes, which are in order of time, and sets their ReplacedAt. It reads no
// body. With each object's changes must come those of its namespace, and the sweeps there.
func Sift(changes []*Change) []Worth {
	s := sifter{changes: changes, worth: make([]Worth, len(changes)), lives: map[Key][]*life{}, ends: map[Key][]time.Time{}}
	repeats := repeatsIn(changes)
	for i, c := range changes {
		switch {
		case repeats[i]:
		case c.Key.Name == "":
			s.sweeps = append(s.sweeps, i)
			if c.Action == Swept && c.LabelSelector+c.FieldSelector == "" {
				s.ends[c.Key] = append(s.ends[c.Key], c.Time)
			}
		default:
			s.addToLife(i)
		}
	}
	for key, lives := range s.lives {
		for _, l := range lives {
			if key.Resource == kube.Namespaces && !l.deletedAt.IsZero() {
				s.ends[key] = append(s.ends[key], l.deletedAt)
			}
		}
	}
	oldestAlive := map[Key]time.Time{} // by resource and namespace
	for key, lives := range s.lives {
		for n, l := range lives {
			s.judge(key, l, lives[n+1:])
			group, born := Key{Resource: key.Resource, Namespace: key.Namespace}, changes[l.members[0]].Time
			if oldest, known := oldestAlive[group]; l.deletedAt.IsZero() && (!known || born.Before(oldest)) {
				oldestAlive[group] = born
			}
		}
	}
	s.judgeSweeps(oldestAlive)
	return s.worth
}

// repeatsIn marks the changes that an earlier one repeats, as happens when a batch is sent again.
func repeatsIn(changes []*Change) []bool {
	repeats := make([]bool, len(changes))
	for i, c := range changes {
		for j := i - 1; j >= 0 && !repeats[i] && CompareChanges(changes[j], c) == 0; j-- {
			repeats[i] = changes[j].AuditID == c.AuditID && changes[j].Action == c.Action && changes[j].Detail == c.Detail
		}
	}
	return repeats
}

type sifter struct {
	changes []*Change
	worth   []Worth
	lives   map[Key][]*life
	sweeps  []int
	// ends has the times at which a namespace, or all of a resource in one, was deleted.
	ends map[Key][]time.Time
}

// life is one object, from when it was made until another took its name.
type life struct {
	members   []int // in changes
	uid       string
	deletedAt time.Time
}

func (s *sifter) addToLife(i int) {
	c, lives := s.changes[i], s.lives[s.changes[i].Key]
	var l *life
	switch n := len(lives); {
	case n > 1 && c.UID != "" && c.UID == lives[n-2].uid:
		l = lives[n-2]
	case n == 0 || c.startsAnother(lives[n-1].uid, lives[n-1].deletedAt):
		l = &life{}
		s.lives[c.Key] = append(lives, l)
	default:
		l = lives[n-1]
	}
	l.members = append(l.members, i)
	if c.UID != "" {
		l.uid = c.UID
	}
	if c.IsDeletion() && l.deletedAt.IsZero() {
		l.deletedAt = c.Time
	}
}

// judge gives the worth of one life's changes. later are the lives that had its name afterwards.
func (s *sifter) judge(key Key, l *life, later []*life) {
	changes := make([]*Change, len(l.members))
	for n, i := range l.members {
		changes[n] = s.changes[i]
	}
	lastHeard := changes[len(changes)-1].Time
	hasBody := slices.ContainsFunc(changes, func(c *Change) bool { return c.Detail == Whole })
	if l.deletedAt.IsZero() {
		l.deletedAt = s.endOf(key, changes)
	}
	switch {
	case !l.deletedAt.IsZero():
	case len(later) > 0:
		l.deletedAt = s.changes[later[0].members[0]].Time
	case key.Is(kube.Managed) && !hasBody:
		l.deletedAt = lastHeard // Most likely a controller made it, and then its end is not kept.
	}
	worth := Worth{DeletedAt: l.deletedAt, LastHeard: lastHeard}
	if key.Resource == kube.Definitions && len(later) < 2 {
		worth.DeletedAt = time.Time{} // Nothing else tells that its objects have gone.
	}
	needed := make([]bool, len(changes))
	if len(later) < 2 || key.Resource == kube.Namespaces {
		markNeeded(changes, needed)
	}
	var current *Change // the last that said something new
	for n, c := range changes {
		isNews := current == nil || c.Action != Read && c.Action != Found || c.Detail == Whole && !c.repeatsSpecOf(current)
		switch {
		case needed[n]:
			worth.Use = Needed
		case isNews:
			worth.Use = Superseded
		default:
			worth.Use = Useless
		}
		s.worth[l.members[n]] = worth
		if isNews {
			if current != nil && (current.ReplacedAt.IsZero() || c.Time.Before(current.ReplacedAt)) {
				current.ReplacedAt = c.Time
			}
			current = c
		}
	}
}

// repeatsSpecOf reports whether at most the status has changed since an earlier change.
func (c *Change) repeatsSpecOf(earlier *Change) bool {
	return earlier.Detail == Whole && (c.ResourceVersion != 0 && c.ResourceVersion == earlier.ResourceVersion ||
		c.Action == Read && c.Generation != 0 && c.Generation == earlier.Generation)
}

// endOf returns when an object went with its namespace or with all of its resource, or zero.
func (s *sifter) endOf(key Key, changes []*Change) (end time.Time) {
	alive := changes[0].Time
	for _, c := range changes {
		if c.Action != Read {
			alive = c.Time
		}
	}
	for _, container := range []Key{namespaceKey(key.Namespace), {Resource: key.Resource, Namespace: key.Namespace}} {
		times := s.ends[container]
		if i, _ := slices.BinarySearchFunc(times, alive, time.Time.Compare); i < len(times) && (end.IsZero() || times[i].Before(end)) {
			end = times[i]
		}
	}
	return end
}

// markNeeded marks the changes of one life on which the fields of an object depend.
func markNeeded(changes []*Change, needed []bool) {
	needed[0], needed[len(changes)-1] = true, true
	if i := slices.IndexFunc(changes, (*Change).IsDeletion); i >= 0 {
		needed[i] = true
	}
	for _, fits := range []func(*Change) bool{
		func(c *Change) bool { return c.Detail != NoBody },
		func(c *Change) bool { return c.Detail == Whole },
		func(c *Change) bool { return c.Detail == Whole && (!c.Terminating || c.Action == Deleted) },
		func(c *Change) bool { return c.LacksBody() },
	} {
		// Of those that end close together, the one with the highest version is the latest.
		latest := -1
		for i, c := range changes {
			if fits(c) && (latest < 0 || !c.wasOvertakenBy(changes[latest].ResourceVersion, changes[latest].Generation, changes[latest].Time)) {
				latest = i
			}
		}
		if latest >= 0 {
			needed[latest] = true
		}
	}
	// A scale-down depends on each step since the count last rose, and on the count before that.
	const mostSteps = 32
	after, steps, rose := -1, 0, false
	for i, c := range slices.Backward(changes) {
		if c.Replicas == nil {
			continue
		}
		if after >= 0 && *c.Replicas != *changes[after].Replicas {
			needed[after], steps, rose = true, steps+1, *c.Replicas < *changes[after].Replicas
		}
		if after = i; rose || steps == mostSteps {
			break
		}
	}
	if after >= 0 {
		needed[after] = true
	}
}

// judgeSweeps judges the deletecollections that name no objects. Which objects a selector took cannot be
// told without their bodies, so the last such sweep stays for as long as any object from before it.
func (s *sifter) judgeSweeps(oldestAlive map[Key]time.Time) {
	type aim struct {
		Key
		labels, fields string
	}
	later := map[aim]bool{}
	for _, i := range slices.Backward(s.sweeps) {
		c := s.changes[i]
		s.worth[i] = Worth{Use: Needed, DeletedAt: c.Time, LastHeard: c.Time}
		a := aim{c.Key, c.LabelSelector, c.FieldSelector}
		if oldest, known := oldestAlive[c.Key]; known && oldest.Before(c.Time) && !later[a] {
			s.worth[i].DeletedAt = time.Time{}
		}
		later[a] = true
	}
}
