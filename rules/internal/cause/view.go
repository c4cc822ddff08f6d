package cause

import (
	"slices"
	"strconv"
	"strings"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// This file gives a chain as rules and people see it. The party is its first step. The cause is the last
// step that is not just Kubernetes passing a deletion on:
//
//	alice deletes an Application                  the party
//	Argo CD deletes a Deployment                  the cause
//	the garbage collector deletes a ReplicaSet
//	the garbage collector deletes the pod

// Cause is the request that made one of Kubernetes' controllers, or a provisioner, delete something.
type Cause struct {
	Request *record.Request
	Name    string
	Certain bool
	// Housekeeping is set if it was a controller's own tidying, such as a Job's TTL.
	Housekeeping bool
	Text         string
	// Key tells it from any other request.
	Key string
}

// Of gives the cause of a deletion that has this chain, or nil if it has none.
func Of(chain *record.Chain, r *record.Request, name string) *Cause {
	if chain.Origin() == nil {
		return nil
	}
	if r.Actor.Controller == "" && (r.Resource != volumesResource || chain.Steps[len(chain.Steps)-1].Request.Resource != claimsResource) {
		return nil
	}
	certain, ephemeral, effect, effectName := true, false, r, name
	for i := range slices.Backward(chain.Steps) {
		step := &chain.Steps[i]
		by := step.Request
		certain = certain && kinds[step.Evidence].rank == proof || isSurelySwept(step, r)
		// An ephemeral claim is named after its pod. Any other that goes with a pod is a StatefulSet's, in a scale-down.
		tookClaim := effect.Resource == claimsResource && by.Resource == "pods"
		ephemeral = ephemeral || tookClaim && strings.HasPrefix(effectName, step.Name+"-")
		scaled := tookClaim && !ephemeral && kube.ScalesPods(by.Actor.Controller)
		switch {
		case i > 0 && (scaled || isRelay(by)):
			effect, effectName = by, step.Name
			continue
		case isRelay(by) && !ephemeral:
			return nil
		}
		tidies := by.Actor.Controller != "" && by.Actor.Controller != kube.Autoscaler && by.Resource != "nodes" && by.Resource != "namespaces"
		return &Cause{
			Request: by, Name: step.Name, Certain: certain, Housekeeping: ephemeral || tidies && !tookClaim, Text: describe(step),
			Key: by.Resource + "/" + step.Name + "@" + strconv.FormatUint(by.ID>>32, 16),
		}
	}
	return nil
}

// First gives the first request of a chain as a cause, or nil if it has none.
func First(chain *record.Chain) *Cause {
	if chain.Origin() == nil {
		return nil
	}
	return &Cause{Request: chain.Origin(), Name: chain.Steps[0].Name, Certain: chain.Certain, Text: chain.Text}
}

// Nearest gives the step whose object a deleted one is listed under: its cause's, or else the last. The chain must have steps.
func Nearest(chain *record.Chain) *record.Step {
	i := len(chain.Steps) - 1
	for i > 0 && isRelay(chain.Steps[i].Request) && chain.Steps[i].Request.Resource != claimsResource {
		i--
	}
	return &chain.Steps[i]
}

// IsWeak reports whether nothing but time links a step to the next.
func IsWeak(step *record.Step) bool { return kinds[step.Evidence].rank == timing }

// Public is the cause as alerts and history show it. The Cause may be nil.
func (c *Cause) Public() *alert.Cause {
	if c == nil {
		return nil
	}
	r := c.Request
	return &alert.Cause{
		User: r.Actor.User, Impersonated: r.Actor.Impersonated, UserAgent: r.Actor.Agent, SourceIP: r.Actor.IP,
		Verb: r.Verb, Resource: r.Plural(), Namespace: r.Namespace, Name: c.Name,
		Time: r.Time.UTC(), AuditID: r.AuditID, Certainty: Certainty(c.Certain), Text: c.Text,
	}
}

// Certainty gives the word for how well a cause or a party is established.
func Certainty(certain bool) alert.Certainty {
	if certain {
		return alert.Certain
	}
	return alert.Likely
}

// PublicParty is a chain's first request as alerts and history show it. It is nil if there is none, or if nobody is named.
func PublicParty(chain *record.Chain) *alert.Cause {
	if chain.Origin() == nil || chain.Fault != "" {
		return nil
	}
	return First(chain).Public()
}

// PublicLinks gives a chain's steps as incidents and history show them, and the requests that tied at its start.
func PublicLinks(chain *record.Chain) (links, tied []incident.Link) {
	if chain == nil {
		return nil, nil
	}
	return publicSteps(chain.Steps), publicSteps(chain.Tied)
}

func publicSteps(steps []record.Step) (links []incident.Link) {
	links = slices.Grow(links, len(steps))
	for i := range steps {
		step := &steps[i]
		link := PublicLink(step.Request, step.Name)
		link.Evidence, link.Rivals = kinds[step.Evidence].public, publicSteps(step.Rivals)
		links = append(links, link)
	}
	return links
}

// PublicLink gives one request on one object as a link, with no evidence.
func PublicLink(r *record.Request, name string) incident.Link {
	verb := r.Verb
	switch r.Subresource {
	case "eviction":
		verb = "evict"
	case "scale":
		verb = "scale"
	}
	label := wording.Label(r.Actor.User)
	if principal := r.Actor.Principal(); principal.Person != "" {
		label = principal.Name()
	}
	return incident.Link{
		User: r.Actor.User, Label: label, Verb: verb,
		Resource: r.Resource, Namespace: r.Scope(), Name: name, Time: r.Time.UTC(), AuditID: r.AuditID,
	}
}

// describe tells a step as a clause.
func describe(s *record.Step) string {
	r := s.Request
	who, object := r.Actor.Name(), text.Singular(r.Plural())+" "+s.Name
	switch {
	case s.Effect == record.Failed && s.Detail != "":
		return object + " became " + s.Detail
	case s.Effect == record.Failed:
		return "the node controller marked " + object
	case s.Effect == record.Tainted:
		return who + " tainted " + object + " with " + s.Detail + ":NoExecute"
	case s.Effect == record.Relabelled:
		return who + " changed the labels of " + object
	case s.Effect == record.Reselected:
		return who + " changed the selector of " + object
	case s.Effect == record.Cordoned:
		return who + " cordoned " + object
	case r.Subresource == "scale":
		return who + " scaled " + object
	case r.Verb == "create" && r.Subresource == "" || r.Code == 201 && r.IsChange():
		return who + " created " + object
	case r.IsChange():
		return who + " changed " + object
	case s.Name == "":
		return who + " deleted a collection of " + r.Resource
	}
	return who + " deleted " + object
}
