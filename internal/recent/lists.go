package recent

import (
	"maps"
	"slices"
)

// maxValues bounds one generation of Lists, and with it the memory that one Put has to move.
const maxValues = 32_768

// Lists is like a Map from numbers to short lists, and forgets in the same way. It takes a quarter of the
// memory, because all lists of a generation share one array that is sorted by key:
//
//	keys     3   7   7   9
//	values   a   b   c   d       The list of key 7 is [b c].
//
// A Put moves what comes after its key. That is quick for some thousands of keys, and quickest for keys that
// mostly rise. The zero value is empty.
type Lists[V any] struct {
	newer, older generation[V]
	since        int64
}

type generation[V any] struct {
	keys     []uint64
	values   []V
	distinct int // how many keys differ
}

func (g *generation[V]) find(key uint64) (from, to int) {
	from, _ = slices.BinarySearch(g.keys, key)
	for to = from; to < len(g.keys) && g.keys[to] == key; {
		to++
	}
	return from, to
}

// Get gives a key's list, which may be empty. It must not be changed, and is valid until the next Put.
func (l *Lists[V]) Get(key uint64) []V {
	if from, to := l.newer.find(key); from < to {
		return l.newer.values[from:to:to]
	}
	from, to := l.older.find(key)
	return l.older.values[from:to:to]
}

// Put replaces a key's list with a copy of one that is not empty. It returns how many keys it had to drop
// to stay within maxKeys.
func (l *Lists[V]) Put(key uint64, list []V, maxKeys int) (dropped int) {
	if l.newer.distinct >= maxKeys/2 || len(l.newer.keys) >= maxValues {
		dropped = l.older.distinct
		l.older, l.newer = l.newer, generation[V]{}
	}
	l.newer.put(key, list)
	return dropped
}

func (g *generation[V]) put(key uint64, list []V) {
	from, to := g.find(key)
	if from == to {
		g.distinct++
	}
	// Growing by a quarter wastes less than append, which doubles a short array.
	if needed := len(g.keys) + len(list) - (to - from); needed > cap(g.keys) {
		g.keys = append(make([]uint64, 0, needed+needed/4), g.keys...)
		g.values = append(make([]V, 0, needed+needed/4), g.values...)
	}
	g.keys = slices.Replace(g.keys, from, to, slices.Repeat([]uint64{key}, len(list))...)
	g.values = slices.Replace(g.values, from, to, list...)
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

func (g *generation[V]) asMap() map[uint64][]V {
	lists := make(map[uint64][]V, g.distinct)
	for next := 0; next < len(g.keys); {
		from, to := g.find(g.keys[next])
		lists[g.keys[from]], next = g.values[from:to:to], to
	}
	return lists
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
