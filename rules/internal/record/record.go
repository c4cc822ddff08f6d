// Package record declares what the journal holds. A record is the little that is kept of an audit
// event, and never includes a body. An entry is one journal message.
//
// The numbers in the tags are a stored format. Add new ones, and never reuse one. A new field of a record
// also needs its place in compact.go.
package record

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
	// Scheduled is a pod being given a node.
	Scheduled
	// SignOnly is kept only for its sign.
	SignOnly
	// Emptied stands, among the records that wait, for the objects that went with deleted definitions. No journal holds one.
	Emptied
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
	// ActorRef stands for Actor in version 1 of the journal: its position in the entry's Actors, counted from 1.
	ActorRef int `cbor:"30,keyasint,omitempty"`
	// Labels are those that a write left on a namespace, or on an object whose labels a rule reads.
	Labels *Labels `cbor:"60,keyasint,omitempty"`
	Sign   *Sign   `cbor:"70,keyasint,omitempty"`
	Guard  *Guard  `cbor:"80,keyasint,omitempty"`
}

// KeepObject gives one of the record's objects for keeping. One of a list is copied, so that it does not keep the whole list.
func (r *Record) KeepObject(i int) *Object {
	if len(r.Objects) == 1 {
		return &r.Objects[0]
	}
	return new(r.Objects[i])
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
	// RunsOnce is set for a pod that is known not to be meant to keep running, by its restartPolicy.
	RunsOnce bool `cbor:"25,keyasint,omitempty"`
	// Retained is set for a volume that is known to keep its data when it is deleted.
	Retained bool `cbor:"26,keyasint,omitempty"`
	// PhaseCut is set for a pod whose phase the log should have shown, but whose body was cut.
	PhaseCut bool `cbor:"27,keyasint,omitempty"`
	// LooksNew is set for a claim whose creationTimestamp is within the last two days. That alone does not make it young.
	LooksNew bool `cbor:"29,keyasint,omitempty"`
	// Extras is nil for most objects, which keeps them small. Read it through Extra.
	Extras *Extras `cbor:"20,keyasint,omitempty"`
}

// UnnamedFinalizer stands for the finalizers of an object that is held, if the log does not name them.
const UnnamedFinalizer = "(name not logged)"

// Extras is what only some deleted objects have. It never changes once it is made.
type Extras struct {
	// Finalizers are those that hold it, apart from the garbage collector's.
	Finalizers []string `cbor:"1,keyasint,omitempty"`
	// Marks are the names in its labels and annotations. They are kept only if a program deleted it.
	Marks []Mark `cbor:"2,keyasint,omitempty"`
	// Holds are the objects that a custom resource lists as its own, in order. See ListedMark.
	Holds []Mark `cbor:"3,keyasint,omitempty"`
	// ServiceType is a Service's type.
	ServiceType string `cbor:"4,keyasint,omitempty"`
	// ClaimNamespace is where a volume's claim is.
	ClaimNamespace string `cbor:"6,keyasint,omitempty"`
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
	if len(e.Finalizers)+len(e.Marks)+len(e.Holds)+len(e.ServiceType)+len(e.Labels)+len(e.ClaimNamespace) > 0 {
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
