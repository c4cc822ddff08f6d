package snapshot

import (
	"time"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Correlator is the section of package correlate, whose types say what the fields mean.
type Correlator struct {
	Cluster string          `cbor:"1,keyasint,omitempty"`
	Now     record.Time     `cbor:"2,keyasint,omitempty"`
	Rules   map[string]Rule `cbor:"3,keyasint,omitempty"`
}

// Rule is the state of one rule.
type Rule struct {
	StateHash uint64         `cbor:"1,keyasint,omitempty"`
	Keys      map[string]Key `cbor:"2,keyasint,omitempty"`
}

// Key is what a rule knows under one key.
type Key struct {
	LastArrival record.Time `cbor:"1,keyasint,omitempty"`
	Ceiling     int         `cbor:"2,keyasint,omitempty"`
	Pending     []Item      `cbor:"3,keyasint,omitempty"`
	Deadline    *Deadline   `cbor:"4,keyasint,omitempty"`
	Episodes    []*Episode  `cbor:"5,keyasint,omitempty"`
}

// Item is one thing that a rule counts.
type Item struct {
	Time        record.Time      `cbor:"1,keyasint,omitempty"`
	Identity    uint64           `cbor:"2,keyasint,omitempty"`
	UID         uint64           `cbor:"3,keyasint,omitempty"`
	Weight      int32            `cbor:"4,keyasint,omitempty"`
	AtOnce      bool             `cbor:"5,keyasint,omitempty"`
	Arrived     record.Time      `cbor:"6,keyasint,omitempty"`
	Observation Ref[Observation] `cbor:"7,keyasint,omitempty"`
	Supports    bool             `cbor:"8,keyasint,omitempty"`
}

// Deadline is the state of a key that must be closed in time.
type Deadline struct {
	Opens    []Item           `cbor:"1,keyasint,omitempty"`
	ClosedAt record.Time      `cbor:"2,keyasint,omitempty"`
	Latest   Ref[Observation] `cbor:"3,keyasint,omitempty"`
}

// Episode is the state of one alert. The numbers from 20 belong to Tally, and those from 40 to RoutineTally.
type Episode struct {
	ID             uint64      `cbor:"1,keyasint,omitempty"`
	Group          string      `cbor:"3,keyasint,omitempty"`
	Threshold      Threshold   `cbor:"4,keyasint,omitempty"`
	Start          record.Time `cbor:"5,keyasint,omitempty"`
	Last           record.Time `cbor:"6,keyasint,omitempty"`
	End            record.Time `cbor:"7,keyasint,omitempty"`
	LastArrival    record.Time `cbor:"8,keyasint,omitempty"`
	Earliest       []Item      `cbor:"9,keyasint,omitempty"`
	Changed        bool        `cbor:"10,keyasint,omitempty"`
	Published      alert.Alert `cbor:"11,keyasint,omitempty"`
	PublishedAt    record.Time `cbor:"12,keyasint,omitempty"`
	EscalatedCount int         `cbor:"13,keyasint,omitempty"`
	EscalatedRank  int         `cbor:"14,keyasint,omitempty"`
	Items          []Item      `cbor:"15,keyasint,omitempty"`
	SettledItems   int         `cbor:"16,keyasint,omitempty"`
	Revisable      bool        `cbor:"17,keyasint,omitempty"`
	OnlySupported  bool        `cbor:"18,keyasint,omitempty"`
	EndsAt         record.Time `cbor:"19,keyasint,omitempty"`
	Tally
	RoutineTally
}

// Tally sums up an episode's items.
type Tally struct {
	Distinct     Recent[uint64, SeenBy] `cbor:"20,keyasint,omitempty"`
	Count        int                    `cbor:"21,keyasint,omitempty"`
	Uncounted    bool                   `cbor:"22,keyasint,omitempty"`
	AtOnce       bool                   `cbor:"23,keyasint,omitempty"`
	Unexplained  bool                   `cbor:"24,keyasint,omitempty"`
	Wholesale    map[string]int         `cbor:"25,keyasint,omitempty"`
	Evicted      int                    `cbor:"26,keyasint,omitempty"`
	Outcomes     map[alert.Outcome]bool `cbor:"27,keyasint,omitempty"`
	Actors       []ActorCount           `cbor:"28,keyasint,omitempty"`
	Namespaces   map[string]int         `cbor:"29,keyasint,omitempty"`
	Resources    map[string]int         `cbor:"30,keyasint,omitempty"`
	Objects      []Sample               `cbor:"31,keyasint,omitempty"`
	AuditIDs     []Sample               `cbor:"32,keyasint,omitempty"`
	Cause        Ref[Cause]             `cbor:"33,keyasint,omitempty"`
	Latest       Ref[Observation]       `cbor:"34,keyasint,omitempty"`
	Shares       []Share                `cbor:"35,keyasint,omitempty"`
	Chain        Ref[record.Chain]      `cbor:"36,keyasint,omitempty"`
	Origins      []uint64               `cbor:"37,keyasint,omitempty"`
	PhaseUnknown int                    `cbor:"38,keyasint,omitempty"`
}

// RoutineTally sums up how usual an episode's items are.
type RoutineTally struct {
	WeightByDays      [4]int         `cbor:"40,keyasint,omitempty"`
	BurstByDays       [4]int         `cbor:"41,keyasint,omitempty"`
	Days              int            `cbor:"42,keyasint,omitempty"`
	Usual             int            `cbor:"43,keyasint,omitempty"`
	UnusualNamespaces map[string]int `cbor:"44,keyasint,omitempty"`
	Users             map[string]int `cbor:"45,keyasint,omitempty"`
	NamespacePatterns map[string]int `cbor:"46,keyasint,omitempty"`
	Inexcusable       bool           `cbor:"47,keyasint,omitempty"`
	Rate              Rate           `cbor:"48,keyasint,omitempty"`
	Peak              int            `cbor:"49,keyasint,omitempty"`
	UnusualObjects    []Sample       `cbor:"50,keyasint,omitempty"`
}

// Threshold is the threshold that an episode reached.
type Threshold struct {
	Count  int           `cbor:"1,keyasint,omitempty"`
	Within time.Duration `cbor:"2,keyasint,omitempty"`
}

// ActorCount is how many of an episode's items one client sent.
type ActorCount struct {
	Actor Ref[record.Actor] `cbor:"1,keyasint,omitempty"`
	Count int               `cbor:"2,keyasint,omitempty"`
}

// Sample is an object's path or an audit ID, with the time at which it first appeared.
type Sample struct {
	Time record.Time `cbor:"1,keyasint,omitempty"`
	Text string      `cbor:"2,keyasint,omitempty"`
}

// SeenBy is an entry of an episode's set of distinct items. An episode has up to 65,536 of them, so
// each is packed into one number: 16 bits for the counters that have seen the item, 16 for those
// that have seen it by name only, and the rest for its weight.
type SeenBy uint64

// PackSeenBy packs an entry.
func PackSeenBy(counters, byNameOnly uint16, weight int32) SeenBy {
	return SeenBy(counters) | SeenBy(byNameOnly)<<16 | SeenBy(weight)<<32
}

// Unpack is the reverse of PackSeenBy.
func (s SeenBy) Unpack() (counters, byNameOnly uint16, weight int32) {
	return uint16(s), uint16(s >> 16), int32(s >> 32)
}
