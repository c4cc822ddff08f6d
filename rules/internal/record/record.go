// Package record declares what the journal holds. A record is the little that is kept of an audit
// event, and never includes a body. An entry is one journal message.
//
// The numbers in the tags are a stored format. Add new ones, and never reuse one.
package record

import (
	"time"

	"github.com/kubewitness/kubewitness/rules/alert"
)

// Time is microseconds since 1970, the precision of audit events. Zero means unknown.
type Time int64

// Spans of Time.
const (
	Second Time = 1e6
	Minute      = 60 * Second
	Hour        = 60 * Minute
	Day         = 24 * Hour
)

// At converts a time. One outside the years 1970 to 9000 is unknown.
func At(t time.Time) Time {
	if s := t.Unix(); s <= 0 || s > 7000*365*86400 {
		return 0
	}
	return Time(t.UnixMicro())
}

// Span converts a duration.
func Span(d time.Duration) Time { return Time(d.Microseconds()) }

// UTC converts back to a time.
func (t Time) UTC() time.Time { return time.UnixMicro(int64(t)).UTC() }

// Duration converts a span back.
func (t Time) Duration() time.Duration { return time.Duration(t) * time.Microsecond }

// Limit lowers each of the times that is later than latest.
func Limit(latest Time, times ...*Time) {
	for _, t := range times {
		*t = min(*t, latest)
	}
}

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
}

// Public is the actor as alerts and history show it.
func (a *Actor) Public() alert.Actor {
	return alert.Actor{User: a.User, Impersonated: a.Impersonated, UserAgent: a.Agent, SourceIP: a.IP, Extra: a.Extra}
}

// Name is the actor in a sentence.
func (a *Actor) Name() string {
	switch {
	case a.Controller != "":
		return "Kubernetes' " + a.Controller
	case a.User == "":
		return "an unnamed user"
	case a.Impersonated != "":
		return a.User + " (as " + a.Impersonated + ")"
	}
	return a.User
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

// Kind says what a record means to facts.
type Kind uint8

// The kinds. A record of any kind may carry matches too.
const (
	// Plain is kept only for its matches, its namespace's state or its probe.
	Plain Kind = iota
	// Deletion deleted Objects. With no Objects, it deleted a collection that the log does not list.
	Deletion
	// Sweep is a pass of the namespace controller that deleted nothing new.
	Sweep
	// Finish is a node's delete of a pod that it has stopped. It completes an earlier deletion.
	Finish
	// Marked is the pod garbage collector marking a running pod as failed, just before it deletes it.
	Marked
	// Change is a write to a workload or a node, which may make a controller remove pods.
	Change
)

// Record is one audit event, or one part of a long deletecollection.
type Record struct {
	Request
	Kind    Kind     `cbor:"20,keyasint,omitempty"`
	Part    int      `cbor:"21,keyasint,omitempty"`
	Objects []Object `cbor:"22,keyasint,omitempty"`
	// Stopping counts the pods of a sweep that were already terminating.
	Stopping int `cbor:"23,keyasint,omitempty"`
	// Orphans is set on a deletion that leaves its dependents alone.
	Orphans bool `cbor:"24,keyasint,omitempty"`
	// Taints are the NoExecute taints that a write leaves on a node, if TaintsKnown.
	Taints      []string   `cbor:"25,keyasint,omitempty"`
	TaintsKnown bool       `cbor:"26,keyasint,omitempty"`
	State       *Namespace `cbor:"27,keyasint,omitempty"`
	Probe       *Probe     `cbor:"28,keyasint,omitempty"`
	Matches     []Match    `cbor:"29,keyasint,omitempty"`
	Write       *Write     `cbor:"40,keyasint,omitempty"`
	// ActorRef stands for Actor in the journal: its position in the entry's Actors, counted from 1.
	ActorRef int `cbor:"30,keyasint,omitempty"`
	// Labels are those that a write left on a namespace, or on an object whose labels a rule reads.
	Labels *Labels `cbor:"60,keyasint,omitempty"`
}

// Object is one deleted object. UIDs are hashed: they are only ever compared.
type Object struct {
	Name  string `cbor:"1,keyasint,omitempty"`
	UID   uint64 `cbor:"2,keyasint,omitempty"`
	Node  string `cbor:"3,keyasint,omitempty"`
	Owner *Owner `cbor:"4,keyasint,omitempty"`
	// Described is set if the reply held the object, so that a missing owner or node means none.
	Described   bool `cbor:"5,keyasint,omitempty"`
	Finished    bool `cbor:"6,keyasint,omitempty"`
	Terminating bool `cbor:"7,keyasint,omitempty"` // before this request
	// GoneAtOnce is set if the reply shows that nothing held it. Level Metadata shows that too.
	GoneAtOnce bool `cbor:"21,keyasint,omitempty"`
	// Volume is a claim's volume.
	Volume Mark `cbor:"24,keyasint,omitempty"`
	// Extras is nil for most objects, which keeps them small. Read it through Extra.
	Extras *Extras `cbor:"20,keyasint,omitempty"`
}

// Extras is what only some deleted objects have. It never changes once it is made.
type Extras struct {
	// Finalizers are those that hold it, apart from the garbage collector's.
	Finalizers []string `cbor:"1,keyasint,omitempty"`
	// Marks are the names in its labels and annotations. They are kept only if a program deleted it.
	Marks []Mark `cbor:"2,keyasint,omitempty"`
	// Holds are the objects that a custom resource lists as its own, in order. See InventoryMark.
	Holds []Mark `cbor:"3,keyasint,omitempty"`
	// ServiceType is a Service's type.
	ServiceType string `cbor:"4,keyasint,omitempty"`
	// Labels are kept only if a rule reads them.
	Labels map[string]string `cbor:"5,keyasint,omitempty"`
}

// Extra gives the object's extras, which may be empty.
func (o *Object) Extra() Extras {
	if o.Extras == nil {
		return Extras{}
	}
	return *o.Extras
}

// SetExtra replaces the object's extras.
func (o *Object) SetExtra(e Extras) {
	o.Extras = nil
	if len(e.Finalizers)+len(e.Marks)+len(e.Holds)+len(e.ServiceType)+len(e.Labels) > 0 {
		o.Extras = new(e)
	}
}

// NoObject stands in where the log names no object, so that a pointer to an Object is never nil.
var NoObject = &Object{}

// Owner is an object's controller, or the claim that a volume was released from.
type Owner struct {
	Group     string `cbor:"1,keyasint,omitempty"`
	Kind      string `cbor:"2,keyasint,omitempty"`
	Name      string `cbor:"3,keyasint,omitempty"`
	UID       uint64 `cbor:"4,keyasint,omitempty"`
	Namespace string `cbor:"5,keyasint,omitempty"` // of a claim
}

// Namespace is what a request, or the live cluster, shows of a namespace.
type Namespace struct {
	Name string `cbor:"1,keyasint,omitempty"`
	// Gone means that this request removed it; Absent, that it had gone at some time before.
	Gone   bool `cbor:"2,keyasint,omitempty"`
	Absent bool `cbor:"3,keyasint,omitempty"`
	// The rest is known only if Described.
	Described  bool     `cbor:"4,keyasint,omitempty"`
	Since      Time     `cbor:"5,keyasint,omitempty"`
	Finalizers []string `cbor:"6,keyasint,omitempty"` // its own, other than "kubernetes"
	// Conditions maps the type of each condition that is true to its message.
	Conditions map[string]string `cbor:"7,keyasint,omitempty"`
	Forced     bool              `cbor:"8,keyasint,omitempty"` // a delete with no grace period
	// Swept is set if the object shows that the namespace controller has started on it.
	Swept   bool `cbor:"9,keyasint,omitempty"`
	Created bool `cbor:"10,keyasint,omitempty"`
}

// Probe is a write to an Event that says a probe timed out. A patch may lack Pod and Container.
type Probe struct {
	Pod       string `cbor:"1,keyasint,omitempty"`
	Container string `cbor:"2,keyasint,omitempty"`
	Type      string `cbor:"3,keyasint,omitempty"`
	Command   string `cbor:"4,keyasint,omitempty"`
	Timeout   string `cbor:"5,keyasint,omitempty"`
	Count     int    `cbor:"6,keyasint,omitempty"`
	First     Time   `cbor:"7,keyasint,omitempty"`
}

// Match says that a rule matched, with the fields that it asked for.
type Match struct {
	Rule   uint64           `cbor:"1,keyasint,omitempty"` // a hash of the rule's matching part
	Fields map[string]Value `cbor:"2,keyasint,omitempty"`
}

// Value is a field: a number, a truth value, or else text.
type Value struct {
	Text   string `cbor:"1,keyasint,omitempty"`
	Number *int64 `cbor:"2,keyasint,omitempty"`
	Bool   *bool  `cbor:"3,keyasint,omitempty"`
}

// Earliest gives the earlier of two times, of which either may be zero for none.
func Earliest(a, b Time) Time {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
