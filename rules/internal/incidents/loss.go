package incidents

import (
	"cmp"
	"slices"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/inventory"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// maxLossesPerObject bounds how many deletions of one name are kept. A client that retries adds nothing by it.
const maxLossesPerObject = 8

// loss is one request's deletion of one object.
type loss struct {
	request       *record.Request
	name          string // of the object; empty for a collection that the log does not list
	time, arrived record.Time
	chain         *record.Chain // nil if the request's actor is responsible
	harm          *record.Harm  // It is never nil.
	volume        record.Mark   // of a claim
	// routine is set for expected work: it has been learned as routine, or an exception covers it.
	routine bool
	// incidental is set for what a rollout or a controller's tidying removes. Such a loss joins an
	// incident only if an alert is about it.
	incidental bool
	returns    wayBack
	// awaitsPod is set for a pod whose work goes on only when a replacement has a node.
	awaitsPod bool
	// goneAtOnce is set if the reply showed that nothing held the object.
	goneAtOnce bool
	// guardable is set if the guard would have refused it.
	guardable bool
	// stale is set if something other than its fate has changed since the last Update.
	stale bool
	// told is the fate last given in an Update. It is empty if there has been none since the loss last moved.
	told incident.Fate
	// knownAftermath is nil for most losses, which keeps them small. Read it through aftermath.
	knownAftermath *aftermath

	in           *tracked // nil while it is loose
	nextOfObject *loss    // See lossIndex.
}

// aftermath is what the log has shown of an object since it was deleted.
type aftermath struct {
	hold
	// backAt is when an object of its name was next made, or a pod's replacement was scheduled. backAs says what that amounts to.
	backAt record.Time
	backAs incident.Fate
	// claimNamespace says whose data a volume held. It is known at the deletion, but stands here because few losses have one.
	claimNamespace string
}

// hold is what keeps a deletion from ending.
type hold struct {
	held bool
	// finalizers hold any object but a namespace. A namespace is held by the resources that remain in it.
	finalizers, remaining []string
}

// aftermath gives what is known of the object since its deletion, which may be nothing.
func (l *loss) aftermath() aftermath {
	if l.knownAftermath == nil {
		return aftermath{}
	}
	return *l.knownAftermath
}

// wayBack says how a removed object can come back.
type wayBack uint8

const (
	// byHand means that somebody must make it again.
	byHand wayBack = iota
	// withOwner means that it returns when its owner does, or is of no use by itself.
	withOwner
	// byReplacement is for a pod whose controller makes another at once, under a new name.
	byReplacement
	// byScaling is for a pod that its controller removed, and will replace only when it is told to.
	byScaling
)

// namespace is the one that held the object. A namespace itself has none.
func (l *loss) namespace() string { return l.request.Scope() }

// affected is the namespace whose people will miss the object.
func (l *loss) affected() string { return cmp.Or(l.namespace(), l.aftermath().claimNamespace) }

func (l *loss) ref() incident.Ref {
	return incident.Ref{Resource: l.request.Resource, Namespace: l.namespace(), Name: l.name}
}

func (l *loss) isEviction() bool { return l.request.Subresource == "eviction" }

func (l *loss) key() uint64 { return record.ObjectKey(l.request.Resource, l.namespace(), l.name) }

func (l *loss) partyKey() string {
	if l.chain != nil {
		return l.chain.Key
	}
	return l.request.Actor.Key()
}

// originTime is when the first request of the loss's chain was answered.
func (l *loss) originTime() record.Time {
	if origin := l.chain.Origin(); origin != nil {
		return origin.Time
	}
	return l.time
}

// isLoss reports whether a deletion removed something that people would miss.
func isLoss(o *facts.Observation) bool {
	switch {
	case o.Request.Outcome() == alert.Denied, o.Object.Terminating, kube.IsBookkeeping(o.Request.Group, o.Request.Plural()):
		return false
	case o.Unlisted():
		return !o.Cascade // The namespace controller sweeps every kind, whether or not there is one.
	}
	return true
}

func (k *Keeper) addLoss(o *facts.Observation) {
	if !isLoss(o) {
		return
	}
	l := &loss{request: o.Request, name: o.Object.Name, time: o.Time, arrived: k.now, returns: wayBackOf(o), volume: o.Object.Volume, guardable: o.Guardable}
	l.awaitsPod = inventory.NeedsReplacing(o.Request, o.Object)
	l.goneAtOnce = o.Object.GoneAtOnce || o.Object.Described && len(o.Object.Extra().Finalizers) == 0
	if namespace := o.Object.Extra().ClaimNamespace; o.StillHeld || namespace != "" {
		l.knownAftermath = &aftermath{hold: hold{held: o.StillHeld}, claimNamespace: namespace}
	}
	l.setParty(o)
	if k.isRedundant(l) {
		return
	}
	k.byObject.add(l)
	k.lookBack(l)
	k.putLoss(l, k.homeOfLoss(l))
	if l.request.Resource == "namespaces" && l.chain != nil {
		k.reconsiderAlerts(l.request.Actor.Key()) // The alert about it may have come while this waited for its cause.
	}
}

// isRedundant reports whether a new loss repeats one of the many that its object already has.
func (k *Keeper) isRedundant(l *loss) bool {
	count, repeats := 0, false
	for earlier := range k.byObject.of(l.key()) {
		count, repeats = count+1, repeats || earlier.isRepeatedBy(l)
		if repeats && count >= maxLossesPerObject {
			return true
		}
	}
	return false
}

// isRepeatedBy reports whether a later loss would tell nothing new.
func (l *loss) isRepeatedBy(later *loss) bool {
	return l.time <= later.time && later.time-l.time < reach && l.aftermath().backAt == 0 && l.partyKey() == later.partyKey()
}

func (l *loss) setParty(o *facts.Observation) {
	l.chain, l.routine, l.incidental = o.Chain, o.Routine.Days >= facts.RoutineDays || o.Excepted, o.Incidental()
	l.harm = o.Harm
}

func wayBackOf(o *facts.Observation) wayBack {
	object, controller := o.Object, o.Request.Actor.Controller
	switch o.Resource {
	case "persistentvolumeclaims", "persistentvolumes":
		return byHand
	case "replicasets", "controllerrevisions":
		if controller != "" || object.Owner != nil {
			return withOwner
		}
	case "pods":
		return wayBackOfPod(o)
	}
	ownerWasDeleted := controller == kube.GarbageCollector && o.Chain != nil && o.Chain.Fault == ""
	if ownerWasDeleted || object.Owner != nil && o.Cascade && o.Cause != nil || isMadeByTooling(o.Resource, object.Name) {
		return withOwner
	}
	return byHand
}

func wayBackOfPod(o *facts.Observation) wayBack {
	controller := o.Request.Actor.Controller
	hasOwner := o.Object.Owner != nil || !o.Object.Described && kube.LooksGenerated(o.Object.Name)
	switch {
	case o.Object.Finished, controller == kube.GarbageCollector, controller == kube.NamespaceController && hasOwner:
		return withOwner
	case !inventory.NeedsReplacing(o.Request, o.Object) && (hasOwner || kube.ScalesPods(controller)):
		return withOwner // It was doing no lasting work.
	case kube.ScalesPods(controller):
		return byScaling
	case hasOwner:
		return byReplacement
	}
	return byHand
}

// isMadeByTooling reports whether an object is one that nobody writes by hand: Kubernetes puts two in
// every namespace, and Helm keeps each release's history in Secrets.
func isMadeByTooling(resource, name string) bool {
	return resource == "serviceaccounts" && name == "default" || resource == "configmaps" && name == "kube-root-ca.crt" ||
		kube.IsHelmRevision(resource, name)
}

// putLoss puts a loss that is nowhere into an incident, or among its party's loose losses.
func (k *Keeper) putLoss(l *loss, home *tracked) {
	if home != nil && !home.hasRoomFor(l) {
		home.countUnlisted(l)
		k.markChanged(home, false)
		k.out.Evict("incident-objects", 1)
		k.byObject.remove(l)
		return
	}
	l.in = home
	if home != nil {
		home.add(l)
		home.lastLoss, home.lossArrived, home.touched = max(home.lastLoss, l.time), max(home.lossArrived, l.arrived), k.now
		k.markChanged(home, false)
		return
	}
	p := k.parties[l.partyKey()]
	if p == nil {
		p = &party{}
		k.parties[l.partyKey()] = p
	}
	p.loose = append(p.loose, l)
	k.looseCount++
}

// hasRoomFor keeps a flood of pods from crowding out the volumes that follow it.
func (t *tracked) hasRoomFor(l *loss) bool {
	return len(t.losses) < maxLossesPerEach-roomForGrave || len(t.losses) < maxLossesPerEach && rankOf(l) < slices.Index(worstFirst, "pods")
}

func (t *tracked) countUnlisted(l *loss) {
	t.lastLoss = max(t.lastLoss, l.time)
	if t.unlisted == nil {
		t.unlisted = map[string]int{}
	}
	if t.unlisted[l.request.Resource] > 0 || len(t.unlisted) < maxListed {
		t.unlisted[l.request.Resource]++
	}
}

// Revise moves deletions to the parties, and gives them the verdicts, that later evidence has shown.
func (k *Keeper) Revise(revised []*facts.Observation) {
	var affected []string
	moving := map[*loss]*facts.Observation{}
	for _, o := range revised {
		for l := range k.byObject.of(o.ObjectKey()) {
			if l.request.ID == o.Request.ID {
				moving[l] = o
				affected = appendNew(appendNew(affected, l.partyKey()), o.PartyKey())
			}
		}
	}
	var lifted []*loss
	for _, key := range affected {
		lifted = append(lifted, k.lift(key, k.allHolders(key), func(l *loss) bool { return moving[l] != nil })...)
	}
	for _, l := range lifted {
		l.setParty(moving[l])
		l.stale = true
	}
	k.putDown(lifted)
	for _, key := range affected {
		k.reconsiderAlerts(key)
	}
}

// noteHold takes in that an object is held in deletion, or has finally gone.
func (k *Keeper) noteHold(o *facts.Observation, h hold) {
	for l := range k.byObject.of(o.ObjectKey()) {
		// An end is the end of every deletion before it. Anything else is about one deletion.
		isAbout := l.request.ID == o.Related || !h.held && l.time <= o.Time
		after := l.aftermath()
		if !isAbout || after.held == h.held && slices.Equal(after.finalizers, h.finalizers) && slices.Equal(after.remaining, h.remaining) {
			continue
		}
		after.hold = h
		l.knownAftermath, l.stale = new(after), true
		if l.in != nil {
			k.markChanged(l.in, false)
		}
	}
}

func appendNew[T comparable](list []T, element T) []T {
	if slices.Contains(list, element) {
		return list
	}
	return append(list, element)
}
