package incidents

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	// keepCreates covers a deletion that waits for its cause, or whose batch is retried.
	keepCreates       = 10 * record.Minute
	maxCreates        = 8192
	maxPodNamespaces  = 2048
	maxPodSeconds     = 64
	maxCreatedKinds   = 512
	everyKind         = "*"
	controllersOfPods = "pods by controllers"
)

// remade is what the log has shown of objects being made.
type remade struct {
	// creates holds recent creates by record.ObjectKey, for the deletions that arrive after them.
	creates recent.Map[uint64, create]
	// pods counts the pods that controllers made in each namespace, by second, earliest first.
	pods recent.Map[string, []podCount]
	// shown holds the resources whose creates the log has been seen to hold. Of any other, a missing
	// create proves nothing.
	shown map[string]bool
}

type create struct {
	Time record.Time
	// Described and Volume are as in record.Write.
	Described    bool
	Volume       record.Mark
	ByController bool
}

type podCount struct {
	Second record.Time
	Count  int
}

func (r *remade) expire(now record.Time) {
	r.creates.Age(int64(now), int64(keepCreates))
	r.pods.Age(int64(now), int64(followFor))
}

// Created takes in a request that made an object.
func (k *Keeper) Created(r *record.Record) {
	c := create{Time: r.Time, Described: r.Write.Described, Volume: r.Write.Volume, ByController: r.Actor.Controller != ""}
	replacesPod := r.Resource == "pods" && c.ByController
	if replacesPod {
		k.remade.countPod(r.Namespace, r.Time)
	}
	newlyShown := k.remade.noteShown(r, replacesPod)
	if newlyShown || replacesPod {
		for _, t := range k.followed {
			waitsHere := t.published.State != incident.Recovered && t.published.Removed["pods"] > 0 && slices.Contains(t.published.Namespaces, r.Namespace)
			if len(t.losses) > 0 && (newlyShown || waitsHere) {
				k.markChanged(t, false)
			}
		}
	}
	if r.Name == "" {
		return
	}
	key := record.ObjectKey(r.Resource, r.Scope(), r.Name)
	if known, _ := k.remade.creates.Get(key); known.Time < c.Time {
		k.remade.creates.Put(key, c, maxCreates)
	}
	for l := range k.byObject.of(key) {
		if l.noteCreate(c) && l.in != nil {
			k.markChanged(l.in, false)
		}
	}
}

// noteShown notes what kind of create the log holds, and reports whether that is news.
func (r *remade) noteShown(create *record.Record, replacesPod bool) (isNew bool) {
	kind := create.Resource
	switch {
	case replacesPod:
		kind = controllersOfPods
	case create.Actor.Controller != "":
		return false // A policy may log Kubernetes' controllers and leave out everyone else.
	case strings.Contains(kind, "."), kind == "secrets", kind == "persistentvolumeclaims", kind == "ingresses":
		// No built-in rule asks for these by name, so a policy that logs them logs creates in general.
		kind = everyKind
	}
	if r.shown[kind] || len(r.shown) >= maxCreatedKinds {
		return false
	}
	if r.shown == nil {
		r.shown = map[string]bool{}
	}
	r.shown[kind] = true
	return true
}

func (r *remade) showsCreatesOf(resource string) bool { return r.shown[resource] || r.shown[everyKind] }

func (r *remade) countPod(namespace string, t record.Time) {
	counts, _ := r.pods.Get(namespace)
	i, found := slices.BinarySearchFunc(counts, t/record.Second, func(c podCount, second record.Time) int { return cmp.Compare(c.Second, second) })
	if !found {
		counts = slices.Insert(counts, i, podCount{Second: t / record.Second})
	}
	counts[i].Count++
	if len(counts) > maxPodSeconds {
		// The oldest second is folded into the next, so that a slow replacement still adds up.
		counts[1].Count += counts[0].Count
		counts = slices.Delete(counts, 0, 1)
	}
	r.pods.Put(namespace, counts, maxPodNamespaces)
}

// podsSince counts the pods that controllers have made in a namespace from a time on.
func (r *remade) podsSince(namespace string, t record.Time) (n int) {
	counts, _ := r.pods.Get(namespace)
	for _, c := range counts {
		// A rollout makes a new pod just before it deletes the old one.
		if c.Second >= t/record.Second-1 {
			n += c.Count
		}
	}
	return n
}

// lookBack gives a new loss the create that followed it and arrived first.
func (r *remade) lookBack(l *loss) {
	if c, ok := r.creates.Get(l.key()); ok {
		l.noteCreate(c)
	}
}

// noteCreate takes in that an object of the loss's name was made, and reports whether that changes anything.
func (l *loss) noteCreate(c create) bool {
	fate, after := l.fateAfter(c), l.aftermath()
	// An empty claim may be replaced by one that has the old data. Otherwise the first create counts.
	isBetter := fate == incident.Back && after.backAs != incident.Back || (fate == incident.Back) == (after.backAs == incident.Back) && c.Time < after.backAt
	if c.Time <= l.time || after.backAt != 0 && !isBetter {
		return false
	}
	after.backAt, after.backAs = c.Time, fate
	l.knownAftermath, l.stale = new(after), true
	return true
}

// fateAfter says what a new object under the loss's name amounts to.
func (l *loss) fateAfter(c create) incident.Fate {
	switch l.request.Resource {
	case "persistentvolumeclaims":
		// A claim has its data back only if it asks for its old volume.
		if !c.Described && !c.ByController {
			return incident.Unknown
		}
		if c.Volume == 0 || l.volume != 0 && c.Volume != l.volume {
			return incident.Emptied
		}
	case "persistentvolumes":
		if l.chain != nil {
			return incident.Emptied // Its provisioner has deleted the disk.
		}
	}
	return incident.Back
}

// fateOf says what has become of a loss. Replaced says whether the pods of its namespace have been.
func (r *remade) fateOf(l *loss, replaced bool) incident.Fate {
	isPod := l.returns == byReplacement || l.returns == byScaling
	switch {
	case l.name == "":
		return incident.Unknown
	case l.aftermath().backAt != 0:
		return l.aftermath().backAs
	case l.aftermath().held:
		return incident.Terminating
	case l.returns == withOwner:
		return incident.Managed
	case isPod && replaced:
		return incident.Back
	case isPod && !r.shown[controllersOfPods], !isPod && !r.showsCreatesOf(l.request.Resource):
		return incident.Unknown
	case l.returns == byReplacement:
		return incident.Managed
	}
	return incident.Gone
}
