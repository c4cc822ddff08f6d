package record

import (
	"cmp"
	"fmt"
)

// Version is the format of journal entries. It is an entry's first byte.
const Version = 1

// Entry is one journal message: a batch's records, a tick, new rules or a list of namespaces.
type Entry struct {
	// Arrived is when the entry was written, by the clock of the replica that wrote it.
	Arrived Time `cbor:"1,keyasint,omitempty"`
	// Settled is, in a tick, the time up to which every event should have arrived.
	Settled Time `cbor:"2,keyasint,omitempty"`
	// Heard is set if a live cluster sent events, even if no rule wanted any of them.
	Heard   bool     `cbor:"3,keyasint,omitempty"`
	Actors  []*Actor `cbor:"4,keyasint,omitempty"`
	Records []Record `cbor:"5,keyasint,omitempty"`
	// Rules are the rules in force from here on.
	Rules []byte `cbor:"6,keyasint,omitempty"`
	// Listed is set if Terminating is what the live cluster answered; Partial, if it was cut short.
	Listed      bool        `cbor:"7,keyasint,omitempty"`
	Partial     bool        `cbor:"8,keyasint,omitempty"`
	Terminating []Namespace `cbor:"9,keyasint,omitempty"`
	// Action is something that a person has said about an incident, as JSON.
	Action []byte `cbor:"20,keyasint,omitempty"`

	// Latest is the time of a batch's newest event, even if no record was kept of it.
	Latest Time `cbor:"30,keyasint,omitempty"`
	// NotifyFrom is the time before which a batch's events are too old to raise an alert.
	NotifyFrom Time `cbor:"31,keyasint,omitempty"`
	// Source is the name of the source that brought a batch, and SourceDelay how long it usually takes.
	Source      string `cbor:"32,keyasint,omitempty"`
	SourceDelay Time   `cbor:"33,keyasint,omitempty"`
	// Deadlines says, in a tick, which deadlines pass.
	Deadlines DeadlineMode `cbor:"34,keyasint,omitempty"`

	// NamespaceLabels are what the live cluster showed of some of its namespaces.
	NamespaceLabels []Labels `cbor:"40,keyasint,omitempty"`
	// Checks are what it said of objects that incidents have lost.
	Checks []Check `cbor:"50,keyasint,omitempty"`
}

// DeadlineMode says which deadlines a tick lets pass.
type DeadlineMode uint8

// The modes. Whatever the mode, a deadline on heartbeats goes by time of arrival.
const (
	// AtSettled passes those up to Settled. It is for a log that is known to be complete, as in a replay.
	AtSettled DeadlineMode = iota
	// AtProgress passes those that the cluster's own events have reached.
	AtProgress
	// OnHold passes none, because a source is failing.
	OnHold
)

// IsTick reports whether the entry's job is to tell the time.
func (e *Entry) IsTick() bool { return e.Settled != 0 || e.Deadlines != AtSettled }

// Nobody stands in as the actor where no client acted, so that a request's Actor is never nil.
var Nobody = &Actor{}

// Encode writes the entry. A batch's records come from few clients, so each actor is written once
// and the records refer to it by number.
func (e Entry) Encode() []byte {
	refs := map[*Actor]int{nil: 0, Nobody: 0}
	actors := make([]*Actor, len(e.Records))
	for i := range e.Records {
		r := &e.Records[i]
		if _, ok := refs[r.Actor]; !ok {
			e.Actors = append(e.Actors, r.Actor)
			refs[r.Actor] = len(e.Actors)
		}
		actors[i], r.Actor, r.ActorRef = r.Actor, nil, refs[r.Actor]
	}
	data, err := Marshal(Version, &e, len(e.Rules)+256*len(e.Records))
	for i := range e.Records {
		e.Records[i].Actor = actors[i] // Records are too large to copy, so the caller's were changed.
	}
	if err != nil {
		panic(err) // only a type that CBOR cannot hold fails, and an entry has none
	}
	return data
}

// Decode reads what Encode wrote. It puts the records in room, which may be nil, and must otherwise
// be an empty list that is zeroed up to its capacity.
func Decode(data []byte, room []Record) (*Entry, error) {
	_, body, err := SplitVersion(data, Version)
	if err != nil {
		return nil, fmt.Errorf("journal entry: %w", err)
	}
	e := Entry{Records: room}
	if err := Unmarshal(body, &e); err != nil {
		return nil, fmt.Errorf("journal entry: %w", err)
	}
	for i := range e.Records {
		r := &e.Records[i]
		r.Actor, r.Operation = Nobody, cmp.Or(r.Operation, NoOperation)
		if r.ActorRef < 0 || r.ActorRef > len(e.Actors) || r.ActorRef > 0 && e.Actors[r.ActorRef-1] == nil {
			return nil, fmt.Errorf("journal entry: record %d names an actor that is not there", i)
		} else if r.ActorRef > 0 {
			r.Actor = e.Actors[r.ActorRef-1]
		}
	}
	return &e, nil
}
