package incidents

import (
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

const maxNextSteps = 8

// addNextSteps merges the next steps of the incident's alerts, and adds those for the incident as a
// whole. What can still save something comes first, then the way back, and then the rest.
func (r *rendering) addNextSteps() {
	var urgent, rest []alert.Step
	for _, m := range r.members {
		switch {
		case m.Withdrawn, m.Overdue != 0 && m.End != 0:
		case m.Overdue != 0:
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
	if len(r.Stuck) == 0 && r.State != incident.Recovered && r.Severity != alert.Info {
		own = append(own, r.waysBack()...)
	}
	for _, step := range slices.Concat(urgent, own, rest) {
		isRepeat := func(s alert.Step) bool { return s.Text == step.Text || s.Command != "" && s.Command == step.Command }
		if len(r.NextSteps) < maxNextSteps && !slices.ContainsFunc(r.NextSteps, isRepeat) {
			r.NextSteps = append(r.NextSteps, step)
		}
	}
}

// waysBack says how to get the objects back: through the tool that made them if there is one, and from the log.
func (r *rendering) waysBack() (steps []alert.Step) {
	needsRestoring := func(o object) bool {
		return o.name != "" && o.fate != incident.Back && o.fate != incident.Terminating && (o.returns == byHand || o.returns == byScaling)
	}
	if !slices.ContainsFunc(r.objects, needsRestoring) {
		return nil
	}
	if namespace, release, ok := strings.Cut(r.Details[incident.DetailHelmRelease], "/"); ok {
		steps = append(steps, alert.Step{Text: "Install the Helm release " + release + " in " + namespace + " again, from the same chart and values"})
	} else if revision := r.Details[incident.DetailRevision]; revision != "" && len(origins(r.objects)) > 0 && strings.HasPrefix(r.Chain[0].Verb, "delete") {
		steps = append(steps, alert.Step{Text: "If this was a mistake, revert commit " + shortRevision(revision) + ", and the controller makes the objects again"})
	} else if first := r.Chain[0]; len(r.Chain) > 1 && strings.Contains(first.Resource, ".") {
		// A custom resource led to the losses, and its controller would undo what is put back by hand.
		cause := describe([]incident.Ref{{Resource: first.Resource, Name: first.Name}})
		remedy := "undo the change to " + cause
		if first.Verb == "delete" {
			remedy = "apply " + cause + " again"
		}
		steps = append(steps, alert.Step{Text: "If this was a mistake, " + remedy + ". Its controller makes the objects again, but not the data in volumes"})
	}
	return append(steps, alert.Call("Print manifests for what is gone, from the cluster's audit log saved as audit.log",
		"restore", "--incident", r.ID, "--cluster", text.Operand(r.Cluster), "--file", "audit.log"))
}
