package facts

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// An object with a finalizer stays after its deletion, until a write removes that finalizer. The
// absence of such a write proves something only if the log would have shown it. So the rules hear of
// a held object only once the log has been seen to hold writes by whoever removes its finalizers.
//
// For example, a policy may log people's patches to pods and leave out the Job controller's. A pod
// that someone's own finalizer holds is then reported, and one that the Job controller's holds is not.

const (
	maxHeld     = 10_000
	maxReleases = 16_384
	maxRemovers = 512
	// untoldMemory is for how long a held object waits for the log to show its removers, and for how
	// long a write is kept for a deletion that arrives after it.
	untoldMemory = 6 * record.Minute
	// goneAtOnce follows a resource among the removers once a delete's Status has shown a UID. Some logs never
	// show one, and there the lack of it does not mean that an object is held.
	goneAtOnce = " at once"
)

// Held is the state of an object that finalizers hold, after one step of its deletion.
type Held struct {
	// Step is held, progress or gone.
	Step       string
	Since      record.Time
	Finalizers []string
}

type heldObjects struct {
	objects map[uint64]*heldObject // by record.ObjectKey
	// releases holds the latest write to each object that may have removed its last finalizer.
	releases recent.Map[uint64, record.Time]
	// removers holds the kinds of write that the log has shown, as removerOf names them.
	removers map[string]bool
	sweptAt  record.Time
}

type heldObject = snapshot.HeldObject

// removerOf names a kind of write: those to a resource by one of Kubernetes' controllers, or by anyone else.
// A policy cannot tell custom resources apart without listing them, so they count as one.
func removerOf(group, resource, controller string) string {
	if kube.Custom(group) {
		return "custom resources"
	}
	return resource + " " + controller
}

func (h *heldObjects) showsRemovers(o *heldObject) bool {
	for _, finalizer := range o.Finalizers {
		if finalizer == record.UnnamedFinalizer && !h.removers[o.Request.Resource+goneAtOnce] {
			return false
		}
		if !h.removers[removerOf(o.Request.Group, o.Request.Resource, kube.FinalizerOwner(finalizer))] {
			return false
		}
	}
	return true
}

// hold starts to follow a deleted object, if finalizers hold it. What a namespace's deletion removes is
// left to the rules on that namespace.
func (f *Facts) hold(o *Observation) {
	r, h, finalizers := o.Request, &f.held, o.Object.Extra().Finalizers
	if o.Object.GoneAtOnce && (r.Resource == "secrets" || r.Resource == "configmaps") {
		f.noteRemover(r.Resource + goneAtOnce)
	}
	if len(finalizers) == 0 || r.Resource == "namespaces" || r.Actor.Controller == kube.NamespaceController {
		return
	}
	key := record.ObjectKey(r.Resource, r.Namespace, o.Object.Name)
	if released, _ := h.releases.Get(key); released >= r.Start {
		return
	}
	if known := h.objects[key]; known != nil {
		if known.UID == o.Object.UID && (known.Request.Start <= r.Start || o.Object.Terminating) {
			return
		}
		if known.UID != o.Object.UID {
			f.release(key, r)
		}
	}
	if len(h.objects) >= maxHeld {
		f.out.Evict("held", h.dropOldest())
	}
	if h.objects == nil {
		h.objects = map[uint64]*heldObject{}
	}
	object := &heldObject{Request: r, Name: o.Object.Name, UID: o.Object.UID, Chain: o.Chain, Finalizers: finalizers, SeenAt: r.Time, Arrived: f.now}
	h.objects[key] = object
	f.tellIfShown(object)
}

// dropOldest stops following a tenth of the objects: those that were deleted longest ago, and claims and
// volumes last. Leftovers that nobody tidies must not keep out a claim that is deleted in use.
func (h *heldObjects) dropOldest() (dropped int) {
	holdsData := func(o *heldObject) int {
		if o.Request.Resource == "persistentvolumeclaims" || o.Request.Resource == "persistentvolumes" {
			return 1
		}
		return 0
	}
	keys := slices.SortedFunc(maps.Keys(h.objects), func(a, b uint64) int {
		x, y := h.objects[a], h.objects[b]
		return cmp.Or(cmp.Compare(holdsData(x), holdsData(y)), cmp.Compare(x.Request.Time, y.Request.Time), cmp.Compare(a, b))
	})
	keys = keys[:(len(keys)+9)/10]
	for _, key := range keys {
		delete(h.objects, key)
	}
	return len(keys)
}

func (f *Facts) tellIfShown(o *heldObject) {
	if !o.Told && f.held.showsRemovers(o) {
		o.Told = true
		f.observeHeld(o, "held", o.Request)
	}
}

// noteWriteToHeld takes in a write, which may remove a finalizer, and which shows what the log holds.
func (f *Facts) noteWriteToHeld(r incoming) {
	h, w := &f.held, r.Write
	if showsClaimsReleased(r.Record) {
		f.noteRemover(removerOf("", "persistentvolumeclaims", kube.ClaimProtector))
	}
	isStatus := r.Subresource == "status"
	// The apiserver removes a definition's finalizer through its status. Only a body tells that write from the others.
	mayRemove := r.Subresource == "" || isStatus && r.Actor.Controller != "" && (w.Described || r.Resource != "customresourcedefinitions")
	showsFinalizers := isStatus && w.Described
	if r.Name == "" || r.Resource == "events" || !mayRemove && !showsFinalizers {
		return
	}
	key := record.ObjectKey(r.Resource, r.Scope(), r.Name)
	if o := h.objects[key]; len(w.Finalizers) == 0 {
		if released, _ := h.releases.Get(key); released < r.Time && !w.Created {
			h.releases.Put(key, r.Time, maxReleases)
		}
		f.release(key, r.Request)
	} else if o != nil && r.Time > o.SeenAt && !slices.Equal(o.Finalizers, w.Finalizers) {
		o.Finalizers, o.SeenAt = w.Finalizers, r.Time
		if o.Told {
			f.observeHeld(o, "progress", r.Request)
		}
		f.tellIfShown(o)
	}
	if mayRemove && !w.Created {
		f.noteRemover(removerOf(r.Group, r.Resource, r.Actor.Controller))
	}
}

// noteRemover takes in that the log holds a kind of write.
func (f *Facts) noteRemover(remover string) {
	h := &f.held
	if h.removers[remover] {
		return
	}
	if len(h.removers) >= maxRemovers {
		f.out.Evict("held", 1)
		return
	}
	if h.removers == nil {
		h.removers = map[string]bool{}
	}
	h.removers[remover] = true
	for _, key := range slices.Sorted(maps.Keys(h.objects)) {
		f.tellIfShown(h.objects[key])
	}
}

// showsClaimsReleased reports whether a write is good evidence that the log would show a claim's release.
// The controller that releases claims writes only when one goes, which may be months apart, and the first
// claim that is deleted in use must not be missed. A policy that logs these other routine writes by
// Kubernetes' controllers does not leave that controller out.
func showsClaimsReleased(r *record.Record) bool {
	switch r.Resource {
	case "persistentvolumeclaims":
		return r.Actor.Controller != "" && r.Subresource == "" && !r.Write.Created
	case "pods":
		// A policy that logs pods for the security pack may leave out controllers only by their own accounts.
		return r.Write.Created && r.Actor.Controller == "replicaset-controller" && r.Actor.User != kube.ControllerManager
	}
	return false
}

// release ends the hold on an object, by a request that came after its deletion.
func (f *Facts) release(key uint64, by *record.Request) {
	o := f.held.objects[key]
	if o == nil || by.Time < o.Request.Start {
		return
	}
	delete(f.held.objects, key)
	if o.Told {
		f.observeHeld(o, "gone", by)
	}
}

func (f *Facts) observeHeld(o *heldObject, step string, by *record.Request) {
	observation := &Observation{
		Source: Terminations, Request: by, Time: max(by.Time, o.Request.Time), Resource: o.Request.Resource,
		Object:  &record.Object{Name: o.Name},
		Details: &Details{Related: o.Request.ID, Held: &Held{Step: step, Since: o.Request.Time, Finalizers: o.Finalizers}},
	}
	if step == "held" {
		observation.Chain = o.Chain
	}
	f.observe(observation)
}

func (h *heldObjects) expire(now record.Time) {
	h.releases.Age(int64(now), int64(untoldMemory))
	if now-h.sweptAt >= record.Minute {
		h.sweptAt = now
		maps.DeleteFunc(h.objects, func(_ uint64, o *heldObject) bool { return !o.Told && o.Arrived < now-untoldMemory })
	}
}

// Blocker says in a few words what holds the object.
func (h *Held) Blocker() string {
	switch kube.FinalizerOwner(cmp.Or(h.Finalizers...)) {
	case kube.ClaimProtector:
		return "a pod that still uses the data"
	case "apiserver":
		return "objects of that kind that cannot go"
	}
	return "finalizer " + text.List(h.Finalizers, 3)
}

// correct gives a held object the chain that later evidence has shown.
func (h *heldObjects) correct(o *Observation) {
	if held := h.objects[o.ObjectKey()]; held != nil && held.Request.ID == o.Request.ID {
		held.Chain = o.Chain
	}
}
