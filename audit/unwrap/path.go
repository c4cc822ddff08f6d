package unwrap

import (
	"time"

	"github.com/kubewitness/kubewitness/audit"
)

// A path says what has been opened on the way to a value. It is passed down by value, so nothing
// has to be undone on the way back. The zero path is the top of the input.
type path struct {
	depth   int // levels of objects and arrays below the nearest record
	lists   int // lists of records
	strings int // JSON strings whose text is being read as an input of its own
	// wrappers are the enclosing wrappers and line prefixes that are in memory, outermost first.
	wrappers [][]byte
	// managed is the cluster that the nearest provider's envelope names, or nil.
	managed *audit.ManagedCluster
	// fallbackTime is for an event that has no time, if no wrapper has one either. It may be zero.
	fallbackTime time.Time
}

// inString reports whether the value is part of a JSON string's text. Such text has no line
// numbers, and much of it was never meant to be JSON, so what is not an event there is no damage.
func (p path) inString() bool { return p.strings > 0 }

// deeper is the path to a member or an element.
func (p path) deeper() path {
	p.depth++
	return p
}

// intoList is the path to the records of a list.
func (p path) intoList() path {
	p.lists++
	return p
}

// intoString is the path to the documents in a string's text.
func (p path) intoString() path {
	p.strings++
	p.depth = 0
	return p
}

// within notes a wrapper or a line's prefix, which may have a time for an event that has none.
func (p path) within(wrapper []byte) path {
	p.wrappers = append(p.wrappers, wrapper)
	return p
}

// from notes the cluster that an envelope names. A nil one changes nothing.
func (p path) from(managed *audit.ManagedCluster) path {
	if managed != nil {
		p.managed = managed
	}
	return p
}
