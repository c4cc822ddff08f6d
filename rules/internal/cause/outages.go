package cause

import (
	"slices"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// This file has the finders for outages. Each offers links to the request that first showed the harm.

const (
	// rolloutTime is how soon after a change to its template a workload's failure is put down to that change.
	rolloutTime = 5 * record.Minute
	// tokenTime covers the 15 minutes for which a cluster may go on taking a token that it has checked.
	tokenTime = 20 * record.Minute
)

// Circumstances are what else is known of an outage. Any of them may be missing.
type Circumstances struct {
	// Refused is an outage in which the pods of a Service or a workload are being refused.
	Refused *snapshot.OpenOutage
	// Backend gives the outage of a Service that serves a webhook, or nil.
	Backend func(incident.Ref) *snapshot.OpenOutage
	// Cordons are the requests that cordoned the nodes.
	Cordons []*record.Request
}

// Explain says who is responsible for an outage. It gives nil if no request is behind it.
func (r *Resolver) Explain(o *snapshot.OpenOutage, around Circumstances) *record.Chain {
	if o.Chain != nil {
		return o.Chain
	}
	effect := *o.Request
	effect.ID, effect.Start, effect.Time = 0, o.Since, o.Since
	s := search{Request: &effect, object: record.NoObject}
	switch o.Symptom {
	case record.NoEndpoints:
		r.findForService(&s, o)
	case record.NoReadyPods:
		if o.WorkedAt != 0 && !s.offer(r.settings.last(surely, o.Subject, s.Request, rolloutTime), rolledOut) {
			// A write that may have changed nothing counts only if it came just before.
			s.offer(r.settings.last(perhaps, o.Subject, s.Request, ShortWork), justWritten)
		}
	case record.PodsRefused:
		if r.findRefuser(&s, o); len(s.links) == 0 {
			return r.explainBackend(o, around)
		}
	case record.NodesCordoned:
		findCordoner(&s, around.Cordons)
	case record.NodesShutOut:
		s.offer(r.changeOfAWSAuth(s.Request), shutOut)
	}
	chain := r.chainOfOutage(&s)
	if around.Refused != nil && r.wouldHaveComeBack(o, chain, s.Request) {
		// Whoever restarted the pods did no harm by that. If a policy that was there already refuses them, the new template did.
		if refused := r.Explain(around.Refused, Circumstances{Backend: around.Backend}); refused != nil || around.Refused.Refusal.IsFailure {
			return refused
		}
	}
	return chain
}

func (r *Resolver) chainOfOutage(s *search) *record.Chain {
	if len(s.links) == 0 {
		return nil
	}
	chain := r.choose(s, 0).Chain
	if chain.Origin() == nil {
		return &record.Chain{Key: faultKey("several parties"), Fault: record.CauseUnseen, Text: "changes by several parties", Tied: chain.Tied}
	}
	return chain
}

func (r *Resolver) findForService(s *search, o *snapshot.OpenOutage) {
	// If the Service had endpoints after a change to its selector, that change did not take them.
	if c := r.settings.last(surely, o.Subject, s.Request, aMinute); c != nil && o.WorkedAt < c.Request.Time+soon {
		s.links = append(s.links, link{from: c, evidence: selectorChanged, deed: record.Reselected})
	}
	if o.WorkedAt == 0 {
		// The log has never shown its pods, so its workload is taken to be the one of its own name.
		isWorkload := func(c *record.Candidate) bool { return kube.ParseQualified(c.Request.Resource).Is(kube.Workload) }
		s.offerAll(before(r.candidates.owners.at(s.Namespace, o.Subject.Name), s.Request, soon, isWorkload), sharedName)
		return
	}
	s.offer(r.settings.last(perhaps, o.Subject, s.Request, soon), justWritten)
	if pod := r.deletionOfLastPod(o, s.Request); pod != nil {
		if chain := r.behind(pod, s, 0).Chain; WorkloadStep(chain) != nil && chain.Fault == "" {
			s.offer(pod, lastPod)
		}
		return // If someone else removed the pod, an earlier rollout had left it working.
	}
	// The pods of a bad rollout may be ready for a moment, and then crash.
	for _, resource := range record.FollowedWorkloads {
		if name := kube.OwnerOfPod(resource, o.Pod); name != "" {
			s.offer(r.settings.last(surely, incident.Ref{Resource: resource, Namespace: s.Namespace, Name: name}, s.Request, rolloutTime), rolledOut)
		}
	}
}

func (r *Resolver) deletionOfLastPod(o *snapshot.OpenOutage, effect *record.Request) *record.Candidate {
	return latest(r.candidates.pods.at(effect.Namespace, o.Pod), effect, func(c *record.Candidate) bool { return c.Precedes(effect, aMinute) })
}

// WorkloadStep gives the step of a chain in which a client deleted or changed a workload, or nil. The chain may be nil.
func WorkloadStep(chain *record.Chain) *record.Step {
	if chain == nil {
		return nil
	}
	for i := range slices.Backward(chain.Steps) {
		if by := chain.Steps[i].Request; kube.ParseQualified(by.Resource).Is(kube.Workload) && by.Actor.Controller != kube.NamespaceController {
			return &chain.Steps[i]
		}
	}
	return nil
}

// wouldHaveComeBack reports whether an outage's pods were only being replaced.
func (r *Resolver) wouldHaveComeBack(o *snapshot.OpenOutage, chain *record.Chain, effect *record.Request) bool {
	step := WorkloadStep(chain)
	if step == nil {
		return chain == nil && r.deletionOfLastPod(o, effect) != nil
	}
	workload := incident.Ref{Resource: step.Request.Resource, Namespace: step.Request.Namespace, Name: step.Name}
	return slices.ContainsFunc([]string{surely, perhaps}, func(sort string) bool {
		c := r.settings.last(sort, workload, effect, Memory)
		return c != nil && c.Request.ID == step.Request.ID
	})
}

// findRefuser offers the requests that set up, or took away, what refuses the pods. One that came long before
// counts only if no pod has been made there since.
func (r *Resolver) findRefuser(s *search, o *snapshot.OpenOutage) {
	// A deletion comes first: a webhook that has lost its Service may have worked since it was registered.
	for _, suspect := range o.Refusal.Suspects {
		if c := r.settings.last(deleted, suspect, s.Request, settingMemory); o.Refusal.IsMissing && s.offer(c, refuserLost) {
			return
		}
	}
	for _, suspect := range o.Refusal.Suspects {
		if suspect.Resource == "services" {
			continue
		}
		// A webhook that has let a pod in since was not broken by that write. Nor was a quota, which may have been raised.
		if c := r.settings.last(surely, suspect, s.Request, settingMemory); c != nil {
			noPodSince := o.WorkedAt < c.Request.Time+soon
			judgesEachPod := !o.Refusal.IsFailure && suspect.Resource != "resourcequotas"
			if noPodSince || judgesEachPod && c.Precedes(s.Request, Memory) {
				s.offer(c, refuserSet)
			}
		}
		// Programs write their own webhooks and quotas again all day.
		if c := r.settings.last(perhaps, suspect, s.Request, ShortWork); c != nil && !c.Request.Actor.IsProgram() {
			s.offer(c, justWritten)
		}
	}
}

// explainBackend gives the chain of the outage that a failing webhook's Service has, or nil.
func (r *Resolver) explainBackend(o *snapshot.OpenOutage, around Circumstances) *record.Chain {
	for _, suspect := range o.Refusal.Suspects {
		if backend := around.Backend(suspect); backend != nil {
			return r.Explain(backend, Circumstances{})
		}
	}
	return nil
}

// findCordoner offers the last cordon of whoever cordoned the most nodes in the hour before.
func findCordoner(s *search, cordons []*record.Request) {
	counts, last, most := map[string]int{}, map[string]*record.Request{}, 0
	for _, cordon := range cordons {
		if party := cordon.Actor.Key(); cordon.Time >= s.Time-record.Hour {
			counts[party]++
			most = max(most, counts[party])
			if last[party] == nil || last[party].Time < cordon.Time {
				last[party] = cordon
			}
		}
	}
	for party, cordon := range last { // The resolver puts links in order.
		if counts[party] == most {
			from := &record.Candidate{Request: cordon, Object: &record.Object{Name: cordon.Name}}
			s.links = append(s.links, link{from: from, evidence: cordoned, deed: record.Cordoned})
		}
	}
}

// changeOfAWSAuth gives the request that may have made the apiserver turn a kubelet away, or nil.
func (r *Resolver) changeOfAWSAuth(refusal *record.Request) *record.Candidate {
	changes := []*record.Candidate{
		r.settings.last(surely, record.AWSAuth, refusal, tokenTime),
		r.settings.last(perhaps, record.AWSAuth, refusal, tokenTime),
		latest(r.candidates.owners.at(record.AWSAuth.Namespace, record.AWSAuth.Name), refusal, anything), // its deletion
	}
	var last *record.Candidate
	for _, c := range changes {
		if c != nil && (last == nil || c.Request.Start > last.Request.Start) {
			last = c
		}
	}
	return last
}
