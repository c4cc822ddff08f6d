package snapshot

import "github.com/kubewitness/kubewitness/rules/internal/record"

// Guard is what is remembered of the guard.
type Guard struct {
	// Labelled is by record.ObjectKey. It has only objects that have had the guard's label or annotation.
	Labelled Recent[uint64, GuardLabel] `cbor:"1,keyasint,omitempty"`
	// Refused has the time at which each caller was last refused each object.
	Refused Recent[uint64, record.Time] `cbor:"2,keyasint,omitempty"`
}

// GuardLabel is how a namespace, a volume or a definition was guarded at some time.
type GuardLabel struct {
	At     record.Time `cbor:"1,keyasint,omitempty"`
	Mode   string      `cbor:"2,keyasint,omitempty"`
	LetsGo bool        `cbor:"3,keyasint,omitempty"`
	// Written is set if a write showed this. Otherwise LetsGo is not known.
	Written bool `cbor:"4,keyasint,omitempty"`
	// Former is the mode before the live cluster showed another. The write that changed it may be on its way.
	Former string `cbor:"5,keyasint,omitempty"`
}

// GuardStep is what the guard did, or what was done to it.
type GuardStep struct {
	Step string `cbor:"1,keyasint,omitempty"`
	Mode string `cbor:"2,keyasint,omitempty"`
}
