package facts

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/guard"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Blocker is what keeps a namespace from going.
type Blocker struct {
	// Kind is apiservice, finalizer, pods, guard, policy, webhook, errors, content, own-finalizer, controller or unknown.
	Kind string
	// Name is the APIService, the finalizer or the resource. Resource is what a finalizer is on.
	Name     string
	Resource string
	Text     string
}

// blockerEvidence is what shows why a namespace has not gone. Each piece is the latest of its kind
// by event time, whatever the order of arrival.
type blockerEvidence struct {
	// Swept is set once the namespace controller has started on it.
	Swept bool
	// StoppingPods is how many terminating pods the sweep at SweptAt found.
	SweptAt      record.Time
	StoppingPods int
	// Finalizers are the namespace's own, as it had them at StateAt.
	Finalizers []string
	StateAt    record.Time
	// Conditions are the last that were true. ClearedAt is when they stopped being so.
	Conditions   map[string]string
	ConditionsAt record.Time
	ClearedAt    record.Time
}

func (s *blockerEvidence) noteState(t record.Time, state *record.Namespace) {
	if !state.Described {
		return
	}
	s.Swept = s.Swept || state.Swept
	if len(state.Conditions) > 0 && t >= s.ConditionsAt {
		s.Conditions, s.ConditionsAt, s.Swept = state.Conditions, t, true
	}
	if t < s.StateAt {
		return
	}
	s.StateAt = t
	if !state.Gone {
		s.Finalizers = state.Finalizers
	}
	if len(state.Conditions) > 0 {
		s.ClearedAt = 0
	} else if s.ClearedAt == 0 && s.Conditions != nil {
		s.ClearedAt = t
	}
}

// noteSweep takes in a sweep, and reports whether the blocker may have changed.
func (s *blockerEvidence) noteSweep(r *record.Record) bool {
	before := *s
	s.Swept = true
	// The last sweep finds no pods. It is ignored, so that the resolved alert can still say what the blocker was.
	if r.Time >= s.SweptAt && (r.Stopping > 0 || r.Time > s.SweptAt+lateSweeps) {
		s.SweptAt, s.StoppingPods = r.Time, r.Stopping
	}
	return !before.Swept || before.StoppingPods != s.StoppingPods || before.SweptAt != s.SweptAt && before.SweptAt <= max(s.ClearedAt, s.ConditionsAt)
}

var (
	failingAPI   = regexp.MustCompile(`([a-z0-9.-]+)/(v\d[a-z0-9]*):`)
	remaining    = regexp.MustCompile(`(\S+?)\.? has (\d+) resource instances`)
	finalizerUse = regexp.MustCompile(`(\S+) in \d+ resource instances`)
)

// blocker gives the main blocker. Its text names the others too.
func (s *blockerEvidence) blocker() Blocker {
	var found []Blocker
	// Conditions that were cleared still tell why it was stuck, unless something else holds it now.
	if s.ClearedAt == 0 || len(s.Finalizers) == 0 && s.SweptAt <= s.ClearedAt {
		found = fromConditions(s.Conditions)
	}
	if s.StoppingPods > 0 && len(found) > 0 && found[0].Text == podsBlocker("pods").Text {
		found[0] = podsBlocker(text.Count(s.StoppingPods, "pods"))
	}
	// While pods remain, the conditions can claim that all content is gone.
	if s.StoppingPods > 0 && (len(found) == 0 || s.SweptAt >= s.ConditionsAt && found[0].Resource != "pods" && found[0].Name != "pods") {
		found = append(found, podsBlocker(text.Count(s.StoppingPods, "pods")))
	}
	if len(s.Finalizers) > 0 {
		own := Blocker{Kind: "own-finalizer", Name: s.Finalizers[0], Text: "the namespace's own finalizer " + text.List(s.Finalizers, 3)}
		found = append(found, own)
	}
	switch {
	case !s.Swept:
		return Blocker{Kind: "controller", Text: "the namespace controller, which never started on it"}
	case len(found) == 0:
		return Blocker{Kind: "unknown", Text: "something that the audit log does not show"}
	}
	for _, b := range found[1:] {
		found[0].Text += "; and " + b.Text
	}
	return found[0]
}

func podsBlocker(pods string) Blocker {
	return Blocker{Kind: "pods", Name: "pods", Text: pods + " that will not stop"}
}

// fromConditions reads blockers out of the messages that the namespace controller writes.
func fromConditions(conditions map[string]string) []Blocker {
	var found []Blocker
	// These come before an unavailable API, which holds every namespace at once and would hide them.
	failure := conditions["NamespaceDeletionContentFailure"]
	refusal, explained := blockerInFailure(failure)
	if explained {
		found = append(found, refusal)
	}
	if message, ok := conditions["NamespaceDeletionDiscoveryFailure"]; ok {
		b := Blocker{Kind: "apiservice", Text: "an unavailable API: " + message}
		var names []string
		for _, m := range failingAPI.FindAllStringSubmatch(message, -1) {
			names = append(names, m[2]+"."+m[1])
		}
		slices.Sort(names)
		if names = slices.Compact(names); len(names) > 0 {
			b.Name, b.Text = names[0], "the unavailable APIService "+text.List(names, 3)
		}
		found = append(found, b)
	}
	var resources, amounts, finalizers []string
	for _, m := range remaining.FindAllStringSubmatch(conditions["NamespaceContentRemaining"], -1) {
		amount := m[2] + " " + m[1]
		if m[2] == "1" && !strings.Contains(m[1], ".") {
			amount = text.Count(1, m[1])
		}
		resources, amounts = append(resources, m[1]), append(amounts, amount)
	}
	for _, m := range finalizerUse.FindAllStringSubmatch(conditions["NamespaceFinalizersRemaining"], -1) {
		finalizers = append(finalizers, m[1])
	}
	switch {
	case len(finalizers) > 0:
		found = slices.DeleteFunc(found, func(b Blocker) bool { return b.Kind == "pods" }) // The finalizer says why they stay.
		b := Blocker{Kind: "finalizer", Name: finalizers[0], Text: "finalizer " + text.List(finalizers, 3)}
		if len(resources) > 0 {
			b.Resource, b.Text = strings.Join(resources, ","), b.Text+" on "+text.List(amounts, 3)
		}
		found = append(found, b)
	case slices.Equal(resources, []string{"pods"}):
		found = append(slices.DeleteFunc(found, func(b Blocker) bool { return b.Kind == "pods" }), podsBlocker(amounts[0]))
	case len(resources) > 0:
		found = append(found, Blocker{Kind: "content", Name: resources[0], Resource: strings.Join(resources, ","), Text: text.List(amounts, 3) + " still in it"})
	}
	for _, kind := range []string{"NamespaceDeletionContentFailure", "NamespaceDeletionGroupVersionParsingFailure"} {
		if message, ok := conditions[kind]; ok && (!explained || message != failure) {
			found = append(found, Blocker{Kind: "errors", Text: "errors while deleting its content: " + text.Cut(message, 300)})
		}
	}
	return found
}

var (
	admissionPolicy  = regexp.MustCompile(`ValidatingAdmissionPolicy '([^']+)'`)
	admissionWebhook = regexp.MustCompile(`(admission webhook|failed calling webhook) "([^"]+)"`)
)

// blockerInFailure reads the errors that the namespace controller met, where they name a blocker.
func blockerInFailure(message string) (_ Blocker, found bool) {
	if m := admissionPolicy.FindStringSubmatch(message); m != nil && guard.IsPolicy(m[1]) {
		return Blocker{Kind: "guard", Name: m[1], Text: "the guard, which keeps the volume claims and StatefulSets in it"}, true
	} else if m != nil {
		return Blocker{Kind: "policy", Name: m[1], Text: "the admission policy " + m[1] + ", which refuses to let its content be deleted"}, true
	}
	if m := admissionWebhook.FindStringSubmatch(message); m != nil {
		problem := "refuses to let its content be deleted"
		if m[1] != "admission webhook" {
			problem = "does not answer"
		}
		return Blocker{Kind: "webhook", Name: m[2], Text: "the admission webhook " + m[2] + ", which " + problem}, true
	}
	if strings.Contains(message, "unexpected items still remain") && strings.Contains(message, "Resource=pods") {
		return podsBlocker("pods"), true
	}
	return Blocker{}, false
}

// Remaining lists the resources of which the namespace is known to hold objects still.
func (b Blocker) Remaining() []string {
	if b.Resource == "" {
		return nil
	}
	var resources []string
	for name := range strings.SplitSeq(b.Resource, ",") {
		plural, group, _ := strings.Cut(name, ".")
		resources = append(resources, kube.Qualified(group, plural))
	}
	return resources
}
