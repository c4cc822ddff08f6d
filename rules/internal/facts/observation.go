package facts

import (
	"time"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Source is the kind of observation that a rule looks at.
type Source string

// The sources.
const (
	Requests   Source = "requests"
	Deletions  Source = "deletions"
	Namespaces Source = "namespaces"
	Probes     Source = "probes"
	Heartbeats Source = "heartbeats"
	// Terminations are the steps in the deletion of an object that finalizers hold, other than a namespace.
	Terminations Source = "terminations"
	// Outages are the steps of harm that a request explains, such as a Service with no endpoints.
	Outages Source = "outages"
	// Guard is what the guard and holds refuse or warn of, and the writes that weaken the guard.
	Guard Source = "guard"
)

// Observation is one thing that happened, with what is known about it. It is never changed once
// handed on, so rules may keep it. Nor is anything that it points to, which other observations may share.
type Observation struct {
	Source  Source
	Request *record.Request
	Time    record.Time
	// Resource and Object are what it happened to. Object has no name if the log does not show one.
	Resource string
	Object   *record.Object // It is never nil.

	// Chain says who is responsible, and through what. It is nil if the caller is. Cause is a view of it:
	// the request that made a controller do this, if one is known.
	Chain *record.Chain
	Cause *cause.Cause
	// Harm is the verdict on a deletion, or on a write to a workload. It is never nil.
	Harm *record.Harm
	// Inferred is set for an object that a deletecollection must have removed, although the log does not list it.
	Inferred bool
	// Cascade is set if a controller did this because of some other request.
	Cascade bool
	// Provisional is set if later evidence may correct it. Outputs.Revise then tells of it.
	Provisional bool
	// StillHeld is set if this is about a namespace that has not gone yet. Excepted is set if an exception
	// covers this deletion, and Guardable if the guard would have refused it. These are for package incidents,
	// which keeps no observation, and are not stored.
	StillHeld, Excepted, Guardable bool
	Routine                        Routine

	// NamespaceMetadata is what was known of the namespace when this arrived, or nil. Package labels fills it in.
	NamespaceMetadata *alert.NamespaceMetadata
	*Details
}

// Details are the parts of an observation that a deletion does not have. They stand apart because
// nearly all of the observations that stay in memory are deletions.
type Details struct {
	// Occurrence tells apart repeats that should each count.
	Occurrence uint64
	// Related is, for a step in an object's deletion, the request that began it.
	Related   uint64
	Namespace *Namespace
	Held      *Held
	Probe     *Probe
	Outage    *record.Outage
	Guard     *GuardStep
	Rule      uint64 // the rule that matched a request
	Fields    map[string]record.Value
}

// NoDetails stands in where there are none, so that an observation's Details is never nil.
var NoDetails = &Details{}

// OfNamespace gives the labels and annotations of the observation's namespace, as far as they are known.
func (o *Observation) OfNamespace() alert.NamespaceMetadata {
	if o.NamespaceMetadata == nil {
		return alert.NamespaceMetadata{}
	}
	return *o.NamespaceMetadata
}

// NamespaceName is the namespace in which this happened, or to which it happened.
func (o *Observation) NamespaceName() string {
	switch {
	case o.Namespace != nil:
		return o.Namespace.Name
	case o.Resource == "namespaces" && o.Object.Name != "":
		return o.Object.Name
	}
	return o.Request.Namespace
}

// Unlisted reports whether this stands for a deletecollection of unknown size.
func (o *Observation) Unlisted() bool {
	return (o.Source == Deletions || o.Source == Guard) && o.Object.Name == ""
}

// Namespace is the state of a namespace's deletion, after one step of it.
type Namespace struct {
	Name string
	// Step is deleted, deleted-again, found, progress, finalized or gone.
	Step  string
	Since record.Time
	// DeletedBy began the deletion. It is empty if that request is not in the log.
	DeletedBy string
	Blocker   Blocker
	Repeats   int
	Forced    int
	// ConfirmedFor is how long it had been terminating when the live cluster last listed it.
	ConfirmedFor time.Duration
}

// Probe is one time that a probe timed out.
type Probe struct {
	record.Probe
	// Interval is the mean time between the timeouts so far, or zero after only one.
	Interval time.Duration
}

// ObjectNamespace is the namespace that holds the observation's object. A namespace itself has none.
func (o *Observation) ObjectNamespace() string {
	if o.Resource == "namespaces" {
		return ""
	}
	return o.Request.Namespace
}

// ObjectKey identifies the observation's object.
func (o *Observation) ObjectKey() uint64 {
	return record.ObjectKey(o.Resource, o.ObjectNamespace(), o.Object.Name)
}
