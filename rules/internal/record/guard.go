package record

import "github.com/kubewitness/kubewitness/guard"

// Guard is what a request shows of the guard and of holds.
type Guard struct {
	// Verdict is on a deletion. A record of one that was refused is Plain, since it is no part of history.
	Verdict guard.Verdict `cbor:"1,keyasint,omitempty"`
	// LetsGo is set if the guard would let the object go, by its annotation or as a temporary claim.
	LetsGo bool `cbor:"2,keyasint,omitempty"`

	// The rest is for a write to something that may have the guard's label. Mode is the label that the write left.
	Mode string `cbor:"3,keyasint,omitempty"`
	// Replaces is set if the request may have changed any label or annotation without naming it, as an
	// update or a server-side apply does. Otherwise NamesLabel and NamesAnnotation say whether it named the guard's.
	Replaces        bool `cbor:"4,keyasint,omitempty"`
	NamesLabel      bool `cbor:"5,keyasint,omitempty"`
	NamesAnnotation bool `cbor:"6,keyasint,omitempty"`
}
