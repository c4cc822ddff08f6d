package record

// Harm is the verdict on one deletion, with the facts behind it. Package harm gives it. It never changes once it is made.
type Harm struct {
	// Harmless is empty if the deletion counts as a loss.
	Harmless Harmless `cbor:"1,keyasint,omitempty"`
	// Reason says in words why it is harmless, or why it is not.
	Reason string `cbor:"2,keyasint,omitempty"`
	Age    Age    `cbor:"3,keyasint,omitempty"`
	// MadeByParty is set if the responsible party made the object, or its namespace, while it is young.
	MadeByParty bool `cbor:"4,keyasint,omitempty"`
	// RunsOnce is as in Object, but may come from the pod's creation.
	RunsOnce bool `cbor:"5,keyasint,omitempty"`
	// DestroysData is set if an established volume's data has gone, or is about to.
	DestroysData bool `cbor:"6,keyasint,omitempty"`
	// Reachable is set for a workload that requests from outside could reach.
	Reachable bool `cbor:"7,keyasint,omitempty"`
	// Stranded is set for a node that went although its pods had not been moved.
	Stranded bool `cbor:"8,keyasint,omitempty"`
	// ContentsUnknown is set for a namespace or a definition that may have held objects which the log never showed.
	ContentsUnknown bool `cbor:"9,keyasint,omitempty"`
	// WithLoss is set for a harmless deletion that followed from one that counts, as a namespace's finished pods do.
	WithLoss bool `cbor:"10,keyasint,omitempty"`
	// Contents is, for a definition, how many objects of its kind the inventory knows to have gone with it.
	Contents int32 `cbor:"70,keyasint,omitempty"`
}

// NotJudged stands in where there is no verdict, so that a pointer to a Harm is never nil.
var NotJudged = &Harm{}

// Harmless is a kind of harmless deletion.
type Harmless string

// The kinds.
const (
	Scratch      Harmless = "scratch"
	FinishedWork Harmless = "finished-work"
	Records      Harmless = "records"
	Moved        Harmless = "moved"
	Scaled       Harmless = "scaled"
	AddOn        Harmless = "add-on"
	// Undecided is for a deletion that the next few events will show to be harmless, or not. Until then it does not count.
	Undecided Harmless = "undecided"
)

// Age says how long an object had been there. It is empty where the log does not show such objects being made.
type Age string

// The ages.
const (
	Young       Age = "young"
	Established Age = "established"
)

// StandsApart reports whether a deletion is no part of any outage.
func (h *Harm) StandsApart() bool { return h.Harmless != "" && !h.WithLoss }
