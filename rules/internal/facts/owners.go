package facts

import (
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	// A generated name is cut to generatedBase characters before its random five. An owner's name
	// beyond longName can leave a pod's name cut like that.
	generatedBase = 58
	longName      = generatedBase - len("-0123456789-")
	// guessWithin is how soon a cascade must follow a request that shares no name with it.
	guessWithin = record.Minute
)

// deletedOwner finds the deletion that left an object to the garbage collector, by the best
// evidence that there is.
func (f *Facts) deletedOwner(r *record.Request, o *record.Object) link {
	l := f.namedOwner(r, o)
	if l.root != nil {
		l.claim = r.Resource == "persistentvolumeclaims" && l.root.Request.Resource == "pods"
		l.ephemeral = l.claim && strings.HasPrefix(o.Name, l.root.Object.Name+"-")
		return l
	}
	if l = f.namespaceCause(r); l.root != nil {
		l.final = false
		return l
	}
	if o.Owner == nil {
		return link{root: f.guessedOwner(r, o.Name)}
	}
	// A collection of the owner's kind, whose list the log does not hold.
	c, _ := latestOfOneUser(f.candidatesAround(r), r, causeMemory, func(c *candidate) bool {
		return c.Object.Name == "" && (kube.IsPlural(Plural(c.Request), o.Owner.Kind) ||
			c.Request.Resource == "deployments" && o.Owner.Kind == "ReplicaSet")
	})
	return link{root: c}
}

// namedOwner finds a deletion that the object's owner reference, or else its name, points to.
func (f *Facts) namedOwner(r *record.Request, o *record.Object) link {
	// A deleted object is often not in the reply, and never at level Metadata.
	if o.Owner == nil {
		c := workloadByName(&f.causes.owners, r, r.Resource, o.Name)
		if c == nil && r.Resource == "persistentvolumeclaims" {
			c = f.claimsPod(r, o.Name)
		}
		if c == nil {
			c = clientsFirst(f.causes.owners.at(r.Namespace, o.Name), r, func(c *candidate) bool {
				return kube.Custom(c.Request.Group) && c.Request.Start <= r.Start
			})
		}
		l := linkByName(c, r)
		// A custom resource that the collector took may be only a sibling, and its true owner yet to come.
		l.final = l.final && (!kube.Custom(c.Request.Group) || c.Request.Actor.Controller == "")
		return l
	}
	if l := f.referencedOwner(r, o.Owner); l.root != nil {
		return l
	}
	// The owner's own deletion is not in the log. Something else may have taken it along.
	if c := workloadByName(&f.causes.owners, r, strings.ToLower(o.Owner.Kind)+"s", o.Owner.Name); c != nil {
		return link{root: c}
	}
	return linkByName(latest(f.causes.byNamespace.at(""), r, func(c *candidate) bool {
		plural, group, _ := strings.Cut(c.Object.Name, ".")
		return c.Request.Resource == "customresourcedefinitions" && group == o.Owner.Group && kube.IsPlural(plural, o.Owner.Kind)
	}), r)
}

// claimsPod finds a claim's pod by name: an ephemeral volume's is POD-VOLUME, a StatefulSet's VOLUME-POD.
func (f *Facts) claimsPod(r *record.Request, claim string) *candidate {
	for i := len(claim) - 1; i > 0; i-- {
		if claim[i] != '-' {
			continue
		}
		if c := latest(f.causes.pods.at(r.Namespace, claim[:i]), r, anything); c != nil {
			return c
		}
		if c := latest(f.causes.pods.at(r.Namespace, claim[i+1:]), r, anything); c != nil && kube.ScalesPods(c.Request.Actor.Controller) {
			return c
		}
	}
	return nil
}

func anything(*candidate) bool { return true }

// clientsFirst looks among the requests of clients and, only if none fits, among those of controllers.
func clientsFirst(list []*candidate, r *record.Request, fits func(*candidate) bool) *candidate {
	c, ambiguous := latestOfOneUser(list, r, causeMemory, func(c *candidate) bool { return c.Request.Actor.Controller == "" && fits(c) })
	if c == nil && !ambiguous {
		c, _ = latestOfOneUser(list, r, causeMemory, fits)
	}
	return c
}

// referencedOwner finds the deletion of the very object that an owner reference names.
func (f *Facts) referencedOwner(r *record.Request, owner *record.Owner) link {
	table, namespace := &f.causes.owners, r.Namespace
	if owner.Kind == "Pod" {
		table = &f.causes.pods
	}
	if owner.Namespace != "" {
		namespace = owner.Namespace
	}
	list := slices.Concat(table.at("", owner.Name), table.at(namespace, owner.Name))
	for _, c := range list {
		if owner.UID != 0 && c.Object.UID == owner.UID && c.precedes(r, causeMemory) {
			return link{root: c, certain: true, final: true}
		}
	}
	return linkByName(latest(list, r, func(c *candidate) bool {
		return c.Object.UID == 0 && kube.IsPlural(Plural(c.Request), owner.Kind)
	}), r)
}

// guessedOwner is for an object whose owner the log does not show and whose name no workload's explains.
func (f *Facts) guessedOwner(r *record.Request, name string) *candidate {
	around := f.candidatesAround(r)
	makes := func(c *candidate) bool { return len(madeNames[c.Request.Resource+">"+r.Resource]) > 0 }
	// A program's cluster-wide objects come and go all day, and own little in a namespace.
	custom := func(c *candidate) bool {
		return kube.Custom(c.Request.Group) && (c.Request.Namespace == r.Namespace || kube.IsPerson(c.Request.Actor.User))
	}
	named := func(c *candidate) bool {
		owner := c.Object.Name
		if len(owner) > longName && strings.HasPrefix(name, (owner + "-")[:min(len(owner)+1, generatedBase-len("-0000"))]) {
			return custom(c) || makes(c)
		}
		return kube.Custom(c.Request.Group) && !onlyOf(owner, digits) && strings.Contains("-"+name+"-", "-"+owner+"-") && c.Request.Start <= r.Start
	}
	longest := 0
	for _, c := range around {
		if c.precedes(r, causeMemory) && named(c) {
			longest = max(longest, len(c.Object.Name))
		}
	}
	if longest > 0 {
		return clientsFirst(around, r, func(c *candidate) bool { return named(c) && len(c.Object.Name) == longest })
	}
	// The collector starts at once, but takes its time over many pods or claims.
	within := collectorDelay
	if r.Resource == "pods" || r.Resource == "persistentvolumeclaims" {
		within = guessWithin
	}
	return f.ownerByTime(r, around, within, func(c *candidate) bool {
		return custom(c) || c.Request.Resource == definitionsResource || c.Object.Name == "" && makes(c)
	})
}

// candidatesAround lists the candidates in an effect's namespace and those of the whole cluster.
func (f *Facts) candidatesAround(r *record.Request) []*candidate {
	if r.Namespace == "" {
		return f.causes.byNamespace.at("")
	}
	return slices.Concat(f.causes.byNamespace.at(""), f.causes.byNamespace.at(r.Namespace))
}

// workloadChange finds the write behind a rollout or a scale-down.
func (f *Facts) workloadChange(r *record.Request, o *record.Object) link {
	c := workloadByName(&f.causes.changes, r, r.Resource, o.Name)
	if c == nil {
		return link{}
	}
	verb := " changed "
	if c.Request.Subresource == "scale" {
		verb = " scaled "
	}
	return link{root: c, text: c.Request.Actor.Name() + verb + text.Singular(c.Request.Resource) + " " + c.Object.Name}
}

// madeNames says, for "owner>dependent", what a controller adds to the owner's name: each letter
// is one part after a dash, r for five random characters, n for a number, h for a hash.
var madeNames = map[string][]string{
	"replicasets>pods":                    {"r"},
	"replicationcontrollers>pods":         {"r"},
	"daemonsets>pods":                     {"r"},
	"jobs>pods":                           {"r", "nr"},
	"statefulsets>pods":                   {"n"},
	"deployments>pods":                    {"hr"},
	"cronjobs>pods":                       {"nr", "nnr"},
	"deployments>replicasets":             {"h"},
	"cronjobs>jobs":                       {"n"},
	"statefulsets>controllerrevisions":    {"h"},
	"daemonsets>controllerrevisions":      {"h"},
	"services>endpointslices":             {"r"},
	"statefulsets>persistentvolumeclaims": {"n"},
}

// workloadByName finds the nearest workload whose controller would have given an object its name.
// For pod web-5d9c-x7k2p it tries ReplicaSet web-5d9c, and then Deployment web.
func workloadByName(table *candidates, r *record.Request, resource, name string) *candidate {
	base := name
	for range 3 {
		cut := strings.LastIndexByte(base, '-')
		if cut <= 0 {
			break
		}
		base = base[:cut]
		fits := func(c *candidate) bool {
			return slices.ContainsFunc(madeNames[c.Request.Resource+">"+resource], func(form string) bool {
				return hasForm(name[cut+1:], form)
			})
		}
		// A StatefulSet's claims have the template's name in front.
		for owner, more := base, true; more; _, owner, more = strings.Cut(owner, "-") {
			if c := latest(table.at(r.Namespace, owner), r, fits); c != nil {
				return c
			}
			if resource != "persistentvolumeclaims" {
				break
			}
		}
	}
	return nil
}

// generatedAlphabet is the alphabet of Kubernetes' random suffixes and template hashes.
const generatedAlphabet = "bcdfghjklmnpqrstvwxz2456789"

// hasForm reports whether the end of a name has one of the forms in madeNames.
func hasForm(suffix, form string) bool {
	parts := strings.Split(suffix, "-")
	if len(parts) != len(form) {
		return false
	}
	for i, part := range parts {
		switch {
		case part == "", form[i] == 'n' && !onlyOf(part, digits), form[i] == 'r' && len(part) != 5,
			form[i] == 'h' && (len(part) > 10 || !onlyOf(part, generatedAlphabet+digits)):
			return false
		}
	}
	return true
}

const digits = "0123456789"

func onlyOf(s, alphabet string) bool { return strings.Trim(s, alphabet) == "" }
