package record

import "strconv"

// Chain says who is responsible for a deletion that someone else carried out, and through which requests.
// A deletion whose caller is responsible usually has none. A Chain never changes once it is made.
type Chain struct {
	// Key tells parties apart. It is the key of the responsible principal, or names the fault.
	Key string `cbor:"1,keyasint,omitempty"`
	// Steps are the requests that led to the deletion, the first one first. There may be none.
	Steps []Step `cbor:"2,keyasint,omitempty"`
	// Fault is set if nobody is to be named.
	Fault Fault `cbor:"3,keyasint,omitempty"`
	// Certain is set if proof ties the party to the deletion, or if the party sent the delete itself.
	Certain bool `cbor:"4,keyasint,omitempty"`
	// Text tells the first step as a clause, such as "alice deleted deployment web".
	Text string `cbor:"5,keyasint,omitempty"`
	// Revision is the git revision that a controller was applying.
	Revision string `cbor:"6,keyasint,omitempty"`
	// Claimed is the person for whom the first step was taken, if the program that took it said so in an Event.
	Claimed string `cbor:"7,keyasint,omitempty"`
	// Tied are requests of different parties that explain the start of the chain equally well, so that it ends there.
	Tied []Step `cbor:"8,keyasint,omitempty"`
}

// Step is one request of a chain, with what links it to the next.
type Step struct {
	Request *Request `cbor:"1,keyasint,omitempty"`
	// Name is that of the object that the request was about. It is empty for a client's deletecollection.
	Name string `cbor:"2,keyasint,omitempty"`
	// Evidence is empty, and Object nil, in a step from format 2.
	Evidence Evidence `cbor:"3,keyasint,omitempty"`
	Object   *Object  `cbor:"4,keyasint,omitempty"`
	Effect   Effect   `cbor:"5,keyasint,omitempty"`
	// Detail is the taint of a Tainted step, or the condition of a Failed one.
	Detail string `cbor:"6,keyasint,omitempty"`
	// Rivals are other parties' requests that might have explained the next request, on weaker evidence.
	Rivals []Step `cbor:"7,keyasint,omitempty"`
}

// Evidence names a kind of evidence. Package cause has the table of them.
type Evidence string

// Effect says what a write did, where its verb does not tell.
type Effect string

// The effects.
const (
	Tainted    Effect = "tainted"
	Relabelled Effect = "relabelled"
	Reselected Effect = "reselected"
	Cordoned   Effect = "cordoned"
	// Failed is the node controller's mark on a node that has stopped working.
	Failed Effect = "failed"
)

// Fault is an origin of deletions for which nobody is named.
type Fault string

// The faults.
const (
	// NodesFailed means that Kubernetes removed pods from nodes that were unreachable or not ready.
	NodesFailed Fault = "nodes"
	// CollectedWithoutCause means that the garbage collector acted although no owner had been deleted.
	CollectedWithoutCause Fault = "garbage-collector"
	// CauseUnseen means that some request set a controller off, but the log does not show which.
	CauseUnseen Fault = "unseen"
)

// Origin is the first request of the chain, or nil if there is none. The Chain may be nil.
func (c *Chain) Origin() *Request {
	if c == nil || len(c.Steps) == 0 {
		return nil
	}
	return c.Steps[0].Request
}

// Hash is the same for two chains that tell the same story. The Chain may be nil.
func (c *Chain) Hash() uint64 {
	if c == nil {
		return 0
	}
	return hashSteps(hashSteps(Hash(0, c.Key, c.Text, c.Revision, c.Claimed, strconv.FormatBool(c.Certain)), c.Steps), c.Tied)
}

func hashSteps(h uint64, steps []Step) uint64 {
	for i := range steps {
		s := &steps[i]
		h = hashSteps(Hash(h^s.Request.ID, s.Name, string(s.Evidence)), s.Rivals)
	}
	return h
}

// Candidate is a request that may make a controller delete something.
type Candidate struct {
	Request *Request
	Object  *Object // It is never nil.
	// Taints are the NoExecute taints that a write left on a node. It is nil if the log does not show them.
	Taints *[]string
}

// ClockSkew allows for the clocks of several apiservers.
const ClockSkew = Second

// Precedes reports whether the request came before an effect, by no more than within. It goes by
// when the request began, because its effects can be logged before it ends.
func (c *Candidate) Precedes(effect *Request, within Time) bool {
	return c.Request.ID != effect.ID && c.Request.Start <= effect.Time+ClockSkew && effect.Time-c.Request.Time <= within
}
