package recent

import (
	"maps"
	"slices"
)

// maxValues bounds one generation of Lists.
const maxValues = 32_768

// Lists is like a Map from numbers to short lists, and forgets in the same way. It takes a quarter of the
// memory, because the lists of a generation share arrays that are sorted by key (generation.go). The zero
// value is empty.
type Lists[V any] struct {
	newer, older generation[V]
	since        int64
}

// Get gives a key's list, which may be empty. It must not be changed, and is valid until the next Put.
func (l *Lists[V]) Get(key uint64) []V {
	if list := l.newer.get(key); len(list) > 0 {
		return list
	}
	return l.older.get(key)
}

// Put replaces a key's list with a copy of one that is not empty. It returns how many keys it had to drop
// to stay within maxKeys.
func (l *Lists[V]) Put(key uint64, list []V, maxKeys int) (dropped int) {
	if l.newer.keys >= maxKeys/2 || l.newer.values >= maxValues {
		dropped = l.older.keys
		l.older, l.newer = l.newer, generation[V]{}
	}
	l.newer.put(key, list)
	return dropped
}

// Age is as for a Map.
func (l *Lists[V]) Age(now, keep int64) {
	l.since = min(l.since, now)
	if now-l.since >= keep {
		l.older, l.newer, l.since = l.newer, generation[V]{}, now
	}
}

// AsMap gives the same contents as a Map, for a checkpoint. The two share their lists.
func (l *Lists[V]) AsMap() Map[uint64, []V] {
	return Map[uint64, []V]{New: l.newer.asMap(), Old: l.older.asMap(), Since: l.since}
}

// ListsOf is the reverse of AsMap.
func ListsOf[V any](m Map[uint64, []V]) Lists[V] {
	return Lists[V]{newer: generationOf(m.New), older: generationOf(m.Old), since: m.Since}
}

func generationOf[V any](lists map[uint64][]V) (g generation[V]) {
	for _, key := range slices.Sorted(maps.Keys(lists)) {
		g.put(key, lists[key])
	}
	return g
}

// Len counts the values of all lists.
func (l *Lists[V]) Len() int { return l.newer.values + l.older.values }

// DropOlder is as for a Map.
func (l *Lists[V]) DropOlder() (dropped int) {
	if l.older.keys == 0 {
		l.older, l.newer = l.newer, generation[V]{}
	}
	dropped, l.older = l.older.keys, generation[V]{}
	return dropped
}

// DeleteFunc removes the unwanted values from every list.
func (l *Lists[V]) DeleteFunc(unwanted func(V) bool) {
	m := l.AsMap()
	for _, lists := range []map[uint64][]V{m.Old, m.New} {
		for key, list := range lists {
			if lists[key] = slices.DeleteFunc(list, unwanted); len(lists[key]) == 0 {
				delete(lists, key)
				delete(m.Old, key) // It must not show through.
			}
		}
	}
	*l = ListsOf(m)
}
