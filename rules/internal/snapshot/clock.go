package snapshot

import "github.com/kubewitness/kubewitness/rules/internal/record"

// Clock is the section of package clock, whose types say what the fields mean.
type Clock struct {
	Now             record.Time `cbor:"1,keyasint,omitempty"`
	Doubted         bool        `cbor:"2,keyasint,omitempty"`
	Latest          record.Time `cbor:"3,keyasint,omitempty"`
	LatestArrived   record.Time `cbor:"4,keyasint,omitempty"`
	SteadySince     record.Time `cbor:"5,keyasint,omitempty"`
	WasAhead        bool        `cbor:"6,keyasint,omitempty"`
	Backfill        record.Time `cbor:"7,keyasint,omitempty"`
	BackfillArrived record.Time `cbor:"8,keyasint,omitempty"`
	Sources         []Source    `cbor:"9,keyasint,omitempty"`
	LeaptFrom       record.Time `cbor:"10,keyasint,omitempty"`
}

// Source is a source that has brought a cluster's events.
type Source struct {
	Name        string      `cbor:"1,keyasint,omitempty"`
	Delay       record.Time `cbor:"2,keyasint,omitempty"`
	LastArrival record.Time `cbor:"3,keyasint,omitempty"`
}
