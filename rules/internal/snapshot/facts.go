package snapshot

import (
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/topic"
)

// Facts is the section of package facts, whose types say what the fields mean.
type Facts struct {
	Now record.Time `cbor:"1,keyasint,omitempty"`
	// Format1Seen is read but no longer written. Seen has replaced it.
	Format1Seen          Recent[uint64, bool]        `cbor:"2,keyasint,omitempty"`
	Causes               Causes                      `cbor:"3,keyasint,omitempty"`
	Namespaces           map[string]NamespaceHistory `cbor:"4,keyasint,omitempty"`
	ProbeEvents          Recent[uint64, ProbeEvent]  `cbor:"5,keyasint,omitempty"`
	Routines             Routines                    `cbor:"6,keyasint,omitempty"`
	Unlisted             UnlistedDeletions           `cbor:"7,keyasint,omitempty"`
	Waiting              []WaitingRecord             `cbor:"8,keyasint,omitempty"`
	Seen                 []IDBlock                   `cbor:"30,keyasint,omitempty"`
	NotifyFrom           record.Time                 `cbor:"31,keyasint,omitempty"`
	UntoldTerminations   Recent[string, bool]        `cbor:"32,keyasint,omitempty"`
	Operators            Operators                   `cbor:"40,keyasint,omitempty"`
	Claims               Claims                      `cbor:"41,keyasint,omitempty"`
	Held                 HeldObjects                 `cbor:"42,keyasint,omitempty"`
	Provisional          []Provisional               `cbor:"43,keyasint,omitempty"`
	ProvisionalExpiredAt record.Time                 `cbor:"44,keyasint,omitempty"`
	Judge                Judge                       `cbor:"45,keyasint,omitempty"`
	Settled              record.Time                 `cbor:"46,keyasint,omitempty"`
	News                 topic.News                  `cbor:"47,keyasint,omitempty"`
	PauseUntil           record.Time                 `cbor:"48,keyasint,omitempty"`
	Outages              Outages                     `cbor:"70,keyasint,omitempty"`
	Guard                Guard                       `cbor:"80,keyasint,omitempty"`
}

// IDBlock holds the sorted IDs of records that have been seen. Opened is when the first arrived, and Earliest
// and Latest bound the records' own times.
type IDBlock struct {
	Opened   record.Time `cbor:"1,keyasint,omitempty"`
	Earliest record.Time `cbor:"2,keyasint,omitempty"`
	Latest   record.Time `cbor:"3,keyasint,omitempty"`
	IDs      []uint64    `cbor:"4,keyasint,omitempty"`
}

// WaitingRecord is a record whose cause may still arrive.
type WaitingRecord struct {
	Arrived record.Time    `cbor:"1,keyasint,omitempty"`
	Record  *record.Record `cbor:"2,keyasint,omitempty"`
}

// Causes holds the requests that may explain later deletions.
type Causes struct {
	Pods               Candidates                  `cbor:"1,keyasint,omitempty"`
	Owners             Candidates                  `cbor:"2,keyasint,omitempty"`
	Changes            Candidates                  `cbor:"3,keyasint,omitempty"`
	ByNamespace        Candidates                  `cbor:"4,keyasint,omitempty"`
	Nodes              Candidates                  `cbor:"5,keyasint,omitempty"`
	FailedPods         Recent[uint64, bool]        `cbor:"6,keyasint,omitempty"`
	LogShowsFailedPods bool                        `cbor:"7,keyasint,omitempty"`
	Sweeps             Recent[uint64, bool]        `cbor:"8,keyasint,omitempty"`
	Relabelled         Candidates                  `cbor:"30,keyasint,omitempty"`
	Collected          Recent[uint64, []Moment]    `cbor:"31,keyasint,omitempty"`
	Deleted            Recent[uint64, []Moment]    `cbor:"32,keyasint,omitempty"`
	DefinitionsSeen    Recent[string, record.Time] `cbor:"33,keyasint,omitempty"`
	OverflowedAt       record.Time                 `cbor:"34,keyasint,omitempty"`
	Settings           Candidates                  `cbor:"35,keyasint,omitempty"`
	Prints             Recent[uint64, Print]       `cbor:"36,keyasint,omitempty"`
}

// Candidate is a request that may make a controller delete something.
type Candidate struct {
	Request     Ref[Request]       `cbor:"1,keyasint,omitempty"`
	Object      Ref[record.Object] `cbor:"2,keyasint,omitempty"`
	Taints      []string           `cbor:"3,keyasint,omitempty"`
	TaintsKnown bool               `cbor:"4,keyasint,omitempty"`
}

// NamespaceHistory is what is known of the deletions of one namespace name.
type NamespaceHistory struct {
	Deletes     []*Candidate  `cbor:"1,keyasint,omitempty"`
	Ends        []record.Time `cbor:"2,keyasint,omitempty"`
	LastArrival record.Time   `cbor:"3,keyasint,omitempty"`
	Current     Termination   `cbor:"4,keyasint,omitempty"`
}

// Termination is a namespace's deletion that is under way.
type Termination struct {
	Since     record.Time     `cbor:"1,keyasint,omitempty"`
	LastSeen  record.Time     `cbor:"2,keyasint,omitempty"`
	Confirmed record.Time     `cbor:"3,keyasint,omitempty"`
	Witnessed bool            `cbor:"4,keyasint,omitempty"`
	Repeats   int             `cbor:"5,keyasint,omitempty"`
	Forced    int             `cbor:"6,keyasint,omitempty"`
	Evidence  BlockerEvidence `cbor:"7,keyasint,omitempty"`
}

// BlockerEvidence is what shows why a namespace has not gone.
type BlockerEvidence struct {
	Swept        bool              `cbor:"1,keyasint,omitempty"`
	SweptAt      record.Time       `cbor:"2,keyasint,omitempty"`
	StoppingPods int               `cbor:"3,keyasint,omitempty"`
	Finalizers   []string          `cbor:"4,keyasint,omitempty"`
	StateAt      record.Time       `cbor:"5,keyasint,omitempty"`
	Conditions   map[string]string `cbor:"6,keyasint,omitempty"`
	ConditionsAt record.Time       `cbor:"7,keyasint,omitempty"`
	ClearedAt    record.Time       `cbor:"8,keyasint,omitempty"`
}

// ProbeEvent is what earlier writes told of an Event about a probe, since a patch holds only the count and the
// message. First is when the first timeout happened, and Last is when Count was written.
type ProbeEvent struct {
	Pod       string      `cbor:"1,keyasint,omitempty"`
	Container string      `cbor:"2,keyasint,omitempty"`
	First     record.Time `cbor:"3,keyasint,omitempty"`
	Count     int         `cbor:"4,keyasint,omitempty"`
	Last      record.Time `cbor:"5,keyasint,omitempty"`
}

// Routines is what has been learned as routine.
type Routines struct {
	Activities        map[uint64]Activity         `cbor:"1,keyasint,omitempty"`
	NamespacesCreated Recent[string, record.Time] `cbor:"2,keyasint,omitempty"`
	ByPartyFrom       int                         `cbor:"30,keyasint,omitempty"`
	BySortFrom        int                         `cbor:"31,keyasint,omitempty"`
}

// Activity is the deletions of one user, resource and namespace pattern.
type Activity struct {
	Peaks       []DailyPeak `cbor:"1,keyasint,omitempty"`
	Minutes     Rate        `cbor:"2,keyasint,omitempty"`
	Hours       Rate        `cbor:"3,keyasint,omitempty"`
	LateMinutes Rate        `cbor:"30,keyasint,omitempty"`
	LateHours   Rate        `cbor:"31,keyasint,omitempty"`
}

// Rate is a count over two periods.
type Rate struct {
	Period   record.Time `cbor:"1,keyasint,omitempty"`
	Current  int         `cbor:"2,keyasint,omitempty"`
	Previous int         `cbor:"3,keyasint,omitempty"`
}

// UnlistedDeletions holds what may show which pods a deletecollection removed.
type UnlistedDeletions struct {
	Collections Candidates                   `cbor:"1,keyasint,omitempty"`
	Stopped     []StoppedPod                 `cbor:"2,keyasint,omitempty"`
	Sweeps      Recent[uint64, Ref[Request]] `cbor:"3,keyasint,omitempty"`
}

// Candidates lists candidates under a hash of what they are looked up by.
type Candidates = Recent[uint64, []*Candidate]

// DailyPeak is an activity's highest rates on one day. It is stored as an array, so the order of
// its fields is the format.
type DailyPeak struct {
	_                   struct{} `cbor:",toarray"`
	Day, Minutes, Hours int
}

// StoppedPod is a pod that its node has stopped. It is stored as an array, so the order of its
// fields is the format.
type StoppedPod struct {
	_               struct{} `cbor:",toarray"`
	Arrived, Time   record.Time
	Namespace, Name string
}
