// Package inventory remembers a little about the objects that the log has shown being written: who made each
// and when, whether its name had an earlier life, and what a namespace or a definition holds. That is names
// and small facts, and never a body. Package harm judges deletions by it.
//
// It also knows which sorts of request the log holds (shown.go), which program makes which kind (kinds.go),
// who scales a workload and whether it can be reached from outside (workloads.go), and which pods have been
// replaced (pods.go).
//
// These always hold:
//
//   - An answer is about some time, and does not depend on the order in which records arrived.
//   - What is not known is established. So a limit or a gap in the log makes the rules louder, and never quieter.
package inventory

import (
	"slices"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
	"github.com/kubewitness/kubewitness/rules/internal/topic"
)

const (
	// YoungFor is how long an object is young.
	YoungFor = 2 * record.Day
	// MaxObjects bounds the names that are remembered. Each takes about 150 bytes.
	MaxObjects = 1_000_000
	// keepGone is for how long a young object is remembered after its deletion, which covers any correction.
	keepGone = 30 * record.Minute

	claims = "persistentvolumeclaims"
)

// Inventory is one cluster's. It is for one goroutine.
type Inventory struct {
	snapshot.Inventory
	news  *topic.News
	evict func(table string, n int)

	// The rest follows from the above, and is not stored.
	places    map[uint64]place // by record.ObjectKey
	groups    map[uint64]int32 // by groupKey
	podEvents int
	touched   map[uint64]record.Time // See Replacements.
}

// place is where an object stands in Groups.
type place struct{ group, object int32 }

// Restore carries on from a stored inventory, or starts empty from the zero value. It announces what it
// learns in news, and tells evict how many entries a limit pushed out.
func Restore(saved snapshot.Inventory, news *topic.News, evict func(table string, n int)) *Inventory {
	inv := &Inventory{Inventory: saved, news: news, evict: evict}
	inv.reindex()
	for _, family := range inv.Families {
		inv.podEvents += len(family.Events)
	}
	return inv
}

func groupKey(resource, namespace string) uint64 { return record.Hash(0, resource, namespace) }

func (inv *Inventory) reindex() {
	inv.places, inv.groups = make(map[uint64]place, len(inv.places)), map[uint64]int32{}
	for i, g := range inv.Groups {
		inv.groups[groupKey(g.Resource, g.Namespace)] = int32(i)
		for j := range g.Objects {
			inv.places[record.ObjectKey(g.Resource, g.Namespace, g.Objects[j].Name)] = place{int32(i), int32(j)}
		}
	}
}

// find gives what is known of an object, or nil. The result is valid until something is added.
func (inv *Inventory) find(key uint64) *snapshot.Object {
	if p, known := inv.places[key]; known {
		return &inv.Groups[p.group].Objects[p.object]
	}
	return nil
}

func (inv *Inventory) namespace(name string) *snapshot.Object {
	if name == "" {
		return nil
	}
	return inv.find(record.ObjectKey("namespaces", "", name))
}

// group finds or adds a group, and gives its index.
func (inv *Inventory) group(resource, namespace string) int32 {
	i, known := inv.groups[groupKey(resource, namespace)]
	if !known {
		i = int32(len(inv.Groups))
		inv.Groups, inv.groups[groupKey(resource, namespace)] = append(inv.Groups, &snapshot.Group{Resource: resource, Namespace: namespace}), i
	}
	return i
}

// touch finds or adds one of a request's objects.
func (inv *Inventory) touch(r *record.Request, name string) *snapshot.Object {
	key := record.ObjectKey(r.Resource, r.Scope(), name)
	o := inv.find(key)
	if o == nil {
		if len(inv.places) >= MaxObjects {
			inv.makeRoom()
		}
		i := inv.group(r.Resource, r.Scope())
		g := inv.Groups[i]
		inv.places[key] = place{i, int32(len(g.Objects))}
		// Most groups are small and stay so. They grow by a quarter, where append would double them.
		if n := len(g.Objects); n == cap(g.Objects) {
			g.Objects = append(make([]snapshot.Object, 0, n+n/4+1), g.Objects...)
		}
		g.Objects = append(g.Objects, snapshot.Object{Name: name})
		o = &g.Objects[len(g.Objects)-1]
	}
	o.Arrived = inv.Now
	return o
}

// isReplaceable reports whether objects of a resource come and go in such numbers that only young ones are remembered.
func isReplaceable(resource string) bool {
	return kube.ParseQualified(resource).Is(kube.Managed) || resource == "controllerrevisions"
}

// About is the topic of one object, by its record.ObjectKey.
func About(object uint64) topic.Topic { return topic.OfKey("object", object) }

// Remember takes in a record.
func (inv *Inventory) Remember(r *record.Record) {
	switch {
	case r.Outcome() == alert.Denied:
	case r.Kind == record.Scheduled:
		inv.noteShown(Scheduling, r.Time)
		inv.noteScheduled(r)
	case kube.IsBookkeeping(r.Group, r.Plural()) || r.Resource == "events":
	case r.Write != nil:
		inv.rememberWrite(r)
	case r.Kind == record.Deletion:
		if r.Actor.Controller == kube.GarbageCollector {
			inv.noteShown(Collecting, r.Time)
		}
		for i := range r.Objects {
			if o := &r.Objects[i]; o.Name != "" && !o.Terminating {
				inv.NoteDeleted(&r.Request, o)
			}
		}
	}
}

func (inv *Inventory) rememberWrite(r *record.Record) {
	w := r.Write
	inv.noteShownBy(r)
	inv.noteKind(r)
	inv.noteScaling(r)
	switch {
	case r.Name == "" && w.Created && !isReplaceable(r.Resource):
		inv.Groups[inv.group(r.Resource, r.Scope())].UnnamedAt = r.Time
		return
	case r.Name == "", isReplaceable(r.Resource) && (!w.Created || r.Actor.Controller != ""):
		return
	}
	known := len(inv.places)
	o := inv.touch(&r.Request, r.Name)
	if kube.Custom(r.Group) && len(inv.places) != known {
		inv.announceObject(r)
	}
	inv.noteFront(&r.Request, r.Name, w.Serves, w.IsPublic)
	if w.Reclaim != "" {
		o.Retained = w.Reclaim == "Retain"
	}
	if !w.Created {
		return
	}
	if w.HasNode {
		inv.noteScheduled(r)
	}
	maker := record.MarkOf(r.Actor.Key())
	switch {
	case r.Time > o.Made:
		o.MadeBefore, o.MakerBefore = o.Made, o.Maker
		o.Made, o.Maker, o.Owner, o.RunsOnce = r.Time, maker, w.Owner, w.RunsOnce
	case r.Time > o.MadeBefore:
		o.MadeBefore, o.MakerBefore = r.Time, maker
	}
	switch {
	case w.Volume != 0:
		o.EstablishedGone = record.Earliest(o.EstablishedGone, r.Time-1) // The claim asks for data that is there already.
	case r.Time <= o.EstablishedGone && o.EstablishedGone-r.Time <= YoungFor:
		o.EstablishedGone = 0 // Its deletion arrived first, and it was young after all.
	}
	inv.news.Announce(About(record.ObjectKey(r.Resource, r.Scope(), r.Name)), r.Time)
}

// NoteDeleted takes in that a request has deleted an object. Remember calls it for those that the log lists.
func (inv *Inventory) NoteDeleted(r *record.Request, deleted *record.Object) {
	key := record.ObjectKey(r.Resource, r.Scope(), deleted.Name)
	if NeedsReplacing(r, deleted) {
		inv.addPodEvent(r, deleted.Name, false)
	}
	// No later object will have such a name. A later pod may, but its restartPolicy says whether it matters.
	if isReplaceable(r.Resource) && inv.find(key) == nil && (r.Resource == "pods" || r.Actor.Controller != "" || kube.HasRandomSuffix(deleted.Name)) {
		return
	}
	isYoung := inv.LifeOf(r, deleted.Name).Young
	o := inv.touch(r, deleted.Name)
	isRepeat := o.Gone > o.Made
	if o.Gone = max(o.Gone, r.Time); !isYoung && (!isRepeat || o.EstablishedGone != 0) {
		o.EstablishedGone = record.Earliest(o.EstablishedGone, r.Time)
		if o.Made > r.Time {
			inv.news.Announce(About(key), r.Time+1)
		}
	}
	if kube.IsRoute(r.Resource) || deleted.Extra().ServiceType == "LoadBalancer" {
		inv.noteFront(r, deleted.Name, nil, true)
	}
}

// Life is what is known of how an object came to be. It is the zero value unless the object is young.
type Life struct {
	Young bool
	Made  record.Time
	// RunsOnce is as in record.Write.
	RunsOnce bool
	makers   [2]record.Mark
}

// MadeBy reports whether the object is young, and was made by the principal with this key.
func (l Life) MadeBy(principal string) bool {
	return l.Young && slices.Contains(l.makers[:], record.MarkOf(principal))
}

// LifeOf tells of one of a request's objects, as it was at that request.
//
// An object is young if the log showed it being made in the last two days, and no earlier object of its name
// was established. A namespace that was made again counts as an earlier life of all that is put back in it.
func (inv *Inventory) LifeOf(r *record.Request, name string) Life {
	o := inv.find(record.ObjectKey(r.Resource, r.Scope(), name))
	life := inv.lifeAt(o, r.Time)
	if !life.Young {
		return Life{}
	}
	if ns := inv.namespace(r.Scope()); ns != nil && ns.EstablishedGone != 0 && ns.EstablishedGone < life.Made && life.Made-ns.Made < YoungFor {
		return Life{}
	}
	return life
}

// LifeOfNamespace is LifeOf for the namespace in which a request took place.
func (inv *Inventory) LifeOfNamespace(r *record.Request) Life {
	return inv.lifeAt(inv.namespace(r.Scope()), r.Time)
}

func (inv *Inventory) lifeAt(o *snapshot.Object, t record.Time) (life Life) {
	if o == nil {
		return Life{}
	}
	for i, made := range [...]record.Time{o.MadeBefore, o.Made} {
		switch {
		case made == 0 || made > t:
		case t-made > YoungFor || made < inv.YoungFrom || o.EstablishedGone != 0 && o.EstablishedGone < made:
			life = Life{}
		default:
			life.Young, life.Made, life.RunsOnce = true, made, o.RunsOnce
			life.makers[i] = [...]record.Mark{o.MakerBefore, o.Maker}[i]
		}
	}
	return life
}

// Knows reports whether the log has shown an object of this name before a request deleted it.
func (inv *Inventory) Knows(r *record.Request, name string) bool {
	o := inv.find(record.ObjectKey(r.Resource, r.Scope(), name))
	return o != nil && (o.Made != 0 || o.EstablishedGone != 0 && o.EstablishedGone < r.Time)
}

// IsRetained reports whether a volume is known to keep its data when its claim goes. Its name is given as a mark.
func (inv *Inventory) IsRetained(volume record.Mark) bool {
	if i, known := inv.groups[groupKey("persistentvolumes", "")]; known && volume != 0 {
		return slices.ContainsFunc(inv.Groups[i].Objects, func(o snapshot.Object) bool { return o.Retained && record.MarkOf(o.Name) == volume })
	}
	return false
}

// OwnerOf gives the mark of the custom resource that owns a pod, or zero if the log has not shown one.
func (inv *Inventory) OwnerOf(r *record.Request, pod string) record.Mark {
	if o := inv.find(record.ObjectKey(r.Resource, r.Scope(), pod)); o != nil {
		return o.Owner
	}
	return 0
}
