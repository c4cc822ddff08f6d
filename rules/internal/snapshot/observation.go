package snapshot

import (
	"time"

	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Observation is an observation that a rule has kept.
type Observation struct {
	Source      string                  `cbor:"1,keyasint,omitempty"`
	Request     Ref[Request]            `cbor:"2,keyasint,omitempty"`
	Time        record.Time             `cbor:"3,keyasint,omitempty"`
	Resource    string                  `cbor:"4,keyasint,omitempty"`
	Object      Ref[record.Object]      `cbor:"5,keyasint,omitempty"`
	Occurrence  uint64                  `cbor:"6,keyasint,omitempty"`
	Related     uint64                  `cbor:"7,keyasint,omitempty"`
	Inferred    bool                    `cbor:"8,keyasint,omitempty"`
	Cascade     bool                    `cbor:"9,keyasint,omitempty"`
	Cause       Ref[Cause]              `cbor:"10,keyasint,omitempty"`
	Routine     Routine                 `cbor:"11,keyasint,omitempty"`
	Namespace   *NamespaceStep          `cbor:"12,keyasint,omitempty"`
	Probe       *Probe                  `cbor:"13,keyasint,omitempty"`
	Rule        uint64                  `cbor:"14,keyasint,omitempty"`
	Fields      map[string]record.Value `cbor:"15,keyasint,omitempty"`
	Chain       Ref[record.Chain]       `cbor:"30,keyasint,omitempty"`
	Provisional bool                    `cbor:"31,keyasint,omitempty"`
	Held        *Held                   `cbor:"32,keyasint,omitempty"`

	NamespaceMetadata Ref[NamespaceMetadata] `cbor:"33,keyasint,omitempty"`
	Harm              Ref[record.Harm]       `cbor:"34,keyasint,omitempty"`
	Outage            *record.Outage         `cbor:"70,keyasint,omitempty"`
	Guard             *GuardStep             `cbor:"80,keyasint,omitempty"`
}

// NamespaceMetadata is a namespace's labels and annotations.
type NamespaceMetadata struct {
	Labels      map[string]string `cbor:"1,keyasint,omitempty"`
	Annotations map[string]string `cbor:"2,keyasint,omitempty"`
}

// Cause is the request that made a controller delete something.
type Cause struct {
	Request      *record.Request `cbor:"1,keyasint,omitempty"`
	Name         string          `cbor:"2,keyasint,omitempty"`
	Certain      bool            `cbor:"3,keyasint,omitempty"`
	Housekeeping bool            `cbor:"4,keyasint,omitempty"`
	Text         string          `cbor:"5,keyasint,omitempty"`
	Key          string          `cbor:"6,keyasint,omitempty"`
}

// Routine says how a deletion compares with earlier days.
type Routine struct {
	Days             int32  `cbor:"1,keyasint,omitempty"`
	Usual            int32  `cbor:"2,keyasint,omitempty"`
	Burst            int32  `cbor:"3,keyasint,omitempty"`
	NamespacePattern string `cbor:"4,keyasint,omitempty"`
}

// NamespaceStep is the state of a namespace's deletion after one step of it.
type NamespaceStep struct {
	Name         string        `cbor:"1,keyasint,omitempty"`
	Step         string        `cbor:"2,keyasint,omitempty"`
	Since        record.Time   `cbor:"3,keyasint,omitempty"`
	DeletedBy    string        `cbor:"4,keyasint,omitempty"`
	Blocker      Blocker       `cbor:"5,keyasint,omitempty"`
	Repeats      int           `cbor:"6,keyasint,omitempty"`
	Forced       int           `cbor:"7,keyasint,omitempty"`
	ConfirmedFor time.Duration `cbor:"8,keyasint,omitempty"`
}

// Blocker is what keeps a namespace from going.
type Blocker struct {
	Kind     string `cbor:"1,keyasint,omitempty"`
	Name     string `cbor:"2,keyasint,omitempty"`
	Resource string `cbor:"3,keyasint,omitempty"`
	Text     string `cbor:"4,keyasint,omitempty"`
}

// Probe is one time that a probe timed out. The numbers below 20 belong to record.Probe.
type Probe struct {
	record.Probe
	Interval time.Duration `cbor:"20,keyasint,omitempty"`
}
