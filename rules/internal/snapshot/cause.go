package snapshot

import (
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/topic"
)

// Operators is what package cause knows of programs.
type Operators struct {
	// Format2ByKind is read but no longer written. Triggers has replaced it.
	Format2ByKind Recent[string, []*Trigger] `cbor:"1,keyasint,omitempty"`
	// Number 2 was an index of those triggers, which is now made again from them.
	Kinds       Recent[string, []KindWork] `cbor:"3,keyasint,omitempty"`
	Notes       Recent[string, []Note]     `cbor:"4,keyasint,omitempty"`
	Objects     Recent[uint64, ObjectWork] `cbor:"5,keyasint,omitempty"`
	Deleting    Recent[uint64, []bool]     `cbor:"6,keyasint,omitempty"`
	Triggers    map[string][]KeptTrigger   `cbor:"7,keyasint,omitempty"`
	ForgotUntil map[string]record.Time     `cbor:"8,keyasint,omitempty"`
	ExpiredAt   record.Time                `cbor:"9,keyasint,omitempty"`
}

// KeptTrigger is a request that a program may react to.
type KeptTrigger struct {
	Candidate *Candidate  `cbor:"1,keyasint,omitempty"`
	Arrived   record.Time `cbor:"2,keyasint,omitempty"`
}

// Trigger is KeptTrigger as format 2 has it.
type Trigger struct {
	Request *record.Request `cbor:"1,keyasint,omitempty"`
	Object  record.Object   `cbor:"2,keyasint,omitempty"`
}

// KindWork is what one program has done to objects of one custom resource.
type KindWork struct {
	Resource  string      `cbor:"1,keyasint,omitempty"`
	LastWrite record.Time `cbor:"2,keyasint,omitempty"`
	// Tends is set once it has written the status or the finalizers of one.
	Tends bool `cbor:"3,keyasint,omitempty"`
}

// ObjectWork is what has been done to one custom resource's object.
type ObjectWork struct {
	Writers []Writer `cbor:"1,keyasint,omitempty"`
	// Created is when an object of this name was last made.
	Created record.Time `cbor:"2,keyasint,omitempty"`
	// Held and Released are when a write last showed it with and without finalizers.
	Held     record.Time `cbor:"3,keyasint,omitempty"`
	Released record.Time `cbor:"4,keyasint,omitempty"`
}

// Writer is a program that has written an object.
type Writer struct {
	User      string      `cbor:"1,keyasint,omitempty"`
	LastWrite record.Time `cbor:"2,keyasint,omitempty"`
	// BeforeCreate is its last write to the object that had this name before Created.
	BeforeCreate record.Time `cbor:"3,keyasint,omitempty"`
}

// Note is something that a program said about its work.
type Note struct {
	Time record.Time `cbor:"1,keyasint,omitempty"`
	Note record.Note `cbor:"2,keyasint,omitempty"`
}

// Moment is a deletion at the time when its object went.
type Moment struct {
	Time     record.Time `cbor:"1,keyasint,omitempty"`
	Deletion *Candidate  `cbor:"2,keyasint,omitempty"`
}

// Claims is what is known of deleted volume claims.
type Claims struct {
	Deleted Recent[uint64, DeletedClaim] `cbor:"1,keyasint,omitempty"`
	Ends    []ClaimEnd                   `cbor:"2,keyasint,omitempty"`
}

// DeletedClaim is the deletion of a claim.
type DeletedClaim struct {
	Request *record.Request `cbor:"1,keyasint,omitempty"`
	Object  record.Object   `cbor:"2,keyasint,omitempty"`
	Chain   *record.Chain   `cbor:"3,keyasint,omitempty"`
}

// ClaimEnd is a time at which a claim may have gone.
type ClaimEnd struct {
	Time      record.Time `cbor:"1,keyasint,omitempty"`
	Namespace string      `cbor:"2,keyasint,omitempty"`
	Name      string      `cbor:"3,keyasint,omitempty"`
	// Released is set if this is the removal of the claim's finalizer, and not just its deletion.
	Released bool `cbor:"4,keyasint,omitempty"`
}

// Provisional is a deletion that later evidence may correct. Numbers 3 and 4 said when to look at one
// again in format 2. Such a deletion has no topics, and any news wakes it.
type Provisional struct {
	Arrived     record.Time      `cbor:"1,keyasint,omitempty"`
	Observation Ref[Observation] `cbor:"2,keyasint,omitempty"`
	Until       record.Time      `cbor:"5,keyasint,omitempty"`
	Topics      topic.List       `cbor:"6,keyasint,omitempty"`
	Wakes       int              `cbor:"7,keyasint,omitempty"`
	Corrections int              `cbor:"8,keyasint,omitempty"`
	Waited      uint8            `cbor:"9,keyasint,omitempty"`
	WaitsFor    uint8            `cbor:"10,keyasint,omitempty"`
}

// HeldObjects is what is known of objects that finalizers hold.
type HeldObjects struct {
	Objects  map[uint64]*HeldObject      `cbor:"1,keyasint,omitempty"`
	Releases Recent[uint64, record.Time] `cbor:"2,keyasint,omitempty"`
	Removers map[string]bool             `cbor:"3,keyasint,omitempty"`
	SweptAt  record.Time                 `cbor:"4,keyasint,omitempty"`
}

// HeldObject is a deleted object that finalizers hold.
type HeldObject struct {
	Request    *record.Request `cbor:"1,keyasint,omitempty"`
	Name       string          `cbor:"2,keyasint,omitempty"`
	UID        uint64          `cbor:"3,keyasint,omitempty"`
	Chain      *record.Chain   `cbor:"4,keyasint,omitempty"`
	Finalizers []string        `cbor:"5,keyasint,omitempty"`
	// SeenAt is the time of the request that showed Finalizers.
	SeenAt  record.Time `cbor:"6,keyasint,omitempty"`
	Arrived record.Time `cbor:"7,keyasint,omitempty"`
	// Told is set once the rules have heard of it.
	Told bool `cbor:"8,keyasint,omitempty"`
}

// Held is one step in the deletion of such an object.
type Held struct {
	Step       string      `cbor:"1,keyasint,omitempty"`
	Since      record.Time `cbor:"2,keyasint,omitempty"`
	Finalizers []string    `cbor:"3,keyasint,omitempty"`
}
