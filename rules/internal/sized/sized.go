// Package sized describes the engine's tables by their memory, so that the clusters of one replica can share what it has.
//
// Sizes are estimates, made from counts that a snapshot keeps. So a restored engine gives up just what the saved one would have.
package sized

import (
	"maps"
	"slices"
)

// Table is a part of an engine's state that grows with its input.
type Table struct {
	// Name is the one under which its evictions are counted. It is empty if Shrink counts them itself.
	Name  string
	Bytes int
	Worth Worth
	// Shrink drops a part, that which matters least, and says how many entries it dropped.
	Shrink func() int
}

// Worth says how much a table would be missed.
type Worth int

const (
	// Spare is for the part of another table that only a batch would need which is far out of order, or is sent
	// again a day later. It has no bytes of its own, and goes first and whole.
	Spare Worth = iota - 1
	Usual
	// Dear ones would be missed at once, as an alert that is firing would. They count as a quarter of their size.
	Dear
)

// Recent is what recent.Map and recent.Lists have in common.
type Recent interface {
	Len() int
	DropOlder() int
}

// Of describes a table that forgets by age, and whose entries each take about so many bytes.
func Of(name string, entries Recent, each int) Table {
	return Table{Name: name, Bytes: entries.Len() * each, Shrink: entries.DropOlder}
}

// Dear marks a table as dear.
func (t Table) Dear() Table {
	t.Worth = Dear
	return t
}

// Join makes one table of several that share their entries, so that to shrink only one of them would free little.
func Join(tables ...Table) Table {
	return Table{Bytes: Bytes(tables), Shrink: func() int {
		for _, t := range tables {
			t.Shrink()
		}
		return 0
	}}
}

// Bytes adds up the tables' sizes.
func Bytes(tables []Table) (sum int) {
	for _, t := range tables {
		sum += t.Bytes
	}
	return sum
}

// ShrinkTo shrinks the largest table until all fit in so many bytes, or none has more to give. It reports whether more than
// what was spare had to go. List must give the same tables in the same order each time.
func ShrinkTo(bytes int, list func() []Table, evict func(name string, n int)) (lost bool) {
	for _, t := range list() {
		if t.Worth == Spare {
			t.Shrink()
		}
	}
	tables := list()
	isSpent := make([]bool, len(tables))
	for Bytes(tables) > bytes && slices.Contains(isSpent, false) {
		largest, most := 0, -1
		for i, t := range tables {
			if t.Worth == Dear {
				t.Bytes /= 4
			}
			if !isSpent[i] && t.Bytes > most {
				largest, most = i, t.Bytes
			}
		}
		before := tables[largest]
		if before.Bytes > 0 {
			if dropped := before.Shrink(); before.Name != "" {
				evict(before.Name, dropped)
			}
			tables, lost = list(), true
		}
		isSpent[largest] = tables[largest].Bytes >= before.Bytes
	}
	return lost
}

// Compact gives a copy of a map that has shrunk, since a map keeps the room of its largest size.
func Compact[M ~map[K]V, K comparable, V any](m M) M {
	compact := make(M, len(m))
	maps.Copy(compact, m)
	return compact
}
