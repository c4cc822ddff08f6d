package correlate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// render writes an episode as an alert of an incident, and sets the episode's group. The alert's
// revision is left to publish.
func (c *Correlator) render(e *episode, incidentID string, fail func(rule string, err error)) alert.Alert {
	k, actors := e.key, e.busiestActors()
	a := alert.Alert{
		Schema: alert.Schema, ID: fmt.Sprintf("%016x", e.id), Cluster: c.cluster, Rule: k.rule.Name, Key: k.name,
		Status: alert.Firing, StartsAt: e.start.UTC(), Actors: []alert.Actor{}, Cause: e.cause.Public(),
		Incident: incidentID, Party: cause.PublicParty(e.chain),
		Outcome: e.outcome(), AuditIDs: e.auditIDs.texts(), Details: map[string]string{},
		// What is not routine comes first, so that a busy account's outage is not lost among its daily work.
		Namespaces: mergeLists(withoutEmpty(e.unusualNamespaces.busiest()), e.namespaces.busiest(), maxNames),
		Objects:    mergeLists(e.unusualObjects.texts(), e.objects.texts(), maxSamples),
	}
	if e.ended() {
		a.Status, a.EndsAt = alert.Resolved, e.end.UTC()
	}
	if e.uncounted {
		a.AtLeast = e.count
	} else {
		a.Count = new(e.count)
	}
	for _, x := range actors {
		public := x.actor.Public()
		public.Count = x.count
		a.Actors = append(a.Actors, public)
	}

	scope := k.rule.Scope(e.latest)
	scope.Alert = e.totals(&a, actors)
	c.addNamespaceMetadata(&a, &scope)
	e.group = c.writeTexts(&a, k.rule.Rule, &scope, fail)

	if k.deadline != nil {
		return a
	}
	a.Exception = e.suggestException()
	if k.ceiling > 0 {
		a.Details["exception"] = fmt.Sprintf("An exception allows up to %d within %s. This went above it.", k.ceiling, text.Duration(e.threshold.Within))
	}
	if k.rule.Routine {
		e.explainRoutine(&a)
	}
	if e.withdrawn {
		a.Severity, a.Exception, a.NextSteps = alert.Info, nil, nil
		a.Details["withdrawn"] = "Later evidence showed that these deletions were harmless, or that other parties were behind them and they count for those."
	}
	return a
}

// writeTexts fills in what the rule's expressions give, and returns the alert's group. An expression
// that fails is reported, and the alert goes out with what remains.
func (c *Correlator) writeTexts(a *alert.Alert, r *lang.Rule, scope *lang.Scope, fail func(rule string, err error)) (group string) {
	report := func(err error) {
		if err != nil {
			fail(r.Name, err)
		}
	}
	checked := func(s string, err error) string {
		report(err)
		return s
	}
	severity, err := r.SeverityOf(scope)
	report(err)
	a.Severity = severity
	a.Summary = checked(r.SummaryText.Text(scope))
	group = checked(r.Group.Text(scope))
	for _, name := range slices.Sorted(maps.Keys(r.DetailTexts)) {
		if detail := checked(r.DetailTexts[name].Text(scope)); detail != "" {
			a.Details[name] = detail
		}
	}
	for _, step := range r.Steps {
		applies, err := step.When.Bool(scope)
		report(err)
		if applies || step.When == nil {
			a.NextSteps = append(a.NextSteps, alert.Step{
				Text: c.kubectlContext.AimWithin(checked(step.Text.Text(scope))), Command: c.kubectlContext.Aim(checked(step.Command.Command(scope))), Args: step.Command.Args(scope),
				First: step.First,
			})
		}
	}
	return group
}

func (t *tally) busiestActors() []actorCount {
	return slices.SortedFunc(slices.Values(t.actors), func(a, b actorCount) int {
		return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.actor.User, b.actor.User), cmp.Compare(a.actor.ID, b.actor.ID))
	})
}

// totals gives what a rule's expressions see as alert.*.
func (e *episode) totals(a *alert.Alert, busiest []actorCount) *lang.Totals {
	t := &lang.Totals{
		Count: e.count, Threshold: e.threshold.Count, Evicted: e.evicted, PhaseUnknown: e.phaseUnknown, Counted: !e.uncounted, AtOnce: e.atOnce,
		Wholesale: e.wholesale.busiest(), Resolved: e.ended(), Unexplained: e.unexplained, Outcome: string(a.Outcome),
		Resources: e.resources, MostByOneUser: e.mostByOneUser(), Age: (e.last - e.start).Duration(),
	}
	t.Incident, t.Cluster, t.Start, t.Objects = a.Incident, a.Cluster, e.start, a.Objects
	if e.chain != nil {
		t.Because = e.chain.Text
		if e.chain.Fault == "" {
			t.Because = wording.Qualified(t.Because, cause.Certainty(e.chain.Certain))
		}
	}
	if more := len(e.origins) - 1; more > 0 && e.chain != nil {
		t.Because += fmt.Sprintf(", and %d more", more)
		if len(e.origins) == maxOrigins {
			t.Because += " at least"
		}
	}
	if e.key.deadline != nil && e.ended() {
		t.Age = (e.end - e.start).Duration()
	}
	var names []string
	for _, x := range busiest {
		if !slices.Contains(names, x.actor.Name()) {
			names = append(names, x.actor.Name())
		}
	}
	if len(a.Objects) > 0 {
		t.Name = a.Objects[0][strings.LastIndexByte(a.Objects[0], '/')+1:]
	}
	t.Who, t.What = text.List(names, 2), e.describeObjects(t.Name)
	if len(a.Namespaces) > 0 {
		t.Namespace = a.Namespaces[0]
		_, hasNamespaces := e.resources["namespaces"]
		if !hasNamespaces || len(e.resources) > 1 {
			t.Where = " in " + text.List(a.Namespaces, 3)
		}
	}
	return t
}

func (t *tally) mostByOneUser() int {
	most, byUser := 0, map[string]int{}
	for _, x := range t.actors {
		key := x.actor.Key()
		byUser[key] += x.count
		most = max(most, byUser[key])
	}
	// One user who keeps changing user agents is more actors than the tally can hold.
	if len(byUser) == 1 && len(t.shares) <= 1 {
		return t.count
	}
	return most
}

// describeObjects gives the objects in a few words, such as "pod web-0" or "at least 12 pods".
func (t *tally) describeObjects(firstName string) string {
	resources := t.resources.busiest()
	switch {
	case t.count == 0 && len(t.wholesale) == len(resources):
		return "all " + text.List(resources, 3)
	case t.count == 0:
		return "an unknown number of " + text.List(resources, 3)
	case t.count == 1 && !t.uncounted && firstName != "":
		plural, _, _ := strings.Cut(resources[0], ".")
		return text.Singular(plural) + " " + firstName
	}
	description := text.Count(t.count, resources[0])
	if len(resources) > 1 {
		amounts := make([]string, len(resources))
		for i, resource := range resources {
			if n := t.resources[resource]; n > 0 {
				amounts[i] = text.Count(n, resource)
			} else {
				amounts[i] = "an unknown number of " + resource
			}
		}
		description = fmt.Sprintf("%s (%s)", text.Count(t.count, "objects"), text.List(amounts, 3))
	}
	if t.uncounted {
		return "at least " + description
	}
	return description
}

// mergeLists gives all of first, followed by what is new in second, up to a length of limit.
func mergeLists(first, second []string, limit int) []string {
	all := append([]string{}, first...)
	for _, s := range second {
		if len(all) < limit && !slices.Contains(all, s) {
			all = append(all, s)
		}
	}
	return all
}

// outcome picks the one outcome that the alert shows. A timeout or an interruption comes first where it is the reason
// that the count is unknown.
func (t *tally) outcome() alert.Outcome {
	for _, outcome := range []alert.Outcome{alert.Interrupted, alert.Timeout} {
		if t.outcomes[outcome] && t.uncounted {
			return outcome
		}
	}
	for _, outcome := range []alert.Outcome{alert.Done, alert.Timeout, alert.Interrupted, alert.Denied} {
		if t.outcomes[outcome] {
			return outcome
		}
	}
	return alert.Failed
}

// UseContext says which kubectl context leads to the cluster.
func (c *Correlator) UseContext(context wording.Context) { c.kubectlContext = context }
