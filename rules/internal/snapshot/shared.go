package snapshot

import "github.com/kubewitness/kubewitness/rules/internal/record"

// Shared holds once each thing that several parts of the engine point to. One deleted pod may be in
// three windows and two tables of causes. If each of them stored its own copy, a restored engine would
// take several times the memory of the one that was saved.
type Shared struct {
	Actors       []*record.Actor  `cbor:"1,keyasint,omitempty"`
	Requests     []*Request       `cbor:"2,keyasint,omitempty"`
	Objects      []*record.Object `cbor:"3,keyasint,omitempty"`
	Causes       []*Cause         `cbor:"4,keyasint,omitempty"`
	Chains       []*record.Chain  `cbor:"5,keyasint,omitempty"`
	Observations []*Observation   `cbor:"6,keyasint,omitempty"`
	// NamespaceMetadata is what provisional deletions were told of their namespaces.
	NamespaceMetadata []*NamespaceMetadata `cbor:"7,keyasint,omitempty"`
	Harms             []*record.Harm       `cbor:"8,keyasint,omitempty"`
}

// Ref points to an element of one of the lists in Shared. The zero value points to nothing.
type Ref[T any] struct {
	// Position is counted from 1.
	Position int `cbor:"1,keyasint,omitempty"`
	// Format1 is the element itself. It is read but no longer written, since format 1 shared nothing.
	Format1 *T `cbor:"2,keyasint,omitempty"`
}

// IsNothing reports whether the reference points to nothing.
func (r Ref[T]) IsNothing() bool { return r == Ref[T]{} }

// In gives the element that the reference points to in a list, or nil.
func (r Ref[T]) In(list []*T) *T {
	if r.Position == 0 {
		return r.Format1
	}
	return list[r.Position-1]
}

// Request is a request whose actor is shared. The numbers below 30 belong to record.Request.
type Request struct {
	record.Request
	SharedActor Ref[record.Actor] `cbor:"30,keyasint,omitempty"`
}
