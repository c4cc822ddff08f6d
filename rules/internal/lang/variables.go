package lang

import (
	"cmp"
	"strings"
	"time"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types/ref"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

var (
	objectType  = cel.MapType(cel.StringType, cel.DynType)
	stringsType = cel.ListType(cel.StringType)
)

// variables are all that expressions can read, apart from a rule's own fields. Each is described in
// docs/rule-language.md, and a test checks that.
//
// To CEL, "event.user" is one name with a dot in it, not a field of an object called event. That way
// a misspelt name fails when the rule loads, and reading one costs a single look-up.
var variables = map[string]*variable{
	"event.user":         stringVar(everywhere, func(s *Scope) string { return s.Request.Actor.User }),
	"event.who":          stringVar(everywhere, func(s *Scope) string { return s.Request.Actor.Name() }),
	"event.impersonated": stringVar(everywhere, func(s *Scope) string { return s.Request.Actor.Impersonated }),
	"event.userAgent":    stringVar(everywhere, func(s *Scope) string { return s.Request.Actor.Agent }),
	"event.sourceIP":     stringVar(everywhere, func(s *Scope) string { return s.Request.Actor.IP }),
	"event.controller":   stringVar(everywhere, func(s *Scope) string { return s.Request.Actor.Controller }),
	"event.provider":     boolVar(everywhere, func(s *Scope) bool { return kube.IsProvider(s.Request.Actor.User) }),
	"event.verb":         stringVar(everywhere, func(s *Scope) string { return s.Request.Verb }),
	"event.resource":     stringVar(everywhere, func(s *Scope) string { return s.Request.Resource }),
	"event.subresource":  stringVar(everywhere, func(s *Scope) string { return s.Request.Subresource }),
	"event.namespace":    stringVar(everywhere, func(s *Scope) string { return s.Request.Namespace }),
	"event.name":         stringVar(everywhere, func(s *Scope) string { return s.Request.Name }),
	"event.selector":     stringVar(everywhere, func(s *Scope) string { return s.Request.Selector }),
	"event.code":         intVar(everywhere, func(s *Scope) int { return s.Request.Code }),
	"event.outcome":      stringVar(everywhere, func(s *Scope) string { return string(s.Request.Outcome()) }),
	"event.time":         timeVar(everywhere, func(s *Scope) record.Time { return s.Time }),

	"event.namespaceLabels":      labelsVar(everywhere, func(s *Scope) map[string]string { return s.OfNamespace().Labels }),
	"event.namespaceAnnotations": labelsVar(everywhere, func(s *Scope) map[string]string { return s.OfNamespace().Annotations }),
	"object.labels":              labelsVar(onDeletions, func(s *Scope) map[string]string { return s.Object.Extra().Labels }),
	"alert.namespaceLabels":      labelListVar(inAlert, func(s *Scope) []string { return s.Alert.NamespaceLabels }),

	"event.path":        stringVar(whileMatching, func(s *Scope) string { return strings.SplitN(s.Bodies.Event.RequestURI, "?", 2)[0] }),
	"event.refusal":     stringVar(whileMatching, refusal),
	"event.groups":      collectionVar(whileMatching, stringsType, func(s *Scope) []string { return s.Bodies.Event.Groups }),
	"event.query":       collectionVar(whileMatching, cel.MapType(cel.StringType, stringsType), func(s *Scope) map[string][]string { return s.Bodies.query() }),
	"event.annotations": collectionVar(whileMatching, cel.MapType(cel.StringType, cel.StringType), func(s *Scope) map[string]string { return s.Bodies.annotations() }),
	"request":           collectionVar(whileMatching, objectType, func(s *Scope) *jsonObject { return s.Bodies.request() }),
	"response":          collectionVar(whileMatching, objectType, func(s *Scope) *jsonObject { return s.Bodies.response() }),
	"written":           collectionVar(whileMatching, objectType, func(s *Scope) *jsonObject { return s.Bodies.written() }),
	"podSpec":           collectionVar(whileMatching, objectType, func(s *Scope) *jsonObject { return s.Bodies.podSpec() }),
	"containers":        collectionVar(whileMatching, cel.ListType(cel.DynType), func(s *Scope) ref.Val { return s.Bodies.containers() }),

	"object.name":        stringVar(onDeletions|onTerminations|onOutages, func(s *Scope) string { return s.Object.Name }),
	"object.known":       boolVar(onDeletions, func(s *Scope) bool { return !s.Unlisted() }),
	"object.node":        stringVar(onDeletions, func(s *Scope) string { return s.Object.Node }),
	"object.finished":    boolVar(onDeletions, func(s *Scope) bool { return s.Object.Finished }),
	"object.terminating": boolVar(onDeletions, func(s *Scope) bool { return s.Object.Terminating }),
	"object.ownerKind":   stringVar(onDeletions, func(s *Scope) string { return owner(s).Kind }),
	"object.ownerName":   stringVar(onDeletions, func(s *Scope) string { return owner(s).Name }),
	"object.workload":    stringVar(onDeletions, func(s *Scope) string { return s.Workload() }),
	"object.serviceType": stringVar(onDeletions, func(s *Scope) string { return s.Object.Extra().ServiceType }),
	"object.listed":      boolVar(onDeletions, isListed),
	"object.bookkeeping": boolVar(onDeletions, func(s *Scope) bool { return kube.IsBookkeeping(s.Request.Group, s.Request.Plural()) }),
	"event.wholesale":    boolVar(onDeletions, func(s *Scope) bool { return s.Request.Wholesale() }),
	"event.cascade":      boolVar(onDeletions, func(s *Scope) bool { return s.Cascade }),
	"cause.known":        boolVar(onDeletions, func(s *Scope) bool { return s.Cause != nil }),
	"cause.key":          stringVar(onDeletions, causeKey),
	"cause.user":         stringVar(onDeletions, func(s *Scope) string { return causeOf(s).Request.Actor.User }),
	"cause.resource":     stringVar(onDeletions, func(s *Scope) string { return causeOf(s).Request.Resource }),
	"cause.name":         stringVar(onDeletions, func(s *Scope) string { return causeOf(s).Name }),
	"cause.text":         stringVar(onDeletions, func(s *Scope) string { return causeOf(s).Text }),
	"cause.certain":      boolVar(onDeletions, func(s *Scope) bool { return causeOf(s).Certain }),
	"cause.housekeeping": boolVar(onDeletions, func(s *Scope) bool { return causeOf(s).Housekeeping }),
	"routine.days":       intVar(onDeletions|onOutages, func(s *Scope) int { return int(s.Routine.Days) }),

	"harm.harmless":      boolVar(onDeletions|onRequests|onOutages, func(s *Scope) bool { return s.Harm.Harmless != "" }),
	"harm.kind":          stringVar(onDeletions|onRequests|onOutages, func(s *Scope) string { return string(s.Harm.Harmless) }),
	"harm.reason":        stringVar(onDeletions|onRequests|onOutages, func(s *Scope) string { return s.Harm.Reason }),
	"harm.destroysData":  boolVar(onDeletions, func(s *Scope) bool { return s.Harm.DestroysData }),
	"object.age":         stringVar(onDeletions, func(s *Scope) string { return cmp.Or(string(s.Harm.Age), "unknown") }),
	"object.madeByParty": boolVar(onDeletions, func(s *Scope) bool { return s.Harm.MadeByParty }),
	"object.runsOnce":    boolVar(onDeletions, func(s *Scope) bool { return s.Harm.RunsOnce }),
	"object.reachable":   boolVar(onDeletions, func(s *Scope) bool { return s.Harm.Reachable }),
	"object.stranded":    boolVar(onDeletions, func(s *Scope) bool { return s.Harm.Stranded }),
	"object.contents":    intVar(onDeletions, func(s *Scope) int { return int(s.Harm.Contents) }),

	"party.key":        stringVar(everywhere, func(s *Scope) string { return s.PartyKey() }),
	"party.user":       stringVar(everywhere, func(s *Scope) string { return s.PartyActor().User }),
	"party.who":        stringVar(everywhere, partyWho),
	"party.userAgent":  stringVar(everywhere, func(s *Scope) string { return s.PartyActor().Agent }),
	"party.controller": stringVar(everywhere, func(s *Scope) string { return s.PartyActor().Controller }),
	"party.indirect":   boolVar(everywhere, func(s *Scope) bool { return s.Indirect() }),
	"party.certain":    boolVar(everywhere, func(s *Scope) bool { return s.Chain == nil || s.Chain.Certain }),
	"party.fault":      stringVar(everywhere, func(s *Scope) string { return string(party(s).Fault) }),
	"party.resource":   stringVar(everywhere, func(s *Scope) string { return s.Origin().Resource }),
	"party.name":       stringVar(everywhere, partyObject),
	"party.verb":       stringVar(everywhere, partyVerb),
	"party.namespace":  stringVar(everywhere, func(s *Scope) string { return s.Origin().Scope() }),
	"party.time":       timeVar(everywhere, func(s *Scope) record.Time { return s.Origin().Time }),
	"party.before":     stringVar(everywhere, beforeParty),
	"party.text":       stringVar(everywhere, func(s *Scope) string { return party(s).Text }),
	"party.revision":   stringVar(everywhere, func(s *Scope) string { return party(s).Revision }),
	impersonationFlags: collectionVar(inAlert, stringsType, func(s *Scope) []string { return partyAsFlags(s, strings.Clone) }),

	"held.step":       stringVar(onTerminations, func(s *Scope) string { return s.Held.Step }),
	"held.since":      timeVar(onTerminations, func(s *Scope) record.Time { return s.Held.Since }),
	"held.finalizer":  stringVar(onTerminations, func(s *Scope) string { return cmp.Or(s.Held.Finalizers...) }),
	"held.finalizers": collectionVar(onTerminations, stringsType, func(s *Scope) []string { return s.Held.Finalizers }),
	"held.blocker":    stringVar(onTerminations, func(s *Scope) string { return s.Held.Blocker() }),

	"guard.step": stringVar(onGuard, func(s *Scope) string { return s.Guard.Step }),
	"guard.mode": stringVar(onGuard, func(s *Scope) string { return s.Guard.Mode }),

	"ns.name":            stringVar(onNamespaces, func(s *Scope) string { return s.Namespace.Name }),
	"ns.step":            stringVar(onNamespaces, func(s *Scope) string { return s.Namespace.Step }),
	"ns.since":           timeVar(onNamespaces, func(s *Scope) record.Time { return s.Namespace.Since }),
	"ns.deletedBy":       stringVar(onNamespaces, func(s *Scope) string { return s.Namespace.DeletedBy }),
	"ns.blocker":         stringVar(onNamespaces, func(s *Scope) string { return s.Namespace.Blocker.Text }),
	"ns.blockerKind":     stringVar(onNamespaces, func(s *Scope) string { return s.Namespace.Blocker.Kind }),
	"ns.blockerName":     stringVar(onNamespaces, func(s *Scope) string { return s.Namespace.Blocker.Name }),
	"ns.blockerResource": stringVar(onNamespaces, func(s *Scope) string { return s.Namespace.Blocker.Resource }),
	"ns.repeats":         intVar(onNamespaces, func(s *Scope) int { return s.Namespace.Repeats }),
	"ns.forced":          intVar(onNamespaces, func(s *Scope) int { return s.Namespace.Forced }),
	"ns.confirmedFor":    durationVar(onNamespaces, func(s *Scope) time.Duration { return s.Namespace.ConfirmedFor }),

	"outage.symptom":     stringVar(onOutages, func(s *Scope) string { return string(s.Outage.Symptom) }),
	"outage.step":        stringVar(onOutages, func(s *Scope) string { return string(s.Outage.Step) }),
	"outage.since":       timeVar(onOutages, func(s *Scope) record.Time { return s.Outage.Since }),
	"outage.age":         durationVar(onOutages, func(s *Scope) time.Duration { return (s.Time - s.Outage.Since).Duration() }),
	"outage.kind":        stringVar(onOutages, func(s *Scope) string { return kube.ParseQualified(s.Resource).Kind() }),
	"outage.because":     stringVar(onOutages, outageCause),
	"outage.refusedBy":   stringVar(onOutages, func(s *Scope) string { return podRefusal(s).By }),
	"outage.failsClosed": boolVar(onOutages, func(s *Scope) bool { return podRefusal(s).IsFailure }),
	"outage.count":       intVar(onOutages, func(s *Scope) int { return s.Outage.Count }),
	"outage.knownNodes":  intVar(onOutages, func(s *Scope) int { return s.Outage.KnownNodes }),
	"outage.nodes":       stringVar(onOutages, outageNodes),

	"probe.pod":       stringVar(onProbes, func(s *Scope) string { return s.Probe.Pod }),
	"probe.container": stringVar(onProbes, func(s *Scope) string { return s.Probe.Container }),
	"probe.type":      stringVar(onProbes, func(s *Scope) string { return s.Probe.Type }),
	"probe.command":   stringVar(onProbes, func(s *Scope) string { return s.Probe.Command }),
	"probe.timeout":   stringVar(onProbes, func(s *Scope) string { return s.Probe.Timeout }),
	"probe.interval":  durationVar(onProbes, func(s *Scope) time.Duration { return s.Probe.Interval }),

	"alert.count":         intVar(inAlert, func(s *Scope) int { return s.Alert.Count }),
	"alert.counted":       boolVar(inAlert, func(s *Scope) bool { return s.Alert.Counted }),
	"alert.threshold":     intVar(inAlert, func(s *Scope) int { return s.Alert.Threshold }),
	"alert.mostByOneUser": intVar(inAlert, func(s *Scope) int { return s.Alert.MostByOneUser }),
	"alert.evicted":       intVar(inAlert, func(s *Scope) int { return s.Alert.Evicted }),
	"alert.phaseUnknown":  intVar(inAlert, func(s *Scope) int { return s.Alert.PhaseUnknown }),
	"alert.atOnce":        boolVar(inAlert, func(s *Scope) bool { return s.Alert.AtOnce }),
	"alert.wholesale":     collectionVar(inAlert, stringsType, func(s *Scope) []string { return s.Alert.Wholesale }),
	"alert.resolved":      boolVar(inAlert, func(s *Scope) bool { return s.Alert.Resolved }),
	"alert.unexplained":   boolVar(inAlert, func(s *Scope) bool { return s.Alert.Unexplained }),
	"alert.outcome":       stringVar(inAlert, func(s *Scope) string { return s.Alert.Outcome }),
	"alert.who":           stringVar(inAlert, func(s *Scope) string { return s.Alert.Who }),
	"alert.what":          stringVar(inAlert, func(s *Scope) string { return s.Alert.What }),
	"alert.where":         stringVar(inAlert, func(s *Scope) string { return s.Alert.Where }),
	"alert.namespace":     stringVar(inAlert, func(s *Scope) string { return s.Alert.Namespace }),
	"alert.name":          stringVar(inAlert, func(s *Scope) string { return s.Alert.Name }),
	"alert.operands":      stringVar(inAlert, operands),
	"alert.age":           durationVar(inAlert, func(s *Scope) time.Duration { return s.Alert.Age }),
	"alert.resources":     collectionVar(inAlert, cel.MapType(cel.StringType, cel.IntType), func(s *Scope) map[string]int { return s.Alert.Resources }),
	"alert.because":       stringVar(inAlert, func(s *Scope) string { return s.Alert.Because }),
	"alert.incident":      stringVar(inAlert, func(s *Scope) string { return s.Alert.Incident }),
	"alert.cluster":       stringVar(inAlert, func(s *Scope) string { return s.Alert.Cluster }),
	"alert.startsAt":      timeVar(inAlert, func(s *Scope) record.Time { return s.Alert.Start }),
	"rule.after":          durationVar(everywhere, func(s *Scope) time.Duration { return s.rule.After.Duration() }),
}

// owner is the deleted object's owner, or an empty one.
func owner(s *Scope) record.Owner {
	if s.Object.Owner == nil {
		return record.Owner{}
	}
	return *s.Object.Owner
}

var noCause = &cause.Cause{Request: record.NoRequest}

// causeOf is the deletion's cause, or an empty one.
func causeOf(s *Scope) *cause.Cause {
	if s.Cause == nil {
		return noCause
	}
	return s.Cause
}

// causeKey tells one cascade from another by the request behind it or, if that is not known, by its
// namespace. It is empty for a direct delete.
func causeKey(s *Scope) string {
	switch {
	case !s.Cascade:
		return ""
	case s.Cause == nil:
		return "unexplained in " + s.Request.Namespace
	}
	return s.Cause.Key
}
