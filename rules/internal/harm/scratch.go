package harm

import (
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/guard"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/inventory"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Scratch has limits, because production is young too for its first two days.

const (
	// scratchInProduction is how long scratch lasts in production. It leaves room for a backup's temporary claim.
	scratchInProduction = 6 * record.Hour
	// deedWithin is how close a party's own requests are if they are one deed.
	deedWithin = cause.ShortWork
	// trialWithin is how soon someone who is trying the product deletes what they have made.
	trialWithin = 10 * record.Minute
)

// deedLimits are the most of each sort that one deed can take and still be scratch.
var deedLimits = []struct {
	limit
	counts func(*subject) bool
}{
	{limit{"workloads", 20, deedWithin, "one deed took over 20 workloads"}, func(s *subject) bool { return kube.ParseQualified(s.Resource).Is(kube.Workload) }},
	{limit{"volumes", 10, deedWithin, "one deed took over 10 volumes"}, func(s *subject) bool { return s.Resource == claims }},
	{limit{"objects", 200, deedWithin, "one deed took over 200 objects other than pods"}, func(s *subject) bool { return s.Resource != "pods" }},
	{limit{"trial", 9, deedWithin, "a person made ten objects with kubectl and deleted them within ten minutes, as in a test of this product"}, isTrial},
}

func isTrial(s *subject) bool {
	return s.life.Young && s.Time-s.life.Made <= trialWithin && kube.IsPerson(s.Actor.User) && strings.HasPrefix(s.Actor.Agent, "kubectl")
}

// isYoung reports whether an object is young. Controllers make most objects under names that the log does not
// show, and those are taken to be no older than what owns them.
func isYoung(s *subject, inv *inventory.Inventory) bool {
	switch parent := s.parent; {
	case s.life.Young:
		return true
	case parent == nil || !s.isOwned || !parent.isYoung || inv.Knows(s.Request, s.object.Name):
		return false
	case s.Resource == volumes:
		// A provisioner names a volume after the claim that it was made for.
		uid, _ := strings.CutPrefix(s.object.Name, "pvc-")
		return parent.object.UID != 0 && parent.object.UID == record.UID(uid)
	case parent.Resource == "namespaces":
		return s.Namespace == parent.object.Name
	}
	// A new workload can adopt old claims, and a program may remove anything for a new object's sake.
	return s.Actor.Controller == kube.GarbageCollector && s.Resource != claims
}

func (j *Judge) isMadeByParty(t *trial, s *subject) bool {
	return s.life.MadeBy(t.party) || s.life.Young && j.Inventory.LifeOfNamespace(s.Request).MadeBy(t.party)
}

// IsOwnScratch reports whether a caller is removing a young object that it made itself.
func (j *Judge) IsOwnScratch(r *record.Request, object *record.Object) bool {
	s := subject{Request: r, object: object, life: j.Inventory.LifeOf(r, object.Name)}
	return s.life.MadeBy(r.Actor.Key()) && (r.Resource != "pods" || s.runsOnce() || object.Finished)
}

func (j *Judge) isScratch(t *trial, s *subject) bool {
	// A client that deletes a pod which is meant to keep running always counts, whoever made the pod.
	keepsRunning := s.Resource == "pods" && !s.runsOnce()
	if keepsRunning && s.Actor.Controller == "" && s.object.Described {
		return false
	}
	t.topics.Add(inventory.About(s.key()))
	if s.isPartOfLoss() || s.Actor.User == kube.Anonymous {
		return false
	}
	if parent := s.parent; parent != nil && s.isYoung && parent.harmless != record.Moved && (!keepsRunning || s.Actor.Controller != "") {
		if s.waitsFor, s.isLimited = parent.waitsFor, parent.isLimited; parent.harmless == record.Undecided {
			return s.decide(record.Undecided, parent.reason)
		}
		return j.lastsInProduction(s) && s.decide(parent.harmless, parent.reason)
	}

	var reason string
	switch {
	case keepsRunning:
		return false
	case s.life.MadeBy(t.party):
		reason = "made by the same account " + roughly(s.Time-s.life.Made) + " before"
	case j.isMadeByParty(t, s):
		reason = "made " + roughly(s.Time-s.life.Made) + " before, in a namespace that the same account had just made"
	case j.isUnnamedScratch(t, s):
		reason = "the same program had just made such objects there, under names that the log does not show"
	default:
		return false
	}
	s.isLimited = j.lastsInProduction(s)
	return s.isLimited && s.decide(record.Scratch, reason)
}

// isUnnamedScratch is for a program's Secrets and ConfigMaps, whose bodies are never logged. The log then lacks
// a generated name when the object is made, and a collection's list when it is deleted.
func (j *Judge) isUnnamedScratch(t *trial, s *subject) bool {
	if s.Resource != "secrets" && s.Resource != "configmaps" || !s.Actor.IsProgram() {
		return false
	}
	t.topics.Add(inventory.WritersOf(s.Resource))
	if !j.Inventory.MadeSuchLately(s.Request) {
		return false
	}
	if name := s.object.Name; name != "" {
		return kube.HasRandomSuffix(name) && j.Inventory.HasUnnamed(s.Request) && !j.Inventory.Knows(s.Request, name)
	}
	return s.Outcome() == alert.Done && selectsOneRun(s.Selector)
}

// selectsOneRun reports whether a label selector asks for a value with a generated part, such as the ID of one job.
func selectsOneRun(selector string) bool {
	for term := range strings.SplitSeq(selector, ",") {
		if key, value, _ := strings.Cut(term, "="); !strings.HasSuffix(key, "!") {
			for word := range strings.SplitSeq(strings.TrimPrefix(value, "="), "-") {
				if len(word) >= 5 && kube.WordPattern(word) == "*" {
					return true
				}
			}
		}
	}
	return false
}

// lastsInProduction reports false, and gives the reason, for what would be scratch anywhere but in production.
func (j *Judge) lastsInProduction(s *subject) bool {
	isTooMuch := s.Resource == "deployments" || s.Resource == "namespaces" || s.life.Young && s.Time-s.life.Made > scratchInProduction
	if !isTooMuch || !j.isProduction(s.Namespace) {
		return true
	}
	s.reason, s.isLimited = "in production, scratch lasts six hours and is never a Deployment or the namespace", false
	return false
}

// isProduction reports whether a namespace is guarded, or is named or labelled as production.
func (j *Judge) isProduction(namespace string) bool {
	for key, value := range j.Labels(namespace) {
		if key == guard.Label || slices.Contains([]string{"prod", "production", "prd", "live"}, strings.ToLower(value)) {
			return true
		}
	}
	return kube.SaysProduction(namespace)
}

// applyLimits counts a deletion towards its party's deed, and takes the verdict back if that deed is too large.
func (j *Judge) applyLimits(t *trial, s *subject) {
	for _, l := range deedLimits {
		if l.counts(s) {
			j.count(l.limit, t.party, t.origin.Time, s.key())
		}
	}
	for _, l := range deedLimits {
		if j.isOver(t, l.limit, t.party, t.origin.Time) {
			s.decide("", l.reason)
			return
		}
	}
}

// roughly gives a span as a person would say it. The objects of one run then share one reason.
func roughly(span record.Time) string {
	switch {
	case span < record.Minute:
		return "less than a minute"
	case span < 2*record.Hour:
		return text.Count(int(span/record.Minute), "minutes")
	}
	return text.Count(int(span/record.Hour), "hours")
}
