package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// Entry is one line of a timeline.
type Entry struct {
	Kind Kind
	// Time and End are those of the first and the last thing that the line stands for.
	Time, End time.Time
	// Depth is 0 unless the line is part of a cascade. Its cause is then the nearest line above with a lesser depth.
	Depth int
	Text  string
	// MoreLines are those of a person's note after the first, which is in Text.
	MoreLines []string
	// Names are those of the line's objects, if it has several. A single one is named in Text.
	Names []string
	// Fate is shared by all objects of a line of the kind Removal.
	Fate incident.Fate
}

// Kind says what a line of a timeline is about.
type Kind string

// The kinds of line. Before, Meanwhile and After are the responsible party's other writes.
const (
	Before    Kind = "before"
	Meanwhile Kind = "meanwhile"
	After     Kind = "after"
	Origin    Kind = "origin"
	Removal   Kind = "removal"
	Remade    Kind = "remade"
	Alert     Kind = "alert"
	Action    Kind = "action"
)

// Tag is the word that marks a line: the fate of what it removed, or else its kind.
func (e Entry) Tag() string { return cmp.Or(tagOf(e.Fate), string(e.Kind)) }

// tagOf is a fate's word in a timeline. There "unknown" would seem to be about who deleted the object.
func tagOf(fate incident.Fate) string {
	if fate == incident.Unknown {
		return "gone?"
	}
	return string(fate)
}

// Sentence is the line's text, followed by at most the given number of its names.
func (e Entry) Sentence(mostNames int) string {
	s := e.Text
	if lasted := e.End.Sub(e.Time); lasted >= time.Minute {
		s += " over " + text.Duration(lasted)
	}
	if len(e.Names) > 0 && mostNames > 0 {
		s += ": " + text.List(e.Names, mostNames)
	}
	return s
}

// Brief is the line's text, followed by BriefNames.
func (e Entry) Brief() string {
	if names := e.BriefNames(); names != "" {
		return e.Sentence(0) + ": " + names
	}
	return e.Sentence(0)
}

// BriefNames lists as many names as a reader can take in. Managed objects have generated names
// that tell nothing, so none of those is given.
func (e Entry) BriefNames() string {
	const mostBytes = 400 // about four lines of a terminal
	if e.Fate == incident.Managed {
		return ""
	}
	fit := 0
	for length := 0; fit < len(e.Names) && length < mostBytes; fit++ {
		length += len(e.Names[fit]) + len(", ")
	}
	return text.List(e.Names, fit)
}

// timeline orders all lines by time, except that a cascade stays together under its cause.
func (in *Incident) timeline() []Entry {
	t := &in.Timeline
	remade, told := in.remakes()
	var blocks [][]Entry
	addEach := func(entries []Entry) {
		for _, e := range entries {
			blocks = append(blocks, []Entry{e})
		}
	}
	addEach(in.writes(Before, t.Before, told))
	addEach(in.origin())
	for _, cascade := range fold(t.Objects, in.Who) {
		var block []Entry
		for _, g := range cascade {
			block = append(block, in.removal(g))
		}
		blocks = append(blocks, block)
	}
	addEach(in.writes(Meanwhile, t.During, told))
	addEach(alerts(t.Alerts))
	addEach(remade)
	addEach(in.writes(After, t.After, told))
	for _, a := range t.Actions {
		var more []string
		a.Note, more = noteLines(a.Note)
		blocks = append(blocks, []Entry{{Kind: Action, Time: a.Time, End: a.Time, Text: DescribeAction(&a, "it"), MoreLines: more}})
	}
	slices.SortStableFunc(blocks, func(a, b []Entry) int { return a[0].place().Compare(b[0].place()) })
	return slices.Concat(blocks...)
}

// place is the time by which a line is ordered. An alert goes to the end of its second, rather than
// between the deletions that raised it.
func (e Entry) place() time.Time {
	if e.Kind == Alert {
		return e.Time.Truncate(time.Second).Add(time.Second - time.Nanosecond)
	}
	return e.Time
}

func (in *Incident) removal(g group) Entry {
	first, last := g.objects[0], g.objects[len(g.objects)-1]
	what, names := describeObjects(refsOf(g.objects))
	e := Entry{
		Kind: Removal, Time: first.DeletedAt, End: last.DeletedAt, Depth: g.depth, Fate: first.Fate,
		Text: in.Who(first.DeletedBy) + " deleted " + what, Names: names,
	}
	if len(g.causes) > 0 {
		causes, causeNames := describeFrom(first.Namespace, g.causes)
		e.Text += ", because of " + causes + fewNames(causeNames)
	}
	if first.Fate == incident.Terminating {
		var finalizers []string
		for _, o := range g.objects {
			finalizers = append(finalizers, o.Finalizers...)
		}
		slices.Sort(finalizers)
		if held := HeldBy(slices.Compact(finalizers)); held != "" {
			e.Text += ", " + held
		}
	}
	return e
}

// fewNames writes " (a, b and 3 more)", to follow a count. It is empty if there are no names.
func fewNames(names []string) string {
	const most = 5
	if len(names) == 0 {
		return ""
	}
	return " (" + text.List(names, most) + ")"
}

// origin gives a line for the chain's first request, if that removed nothing itself: a scale-down, or
// the marking of an unreachable node. It may be long before the deletions, and nobody's write.
func (in *Incident) origin() []Entry {
	if len(in.Chain) == 0 || in.Chain[0].Time.IsZero() || len(in.Timeline.Objects) == 0 {
		return nil
	}
	link := in.Chain[0]
	if link.Verb == "delete" || link.Verb == "deletecollection" || link.Verb == "evict" {
		return nil
	}
	line := in.Who(link.User) + " " + wording.Request(link.Verb, link.Resource, link.Name) + inNamespace(link.Namespace)
	return []Entry{{Kind: Origin, Time: link.Time, End: link.Time, Text: line}}
}

func refsOf(objects []*incident.Object) []incident.Ref {
	refs := make([]incident.Ref, len(objects))
	for i, o := range objects {
		refs[i] = o.Ref
	}
	return refs
}

// describeObjects words objects of one resource: "deployment web in shop", or "3 deployments in shop"
// with their names. Names from several namespaces are written as namespace/name.
func describeObjects(refs []incident.Ref) (what string, names []string) {
	return describeFrom("", refs)
}

// describeFrom is describeObjects for a sentence that has already named a namespace.
func describeFrom(namespace string, refs []incident.Ref) (what string, names []string) {
	namespaces := map[string]bool{}
	for _, ref := range refs {
		namespaces[ref.Namespace] = true
	}
	first := refs[0]
	where := inNamespace(first.Namespace)
	if len(namespaces) > 1 {
		where = " in " + wording.Count(len(namespaces), "namespaces")
	} else if first.Namespace == namespace {
		where = ""
	}
	if slices.ContainsFunc(refs, func(ref incident.Ref) bool { return ref.Name == "" }) {
		what = first.Resource + where + " (the log does not list them all)"
	} else if len(refs) == 1 {
		return wording.Object(first.Resource, first.Name) + where, nil
	} else {
		what = wording.Count(len(refs), first.Resource) + where
	}
	names = slices.Grow(names, len(refs))
	for _, ref := range refs {
		if ref.Name != "" && len(namespaces) > 1 {
			names = append(names, ref.Namespace+"/"+ref.Name)
		} else if ref.Name != "" {
			names = append(names, ref.Name)
		}
	}
	slices.Sort(names)
	return what, names
}

func refOfWrite(w *history.Write) incident.Ref {
	return incident.Ref{Resource: kube.Qualified(w.Group, w.Resource), Namespace: w.Namespace, Name: w.Name}
}

// remakes gives the lines for objects that were made again, and deleted once more. Where the responsible party made one,
// the line says so, and told holds the object so that the write is not shown a second time.
func (in *Incident) remakes() (entries []Entry, told map[incident.Ref]bool) {
	created := map[incident.Ref]bool{}
	for _, w := range slices.Concat(in.Timeline.During, in.Timeline.After) {
		if w.Verb == "create" {
			created[refOfWrite(&w)] = true
		}
	}
	told = map[incident.Ref]bool{}
	var back, again []*incident.Object
	for i := range in.Timeline.Objects {
		o := &in.Timeline.Objects[i]
		if !o.DeletedAgainAt.IsZero() {
			again, back = append(again, o), append(back, &incident.Object{Ref: o.Ref, Fate: incident.Back, BackAt: o.WasBackAt})
			told[o.Ref] = created[o.Ref]
		}
		if !o.BackAt.IsZero() && o.Fate != incident.Managed {
			back = append(back, o)
			told[o.Ref] = created[o.Ref]
		}
	}
	slices.SortStableFunc(back, func(a, b *incident.Object) int { return a.BackAt.Compare(b.BackAt) })
	type remake struct {
		resource string
		fate     incident.Fate
		byParty  bool
	}
	kind := func(o *incident.Object) remake { return remake{o.Resource, o.Fate, told[o.Ref]} }
	for _, run := range runs(back, kind, func(o *incident.Object) time.Time { return o.BackAt }) {
		what, names := describeObjects(refsOf(run))
		e := Entry{Kind: Remade, Time: run[0].BackAt, End: run[len(run)-1].BackAt, Text: what + " made again", Names: names}
		if run[0].Resource == "pods" {
			e.Text = what + " replaced"
		}
		if kind(run[0]).byParty && in.Responsible != nil {
			e.Text += " by " + in.Who(in.Responsible.User)
		}
		if run[0].Fate == incident.Emptied {
			e.Text += ", without the old data"
		}
		entries = append(entries, e)
	}
	return append(entries, deletedAgain(again)...), told
}

func deletedAgain(objects []*incident.Object) (entries []Entry) {
	slices.SortStableFunc(objects, func(a, b *incident.Object) int { return a.DeletedAgainAt.Compare(b.DeletedAgainAt) })
	resource := func(o *incident.Object) string { return o.Resource }
	for _, run := range runs(objects, resource, func(o *incident.Object) time.Time { return o.DeletedAgainAt }) {
		what, names := describeObjects(refsOf(run))
		entries = append(entries, Entry{Kind: Removal, Time: run[0].DeletedAgainAt, End: run[len(run)-1].DeletedAgainAt, Text: what + " deleted again", Names: names})
	}
	return entries
}

// writes folds the responsible party's other writes by verb and resource.
func (in *Incident) writes(kind Kind, writes []history.Write, told map[incident.Ref]bool) []Entry {
	hasOrigin := len(in.origin()) > 0
	writes = slices.DeleteFunc(slices.Clone(writes), func(w history.Write) bool {
		if hasOrigin && w.AuditID != "" && w.AuditID == in.Chain[0].AuditID {
			return true
		}
		return kind != Before && w.Verb == "create" && told[refOfWrite(&w)]
	})
	type request struct{ verb, group, resource, subresource string }
	sameRequest := func(w history.Write) request { return request{w.Verb, w.Group, w.Resource, w.Subresource} }
	var entries []Entry
	for _, run := range runs(writes, sameRequest, func(w history.Write) time.Time { return w.Time }) {
		var refs []incident.Ref
		for _, w := range run {
			if ref := refOfWrite(&w); !slices.Contains(refs, ref) {
				refs = append(refs, ref)
			}
		}
		first := &run[0]
		what, names := describeObjects(refs)
		entries = append(entries, Entry{
			Kind: kind, Time: first.Time, End: run[len(run)-1].Time, Names: names,
			Text: in.Who(first.User) + " " + describeVerb(first) + " " + what,
		})
	}
	return entries
}

// describeVerb words what a write did: "patched", "scaled", or "created the token of".
func describeVerb(w *history.Write) string {
	switch w.Subresource {
	case "", "eviction":
		return wording.Past(w.Verb)
	case "scale":
		return "scaled"
	}
	return wording.Past(w.Verb) + " the " + w.Subresource + " of"
}

// alerts gives a line for each alert. Where one rule fired many times in a row, the first stands for all.
func alerts(all []alert.Alert) []Entry {
	const mostAlike = 2
	var entries []Entry
	sameRule := func(a alert.Alert) string { return a.Rule + " " + string(a.Severity) }
	fired := func(a alert.Alert) time.Time { return cmp.Or(a.FiredAt, a.StartsAt) }
	all = slices.SortedStableFunc(slices.Values(all), func(a, b alert.Alert) int { return fired(a).Compare(fired(b)) })
	for _, run := range runs(all, sameRule, fired) {
		more := ""
		if len(run) > mostAlike {
			run, more = run[:1], " (and "+wording.Number(len(run)-1)+" more such alerts)"
		}
		for _, a := range run {
			line := fmt.Sprintf("%s (%s): %s%s", a.Rule, a.Severity, a.Summary, more)
			entries = append(entries, Entry{Kind: Alert, Time: fired(a), End: fired(a), Text: line})
		}
	}
	return entries
}

// DescribeAction words an entry of the action log. The incident, if it is about one, is called subject.
func DescribeAction(a *actions.Entry, subject string) string {
	silence := "a silence"
	if a.Silence != nil {
		silence = "the silence of " + a.Silence.Matchers
	}
	who := wording.Marker(&a.Mark)
	var s string
	switch a.Action {
	case actions.Acknowledge:
		s = who + " acknowledged " + subject
	case actions.Close:
		s = who + " closed " + subject
	case actions.MarkExpected:
		s = who + " marked " + subject + " as expected"
	case actions.SilenceAdded:
		s = who + " added " + silence
		if a.Silence != nil {
			s += " until " + wording.Time(a.Silence.Until)
		}
	case actions.SilenceRemoved:
		s = who + " removed " + silence
	case actions.Hold:
		s = who + " held " + a.Detail
	case actions.Release:
		s = who + " released the hold on " + a.Detail
	case actions.HoldExpired:
		s = "the hold on " + a.Detail + " expired"
	case actions.SilenceExpired:
		s = silence + " expired"
	default:
		s = join(": ", strings.ReplaceAll(string(a.Action), "-", " "), a.Detail)
	}
	if a.Via != "" && a.Via != actions.ViaDaemon {
		s += " through " + a.Via
	}
	if a.Note != "" {
		s += ": " + a.Note
	}
	return s
}
