package restore

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// Outlook says how much of an incident's loss can be put back. It holds names and reasons, and nothing
// of a body, so anyone who may read the incident may read it.
type Outlook struct {
	// Can are the objects that restore would print, and Cannot the lost ones that it would not.
	Can    []incident.Ref `json:"can"`
	Cannot []Missing      `json:"cannot"`
	// Endangered are the volumes whose data can still be kept.
	Endangered []string `json:"endangered,omitempty"`
	// DefinitionsFirst is as in Advice.
	DefinitionsFirst bool `json:"definitionsFirst,omitempty"`
	// Irreversible are the commands of the incident's steps that ask for an earlier version which is not kept.
	Irreversible []string `json:"irreversible,omitempty"`
	// Problem says why the vault has nothing to offer, or may lack something.
	Problem string `json:"problem,omitempty"`
	// Unavailable is set if restore would fail for that reason.
	Unavailable bool `json:"unavailable,omitempty"`
}

// Outlook sums up an incident's plan.
func (p *Plan) Outlook() *Outlook {
	o := &Outlook{Can: make([]incident.Ref, len(p.Manifests)), Cannot: append([]Missing{}, p.Missing...), Endangered: p.endangered, DefinitionsFirst: p.DefinitionsFirst}
	for i, m := range p.Manifests {
		o.Can[i] = m.Ref()
	}
	if len(p.Gaps) > 0 {
		o.Problem = p.Gaps[0]
	}
	return o
}

// Sentence says in a line what can be put back. It is empty if there is nothing to say, or no outlook.
func (o *Outlook) Sentence(in *incident.Incident) string {
	if o == nil {
		return ""
	}
	counts := map[string]int{}
	for _, m := range o.Cannot {
		counts[m.Resource]++
	}
	can, cannot := wording.Count(len(o.Can), "objects"), text.List(wording.Counts(in, counts), 5)
	var sentence string
	switch {
	case len(o.Can) > 0 && cannot != "":
		sentence = fmt.Sprintf("%s can be put back, but not %s", can, cannot)
	case len(o.Can) > 0:
		sentence = can + " can be put back"
	case cannot != "":
		sentence = cannot + " cannot be put back"
	}
	parts := []string{sentence, o.Problem}
	if len(o.Irreversible) > 0 {
		parts = slices.Insert(parts, 1, "the version from before the change is not kept, so undo that from where it came")
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

// DetailUndo is the key of the detail in which AddedTo puts the Sentence.
const DetailUndo = "undo"

// AddedTo gives the incident as a sink should tell it: with the Sentence among its details, and with the Steps.
func (o *Outlook) AddedTo(in *incident.Incident) *incident.Incident {
	told := *in
	told.NextSteps = o.Steps(in)
	if sentence := o.Sentence(in); sentence != "" {
		told.Details = map[string]string{DetailUndo: sentence}
		maps.Copy(told.Details, in.Details)
	}
	return &told
}

// PastAskedBy gives the query of a step that undoes a change: restore RESOURCE/NAME [-n NAMESPACE] --at TIME.
func PastAskedBy(step alert.Step) (q Query, ok bool) {
	valueOf := func(flag string) string {
		if i := slices.Index(step.Args, flag); i >= 0 && i+1 < len(step.Args) {
			return step.Args[i+1]
		}
		return ""
	}
	at, err := time.Parse(time.RFC3339Nano, valueOf("--at"))
	if !step.Calls("restore") || err != nil {
		return q, false
	}
	q = Query{Namespace: valueOf("-n"), At: at}
	q.Resource, q.Name, ok = strings.Cut(step.Args[1], "/")
	return q, ok
}

// Marks says of each object that the outlook knows whether it can be put back, and why not.
func (o *Outlook) Marks() map[incident.Ref]string {
	marks := map[incident.Ref]string{}
	if o == nil {
		return marks
	}
	for _, ref := range o.Can {
		marks[ref] = "can be put back"
	}
	for _, m := range o.Cannot {
		marks[m.Ref] = "cannot be put back: " + m.Reason
	}
	return marks
}

// Steps corrects an incident's next steps by what the engine cannot know, since it sees no bodies. To save
// data comes first, and restore is suggested if and only if it has something to print.
func (o *Outlook) Steps(in *incident.Incident) []alert.Step {
	if o == nil {
		return in.NextSteps
	}
	var steps []alert.Step
	var rest []alert.Step
	for _, step := range in.NextSteps {
		if !step.Calls("restore") || !o.Unavailable && !slices.Contains(o.Irreversible, step.Command) {
			rest = append(rest, step)
		} else if q, ok := PastAskedBy(step); ok && kube.ParseQualified(q.Resource).Is(kube.Workload) {
			// Kubernetes itself keeps a workload's earlier templates.
			workload := text.Shell(q.Resource+"/"+q.Name) + " -n " + text.Shell(q.Namespace)
			rest = append(rest, alert.Step{
				Text: "If the change was to the pods' template, go back with kubectl rollout undo. See the revisions first", Command: "kubectl rollout history " + workload,
			})
		}
	}
	if len(o.Endangered) > 0 {
		steps = append(steps, wording.RetainStep(o.Endangered))
		rest = slices.DeleteFunc(rest, func(step alert.Step) bool { return step.Text == wording.RetainStep(nil).Text })
	}
	switch {
	case len(o.Can) == 0 && len(o.Cannot) > 0:
		rest = slices.DeleteFunc(rest, alert.Step.RestoresDeletions)
	case !slices.ContainsFunc(rest, func(step alert.Step) bool { return step.Calls("restore") }) && len(o.Can) > 0 && len(in.Stuck) == 0:
		firsts := slices.DeleteFunc(slices.Clone(rest), func(step alert.Step) bool { return !step.First })
		rest = slices.Insert(rest, len(firsts), wording.RestoreStep(in.ID))
	}
	if i := slices.IndexFunc(rest, alert.Step.RestoresDeletions); i >= 0 && o.DefinitionsFirst {
		rest[i].Text += ", twice, since kubectl cannot make a definition and its objects in one run"
	}
	return append(steps, rest...)
}
