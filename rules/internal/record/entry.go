package record

import (
	"cmp"
	"errors"
	"fmt"
)

// Version is the format of journal entries. It is an entry's first byte.
const Version = 2

// Entry is one journal message: a batch's records, a tick, new rules or a list of namespaces.
type Entry struct {
	// Arrived is when the entry was written, by the clock of the replica that wrote it.
	Arrived Time `cbor:"1,keyasint,omitempty"`
	// Settled is, in a tick, the time up to which every event should have arrived.
	Settled Time `cbor:"2,keyasint,omitempty"`
	// Heard is set if a live cluster sent events, even if no rule wanted any of them.
	Heard bool `cbor:"3,keyasint,omitempty"`
	// Actors is only in version 1.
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

// Encode writes the entry: its version, all but its records as CBOR, and then the records as compact.go has them.
func (e Entry) Encode() []byte {
	const usualRecord = 128 // bytes
	records := e.Records
	e.Records = nil
	head, err := Marshal(Version, &e, len(e.Rules)+usualRecord*len(records))
	if err != nil {
		panic(err) // only a type that CBOR cannot hold fails, and an entry has none
	}
	c := coder{data: head}
	c.records(&records)
	return c.data
}

// Decode reads what Encode wrote. It puts the records in room, which may be nil, and must otherwise
// be an empty list that is zeroed up to its capacity.
func Decode(data []byte, room []Record) (*Entry, error) {
	e := Entry{Records: room}
	version, rest, err := SplitVersion(data, Version)
	if err == nil {
		rest, err = UnmarshalFirst(rest, &e)
	}
	switch {
	case err != nil:
	case version == 1:
		err = e.findActors()
	default:
		c := coder{data: rest, reads: true}
		if c.records(&e.Records); c.failed || len(c.data) > 0 {
			err = errors.New("its records are damaged")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("journal entry: %w", err)
	}
	for i := range e.Records {
		r := &e.Records[i]
		r.Actor, r.Operation = cmp.Or(r.Actor, Nobody), cmp.Or(r.Operation, NoOperation)
	}
	return &e, nil
}

// findActors completes an entry of version 1, which is all CBOR, and whose records refer to their actors by number.
func (e *Entry) findActors() error {
	for i := range e.Records {
		r := &e.Records[i]
		if r.ActorRef < 0 || r.ActorRef > len(e.Actors) || r.ActorRef > 0 && e.Actors[r.ActorRef-1] == nil {
			return fmt.Errorf("record %d names an actor that is not there", i)
		} else if r.ActorRef > 0 {
			r.Actor = e.Actors[r.ActorRef-1]
		}
	}
	return nil
}
