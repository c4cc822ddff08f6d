package record

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/fxamacker/cbor/v2"
)

// Version is the first byte of journal entries and checkpoints.
const Version = 1

// ErrNewer is wrapped by errors about data that a later release wrote.
var ErrNewer = errors.New("written by a newer kubewitness")

// Entry is one journal message.
type Entry struct {
	Arrived Time `cbor:"1,keyasint,omitempty"`
	// Settled is, in a tick, the time up to which every event should have arrived.
	Settled Time `cbor:"2,keyasint,omitempty"`
	// Heard is set if a live cluster sent events, dull or not.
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
}

// Nobody is the actor of what no client did.
var Nobody = &Actor{}

// Encode writes the entry, with each actor once.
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
	data, err := Marshal(&e, 320*len(e.Records))
	for i := range e.Records {
		e.Records[i].Actor = actors[i] // records are too large to copy, so they were borrowed
	}
	if err != nil {
		panic(err) // only a type that CBOR cannot hold fails, and an entry has none
	}
	return data
}

// Decode reads what Encode wrote. Room is an empty list, zero to its capacity, for it to use.
func Decode(data []byte, room []Record) (*Entry, error) {
	e := Entry{Records: room}
	if err := Unmarshal(data, &e); err != nil {
		return nil, fmt.Errorf("journal entry: %w", err)
	}
	for i := range e.Records {
		r := &e.Records[i]
		r.Actor = Nobody
		if r.ActorRef < 0 || r.ActorRef > len(e.Actors) || r.ActorRef > 0 && e.Actors[r.ActorRef-1] == nil {
			return nil, fmt.Errorf("journal entry: record %d names an actor that is not there", i)
		} else if r.ActorRef > 0 {
			r.Actor = e.Actors[r.ActorRef-1]
		}
	}
	return &e, nil
}

// Marshal writes the format's version and then v as CBOR, which should take about size bytes.
func Marshal(v any, size int) ([]byte, error) {
	buffer := bytes.NewBuffer(append(make([]byte, 0, 64+size), Version))
	err := encoder.MarshalToBuffer(v, buffer)
	return buffer.Bytes(), err
}

var encoder, _ = cbor.EncOptions{Time: cbor.TimeRFC3339NanoUTC}.UserBufferEncMode()

var decoder, _ = cbor.DecOptions{
	MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32, UTF8: cbor.UTF8DecodeInvalid,
}.DecMode()

// Unmarshal reads what Marshal wrote.
func Unmarshal(data []byte, v any) error {
	switch {
	case len(data) == 0 || data[0] == 0:
		return errors.New("no format version")
	case data[0] > Version:
		return fmt.Errorf("format version %d was %w; this one reads up to %d", data[0], ErrNewer, Version)
	}
	return decoder.Unmarshal(data[1:], v)
}
