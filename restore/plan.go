package restore

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// Plan is the way back. Its texts are for people, and hold names from the log as they were written there.
type Plan struct {
	// Manifests are in the order in which they must be applied.
	Manifests []Manifest
	// Tools says how to get objects back through Helm, Argo CD or Flux, which is the better way.
	Tools []string
	// Missing has a line for each lost object that has no manifest, with the reason.
	Missing []string
	// Warnings say where a manifest may not be all that it seems.
	Warnings []string
	// Notes say what was left out because it needs no restoring.
	Notes []string
}

// IsEmpty reports whether the log showed no loss at all.
func (p *Plan) IsEmpty() bool {
	return len(p.Manifests)+len(p.Missing)+len(p.Warnings)+len(p.Notes) == 0
}

// Manifest is one object, ready to be applied.
type Manifest struct {
	Key
	// Comment says in one line where it came from.
	Comment string
	YAML    []byte
}

// IsClaim reports whether the manifest is a PersistentVolumeClaim's.
func (m Manifest) IsClaim() bool { return m.Resource == kube.Claims }

// oldBody is the age past which a body is warned of. A policy may leave out later changes without a trace.
const oldBody = time.Hour

// planner holds what Plan needs while it works.
type planner struct {
	*Cluster
	Plan
	since time.Time
	// withNamespace is set if the loss is that of a whole namespace, whose deletion it is.
	withNamespace *deletion
	// decided says of each object that has been dealt with whether it got a manifest.
	decided map[Key]bool
	// These are summed up in notes.
	cameBack, earlier, remade []string
}

// Plan decides what to restore, once the log has ended.
func (c *Cluster) Plan() *Plan {
	p := &planner{Cluster: c, since: c.scope.Since, decided: map[Key]bool{}}
	if namespace := c.find(namespaceKey(c.scope.Namespace)); namespace != nil && c.scope.isWholeNamespace() && p.since.IsZero() {
		p.withNamespace = namespace.deletion
		if p.withNamespace == nil && namespace.former != nil {
			p.withNamespace = namespace.former.deletion
		}
	}
	var tools toolSet
	for _, o := range c.inOrder() {
		if !c.scope.selects(o.Key) && !c.scope.selectsByRelease(o.last) || c.isAutomatic(o) {
			continue
		}
		switch {
		case o.deletion != nil && p.isAskedFor(o.deletion):
			tools.add(o)
			p.restore(o)
		case o.deletion != nil:
			if !c.isRemade(o) && (c.scope.Until.IsZero() || o.deletion.time.Before(c.scope.Until)) {
				p.earlier = append(p.earlier, o.String())
			}
		case o.scaleDown != nil && p.isInPeriod(o.scaleDown.time):
			tools.add(o)
			p.scaleUp(o)
		case o.former != nil && p.isAskedFor(o.former.deletion):
			p.noteCameBack(o)
		}
	}
	p.Tools = tools.advice()
	slices.SortStableFunc(p.Manifests, func(a, b Manifest) int { return compareKeys(a.Key, b.Key) })
	p.warnOfUnlisted()
	p.sumUp()
	return &p.Plan
}

// inOrder returns all objects in the order in which they would be applied.
func (c *Cluster) inOrder() []*object {
	var all []*object
	for _, inNamespace := range c.objects {
		all = slices.AppendSeq(all, maps.Values(inNamespace))
	}
	slices.SortFunc(all, func(a, b *object) int { return compareKeys(a.Key, b.Key) })
	return all
}

// inNamespace returns a namespace's objects of one resource, in order of name.
func (c *Cluster) inNamespace(namespace string, resource kube.Resource) []*object {
	var found []*object
	for _, o := range c.objects[namespace] {
		if o.Resource == resource {
			found = append(found, o)
		}
	}
	slices.SortFunc(found, func(a, b *object) int { return cmp.Compare(a.Name, b.Name) })
	return found
}

func (p *planner) isInPeriod(t time.Time) bool {
	return !t.Before(p.since) && (p.scope.Until.IsZero() || !t.After(p.scope.Until))
}

// isAskedFor reports whether a deletion is part of the loss. A deleted namespace comes back as it
// was, without what was removed from it before. But tools delete a namespace's objects first and the
// namespace last, so what the same user deleted just before counts too.
func (p *planner) isAskedFor(d *deletion) bool {
	if ns := p.withNamespace; ns != nil && d.time.Before(ns.time) {
		return ns.time.Sub(d.time) <= oneAct && (d.user == ns.user || d.byCollector)
	}
	return p.isInPeriod(d.time)
}

// isAutomatic reports whether Kubernetes makes the object by itself, though it has no owner.
func (c *Cluster) isAutomatic(o *object) bool {
	switch o.Resource {
	case kube.ConfigMaps:
		return o.Name == "kube-root-ca.crt" || o.Name == "openshift-service-ca.crt"
	case kube.ServiceAccounts:
		return o.Name == "default" && (o.whole == nil || !isCustomisedAccount(o.whole))
	case kube.APIServices:
		return o.deletion != nil && o.deletion.user == "system:apiserver" // It keeps one for each definition.
	case kube.Endpoints:
		// Only those of a Service without a selector are written by people.
		service := c.find(Key{kube.Services, o.Namespace, o.Name})
		return o.whole == nil || service == nil || service.whole == nil || hasSelector(service.whole)
	}
	return false
}

// isRemade reports whether a controller will make a lost object again, because its owner exists or
// can be restored. A claim's data cannot be made again, unless it was a pod's scratch volume.
func (c *Cluster) isRemade(o *object) bool {
	if o.last == nil || o.last.controllerOwner() == nil {
		return false
	}
	reference := o.last.controllerOwner()
	switch owner := c.findOwner(o, reference); {
	case o.Is(kube.Managed):
		return true
	case o.Resource == kube.Claims:
		return o.isScratchClaim()
	case owner != nil:
		return owner.deletion == nil || owner.whole != nil
	}
	// The log does not show the owner. It has gone if the garbage collector acted, or the namespace went.
	namespace := c.find(namespaceKey(o.Namespace))
	return !o.deletion.byCollector && (namespace == nil || namespace.deletion == nil)
}

// findOwner returns the object that an owner reference points at, if it is followed.
func (c *Cluster) findOwner(o *object, reference *audit.Reference) *object {
	group, _, hasGroup := strings.Cut(reference.APIVersion, "/")
	if !hasGroup {
		group = ""
	}
	kind := strings.ToLower(reference.Kind)
	for _, plural := range []string{kind + "s", kind + "es", strings.TrimSuffix(kind, "y") + "ies", kind} {
		for _, namespace := range []string{o.Namespace, ""} {
			if owner := c.find(Key{kube.Resource{Group: group, Name: plural}, namespace, reference.Name}); owner != nil {
				return owner
			}
		}
	}
	return nil
}

// restore deals with one lost object, once, and reports whether it got a manifest.
func (p *planner) restore(o *object) bool {
	if done, ok := p.decided[o.Key]; ok {
		return done
	}
	p.decided[o.Key] = false
	switch {
	case p.isRemade(o):
		p.remade = append(p.remade, o.String())
	case o.Resource == kube.Secrets:
		p.cannot(o, "the data of a Secret is never restored from a log; make it again from where it came from")
	case o.Resource == kube.Claims:
		p.restoreClaim(o)
	case o.Resource == kube.Volumes:
		p.restoreVolume(o)
	case o.whole == nil && o.Resource == kube.Namespaces:
		p.warn(o, "the log has no body of it, so it comes back without its labels and annotations")
		p.print(o, bareNamespace(o.Name), "made from its name alone")
	case o.whole == nil:
		p.cannot(o, "the log has no body of it")
	case hasFinished(o):
		p.Notes = append(p.Notes, fmt.Sprintf("%s is left out: it had finished, and would run again", o))
	default:
		p.printLost(o)
	}
	if held := o.finalizers(); len(held) > 0 && o.Resource != kube.Claims && o.Resource != kube.Volumes && p.decided[o.Key] && p.isTerminating(o) {
		p.warn(o, "it was still terminating when last seen, held by %s; apply its manifest only after it has gone", text.List(held, 3))
	}
	return p.decided[o.Key]
}

// isTerminating reports whether the log last showed an object with a deletion that could not finish.
func (c *Cluster) isTerminating(o *object) bool {
	for _, container := range c.containersOf(o.Key) {
		if container.finalized || container.former != nil && container.former.deletion == o.deletion {
			return false
		}
	}
	return len(o.finalizers()) > 0 && !o.last.Metadata.DeletionTimestamp.IsZero()
}

// printLost prints a lost object's last body.
func (p *planner) printLost(o *object) {
	doc, ok := p.documentOf(o)
	if !ok {
		return
	}
	if o.replicas != nil {
		count := *o.replicas
		if down := o.scaleDown; down != nil && (count == 0 || o.deletion.time.Sub(down.time) <= oneAct) {
			p.warn(o, "it was scaled from %d to %d before its deletion, and comes back with %[1]d", down.from, count)
			count = down.from
		}
		doc.child("spec")["replicas"] = count
	}
	p.print(o, doc, p.describeBody(o))
	if o.Resource == kube.StatefulSets {
		p.restoreClaimsOf(o, doc)
	}
}

// describeBody says how old a lost object's body is, and warns if it may be out of date.
func (p *planner) describeBody(o *object) string {
	age := o.deletion.time.Sub(o.whole.time)
	switch {
	case !o.changedAt.IsZero():
		p.warn(o, "its last body is old: it is from %s before the deletion, and the log has no body of the change at %s", text.Duration(age), when(o.changedAt))
	case age > oldBody:
		p.warn(o, "its last body is old: it is from %s before the deletion, though the log shows no later change", text.Duration(age))
	}
	return "deleted " + byWhom(o.deletion.time, o.deletion.user) + "; as it was at " + when(o.whole.time)
}

// scaleUp gives a living workload its earlier count.
func (p *planner) scaleUp(o *object) {
	down := o.scaleDown
	change := fmt.Sprintf("scaled from %d to %d %s", down.from, *o.replicas, byWhom(down.time, down.user))
	command := fmt.Sprintf("kubectl scale %s %s -n %s --replicas=%d", text.Shell(o.Resource.Name), text.Shell(o.Name), text.Shell(o.Namespace), down.from)
	// Only a whole and current manifest is safe. kubectl apply would remove what a partial one leaves out.
	if o.whole == nil || !o.changedAt.IsZero() {
		p.cannot(o, "it was %s, and the log has no current body of it. Run: %s", change, command)
		return
	}
	if doc, ok := p.documentOf(o); ok {
		doc.child("spec")["replicas"] = down.from
		p.print(o, doc, change)
		p.Notes = append(p.Notes, fmt.Sprintf("%s was %s. To change only the count, run: %s", o, change, command))
	}
}

func (p *planner) noteCameBack(o *object) {
	if o.Resource == kube.Claims && p.warnIfEmptied(o) {
		return
	}
	p.cameBack = append(p.cameBack, o.String())
}

// documentOf returns an object's last body as a manifest, or says why it cannot.
func (p *planner) documentOf(o *object) (document, bool) {
	doc, err := manifestOf(o)
	if err != nil {
		p.cannot(o, "its body in the log cannot be used: %v", err)
	}
	return doc, err == nil
}

// maxApplied is the size of the annotation in which kubectl apply keeps its copy of an object.
const maxApplied = 256 << 10

// print adds a manifest, and those of the lost namespace and definition that it needs.
func (p *planner) print(o *object, doc document, comment string) {
	data, err := doc.yaml()
	if err != nil {
		p.cannot(o, "its body in the log cannot be written as YAML: %v", err)
		return
	}
	p.decided[o.Key] = true
	p.Manifests = append(p.Manifests, Manifest{o.Key, o.String() + ": " + comment, data})
	if o.whole != nil && len(o.whole.body) > maxApplied {
		p.warn(o, "it may be too large for a plain kubectl apply; add --server-side")
	}
	for _, container := range p.containersOf(o.Key) {
		if container.deletion == nil {
			continue
		}
		restored := p.restore(container)
		if restored && container.Resource == kube.Definitions {
			p.warnOnce("kubectl cannot make a custom resource in the same run as its definition, and says \"no matches for kind\". Apply the output twice.")
		}
	}
}

func (p *planner) cannot(o *object, format string, args ...any) {
	p.Missing = append(p.Missing, o.String()+": "+fmt.Sprintf(format, args...))
}

func (p *planner) warn(o *object, format string, args ...any) {
	p.Warnings = append(p.Warnings, o.String()+": "+fmt.Sprintf(format, args...))
}

func (p *planner) warnOnce(warning string) {
	if !slices.Contains(p.Warnings, warning) {
		p.Warnings = append(p.Warnings, warning)
	}
}

// warnOfUnlisted says where more may have been lost than the log can tell.
func (p *planner) warnOfUnlisted() {
	var warnings []string
	for where, at := range p.unlisted {
		if !p.isInPeriod(at) {
			continue
		}
		what := cmp.Or(where.Name, "objects")
		if where.namespace != "" {
			what += " in namespace " + where.namespace
		}
		if where.timedOut {
			warnings = append(warnings, fmt.Sprintf("a request to delete %s timed out at %s, and the log does not say which it removed", what, when(at)))
		} else {
			warnings = append(warnings, fmt.Sprintf("the log does not list the %s that were deleted in bulk, so any that it shows nowhere else are missing here", what))
		}
	}
	slices.Sort(warnings)
	p.Warnings = append(p.Warnings, warnings...)
}

func (p *planner) sumUp() {
	const most = 5
	if len(p.cameBack) > 0 {
		p.Notes = append(p.Notes, "already back, and left out: "+text.List(p.cameBack, most))
	}
	if len(p.remade) > 0 {
		p.Notes = append(p.Notes, "left for their controllers to make again: "+text.List(p.remade, most))
	}
	if p.managedDeletions > 0 {
		p.Notes = append(p.Notes, "the pods, ReplicaSets and Jobs that controllers made are left for them to make again")
	}
	if len(p.earlier) > 0 && p.scope.incident == nil {
		p.Notes = append(p.Notes, "deleted earlier, and left out unless --since reaches back to them: "+text.List(p.earlier, most))
	}
}

func when(t time.Time) string { return wording.Time(t) + " UTC" }

// byWhom writes "by ann at 2026-03-01 12:00:00 UTC", or only the time if the user is unknown.
func byWhom(t time.Time, user string) string {
	if user == "" {
		return "at " + when(t)
	}
	return "by " + user + " at " + when(t)
}
