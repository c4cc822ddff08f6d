package record

import "github.com/cespare/xxhash/v2"

// Write is what facts need of a create, an update or a patch that worked.
type Write struct {
	// Created is set if the request made the object. A server-side apply does that with a patch.
	Created bool `cbor:"1,keyasint,omitempty"`
	// Described is set if the log held the object as the request left it.
	Described bool `cbor:"2,keyasint,omitempty"`
	// Finalizers are those that still hold the object, if it is Described and its deletion has begun.
	Finalizers []string `cbor:"3,keyasint,omitempty"`
	// ChangesSpec is set if the request's body shows a change to a custom resource's spec.
	ChangesSpec bool `cbor:"4,keyasint,omitempty"`
	// Tends is set if the request wrote a custom resource's status or finalizers, as its controller does.
	Tends bool `cbor:"5,keyasint,omitempty"`
	// Holds is as in Extras, for a change to a spec.
	Holds []Mark `cbor:"6,keyasint,omitempty"`
	// ChangesLabels is set if the request's body shows a change to a node's labels.
	ChangesLabels bool `cbor:"7,keyasint,omitempty"`
	// Volume is the volume that a new claim asks for by name, if it is Described.
	Volume Mark `cbor:"8,keyasint,omitempty"`
	// Note is what a program said about an object, in that object or in an Event.
	Note *Note `cbor:"9,keyasint,omitempty"`
	// These are for a pod that a client has made. RunsOnce is as in Object. HasNode is set if it needs no
	// scheduler, and Owner is the name of the custom resource that owns it.
	RunsOnce bool `cbor:"10,keyasint,omitempty"`
	HasNode  bool `cbor:"11,keyasint,omitempty"`
	Owner    Mark `cbor:"12,keyasint,omitempty"`
	// Scaling is what a program's write did to a workload.
	Scaling Scaling `cbor:"13,keyasint,omitempty"`
	// Reclaim is the reclaim policy that a write left on a volume, if the log shows it.
	Reclaim string `cbor:"14,keyasint,omitempty"`
	// Serves are the names to which a Service or a route leads. IsPublic is set if it can be reached from outside.
	Serves   []Mark `cbor:"15,keyasint,omitempty"`
	IsPublic bool   `cbor:"16,keyasint,omitempty"`
	// Settings are the parts of the object that can cause an outage, unless the write is known to have left them alone.
	Settings []Setting `cbor:"30,keyasint,omitempty"`
}

// Scaling says what a write did to a workload.
type Scaling uint8

// A write that may have changed the workload's template is WritesTemplate, whatever it did to the count.
const (
	WritesTemplate Scaling = iota + 1
	SetsCount
	RaisesCount
)

// Note is something that a program said about its work on an object.
type Note struct {
	Object string `cbor:"1,keyasint,omitempty"`
	// Revision is the git revision that it was applying.
	Revision string `cbor:"2,keyasint,omitempty"`
	// User is the person for whom it says that it acted.
	User string `cbor:"3,keyasint,omitempty"`
}

// Mark is a short hash of a name. Labels and inventories are kept as marks, so that the journal can
// tell whether they mention an object without holding their text. It is part of the stored format.
type Mark uint32

// MarkOf hashes a name. Only the empty name gives zero.
func MarkOf(name string) Mark {
	if name == "" {
		return 0
	}
	return Mark(xxhash.Sum64String(name)) | 1
}

// ListedMark is the mark of an object in a list of what another object holds.
func ListedMark(namespace, name string) Mark { return MarkOf(namespace + "/" + name) }

// MaxHolds bounds Extras.Holds. A list of this length may be incomplete.
const MaxHolds = 2000

// ObjectKey identifies an object within a cluster.
func ObjectKey(resource, namespace, name string) uint64 { return Hash(0, resource, namespace, name) }
