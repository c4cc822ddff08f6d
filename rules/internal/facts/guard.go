package facts

import (
	"cmp"

	"github.com/kubewitness/kubewitness/guard"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// This file follows the guard: what it refuses, who weakens it, and what it would have refused had it been on.

const (
	maxGuardLabels = 32_768
	maxRefused     = 32_768
	// A program that asks again for what it was refused is retrying, unless it has paused for programsPause.
	// That is longer than any controller's back-off, or a GitOps tool's interval.
	programsPause = record.Day
	personsPause  = 15 * record.Minute
	// listTime is how long after the live cluster was asked its answer may show a write.
	listTime = 30 * record.Second
)

// GuardStep is what the guard did, or what was done to it. Step is a guard.Verdict or one of the steps
// below. Mode is, for those, the label before the step, or empty if that is not known.
type GuardStep = snapshot.GuardStep

const (
	stepUnlabelled = "unlabelled"
	stepRelaxed    = "relaxed"
	stepAnnotated  = "annotated"
)

// guardKey identifies the object whose label guards a request's object.
func guardKey(r *record.Request, name string) uint64 {
	if guard.HasOwnLabel(r.Resource) {
		return record.ObjectKey(r.Resource, "", name)
	}
	return record.ObjectKey("namespaces", "", r.Namespace)
}

func (f *Facts) putGuardLabel(key uint64, label snapshot.GuardLabel) {
	f.out.Evict("guard", f.guard.Labelled.Put(key, label, maxGuardLabels))
}

// rememberListedGuards takes in the labels that the live cluster showed. A change that the log
// missed is then not put down to whoever writes the namespace next.
func (f *Facts) rememberListedGuards(e *record.Entry) {
	for _, listed := range e.NamespaceLabels {
		key, mode := record.ObjectKey("namespaces", "", listed.Name), guard.ModeOf(listed.Labels)
		if known, _ := f.guard.Labelled.Get(key); known.Mode != mode && known.At < e.Arrived {
			f.putGuardLabel(key, snapshot.GuardLabel{At: e.Arrived, Mode: mode, Former: known.Mode})
		}
	}
}

// rememberGuard notes the label that a request shows, and hands on a write that weakens the guard.
func (f *Facts) rememberGuard(r incoming) {
	g, key := r.Guard, guardKey(r.Request, r.Name)
	before, isKnown := f.guard.Labelled.Get(key)
	if r.Write == nil {
		// A verdict shows a label that was put on before the log began.
		if mode := modeBehind[g.Verdict]; mode != "" && !isKnown {
			f.putGuardLabel(key, snapshot.GuardLabel{At: r.Time, Mode: mode})
		}
		return
	}
	if before.Former != "" && r.Time < before.At+listTime {
		before = snapshot.GuardLabel{Mode: before.Former}
	}
	isLate := r.Time < before.At && before.At <= f.now
	if isLate {
		before, isKnown = snapshot.GuardLabel{}, false
	} else if isKnown || g.Mode != "" || g.LetsGo || g.NamesLabel {
		f.putGuardLabel(key, snapshot.GuardLabel{At: r.Time, Mode: g.Mode, LetsGo: g.LetsGo, Written: true})
	}
	if step := weakening(r.Record, before, isKnown); step.Step != "" {
		f.observe(&Observation{
			Source: Guard, Request: r.Request, Time: r.Time, Resource: r.Resource, Object: &record.Object{Name: r.Name}, Details: &Details{Guard: &step},
		})
	}
}

var modeBehind = map[guard.Verdict]string{guard.Refused: guard.Enforce, guard.Warned: guard.Warn}

// weakening says how a write weakened the guard, if it did. A request that replaces the object counts only
// against what is known of it before, since a GitOps tool sends the same one again all day.
func weakening(r *record.Record, before snapshot.GuardLabel, isKnown bool) GuardStep {
	g := r.Guard
	mayRelabel := g.Replaces || g.NamesLabel
	switch {
	case r.Write.Created:
	case g.Mode == "" && (before.Mode != "" && mayRelabel || !isKnown && g.NamesLabel):
		return GuardStep{Step: stepUnlabelled, Mode: before.Mode}
	case g.Mode == guard.Warn && before.Mode == guard.Enforce && mayRelabel:
		return GuardStep{Step: stepRelaxed, Mode: before.Mode}
	case r.Resource != "namespaces" || g.Mode == "" || !g.LetsGo || before.LetsGo || isKnown && before.Mode == "":
	case g.NamesAnnotation || g.Replaces && before.Written:
		return GuardStep{Step: stepAnnotated, Mode: g.Mode}
	}
	return GuardStep{}
}

// joinVerdict hands on a deletion that was refused or warned of, unless it is a retry. It reports false,
// and hands on nothing, if a better cause may still arrive.
func (f *Facts) joinVerdict(r incoming, lastTry bool) (done bool) {
	verdict := r.Guard.Verdict
	if verdict == "" || r.Part > 0 || verdict == guard.Warned && r.IsSweep() { // Enforce would have refused the namespace itself.
		return true
	}
	key := record.Hash(0, string(verdict), r.Actor.Key(), r.Actor.Controller, r.Resource, r.Namespace, r.Name, r.Selector)
	last, wasRefused := f.guard.Refused.Get(key)
	pause := personsPause
	if r.Actor.Controller != "" || r.Actor.IsProgram() || kube.IsServiceAccount(r.Actor.User) {
		pause = programsPause
	}
	if !wasRefused || r.Time-last > pause {
		o := &Observation{
			Source: Guard, Request: r.Request, Time: r.Time, Resource: r.Resource, Object: &record.Object{Name: r.Name},
			Details: &Details{Guard: &GuardStep{Step: string(verdict)}},
		}
		if r.Verb == "delete" && len(r.Objects) == 1 {
			o.Object = r.KeepObject(0)
		}
		// A refusal does not show its object, whose labels are what ties a program's deletion to a person. So
		// a program answers for its own, and only Kubernetes' cascades are followed back.
		if kube.Cascades(r.Actor.Controller) {
			answer := f.resolver.Resolve(r.Request, o.Object)
			if !answer.Final && !lastTry {
				return false
			}
			o.Chain = answer.Chain
		}
		f.observe(o)
	}
	if verdict != guard.Warned {
		f.out.Evict("guard", f.guard.Refused.Put(key, max(last, r.Time), maxRefused))
	}
	return true
}

// isGuardable reports whether the guard was off, and would have refused a deletion. It follows guard.yaml.
// Of a deletecollection of pods that the log does not list, it cannot tell, and reports true.
func (f *Facts) isGuardable(r *record.Record, o *Observation) bool {
	object, owner := o.Object, cmp.Or(o.Object.Owner, &record.Owner{})
	var isCovered bool
	switch r.Resource {
	case "namespaces", "customresourcedefinitions", "statefulsets":
		isCovered = object.Name != ""
	case "persistentvolumes":
		isCovered = object.Name != "" && !o.Cascade && object.Owner == nil // Otherwise it only followed its claim.
	case "persistentvolumeclaims":
		isCovered = object.Name != "" && !guard.OwnsTemporaryClaim(owner.Group, owner.Kind, owner.Name, object.Name)
	case "pods":
		isCovered = r.Verb == "deletecollection" && r.Actor.Controller == "" && !object.Finished && !object.RunsOnce && (object.Described || o.Unlisted())
	}
	if !isCovered || r.Guard != nil && r.Guard.LetsGo {
		return false
	}
	label, _ := f.guard.Labelled.Get(guardKey(o.Request, object.Name))
	return label.Mode != guard.Enforce && !label.LetsGo
}
