// Package report arranges the answers of package lookup for people to read, and writes them as text
// for a terminal, as Markdown and as CSV. The web pages show the same arrangement.
//
// Names, user agents and titles come from audit events, so whoever can reach a cluster chooses them.
// Each format escapes them in one place: package terminal, escapeMarkdown and writeCSV.
package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
)

const (
	// maxNamespaces is how many namespaces a sentence names before it only counts the rest.
	maxNamespaces = 10
	// followedFor is how long the engine looks out for a stopped incident's objects to come back.
	followedFor = 24 * time.Hour
)

// Incident is one incident, arranged for reading.
type Incident struct {
	*lookup.Story
	// Now is the time at which ages are measured: the present, or the end of a log file.
	Now time.Time
	// Entries are the lines of the timeline.
	Entries []Entry

	worstFirst []*incident.Object // sorted on first use
}

// NewIncident arranges a story.
func NewIncident(story *lookup.Story, now time.Time) *Incident {
	in := &Incident{Story: story, Now: now}
	in.Entries = in.timeline()
	return in
}

// Who names a user as a colleague would.
func (in *Incident) Who(user string) string {
	if party := in.Responsible; party != nil && party.User == user && len(party.Extra) > 0 {
		if person := wording.Person(user, party.Extra); person != user {
			return person
		}
	}
	for _, link := range in.Chain {
		if link.User == user && link.Label != "" {
			return link.Label
		}
	}
	return wording.Label(user)
}

// Nobody stands in for the responsible party when there is none to name.
const Nobody = "nobody is named"

// Party names a responsible party, and says so if that is only likely.
func Party(party *incident.Party) string {
	if party == nil {
		return Nobody
	}
	return wording.Qualified(wording.Person(party.User, party.Extra), party.Certainty)
}

// Client tells all that is known about a responsible party's request.
func Client(party *incident.Party) string {
	return wording.Client(party.User, party.Impersonated, party.SourceIP, party.UserAgent, party.Extra)
}

// Fact is a label and what it says. Each value is a line of its own.
type Fact struct {
	Label  string
	Values []string
}

// facts is a list that leaves out whatever is empty.
type facts []Fact

func (f *facts) add(label string, values ...string) {
	if values = slices.DeleteFunc(slices.Clone(values), func(v string) bool { return v == "" }); len(values) > 0 {
		*f = append(*f, Fact{label, values})
	}
}

// Summary answers the first questions: who, through what, what is lost, and when.
func (in *Incident) Summary() []Fact {
	var f facts
	f.add("state", wording.State(&in.Incident))
	f.add("responsible", Party(in.Responsible), in.Origin())
	if len(in.Chain) > 1 {
		f.add("chain", wording.Chain(&in.Incident))
	}
	f.add("stuck", in.stuckLines()...)
	f.add("still gone", strings.Join(wording.Counts(&in.Incident, in.StillGone), ", "))
	f.add("may be gone", strings.Join(wording.Counts(&in.Incident, in.Unknown), ", "))
	f.add("undo", in.Undo.Sentence(&in.Incident))
	f.add("removed", strings.Join(wording.Counts(&in.Incident, in.Removed), ", "))
	return slices.Concat(f, in.Circumstances(), in.Response())
}

// Origin says where the responsible party's request came from. It is empty if nobody is named.
func (in *Incident) Origin() string {
	if in.Responsible == nil {
		return ""
	}
	return origin(in.Responsible)
}

func origin(party *incident.Party) string {
	return wording.Client("", party.Impersonated, party.SourceIP, party.UserAgent, party.Extra)
}

// Circumstances tell where and when it happened, and add the incident's own details.
func (in *Incident) Circumstances() []Fact {
	var f facts
	for _, key := range slices.Sorted(maps.Keys(in.Details)) {
		if key == incident.DetailBlocker && len(in.Stuck) > 0 && in.Stuck[0].Blocker == in.Details[key] {
			continue
		}
		value := in.Details[key]
		if key == incident.DetailClaimedUser {
			value += " (named only by an Event, which can be forged)"
		}
		f.add(wording.Spaced(key), value)
	}
	where := "cluster " + in.Cluster
	if len(in.Namespaces) > 0 {
		where = text.List(in.Namespaces, maxNamespaces) + ", in " + where
	}
	f.add("where", where)
	f.add("when", in.When())
	if in.State == incident.Stopped && in.Now.Sub(in.UpdatedAt) > followedFor {
		f.add("note", "objects are followed for 24 hours, so one that was made again later still shows as gone")
	}
	f.add("rules", strings.Join(in.Rules, ", "))
	f.add("incident", in.ID)
	return f
}

// When says when the incident started, and how long it went on.
func (in *Incident) When() string {
	started := wording.Time(in.StartsAt) + " UTC"
	switch lasted := in.EndsAt.Sub(in.StartsAt); {
	case in.State == incident.Ongoing && in.Now.Sub(in.StartsAt) >= time.Second:
		return started + ", ongoing for " + in.Age(in.StartsAt)
	case lasted >= time.Second:
		return started + ", for " + text.Duration(lasted)
	}
	return started
}

// Age is how long ago something began.
func (in *Incident) Age(since time.Time) string { return text.Duration(max(in.Now.Sub(since), 0)) }

// Response tells what people have said about the incident, and why it may have notified nobody.
func (in *Incident) Response() []Fact {
	var f facts
	for _, said := range []struct {
		label string
		mark  *incident.Mark
	}{{"acknowledged", in.Acknowledged}, {"expected", in.Expected}, {"closed", in.Closed}} {
		if said.mark != nil {
			mark := *said.mark
			var more []string
			mark.Note, more = noteLines(mark.Note)
			f.add(said.label, append([]string{"by " + wording.Mark(&mark)}, more...)...)
		}
	}
	if s := in.Silenced; s != nil {
		f.add("silenced", describeSilence(s))
	}
	if in.Routine {
		f.add("routine", "this party does the same on most days")
	}
	return f
}

// FurtherSteps are the next steps for someone who has the timeline before them: all but the one that shows it.
func (in *Incident) FurtherSteps() []alert.Step {
	showsIt := alert.Call("", "incidents", in.ID)
	return slices.DeleteFunc(slices.Clone(in.NextSteps), func(step alert.Step) bool { return step.Command == showsIt.Command })
}

// noteLines parts a note into its first line and the rest. Only notes may have several lines: in text from an
// audit event, a line break is escaped.
func noteLines(note string) (first string, more []string) {
	lines := strings.Split(strings.ReplaceAll(note, "\r\n", "\n"), "\n")
	return lines[0], lines[1:]
}

func describeSilence(s *alert.Silenced) string {
	if s.Removed {
		return fmt.Sprintf("by %s, with a silence that has since been removed: %s", wording.Marker(wording.Silencer(s.By, s.Author)), s.Reason)
	}
	return fmt.Sprintf("by %s until %s: %s", wording.Marker(wording.Silencer(s.By, s.Author)), wording.Time(s.Until), s.Reason)
}

// StuckGroup is a set of like objects that one thing holds.
type StuckGroup struct {
	// Age is that of the oldest. Holder is empty if nothing is known to hold them.
	What, Age, Holder string
}

// StuckGroups lists what is stuck, oldest first.
func (in *Incident) StuckGroups() []StuckGroup {
	var groups []StuckGroup
	alike := func(s incident.Stuck) [2]string { return [2]string{s.Resource, holder(s)} }
	for _, run := range runs(in.Stuck, alike, func(s incident.Stuck) time.Time { return s.Since }) {
		refs := make([]incident.Ref, len(run))
		for i, s := range run {
			refs[i] = incident.Ref{Resource: s.Resource, Namespace: s.Namespace, Name: s.Name}
		}
		what, names := describeObjects(refs)
		groups = append(groups, StuckGroup{what + fewNames(names), in.Age(run[0].Since), holder(run[0])})
	}
	return groups
}

func (in *Incident) stuckLines() []string {
	var lines []string
	for _, g := range in.StuckGroups() {
		lines = append(lines, join(", ", g.What, "for "+g.Age, g.Holder))
	}
	if len(in.Stuck) >= incident.MaxLosses {
		lines = append(lines, "Only the oldest are listed here.")
	}
	return lines
}

func holder(s incident.Stuck) string {
	if s.Blocker == "" {
		return HeldBy(s.Finalizers)
	}
	return "held by " + s.Blocker
}

// HeldBy writes "held by finalizer a". It is empty if there is no finalizer.
func HeldBy(finalizers []string) string {
	switch len(finalizers) {
	case 0:
		return ""
	case 1:
		return "held by finalizer " + finalizers[0]
	}
	return "held by finalizers " + text.List(finalizers, len(finalizers))
}

// join leaves out the parts that are empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

func inNamespace(namespace string) string {
	if namespace == "" {
		return ""
	}
	return " in " + namespace
}

// Fates lists every fate, the worst first.
var Fates = []incident.Fate{incident.Gone, incident.Emptied, incident.Terminating, incident.Unknown, incident.Back, incident.Managed}

// Meaning explains a fate.
func Meaning(fate incident.Fate) string {
	return map[incident.Fate]string{
		incident.Gone:        "not made again, and no controller will remake it",
		incident.Emptied:     "made again under the old name, but without the old data",
		incident.Terminating: "deleted, but something still holds it",
		incident.Unknown:     "may be back, but the log does not show creates of its kind",
		incident.Back:        "made again",
		incident.Managed:     "a controller makes it whenever its owner exists",
	}[fate]
}

// CountFates counts the incident's objects by fate.
func (in *Incident) CountFates() map[incident.Fate]int {
	counts := map[incident.Fate]int{}
	for i := range in.Timeline.Objects {
		counts[in.Timeline.Objects[i].Fate]++
	}
	return counts
}

// Loss counts what has become of one resource's objects.
type Loss struct {
	Resource                    string
	Removed, StillGone, Unknown int
}

// LossesByResource lists what was removed, worst first.
func (in *Incident) LossesByResource() []Loss {
	var losses []Loss
	for _, resource := range wording.WorstFirst(&in.Incident, in.Removed) {
		losses = append(losses, Loss{resource, in.Removed[resource], in.StillGone[resource], in.Unknown[resource]})
	}
	return losses
}
