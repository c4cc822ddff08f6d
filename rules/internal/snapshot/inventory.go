package snapshot

import "github.com/kubewitness/kubewitness/rules/internal/record"

// Inventory is the section of package inventory. It may hold a million objects, so that package works on these
// very types, and nothing is copied to store them.
type Inventory struct {
	Now    record.Time `cbor:"1,keyasint,omitempty"`
	Groups []*Group    `cbor:"2,keyasint,omitempty"`
	// TidiedAt is when expired objects were last dropped.
	TidiedAt record.Time `cbor:"3,keyasint,omitempty"`
	// ForgotAt is when the limit last pushed objects out. Nothing made before YoungFrom counts as young,
	// since an established object of its name may have been among them.
	ForgotAt  record.Time `cbor:"4,keyasint,omitempty"`
	YoungFrom record.Time `cbor:"5,keyasint,omitempty"`
	// Shown has, for each sort of request that the log is known to hold, the time of the first.
	Shown map[string]record.Time `cbor:"6,keyasint,omitempty"`
	// Makers has when a program last made an object of some kind, and Deployed when anyone else last wrote one.
	Makers    Recent[uint64, record.Time] `cbor:"7,keyasint,omitempty"`
	Deployed  Recent[string, record.Time] `cbor:"8,keyasint,omitempty"`
	Deployers Recent[string, bool]        `cbor:"9,keyasint,omitempty"`
	Scalers   Recent[uint64, Scaler]      `cbor:"10,keyasint,omitempty"`
	Fronts    map[uint64][]Front          `cbor:"11,keyasint,omitempty"`
	Families  map[uint64]*Family          `cbor:"12,keyasint,omitempty"`
	// FamiliesTidiedAt is TidiedAt for Families.
	FamiliesTidiedAt record.Time `cbor:"13,keyasint,omitempty"`
}

// Group is the objects of one resource in one namespace.
type Group struct {
	Resource  string   `cbor:"1,keyasint,omitempty"`
	Namespace string   `cbor:"2,keyasint,omitempty"`
	Objects   []Object `cbor:"3,keyasint,omitempty"`
	// UnnamedAt is when an object was last made here whose name the log does not show, or zero.
	UnnamedAt record.Time `cbor:"4,keyasint,omitempty"`
}

// Object is what is known of one name. It is stored as an array, so the order of its fields is the format.
type Object struct {
	_    struct{} `cbor:",toarray"`
	Name string
	// Arrived is when the last record about it arrived.
	Arrived record.Time
	// Made is when an object of this name was last made, and MadeBefore the time before that. Either may be zero.
	Made, MadeBefore record.Time
	// Gone is when one was last deleted, and EstablishedGone when an established one first was.
	Gone, EstablishedGone record.Time
	// Maker and MakerBefore are the marks of principals' keys.
	Maker, MakerBefore record.Mark
	// Owner and RunsOnce are as in record.Write.
	Owner    record.Mark
	RunsOnce bool
	// Retained is set for a volume whose reclaim policy was Retain at its last write.
	Retained bool
}

// Scaler is what programs have done to one workload.
type Scaler struct {
	// RaisedBy last raised its count and changed nothing else. TemplateBy are the last to write its template.
	RaisedBy   record.Mark    `cbor:"1,keyasint,omitempty"`
	TemplateBy [2]record.Mark `cbor:"2,keyasint"`
}

// Front is a Service or a route that leads to some name.
type Front struct {
	// Object is the front's record.ObjectKey, and Name the mark of its name.
	Object   uint64      `cbor:"1,keyasint,omitempty"`
	Name     record.Mark `cbor:"2,keyasint,omitempty"`
	IsPublic bool        `cbor:"3,keyasint,omitempty"`
}

// Family is the recent deletions and schedulings of pods that replace each other, in order of time.
type Family struct {
	Events []PodEvent `cbor:"1,keyasint,omitempty"`
}

// PodEvent is stored as an array, so the order of its fields is the format.
type PodEvent struct {
	_             struct{} `cbor:",toarray"`
	Time, Arrived record.Time
	// Pod is the pod's record.ObjectKey.
	Pod       uint64
	Scheduled bool
}

// Judge is the section of package harm, which works on these very types.
type Judge struct {
	// Under has what went with each deletion that may be finished work, or a node's.
	Under Recent[uint64, uint8] `cbor:"1,keyasint,omitempty"`
	// Tallies has the recent deletions that count towards a limit, in order of time.
	Tallies Recent[uint64, []Tallied] `cbor:"2,keyasint,omitempty"`
	// WorkKinds are the custom resources under which finished pods have been seen to go.
	WorkKinds Recent[string, bool] `cbor:"3,keyasint,omitempty"`
}

// Tallied is stored as an array, so the order of its fields is the format.
type Tallied struct {
	_    struct{} `cbor:",toarray"`
	Time record.Time
	// Object is the deleted object's record.ObjectKey.
	Object uint64
}
