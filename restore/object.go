package restore

import (
	"cmp"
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

	replicas    *int64
	scaleDown   *scaleDown
	pinnedPorts []int64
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
	uid := c.uid
	if seen != nil {
		uid = cmp.Or(seen.Metadata.UID, uid)
	}
	if uid != "" && o.former != nil && uid == o.former.uid {
		return // A late word about the object that this one replaced.
	}
	if c.action == created || uid != "" && o.uid() != "" && uid != o.uid() {
		o.startAgain()
		o.pinnedPorts = c.pinnedPorts
	}
	if seen != nil {
		o.see(c, seen)
	}
	switch {
	case c.action == deleted, c.action == swept, seen != nil && !seen.Metadata.DeletionTimestamp.IsZero():
		o.markDeleted(c.deletion())
	case o.deletion != nil:
	case c.action == scaled && c.replicas != nil && o.Is(kube.Scalable):
		o.setReplicas(*c.replicas, c)
	case c.action == scaled, c.action == written && (seen == nil || seen.body == nil):
		o.changedAt = c.time
	}
}

// deletion is the deletion that a change shows.
func (c *Change) deletion() *deletion {
	d := &deletion{time: c.time, byCollector: c.controller == "generic-garbage-collector"}
	if c.action == deleted || c.action == swept {
		d.user = c.user // Any other request only shows that someone has deleted the object.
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
	// Requests can end in another order than they took effect.
	if o.last != nil && seen.Metadata.Generation != 0 && seen.Metadata.Generation < o.last.Metadata.Generation {
		return
	}
	o.last = seen
	isTerminating := !seen.Metadata.DeletionTimestamp.IsZero()
	if isTerminating && len(o.finalizers()) == 0 {
		o.finalized = true
	}
	// Controllers take an object apart while it terminates, so a body from then is only a last resort.
	// Claims and volumes are the exception, since what matters is where their data is now.
	isLastResort := isTerminating && c.action != deleted && o.Resource != kube.Claims && o.Resource != kube.Volumes
	if seen.body == nil || isLastResort && o.whole != nil && o.changedAt.IsZero() {
		return
	}
	o.whole, o.changedAt = seen, time.Time{}
	if o.Is(kube.Scalable) && seen.Spec.Replicas != nil && !isLastResort {
		o.setReplicas(*seen.Spec.Replicas, c)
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
	case c.action == scaled || c.running > 2*count:
		// The log has no earlier count, so that of the running pods stands in. A rollout can run up to
		// twice as many as were asked for, which must not pass for a scale-down.
		before = c.running
	}
	o.replicas = &count
	isAutoscaler := c.controller == "horizontal-pod-autoscaler" || c.controller == "keda-operator"
	switch {
	case count == before:
	case count > before || isAutoscaler:
		o.scaleDown = nil
	case o.scaleDown != nil && c.time.Sub(o.scaleDown.time) <= oneAct:
		o.scaleDown.time = c.time
	default:
		o.scaleDown = &scaleDown{from: before, time: c.time}
		if c.action != read {
			o.scaleDown.user = c.user
		}
	}
}
