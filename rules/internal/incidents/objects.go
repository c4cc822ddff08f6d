package incidents

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// object is one distinct object of an incident. Its earliest loss says who removed it, and its latest what became of it.
type object struct {
	*loss
	latest *loss
	fate   incident.Fate
	rank   int
}

// objectsOf gives an incident's distinct objects with their fates, worst first.
func (k *Keeper) objectsOf(t *tracked) []object {
	objects, index := make([]object, 0, len(t.losses)), make(map[incident.Ref]int, len(t.losses))
	for _, l := range t.losses {
		i, known := index[l.ref()]
		if !known {
			index[l.ref()], objects = len(objects), append(objects, object{loss: l, latest: l})
			continue
		}
		o := &objects[i]
		if compareLosses(l, o.loss) < 0 {
			o.loss = l
		}
		if compareLosses(l, o.latest) > 0 {
			o.latest = l
		}
	}
	replaced := k.replacedNamespaces(objects)
	for i := range objects {
		o := &objects[i]
		o.fate, o.rank = k.remade.fateOf(o.latest, replaced[o.namespace()]), rankOf(o.loss)
		if o.aftermath().held && o.latest.aftermath().backAt == 0 {
			o.fate = incident.Terminating
		}
	}
	slices.SortFunc(objects, func(a, b object) int {
		if a.rank != b.rank {
			return a.rank - b.rank
		}
		return compareLosses(a.loss, b.loss)
	})
	return objects
}

func compareLosses(a, b *loss) int {
	if a.time != b.time {
		return cmp.Compare(a.time, b.time)
	}
	return cmp.Or(strings.Compare(a.namespace(), b.namespace()), strings.Compare(a.name, b.name), cmp.Compare(a.request.ID, b.request.ID))
}

// replacedNamespaces says in which namespaces controllers have made as many pods as were lost. A new
// pod has a new name, and at level Metadata not even that, so pods can only be counted.
func (k *Keeper) replacedNamespaces(objects []object) map[string]bool {
	lost, since := map[string]int{}, map[string]record.Time{}
	for _, o := range objects {
		if o.returns == byReplacement || o.returns == byScaling {
			lost[o.namespace()]++
			since[o.namespace()] = min(cmp.Or(since[o.namespace()], o.time), o.time)
		}
	}
	replaced := map[string]bool{}
	for namespace, n := range lost {
		replaced[namespace] = k.remade.podsSince(namespace, since[namespace]) >= n
	}
	return replaced
}

func (o object) public() incident.Object {
	public := incident.Object{Ref: o.ref(), Fate: o.fate, DeletedAt: o.time.UTC(), DeletedBy: o.request.Actor.User, AuditID: o.request.AuditID}
	if o.chain != nil && len(o.chain.Steps) > 0 {
		nearest := cause.Nearest(o.chain)
		public.Cause = &incident.Ref{Resource: nearest.Request.Resource, Namespace: nearest.Request.Scope(), Name: nearest.Name}
	}
	if o.latest.aftermath().backAt != 0 {
		public.BackAt = o.latest.aftermath().backAt.UTC()
	}
	if o.fate == incident.Terminating {
		public.Finalizers = o.aftermath().finalizers
	}
	return public
}

func (r *rendering) addObjects() {
	for _, o := range r.objects {
		r.noteStart(o.originTime())
		namespace := o.namespace()
		if o.request.Resource == "namespaces" {
			namespace = o.name
		}
		r.addNamespace(namespace)
		if o.name == "" || r.Removed[o.request.Resource] == 0 && len(r.Removed) >= maxListed {
			continue
		}
		r.Removed[o.request.Resource]++
		r.reached.Removed++
		switch {
		case o.fate == incident.Unknown:
			r.Unknown[o.request.Resource]++
		case o.fate == incident.Gone, o.fate == incident.Emptied, o.fate == incident.Terminating && o.returns == byHand:
			r.StillGone[o.request.Resource]++
		}
	}
	r.Losses = worstOfEachKind(r.objects)
}

// worstOfEachKind picks the objects that a revision lists. Each resource has one listed before any
// has two, so that a hundred claims do not hide the database.
func worstOfEachKind(objects []object) []incident.Object {
	var picked []int
	for perResource := 1; len(picked) < min(len(objects), incident.MaxLosses); perResource *= 2 {
		seen := map[string]int{}
		for i, o := range objects {
			seen[o.request.Resource]++
			if n := seen[o.request.Resource]; n > perResource/2 && n <= perResource && len(picked) < incident.MaxLosses {
				picked = append(picked, i)
			}
		}
	}
	slices.Sort(picked)
	list := make([]incident.Object, len(picked))
	for i, index := range picked {
		list[i] = objects[index].public()
	}
	return list
}

// worstFirst lists resources from the hardest to get back to the easiest. A custom resource often
// stands for a whole database or application, so those come near the top.
var worstFirst = []string{
	"persistentvolumes", "persistentvolumeclaims", "namespaces", "customresourcedefinitions", "nodes", anyCustom,
	"statefulsets", "deployments", "daemonsets", "cronjobs", "pods", "services", "ingresses", "secrets", "configmaps", anyOther,
	"jobs", "replicasets", "controllerrevisions",
}

const anyCustom, anyOther = "*.*", "*"

func rankOf(l *loss) int {
	resource := l.request.Resource
	if strings.Contains(resource, ".") {
		resource = anyCustom
	}
	if isMadeByTooling(l.request.Resource, l.name) {
		return len(worstFirst)
	}
	if rank := slices.Index(worstFirst, resource); rank >= 0 {
		return rank
	}
	return slices.Index(worstFirst, anyOther)
}
