package record

import "strconv"

// Party says who is responsible for a deletion that someone else carried out, and through which
// requests. A deletion whose caller is responsible has no Party. A Party never changes once it is made.
type Party struct {
	// Key tells parties apart. It is the responsible user, or names the fault.
	Key string `cbor:"1,keyasint,omitempty"`
	// Steps are the requests that led to the deletion, the first one first. A fault may have none.
	Steps []Step `cbor:"2,keyasint,omitempty"`
	// Fault is set if nobody is to be named.
	Fault Fault `cbor:"3,keyasint,omitempty"`
	// Certain is set if every step rests on owner references or a namespace's deletion.
	Certain bool `cbor:"4,keyasint,omitempty"`
	// Text tells the first step as a clause, such as "alice deleted deployment web".
	Text string `cbor:"5,keyasint,omitempty"`
	// Revision is the git revision that a controller was applying.
	Revision string `cbor:"6,keyasint,omitempty"`
	// Claimed is the person for whom the first step was taken, if the program that took it said so in an Event.
	Claimed string `cbor:"7,keyasint,omitempty"`
}

// Step is one request of a chain, with the name of the object that it was about.
type Step struct {
	Request *Request `cbor:"1,keyasint,omitempty"`
	Name    string   `cbor:"2,keyasint,omitempty"`
}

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

// Origin is the first request of the chain, or nil if there is none. The Party may be nil.
func (p *Party) Origin() *Request {
	if p == nil || len(p.Steps) == 0 {
		return nil
	}
	return p.Steps[0].Request
}

// Hash is the same for two parties that tell the same story. The Party may be nil.
func (p *Party) Hash() uint64 {
	if p == nil {
		return 0
	}
	h := Hash(0, p.Key, p.Text, p.Revision, p.Claimed, strconv.FormatBool(p.Certain))
	for _, step := range p.Steps {
		h = Hash(h^step.Request.ID, step.Name)
	}
	return h
}
