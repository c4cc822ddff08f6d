package incidents

import (
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/wording"
)

const maxNextSteps = 8

// addNextSteps merges the next steps of the incident's alerts, and adds those for the incident as a
// whole. What can still save something comes first, then the way back, and then the rest.
func (r *rendering) addNextSteps() {
	var urgent, rest []alert.Step
	for _, m := range r.members {
		switch {
		case m.Withdrawn, m.Overdue != 0 && m.End != 0:
		case m.Overdue != 0 && (m.Outage == nil || !m.takesLosses() || m.Outage.Symptom == record.PodsRefused):
			urgent = append(urgent, m.Steps...)
		default:
			rest = append(rest, m.Steps...)
		}
		if len(urgent)+len(rest) > 4*maxNextSteps {
			break
		}
	}
	var own []alert.Step
	if len(r.objects) > 0 {
		own = append(own, alert.Call("See all that was removed, and what is back", "incidents", r.ID))
		// An alert's own step of this kind may name an incident that has since been merged.
		rest = slices.DeleteFunc(rest, func(s alert.Step) bool { return s.Calls("incidents") })
	}
	if r.State != incident.Recovered && r.Severity != alert.Info {
		own = append(own, r.waysBack()...)
	}
	first := slices.DeleteFunc(slices.Clone(rest), func(s alert.Step) bool { return !isFirst(s) })
	for _, step := range slices.Concat(r.rescue(), first, urgent, own, rest) {
		isRepeat := func(s alert.Step) bool { return s.Text == step.Text || s.Command != "" && s.Command == step.Command }
		if len(r.NextSteps) < maxNextSteps && !slices.ContainsFunc(r.NextSteps, isRepeat) {
			r.NextSteps = append(r.NextSteps, step)
		}
	}
}

func isFirst(s alert.Step) bool { return s.First }

// rescue gives the steps that must come before any rule's, because those would do harm or cannot work.
func (r *rendering) rescue() (steps []alert.Step) {
	var controllers []object
	for _, o := range r.objects {
		if o.fate == incident.Terminating && o.harm.DestroysData && len(steps) == 0 {
			steps = append(steps, wording.RetainStep(nil))
		}
		if o.fate != incident.Back && kube.ParseQualified(o.request.Resource) == kube.Deployments && r.isInStuckNamespace(o) {
			controllers = append(controllers, o)
		}
	}
	if len(controllers) > 0 {
		steps = append(steps, alert.Step{Text: "The namespace took " + describeLosses(controllers) + " with it. If the controller that should finalize " +
			"what is left ran there, it cannot start again in a Terminating namespace: run it in another one"})
	}
	return steps
}

// isInStuckNamespace reports whether an object is, or was in, a namespace in which nothing can be made now.
func (r *rendering) isInStuckNamespace(o object) bool {
	return slices.ContainsFunc(r.Stuck, func(s incident.Stuck) bool {
		return s.Resource == kube.Namespaces.Name && (s.Name == o.namespace() || o.request.Resource == s.Resource && s.Name == o.name)
	})
}

// waysBack says how to get the objects back: from the vault, and through the tool that made them if there is one.
// It never says to go back to an earlier revision, since that deletes any claim that the later one added.
func (r *rendering) waysBack() (steps []alert.Step) {
	var isLost, isPrintable, isDestroyed bool
	for _, o := range r.objects {
		isGone := o.name != "" && o.fate != incident.Back && o.fate != incident.Terminating
		if isGone && (o.returns == byHand || o.returns == byScaling) && !r.isInStuckNamespace(o) {
			isLost, isPrintable = true, isPrintable || !o.harm.DestroysData && o.request.Resource != kube.Secrets.Name
		}
		isDestroyed = isDestroyed || o.request.Resource == kube.Volumes.Name && o.harm.DestroysData && o.fate != incident.Terminating && o.fate != incident.Back
	}
	if isPrintable {
		steps = append(steps, wording.RestoreStep(r.ID))
	}
	if isDestroyed {
		steps = append(steps, alert.Step{Text: "The data in the deleted volumes is gone. Restore it from a snapshot or a backup before their workloads start again"})
	}
	if !isLost {
		return steps
	}
	if namespace, release, ok := strings.Cut(r.Details[incident.DetailHelmRelease], "/"); ok {
		steps = append(steps, alert.Step{Text: "Run helm upgrade --install for the release " + release + " in " + namespace +
			", with a chart and values that give what is lost and all that is there now. Do not roll back: that deletes any claim that a later revision added"})
	} else if revision := r.Details[incident.DetailRevision]; revision != "" && len(origins(r.objects)) > 0 && strings.HasPrefix(r.Chain[0].Verb, "delete") {
		steps = append(steps, alert.Step{Text: "If this was a mistake, put back in git what commit " + shortRevision(revision) +
			" removed, and the controller makes the objects again. Do not revert the whole commit: that deletes any claim that it added"})
	} else if first := r.Chain[0]; len(r.Chain) > 1 && strings.Contains(first.Resource, ".") {
		// A custom resource led to the losses, and its controller would undo what is put back by hand.
		cause := describe([]incident.Ref{{Resource: first.Resource, Name: first.Name}})
		remedy := "undo the change to " + cause
		if first.Verb == "delete" {
			remedy = "apply " + cause + " again"
		}
		steps = append(steps, alert.Step{Text: "If this was a mistake, " + remedy + ". Its controller makes the objects again, but not the data in volumes"})
	}
	return steps
}
