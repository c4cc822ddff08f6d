package restore

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// Plan is the way back. Its texts are for people, and hold names from events as they were written there.
type Plan struct {
	// Manifests are in the order in which they must be applied.
	Manifests []Manifest
	Advice
	// endangered are the volumes that Urgent names.
	endangered []string
}

// Advice is all that a person should read before applying a plan's manifests.
type Advice struct {
	// Urgent says what must be done at once, while there is still data to save.
	Urgent []string `json:"urgent,omitempty"`
	// Tools says how to get objects back through Helm, Argo CD or Flux, which is the better way.
	Tools []string `json:"tools,omitempty"`
	// Missing has each lost object that has no manifest.
	Missing []Missing `json:"missing,omitempty"`
	// Warnings say where a manifest may not be all that it seems.
	Warnings []string `json:"warnings,omitempty"`
	// Notes say what was left out because it needs no restoring.
	Notes []string `json:"notes,omitempty"`
	// Gaps say why the vault may lack changes that it was given.
	Gaps []string `json:"gaps,omitempty"`
	// DefinitionsFirst is set if the manifests hold a definition and objects of it. kubectl looks up every
	// kind before it makes anything, so it cannot make both in one run.
	DefinitionsFirst bool `json:"definitionsFirst,omitempty"`
}

// Missing is a lost object that has no manifest.
type Missing struct {
	incident.Ref
	Reason string `json:"reason"`
}

func (m Missing) String() string { return keyOf(m.Ref).String() + ": " + m.Reason }

// IsEmpty reports whether no loss was found at all.
func (p *Plan) IsEmpty() bool {
	return len(p.Manifests)+len(p.Missing)+len(p.Warnings)+len(p.Notes) == 0
}

// Manifest is one object, ready to be applied.
type Manifest struct {
	Key
	// Comment says in one line where it came from.
	Comment string
	// build is called only when the manifest is written, because a document takes many times its body's memory.
	build func() document
}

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
	// These are summed up at the end.
	cameBack, earlier, remade, emptied, cleanedUp, newAddresses []string
	storage                                                     storageIndex
	// saved has the endangered volumes.
	saved map[string]bool
}

// Plan decides what to restore, once all changes are in.
func (c *Cluster) Plan() *Plan {
	all := c.inOrder()
	p := &planner{Cluster: c, since: c.scope.Since, decided: map[Key]bool{}, saved: map[string]bool{}, storage: indexStorage(all)}
	if !c.scope.At.IsZero() {
		p.planPast(all)
		return &p.Plan
	}
	if namespace := c.find(namespaceKey(c.scope.Namespace)); namespace != nil && c.scope.isWholeNamespace() && p.since.IsZero() {
		p.withNamespace = namespace.deletion
		if p.withNamespace == nil && namespace.former != nil {
			p.withNamespace = namespace.former.deletion
		}
	}
	tools := map[tool]bool{}
	noteTool := func(o *object) {
		if t, ok := toolOf(o); ok {
			tools[t] = true
		}
	}
	for _, o := range all {
		if !c.scope.selects(o.Key) && !c.scope.selectsByRelease(o.last) || c.isAutomatic(o) {
			continue
		}
		switch {
		case o.deletion != nil && p.isAskedFor(o.deletion):
			noteTool(o)
			p.restore(o)
		case o.deletion != nil:
			if !c.isRemade(o) && (c.scope.Until.IsZero() || o.deletion.time.Before(c.scope.Until)) {
				p.earlier = append(p.earlier, o.String())
			}
		case o.scaleDown != nil && p.isInPeriod(o.scaleDown.time):
			noteTool(o)
			p.scaleUp(o)
		case o.former != nil && p.isAskedFor(o.former.deletion):
			p.noteCameBack(o)
		}
	}
	p.Tools = adviseOnTools(tools, all)
	if len(tools) > 0 && slices.ContainsFunc(p.Manifests, func(m Manifest) bool { return m.Resource == kube.Claims }) {
		p.Tools = append(p.Tools, "Apply the volumes and claims below before you use that tool, or it will make empty ones.")
	}
	p.warnOfNeededSecrets()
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

// isAutomatic reports whether Kubernetes or Helm makes the object by itself, though it has no owner.
func (c *Cluster) isAutomatic(o *object) bool {
	switch o.Resource {
	case kube.ConfigMaps:
		return o.Name == "kube-root-ca.crt" || o.Name == "openshift-service-ca.crt"
	case kube.ServiceAccounts:
		return o.Name == "default" && (o.whole == nil || !isCustomisedAccount(o.whole))
	case kube.Nodes:
		return true
	case kube.Secrets:
		_, isRecord := helmRecordOf(o.Key)
		return isRecord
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
		p.cannot(o, "the data of a Secret is never kept; make it again from where it came from")
	case o.Resource == kube.Claims:
		p.restoreClaim(o)
	case o.Resource == kube.Volumes:
		p.restoreVolume(o)
	case o.whole == nil && o.Resource == kube.Namespaces:
		p.warn(o, "%s has no body of it, so it comes back without its labels and annotations", p.source)
		p.print(o, "made from its name alone", func() document { return bareNamespace(o.Name) })
	case o.whole == nil:
		p.cannot(o, "%s has no body of it", p.source)
	case hasFinished(o):
		p.Notes = append(p.Notes, fmt.Sprintf("%s is left out: it had finished, and would run again", o))
	default:
		p.printLost(o)
	}
	if kube.Custom(o.Group) {
		p.warnOfOutsideData(o)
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
	if !p.isUsable(o) {
		return
	}
	count := o.replicas
	if down := o.scaleDown; count != nil && down != nil && (*count == 0 || o.deletion.time.Sub(down.time) <= oneAct) {
		p.warn(o, "it was scaled from %d to %d before its deletion, and comes back with %[1]d", down.from, *count)
		count = &down.from
	}
	p.print(o, p.describeBody(o), func() document { return withReplicas(manifestOf(o), count) })
	p.warnOfAddresses(o)
	if o.Resource == kube.StatefulSets {
		p.restoreClaimsOf(o)
	}
}

// withReplicas sets a workload's count, unless that is nil.
func withReplicas(doc document, count *int64) document {
	if count != nil {
		doc.child("spec")["replicas"] = json.Number(strconv.FormatInt(*count, 10))
	}
	return doc
}

// describeBody says how old a lost object's body is, and warns if it may be out of date.
func (p *planner) describeBody(o *object) string {
	age := o.deletion.time.Sub(o.whole.time)
	switch {
	case !o.changedAt.IsZero():
		p.warn(o, "its last body is old: it is from %s before the deletion, and %s has no body of the change at %s", text.Duration(age), p.source, when(o.changedAt))
	case age > oldBody && p.source == theLog:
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
		p.cannot(o, "it was %s, and %s has no current body of it. Run: %s", change, p.source, command)
		return
	}
	if p.isUsable(o) {
		p.print(o, change, func() document { return withReplicas(manifestOf(o), &down.from) })
		p.Notes = append(p.Notes, fmt.Sprintf("%s was %s. To change only the count, run: %s", o, change, command))
	}
}

func (p *planner) noteCameBack(o *object) {
	if o.Resource == kube.Claims && p.warnIfEmptied(o) {
		return
	}
	p.cameBack = append(p.cameBack, o.String())
}

// isUsable reports whether an object's last body can be made into a manifest, and says so if not.
func (p *planner) isUsable(o *object) bool {
	if o.whole.apiVersion == "" || o.whole.Kind == "" {
		p.cannot(o, "its body in %s has no kind or apiVersion", p.source)
		return false
	}
	return true
}

// maxApplied is the size of the annotation in which kubectl apply keeps its copy of an object.
const maxApplied = 256 << 10

// print adds a manifest, and those of the lost namespace and definition that it needs.
func (p *planner) print(o *object, comment string, build func() document) {
	p.decided[o.Key] = true
	p.Manifests = append(p.Manifests, Manifest{o.Key, o.String() + ": " + comment, build})
	if o.whole != nil && o.whole.size > maxApplied {
		p.warn(o, "it may be too large for a plain kubectl apply; add --server-side")
	}
	for _, container := range p.containersOf(o.Key) {
		if container.deletion == nil {
			continue
		}
		if p.restore(container) && container.Resource == kube.Definitions {
			p.DefinitionsFirst = true
		}
	}
}

func (p *planner) cannot(o *object, format string, args ...any) {
	p.Missing = append(p.Missing, Missing{o.Ref(), fmt.Sprintf(format, args...)})
}

func (p *planner) warn(o *object, format string, args ...any) {
	p.Warnings = append(p.Warnings, o.String()+": "+fmt.Sprintf(format, args...))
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
			warnings = append(warnings, fmt.Sprintf("the log does not list the %s that were deleted in bulk, so any that %s has never seen are missing here", what, p.source))
		}
	}
	slices.Sort(warnings)
	p.Warnings = append(p.Warnings, warnings...)
}

func (p *planner) sumUp() {
	const most = 5
	if len(p.emptied) > 0 {
		p.Warnings = append(p.Warnings, "what these stood for, such as a database or a bucket, is deleted with them, and is made again EMPTY. "+
			"Restore its data from a snapshot or a backup: "+text.List(p.emptied, 20))
	}
	if len(p.cleanedUp) > 0 {
		p.Warnings = append(p.Warnings, "the controllers of these clean up after a deletion, and no manifest brings back data that they removed, such as a database's: "+text.List(p.cleanedUp, most))
	}
	if len(p.newAddresses) > 0 {
		p.Warnings = append(p.Warnings, "Services get new cluster IPs. If something names an old one, set spec.clusterIP: "+text.List(p.newAddresses, 20))
	}
	if p.source == theVault && slices.ContainsFunc(p.Missing, func(m Missing) bool { return m.Resource == kube.ConfigMaps.Name }) {
		p.Notes = append(p.Notes, "audit policies leave out the bodies of ConfigMaps, so the vault has them only if the daemon has cluster access")
	}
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
