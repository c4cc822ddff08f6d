package restore

import (
	"time"

	"github.com/kubewitness/kubewitness/kube"
)

// oneAct is how far apart two requests may be and still count as parts of one act. It is the time
// for which an incident stays open after a deletion.
const oneAct = 15 * time.Minute

// object is what the log has told of one object so far.
type object struct {
	Key
	// last is the latest sighting, which may hold only metadata. whole is the latest with a body.
	last, whole *snapshot
	// changedAt is the time of a write after whole's, of which the log has no body.
	changedAt time.Time
	// deletion is nil while the object lives. finalized is set once nothing holds it any more.
	deletion  *deletion
	finalized bool
	// former is the earlier object of the same name that this one took the place of, or nil.
	former *formerObject

	replicas  *int64
	scaleDown *scaleDown
	// These are as in the Change that made the object, and wasMade says that there was one, with a body.
	chosenPorts           []int64
	choseAddress, wasMade bool
	// replacedAt is when the latest version is known to have been replaced.
	replacedAt time.Time
}

// deletion says when an object was deleted, and by whom. What goes with a namespace or a definition
// shares that one's deletion.
type deletion struct {
	time time.Time
	user string
	// byCollector is set if the garbage collector deleted the object, which it does when the owner has gone.
	byCollector bool
}

// formerObject is the little that is kept of a deleted object once it has been made again.
type formerObject struct {
	deletion *deletion
	uid      string
	volume   string // of a claim
}

// scaleDown is the latest lowering of a workload's count that has not been undone.
type scaleDown struct {
	from int64
	time time.Time
	user string
}

func (o *object) uid() string {
	if o.last == nil {
		return ""
	}
	return o.last.Metadata.UID
}

// isScratchClaim reports whether the object is the claim of a pod's ephemeral volume, which is meant to be lost.
func (o *object) isScratchClaim() bool {
	if o.Resource != kube.Claims || o.last == nil {
		return false
	}
	owner := o.last.controllerOwner()
	return owner != nil && owner.Kind == "Pod"
}

// apply takes in a change to this object. seen is the object as the change left it, or nil.
func (o *object) apply(c *Change, seen *snapshot) {
	if c.UID != "" && o.former != nil && c.UID == o.former.uid {
		return // A late word about the object that this one replaced.
	}
	var deletedAt time.Time
	if o.deletion != nil {
		deletedAt = o.deletion.time
	}
	if c.startsAnother(o.uid(), deletedAt) {
		o.startAgain()
		o.chosenPorts, o.choseAddress, o.wasMade = c.ChosenPorts, c.ChoseAddress, c.Action == Created && c.Detail == Whole
	}
	if !c.ReplacedAt.IsZero() || c.Action != Read && c.Action != Found || c.Detail == Whole && !o.replacedAt.After(c.Time) {
		o.replacedAt = c.ReplacedAt
	}
	if seen != nil {
		o.see(c, seen)
	}
	switch {
	case c.IsDeletion():
		o.markDeleted(c.deletion())
	case o.deletion != nil:
	case c.Action == Scaled && c.Replicas != nil && o.Is(kube.Scalable):
		o.setReplicas(*c.Replicas, c)
	case c.Action == Scaled, c.Action == Written && (seen == nil || seen.packed == nil):
		o.changedAt = c.Time
	}
}

// startsAnother reports whether a change is about a new object, and not about the one of that name that is
// known. The UID and the time of deletion are that one's, and either may be unknown.
func (c *Change) startsAnother(uid string, deletedAt time.Time) bool {
	if c.Action == Created || uid != "" && c.UID != "" {
		return c.Action == Created || uid != c.UID
	}
	// An object that was deleted a while ago cannot be found alive.
	return c.Action == Found && !c.Terminating && !deletedAt.IsZero() && c.Time.Sub(deletedAt) > overtaking
}

// overtaking is how much later than another a request can end, and still have taken effect first. It is
// an apiserver's own limit for a request. Versions are not compared beyond it, since they go back when etcd is restored.
const overtaking = time.Minute

// wasOvertakenBy reports whether a version that was seen earlier is the newer one.
func (c *Change) wasOvertakenBy(resourceVersion, generation int64, seenAt time.Time) bool {
	return c.Time.Sub(seenAt) <= overtaking &&
		(c.ResourceVersion != 0 && c.ResourceVersion < resourceVersion || c.Generation != 0 && c.Generation < generation)
}

// noteMissingVersion notes it if the object was changed by a time, and that change is no longer kept.
func (o *object) noteMissingVersion(by time.Time) {
	if !o.replacedAt.IsZero() && !o.replacedAt.After(by) {
		o.changedAt = o.replacedAt
	}
}

// deletion is the deletion that a change shows.
func (c *Change) deletion() *deletion {
	d := &deletion{time: c.Time, byCollector: c.Controller == "generic-garbage-collector"}
	if c.Action == Deleted || c.Action == Swept {
		d.user = c.User // Any other request only shows that someone has deleted the object.
	}
	return d
}

// markDeleted keeps the first deletion, since an object that is terminating can be deleted again.
func (o *object) markDeleted(d *deletion) {
	if o.deletion == nil {
		o.deletion = d
	}
}

// startAgain forgets the object, because a new one has its name.
func (o *object) startAgain() {
	former := o.former
	if o.deletion != nil {
		former = &formerObject{deletion: o.deletion, uid: o.uid()}
		if o.last != nil && !o.isScratchClaim() {
			former.volume = o.last.Spec.VolumeName
		}
	}
	*o = object{Key: o.Key, former: former}
}

// see takes in a sighting.
func (o *object) see(c *Change, seen *snapshot) {
	if o.last != nil && c.wasOvertakenBy(o.last.resourceVersion, o.last.Metadata.Generation, o.last.time) {
		return
	}
	o.last = seen
	isTerminating := !seen.Metadata.DeletionTimestamp.IsZero()
	if isTerminating && len(o.finalizers()) == 0 {
		o.finalized = true
	}
	// Controllers take an object apart while it terminates, so a body from then is only a last resort.
	// Claims and volumes are the exception, since what matters is where their data is now.
	isLastResort := isTerminating && c.Action != Deleted && o.Resource != kube.Claims && o.Resource != kube.Volumes
	if seen.packed == nil || isLastResort && o.whole != nil && o.changedAt.IsZero() {
		return
	}
	o.whole, o.changedAt = seen, time.Time{}
	if c.Replicas != nil && !isLastResort {
		o.setReplicas(*c.Replicas, c)
	}
}

// finalizers returns those that held the object when it was last seen.
func (o *object) finalizers() []string {
	if o.last == nil || o.finalized {
		return nil
	}
	if o.Resource == kube.Namespaces && len(o.last.Spec.Finalizers) > 0 {
		return o.last.Spec.Finalizers
	}
	return o.last.Metadata.Finalizers
}

// setReplicas notes a workload's count. Steps down that follow each other closely are one scale-down,
// so 10, 5, 0 within minutes gives back 10. What an autoscaler does is no loss.
func (o *object) setReplicas(count int64, c *Change) {
	before := count
	switch {
	case o.replicas != nil:
		before = *o.replicas
	case c.Action == Scaled || c.Running > 2*count:
		// The log has no earlier count, so that of the running pods stands in. A rollout can run up to
		// twice as many as were asked for, which must not pass for a scale-down.
		before = c.Running
	}
	o.replicas = &count
	isAutoscaler := c.Controller == "horizontal-pod-autoscaler" || c.Controller == "keda-operator"
	switch {
	case count == before:
	case count > before || isAutoscaler:
		o.scaleDown = nil
	case o.scaleDown != nil && c.Time.Sub(o.scaleDown.time) <= oneAct:
		o.scaleDown.time = c.Time
	default:
		o.scaleDown = &scaleDown{from: before, time: c.Time}
		if c.Action != Read && c.Action != Found {
			o.scaleDown.user = c.User
		}
	}
}
