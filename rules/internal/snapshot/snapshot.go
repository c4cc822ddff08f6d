// Package snapshot declares how an engine's state is stored in a checkpoint.
//
// These types are kept apart from the structs that the engine works with, and each field is stored
// under a number. Renaming a field, here or in the engine, therefore never changes the format.
// Once a number has been released, it keeps its meaning and is never used again.
//
// Each part of the engine has one section. To add a section:
//
//  1. Declare its types in a new file here, and give it the next free number in Engine.
//  2. Give the part a Save method that returns the section, and a Restore function that takes it.
//     Older snapshots lack the section, so Restore must accept the zero value. Store whatever
//     other sections may point to as a Ref, through facts.Saver.
//  3. Call both from rules/engine.go.
//  4. Add the lines that TestStoredFieldsStay prints to rules/testdata/stored-fields.txt.
package snapshot

import (
	"github.com/kubewitness/kubewitness/internal/recent"
)

// Version is the format that Write writes. It is the first byte of a snapshot.
const Version = 3

// Engine is the whole state of one cluster's engine. It shares memory with the engine that saved
// it, so it must be encoded before that engine takes its next entry.
type Engine struct {
	// Rules are the rules in force, as the journal brought them.
	Rules      []byte     `cbor:"1,keyasint,omitempty"`
	Facts      Facts      `cbor:"2,keyasint,omitempty"`
	Correlator Correlator `cbor:"3,keyasint,omitempty"`
	Incidents  Incidents  `cbor:"4,keyasint,omitempty"`
	Shared     Shared     `cbor:"5,keyasint,omitempty"`
	Inventory  Inventory  `cbor:"6,keyasint,omitempty"`
	Clock      Clock      `cbor:"10,keyasint,omitempty"`
	Labels     Labels     `cbor:"30,keyasint,omitempty"`
}

// Recent is a stored recent.Map. Where its values need converting, use SaveRecent and RestoreRecent.
type Recent[K comparable, V any] = recent.Map[K, V]

// SaveRecent gives the stored form of a recent.Map.
func SaveRecent[K comparable, V, S any](m recent.Map[K, V], save func(V) S) Recent[K, S] {
	return Recent[K, S]{New: ConvertMap(m.New, save), Old: ConvertMap(m.Old, save), Since: m.Since}
}

// RestoreRecent is the reverse of SaveRecent.
func RestoreRecent[K comparable, S, V any](m Recent[K, S], restore func(S) V) recent.Map[K, V] {
	return recent.Map[K, V]{New: ConvertMap(m.New, restore), Old: ConvertMap(m.Old, restore), Since: m.Since}
}

// ConvertMap converts each value of a map, to or from its stored form. An empty map gives nil.
func ConvertMap[K comparable, From, To any](from map[K]From, convert func(From) To) map[K]To {
	if len(from) == 0 {
		return nil
	}
	to := make(map[K]To, len(from))
	for key, value := range from {
		to[key] = convert(value)
	}
	return to
}

// ConvertList converts each element of a list, to or from its stored form. An empty list gives nil.
func ConvertList[From, To any](from []From, convert func(From) To) []To {
	if len(from) == 0 {
		return nil
	}
	to := make([]To, len(from))
	for i, element := range from {
		to[i] = convert(element)
	}
	return to
}

// EachOf turns the conversion of one element into that of a list.
func EachOf[From, To any](convert func(From) To) func([]From) []To {
	return func(list []From) []To { return ConvertList(list, convert) }
}
