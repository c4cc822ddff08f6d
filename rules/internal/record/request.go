package record

import (
	"strings"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
)

// Actor is the client behind a request.
type Actor struct {
	ID           uint64            `cbor:"1,keyasint,omitempty"` // a hash of who it is, which leaves out IP
	User         string            `cbor:"2,keyasint,omitempty"`
	Impersonated string            `cbor:"3,keyasint,omitempty"`
	Agent        string            `cbor:"4,keyasint,omitempty"`
	IP           string            `cbor:"5,keyasint,omitempty"`
	Extra        map[string]string `cbor:"6,keyasint,omitempty"`
	Controller   string            `cbor:"7,keyasint,omitempty"`
	// Groups are the caller's, which decide much of what it may do.
	Groups []string `cbor:"8,keyasint,omitempty"`

	// known spares working out again what the engine asks of an actor for each deletion. It may be nil.
	known *identity
}

type identity struct {
	principal kube.Principal
	key       string
	isProgram bool
}

// Prepare makes the actor's methods quick. Call it before other goroutines have the actor, which must not change afterwards.
func (a *Actor) Prepare() {
	if a.known == nil && a != Nobody {
		a.known = &identity{a.Principal(), a.Key(), a.IsProgram()}
	}
}

// Public is the actor as alerts and history show it.
func (a *Actor) Public() alert.Actor {
	return alert.Actor{User: a.User, Impersonated: a.Impersonated, UserAgent: a.Agent, SourceIP: a.IP, Extra: a.Extra}
}

// Principal is who is behind the client.
func (a *Actor) Principal() kube.Principal {
	if a.known != nil {
		return a.known.principal
	}
	return kube.PrincipalOf(a.User, a.Impersonated, a.Extra)
}

// Key is the principal as one string, by which parties are told apart.
func (a *Actor) Key() string {
	switch {
	case a.known != nil:
		return a.known.key
	case a.Controller != "":
		return a.User
	}
	return a.Principal().Key()
}

// Is reports whether two clients have the same principal.
func (a *Actor) Is(other *Actor) bool {
	return a == other || a.ID != 0 && a.ID == other.ID || a.Principal() == other.Principal()
}

// IsProgram reports whether the client's deletions could be a reaction to someone else's request.
func (a *Actor) IsProgram() bool {
	if a.known != nil {
		return a.known.isProgram
	}
	return a.Controller == "" && kube.MayBeOperator(a.User, a.Agent)
}

// Name is the actor in a sentence.
func (a *Actor) Name() string {
	switch {
	case a.Controller != "":
		return "Kubernetes' " + a.Controller
	case a.User == "":
		return "an unnamed user"
	}
	return a.Principal().Name()
}

// Request is who did what, where and when.
type Request struct {
	// ID tells a retried batch from a new request. Clients can choose AuditID, so it is only a part.
	ID      uint64 `cbor:"1,keyasint,omitempty"`
	AuditID string `cbor:"2,keyasint,omitempty"`
	// Start is when the apiserver received the request, and Time when it answered.
	Start Time   `cbor:"3,keyasint,omitempty"`
	Time  Time   `cbor:"4,keyasint,omitempty"`
	Actor *Actor `cbor:"5,keyasint,omitempty"`
	*Operation
	// Namespace is, for a namespace, its own name.
	Namespace string `cbor:"10,keyasint,omitempty"`
	Name      string `cbor:"11,keyasint,omitempty"`
	Code      int    `cbor:"13,keyasint,omitempty"`
	// Interrupted is set on a deletecollection that had begun when it was refused or failed.
	Interrupted bool `cbor:"14,keyasint,omitempty"`
}

// Operation is what a request asked for, and of which kind of object. Many requests point to the same
// one, so it never changes once it is kept. Its fields are stored as if they were the request's own.
type Operation struct {
	Verb  string `cbor:"6,keyasint,omitempty"`
	Group string `cbor:"7,keyasint,omitempty"`
	// Resource carries its group if it is a custom one, as in "widgets.example.com".
	Resource    string `cbor:"8,keyasint,omitempty"`
	Subresource string `cbor:"9,keyasint,omitempty"`
	Selector    string `cbor:"12,keyasint,omitempty"`
}

// NoOperation stands in where there is none, so that a request's Operation is never nil.
var NoOperation = &Operation{}

// NoRequest stands in where no request is behind something.
var NoRequest = &Request{Actor: Nobody, Operation: NoOperation}

// Outcome classifies an HTTP status. A log that gives none is taken to mean success.
func Outcome(code int) alert.Outcome {
	switch {
	case code < 300:
		return alert.Done
	case code == 504:
		return alert.Timeout
	case code == 401 || code == 403:
		return alert.Denied
	}
	return alert.Failed
}

// Outcome is how the apiserver answered.
func (r *Request) Outcome() alert.Outcome {
	if r.Interrupted {
		return alert.Interrupted
	}
	return Outcome(r.Code)
}

// IsChange reports whether the request is an update or a patch.
func (r *Request) IsChange() bool { return r.Verb == "update" || r.Verb == "patch" }

// IsSweep reports whether the request is part of a sweep: one of the namespace controller's passes over
// a terminating namespace, in which it sends a deletecollection for each resource.
func (r *Request) IsSweep() bool {
	return r.Actor.Controller == kube.NamespaceController && r.Verb == "deletecollection"
}

// Plural is the request's resource without its group.
func (r *Request) Plural() string {
	plural, _, _ := strings.Cut(r.Resource, ".")
	return plural
}

// Wholesale reports whether the request asked to delete every object of a kind.
func (r *Request) Wholesale() bool {
	return r.Verb == "deletecollection" && r.Selector == ""
}

// Scope is the namespace that holds the request's objects: none for a namespace itself.
func (r *Request) Scope() string {
	if r.Resource == "namespaces" {
		return ""
	}
	return r.Namespace
}
