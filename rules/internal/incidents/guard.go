package incidents

import (
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/guard"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// maxLabelled is the most objects that the command which turns the guard on names.
const maxLabelled = 5

// addPrevention says what the guard would have refused, and how to turn it on. That is a detail and no
// next step, since it mends nothing now and must not push out a step that does.
func (r *rendering) addPrevention(context wording.Context) {
	var refused []object
	var targets []string
	isKnown := false // whether the log names any of them
	for _, o := range r.objects {
		if !o.guardable || o.incidental || o.routine || o.harm.Harmless != "" {
			continue
		}
		target := "namespaces/" + o.namespace()
		if guard.HasOwnLabel(o.request.Resource) {
			target = o.request.Resource + "/" + o.name
		}
		refused, isKnown = append(refused, o), isKnown || o.name != ""
		if len(targets) <= maxLabelled {
			targets = appendNew(targets, target)
		}
	}
	if len(refused) == 0 || r.Severity == alert.Info {
		return
	}
	what := "this deletecollection, if it took a pod that was meant to keep running"
	if isKnown {
		what = "the deletion of " + describeLosses(slices.DeleteFunc(refused, func(o object) bool { return o.name == "" }))
	}
	how := []string{"To turn it on, with the policies of kubewitness guard installed"}
	if len(targets) > maxLabelled {
		targets, how = targets[:maxLabelled], append(how, "and likewise for the rest")
	}
	command := text.Command("kubectl", slices.Concat([]string{"label"}, targets, []string{guard.Label + "=" + guard.Enforce, "--overwrite"}))
	r.Details[incident.DetailPrevention] = "The guard would have refused " + what + ". " + strings.Join(how, ", ") + ": " + context.Aim(command)
}

// withRefusal adds to a title about losses what the guard saved from the same deed.
func (r *rendering) withRefusal(title string) string {
	if i := slices.IndexFunc(r.members, (*member).isLoudRefusal); i >= 0 {
		return title + ". " + r.members[i].Summary
	}
	return title
}

func (m *member) isLoudRefusal() bool { return m.OfGuard && m.Refused && m.Severity != alert.Info }
