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
	// wasBackAt is when it was last back before the latest deletion, or zero.
	wasBackAt record.Time
	fate      incident.Fate
	rank      int
}

// objectsOf gives an incident's distinct objects with their fates, worst first.
func (k *Keeper) objectsOf(t *tracked) []object {
	objects, index := make([]object, 0, len(t.losses)), make(map[incident.Ref]int, len(t.losses))
	remaining := map[string][]string{} // by namespace
	for _, l := range t.losses {
		if after := l.aftermath(); after.held && len(after.remaining) > 0 {
			remaining[l.name] = after.remaining
		}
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
	if len(objects) < len(t.losses) {
		for _, l := range t.losses {
			if o, backAt := &objects[index[l.ref()]], l.aftermath().backAt; backAt <= o.latest.time {
				o.wasBackAt = max(o.wasBackAt, backAt)
			}
		}
	}
	for i := range objects {
		o := &objects[i]
		o.fate, o.rank = k.fateOf(o.latest, remaining[o.namespace()]), rankOf(o.loss)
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

func (o object) public() incident.Object {
	public := incident.Object{Ref: o.ref(), Fate: o.fate, DeletedAt: o.time.UTC(), DeletedBy: o.request.Actor.User, AuditID: o.request.AuditID}
	if o.chain != nil && len(o.chain.Steps) > 0 {
		nearest := cause.Nearest(o.chain)
		public.Cause = &incident.Ref{Resource: nearest.Request.Resource, Namespace: nearest.Request.Scope(), Name: nearest.Name}
	}
	if o.latest.aftermath().backAt != 0 {
		public.BackAt = o.latest.aftermath().backAt.UTC()
	}
	if o.wasBackAt != 0 {
		public.WasBackAt, public.DeletedAgainAt = o.wasBackAt.UTC(), o.latest.time.UTC()
	}
	if o.fate == incident.Terminating {
		public.Finalizers = o.aftermath().finalizers
	}
	return public
}

func (r *rendering) addObjects(unlisted map[string]int) {
	for _, o := range r.objects {
		r.noteStart(o.originTime())
		namespace := o.affected()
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
	for resource, n := range unlisted {
		r.Removed[resource], r.Unknown[resource], r.reached.Removed = r.Removed[resource]+n, r.Unknown[resource]+n, r.reached.Removed+n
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
