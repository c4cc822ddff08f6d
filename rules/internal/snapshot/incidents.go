package snapshot

import (
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Incidents is the section of package incidents, whose types say what the fields mean.
type Incidents struct {
	Now        record.Time                       `cbor:"1,keyasint,omitempty"`
	Settled    record.Time                       `cbor:"2,keyasint,omitempty"`
	SweptAt    record.Time                       `cbor:"3,keyasint,omitempty"`
	Loose      []Loss                            `cbor:"4,keyasint,omitempty"`
	Followed   []Incident                        `cbor:"5,keyasint,omitempty"`
	Creates    Recent[uint64, Create]            `cbor:"6,keyasint,omitempty"`
	MergedInto Recent[string, string]            `cbor:"9,keyasint,omitempty"`
	Unfollowed Recent[string, incident.Incident] `cbor:"10,keyasint,omitempty"`
	NextStop   record.Time                       `cbor:"13,keyasint,omitempty"`
	// Shown is written only by format 2. The inventory holds it now.
	Shown map[string]bool `cbor:"8,keyasint,omitempty"`
}

// Incident is an incident that is still followed.
type Incident struct {
	ID           string            `cbor:"1,keyasint,omitempty"`
	OwnerKind    uint8             `cbor:"2,keyasint,omitempty"`
	Owner        string            `cbor:"3,keyasint,omitempty"`
	Members      []Member          `cbor:"4,keyasint,omitempty"`
	Losses       []Loss            `cbor:"5,keyasint,omitempty"`
	LastLoss     record.Time       `cbor:"6,keyasint,omitempty"`
	Touched      record.Time       `cbor:"7,keyasint,omitempty"`
	Acknowledged *incident.Mark    `cbor:"8,keyasint,omitempty"`
	Closed       *incident.Mark    `cbor:"9,keyasint,omitempty"`
	Expected     *incident.Mark    `cbor:"10,keyasint,omitempty"`
	Published    incident.Incident `cbor:"11,keyasint,omitempty"`
	PublishedAt  record.Time       `cbor:"12,keyasint,omitempty"`
	Notified     Notified          `cbor:"13,keyasint,omitempty"`
	Changed      bool              `cbor:"14,keyasint,omitempty"`
	Named        bool              `cbor:"15,keyasint,omitempty"`
	LossArrived  record.Time       `cbor:"16,keyasint,omitempty"`
	CoversUntil  record.Time       `cbor:"17,keyasint,omitempty"`
	Unlisted     map[string]int    `cbor:"18,keyasint,omitempty"`
}

// Notified is what an incident had reached when people were last notified.
type Notified struct {
	Rank       int `cbor:"1,keyasint,omitempty"`
	Removed    int `cbor:"2,keyasint,omitempty"`
	Stuck      int `cbor:"3,keyasint,omitempty"`
	Loud       int `cbor:"4,keyasint,omitempty"`
	Namespaces int `cbor:"5,keyasint,omitempty"`
}

// Member is an alert as a part of an incident.
type Member struct {
	ID          string          `cbor:"1,keyasint,omitempty"`
	Rule        string          `cbor:"2,keyasint,omitempty"`
	Summary     string          `cbor:"3,keyasint,omitempty"`
	Severity    alert.Severity  `cbor:"4,keyasint,omitempty"`
	Start       record.Time     `cbor:"5,keyasint,omitempty"`
	End         record.Time     `cbor:"6,keyasint,omitempty"`
	Namespaces  []string        `cbor:"7,keyasint,omitempty"`
	Steps       []alert.Step    `cbor:"9,keyasint,omitempty"`
	Share       Share           `cbor:"10,keyasint,omitempty"`
	Group       string          `cbor:"11,keyasint,omitempty"`
	Overdue     record.Time     `cbor:"12,keyasint,omitempty"`
	Stuck       *incident.Stuck `cbor:"13,keyasint,omitempty"`
	DeletionID  uint64          `cbor:"14,keyasint,omitempty"`
	OfDeletions bool            `cbor:"15,keyasint,omitempty"`
	Resources   map[string]int  `cbor:"16,keyasint,omitempty"`
	Routine     bool            `cbor:"17,keyasint,omitempty"`
	Withdrawn   bool            `cbor:"18,keyasint,omitempty"`
	Unusual     []string        `cbor:"8,keyasint,omitempty"`
	Refused     bool            `cbor:"19,keyasint,omitempty"`
	Finding     bool            `cbor:"20,keyasint,omitempty"`
	OfGuard     bool            `cbor:"80,keyasint,omitempty"`
	OfScaling   bool            `cbor:"21,keyasint,omitempty"`
	Outage      *MemberOutage   `cbor:"70,keyasint,omitempty"`
}

// Share is one party's part in an alert.
type Share struct {
	Party string `cbor:"1,keyasint,omitempty"`
	// Actor sent the party's earliest request. It is record.Nobody for a fault.
	Actor *record.Actor `cbor:"2,keyasint,omitempty"`
	// First and Last are the times of the party's own requests, which may be well before their effects.
	First record.Time `cbor:"3,keyasint,omitempty"`
	Last  record.Time `cbor:"4,keyasint,omitempty"`
	Count int         `cbor:"5,keyasint,omitempty"`
	// Incidental is set if the incident should take in the rollouts that those requests began.
	Incidental bool `cbor:"6,keyasint,omitempty"`
	// FollowsObject is set if the alert belongs wherever the deletion of its object does.
	FollowsObject bool `cbor:"7,keyasint,omitempty"`
	// Objects are a sample of the objects that it is about, as record.ObjectKey gives them.
	Objects []uint64 `cbor:"8,keyasint,omitempty"`
	// Harmless is set if the rule counted harmless deletions, which the incident should then take in.
	Harmless bool `cbor:"9,keyasint,omitempty"`
}

// Loss is one request's deletion of one object.
type Loss struct {
	Request        Ref[Request]      `cbor:"1,keyasint,omitempty"`
	Name           string            `cbor:"3,keyasint,omitempty"`
	Time           record.Time       `cbor:"4,keyasint,omitempty"`
	Arrived        record.Time       `cbor:"5,keyasint,omitempty"`
	Chain          Ref[record.Chain] `cbor:"9,keyasint,omitempty"`
	Routine        bool              `cbor:"11,keyasint,omitempty"`
	Incidental     bool              `cbor:"12,keyasint,omitempty"`
	Returns        uint8             `cbor:"13,keyasint,omitempty"`
	Volume         record.Mark       `cbor:"14,keyasint,omitempty"`
	Held           bool              `cbor:"15,keyasint,omitempty"`
	Finalizers     []string          `cbor:"16,keyasint,omitempty"`
	BackAt         record.Time       `cbor:"17,keyasint,omitempty"`
	BackAs         incident.Fate     `cbor:"18,keyasint,omitempty"`
	Told           incident.Fate     `cbor:"19,keyasint,omitempty"`
	Stale          bool              `cbor:"20,keyasint,omitempty"`
	Harm           Ref[record.Harm]  `cbor:"21,keyasint,omitempty"`
	AwaitsPod      bool              `cbor:"22,keyasint,omitempty"`
	Remaining      []string          `cbor:"23,keyasint,omitempty"`
	GoneAtOnce     bool              `cbor:"24,keyasint,omitempty"`
	Guardable      bool              `cbor:"80,keyasint,omitempty"`
	ClaimNamespace string            `cbor:"25,keyasint,omitempty"`
}

// Create is a request that made an object.
type Create struct {
	Time         record.Time `cbor:"1,keyasint,omitempty"`
	Described    bool        `cbor:"2,keyasint,omitempty"`
	Volume       record.Mark `cbor:"3,keyasint,omitempty"`
	ByController bool        `cbor:"4,keyasint,omitempty"`
}
