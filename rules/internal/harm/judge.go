// Package harm judges each deletion by what it costs, before any rule counts it.
//
// A deletion is harmless only if the log shows it to be one of these kinds. Anything else counts as a loss.
//
//	scratch         It is young, and the party made it, or it is young and goes with something harmless. (scratch.go)
//	finished work   It is a finished pod, or held only finished pods. (work.go)
//	records         It is a custom resource that a program keeps for itself. (work.go)
//	moved           It is a pod that was evicted, and replaced in time. (moved.go)
//	scaled          It is a change of a workload's count by that workload's scaler.
//	add-on          It is a provider's own object in kube-system.
//
// A chain is judged from its first step on, since what goes with a harmless deletion may be harmless too, and
// what goes with a loss is a part of that loss. Some verdicts rest on what follows a deletion. They are
// undecided for a while, and package facts asks again when there is news or the wait is over.
//
// These always hold:
//
//   - Judging a deletion again changes nothing but the verdict, so the order of arrival does not matter.
//   - A request that is missing counts as evidence only where the log is known to hold such requests.
package harm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/inventory"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
	"github.com/kubewitness/kubewitness/rules/internal/topic"
)

// Wait is how long a verdict has waited, or needs to.
type Wait uint8

// The waits, shortest first.
const (
	NoWait Wait = iota
	// Glance is long enough for the garbage collector to begin. It is over GlanceTime after the deletion arrived.
	Glance
	// FullWait is over when no more events are expected from the FullWaitTime after the deletion.
	FullWait

	GlanceTime   = 5 * record.Second
	FullWaitTime = 2 * record.Minute
)

// Surroundings is what a Judge needs from the other parts of the engine. Nothing in it may be nil.
type Surroundings struct {
	Inventory *inventory.Inventory
	// Labels gives a namespace's labels, as far as they are known.
	Labels func(namespace string) map[string]string
	Evict  func(table string, n int)
	News   *topic.News
}

// Judge is one cluster's. It is for one goroutine.
type Judge struct {
	snapshot.Judge
	Surroundings
	// KnownRecords are patterns for the custom resources that are records, whoever makes them.
	KnownRecords []string

	spare []subject // room for one deletion's subjects
}

// Verdict is a deletion's harm, with what may still change it.
type Verdict struct {
	record.Harm
	// Topics are those on which news may change it.
	Topics topic.List
	// WaitsFor is the wait after which it will no longer be undecided.
	WaitsFor Wait
}

// trial is the work on one deletion.
type trial struct {
	party  string // the key of the responsible party
	origin *record.Request
	waited Wait
	topics topic.List
}

// subject is the deleted object, or that of a step in its chain.
type subject struct {
	*record.Request
	object *record.Object
	life   inventory.Life
	// parent is the deletion that led to this one, or nil. isOwned is set if more than time ties the two.
	parent  *subject
	isOwned bool

	harmless record.Harmless
	reason   string
	waitsFor Wait
	// isYoung is set if it is young by its own life, or must be since its owner is.
	isYoung        bool
	mayBeWorkspace bool
	// isLimited is set if it is harmless only while its party's deed stays small.
	isLimited bool
}

func (s *subject) key() uint64    { return record.ObjectKey(s.Resource, s.Scope(), s.object.Name) }
func (s *subject) runsOnce() bool { return s.object.RunsOnce || !s.object.Described && s.life.RunsOnce }
func (s *subject) holdsData() bool {
	return s.Resource == claims || s.Resource == volumes
}

// isPartOfLoss reports whether the deletion followed from one that counts.
func (s *subject) isPartOfLoss() bool { return s.parent != nil && s.parent.harmless == "" }

func (s *subject) decide(kind record.Harmless, reason string) bool {
	s.harmless, s.reason = kind, reason
	return true
}

const (
	claims  = "persistentvolumeclaims"
	volumes = "persistentvolumes"
)

// Expire forgets what is too old to matter.
func (j *Judge) Expire(now record.Time) {
	j.Under.Age(int64(now), int64(2*cause.Memory))
	j.Tallies.Age(int64(now), int64(evictionsWithin))
	j.WorkKinds.Age(int64(now), int64(30*record.Day))
}

// Deletion judges one request's deletion of one object. The chain may be nil.
func (j *Judge) Deletion(r *record.Request, object *record.Object, chain *record.Chain, waited Wait) Verdict {
	if r.Outcome() == alert.Denied {
		return Verdict{}
	}
	t := trial{party: r.Actor.Key(), origin: cmp.Or(chain.Origin(), r), waited: waited}
	var steps []record.Step
	if chain != nil {
		t.party, steps = chain.Key, chain.Steps
	}
	j.spare = slices.Grow(j.spare[:0], len(steps)+1)
	subjects := j.spare
	var parent *subject
	isOwned := false
	add := func(r *record.Request, object *record.Object) *subject {
		subjects = append(subjects, subject{Request: r, object: object, life: j.Inventory.LifeOf(r, object.Name), parent: parent, isOwned: isOwned})
		s := &subjects[len(subjects)-1]
		s.isYoung = isYoung(s, j.Inventory)
		s.mayBeWorkspace = mayBeWorkspace(s, j.Inventory)
		return s
	}
	for i := range steps {
		if step := &steps[i]; step.Request.IsChange() {
			parent = nil // A change is no loss, and takes nothing along that is harmless.
		} else {
			parent, isOwned = add(step.Request, cmp.Or(step.Object, &record.Object{Name: step.Name})), !cause.IsWeak(step)
		}
	}
	s := add(r, object)
	j.noteUnder(s)
	for i := range subjects {
		j.judge(&t, &subjects[i])
	}
	if s.isLimited {
		j.applyLimits(&t, s)
	}
	return j.verdict(&t, s)
}

// judge gives a subject the first kind that fits it, or else the reason that none does.
func (j *Judge) judge(t *trial, s *subject) {
	_ = j.isNoLoss(s) || j.isAddOn(s) || j.isMoved(t, s) || j.isRecord(t, s) || j.isFinishedWork(t, s) || j.isWorkspace(t, s) ||
		j.isScratch(t, s) || j.mayBeFinishedWork(t, s)
}

// isNoLoss is for objects whose deletion never matters by itself.
func (j *Judge) isNoLoss(s *subject) bool {
	parent := s.parent
	switch {
	case kube.IsBookkeeping(s.Group, s.Plural()):
		return s.decide(record.Records, "it only mirrors other objects")
	case s.object.Finished:
		return s.decide(record.FinishedWork, "the pod had finished")
	case isPodsOwnClaim(s), s.Resource == volumes && parent != nil && isPodsOwnClaim(parent):
		return s.decide(record.Scratch, "it was a pod's own, and goes with that pod")
	}
	return false
}

func isPodsOwnClaim(s *subject) bool {
	if s.Resource != claims {
		return false
	}
	if owner := s.object.Owner; owner != nil || s.object.Described {
		return owner != nil && owner.Kind == "Pod" && strings.HasPrefix(s.object.Name, owner.Name+"-")
	}
	return s.parent != nil && s.parent.Resource == "pods" && strings.HasPrefix(s.object.Name, s.parent.object.Name+"-")
}

const addOnReason = "the cluster's provider replaces its own objects in kube-system"

func (j *Judge) isAddOn(s *subject) bool {
	switch {
	case s.holdsData() || s.Scope() != "kube-system":
		return false
	case s.parent != nil && s.parent.harmless == record.AddOn, kube.ManagesAddOns(s.Actor.User) && s.Actor.Controller == "" && s.Verb == "delete":
		return s.decide(record.AddOn, addOnReason)
	}
	return false
}

// verdict adds to a judged deletion the facts that say how grave a loss it is.
func (j *Judge) verdict(t *trial, s *subject) Verdict {
	inv := j.Inventory
	h := record.Harm{Harmless: s.harmless, Reason: s.reason, MadeByParty: j.isMadeByParty(t, s), RunsOnce: s.runsOnce()}
	h.WithLoss = s.harmless != "" && s.isPartOfLoss()
	switch {
	case s.isYoung:
		h.Age = record.Young
	case inv.ShowsCreates(s.Resource, s.Time):
		h.Age = record.Established
	default:
		t.topics.Add(inventory.WhatIsShown)
	}
	switch isLoss := s.harmless == ""; {
	case s.Resource == "namespaces" || s.Resource == "customresourcedefinitions":
		h.ContentsUnknown = !inv.KnowsContents(s.Request, s.object.Name)
		if s.Resource != "namespaces" {
			t.topics.Add(inventory.ObjectsOf(s.object.Name))
			_, count := inv.OfKind(s.object.Name, s.Time)
			h.Contents = int32(count)
		}
	case !isLoss:
	case s.holdsData():
		h.DestroysData = j.destroysData(s, h.Age)
	case s.Resource == "nodes":
		h.Stranded = j.isStranded(t, s)
	case kube.ParseQualified(s.Resource).Is(kube.Workload):
		t.topics.Add(inventory.FrontsIn(s.Namespace))
		h.Reachable = inv.IsReachable(s.Request, s.object.Name)
	}
	if h.Reason == "" {
		h.Reason = whyItCounts(s, &h)
	}
	return Verdict{h, t.topics, s.waitsFor}
}

// destroysData reports whether a claim's or a volume's deletion takes data that was not just made.
func (j *Judge) destroysData(s *subject, age record.Age) bool {
	switch o := s.object; {
	case s.isYoung || o.Terminating:
		return false
	case s.Resource == volumes:
		// A provisioner deletes a volume only when it has deleted the disk.
		return !o.Retained && (o.Described || s.parent != nil && s.parent.Resource == claims)
	default:
		isUnbound := o.Described && o.Volume == 0
		return age == record.Established && o.Name != "" && !isUnbound && !j.Inventory.IsRetained(o.Volume)
	}
}

func whyItCounts(s *subject, h *record.Harm) string {
	switch {
	case s.isPartOfLoss():
		return "it went with something that counts"
	case s.object.Name == "":
		return "the log does not list what went"
	case h.Age == "":
		return "its age is unknown, since the log does not show such objects being made"
	case h.Age == record.Established:
		return "it was established: the log did not show it being made in the last two days, or it replaced an established one"
	case !h.MadeByParty:
		return "it was young, but someone else made it"
	}
	return "the pod was meant to keep running"
}

// Change judges a write to a workload.
func (j *Judge) Change(r *record.Record) record.Harm {
	switch setsOnlyCount := r.Write != nil && (r.Write.Scaling == record.SetsCount || r.Write.Scaling == record.RaisesCount); {
	case setsOnlyCount && kube.IsAutoscaler(r.Actor.User):
		return record.Harm{Harmless: record.Scaled, Reason: "a known autoscaler changed only the count"}
	case setsOnlyCount && j.Inventory.IsScaler(&r.Request):
		return record.Harm{Harmless: record.Scaled, Reason: "the program that scales this workload up changed only the count"}
	}
	return record.Harm{Reason: "its sender is not known to be the workload's scaler"}
}
