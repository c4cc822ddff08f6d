package recent

import (
	"slices"
	"sort"
)

// pageSize is the number of values at which a page is split. A put moves part of one page, so this bounds its cost.
const pageSize = 64

// generation holds lists in order of key, on pages. A key's list is never spread over two pages:
//
//	         first page          second page
//	keys     3   7   7   9       12  15
//	values   a   b   c   d       e   f        The list of key 7 is [b c].
type generation[V any] struct {
	pages        []page[V]
	keys, values int // how many there are, counting each key once
}

type page[V any] struct {
	// from is the lowest key that belongs on this page. It is zero on the first.
	from   uint64
	keys   []uint64
	values []V
}

// pageFor gives the index of the page on which a key belongs. There must be a page.
func (g *generation[V]) pageFor(key uint64) int {
	return sort.Search(len(g.pages), func(i int) bool { return g.pages[i].from > key }) - 1
}

// find gives the range that a key's list has, or would have.
func (p *page[V]) find(key uint64) (from, to int) {
	from, _ = slices.BinarySearch(p.keys, key)
	for to = from; to < len(p.keys) && p.keys[to] == key; {
		to++
	}
	return from, to
}

func (g *generation[V]) get(key uint64) []V {
	if len(g.pages) == 0 {
		return nil
	}
	p := &g.pages[g.pageFor(key)]
	from, to := p.find(key)
	return p.values[from:to:to]
}

func (g *generation[V]) put(key uint64, list []V) {
	if len(g.pages) == 0 {
		g.pages = make([]page[V], 1)
	}
	i := g.pageFor(key)
	replaced := g.pages[i].put(key, list)
	if replaced == 0 {
		g.keys++
	}
	g.values += len(list) - replaced
	if len(g.pages[i].keys) >= pageSize {
		g.split(i)
	}
}

// put replaces a key's list, and gives the length of the old one.
func (p *page[V]) put(key uint64, list []V) (replaced int) {
	from, to := p.find(key)
	// Growing by a quarter wastes less than append, which doubles a short array.
	if needed := len(p.keys) + len(list) - (to - from); needed > cap(p.keys) {
		p.keys = append(make([]uint64, 0, needed+needed/4), p.keys...)
		p.values = append(make([]V, 0, needed+needed/4), p.values...)
	}
	p.keys = slices.Replace(p.keys, from, to, slices.Repeat([]uint64{key}, len(list))...)
	p.values = slices.Replace(p.values, from, to, list...)
	return to - from
}

// split cuts a page in two, between two lists near its middle. A page that has only one list stays whole.
func (g *generation[V]) split(i int) {
	p := g.pages[i]
	cut, end := p.find(p.keys[len(p.keys)/2])
	if cut == 0 {
		cut = end
	}
	if cut == len(p.keys) {
		return
	}
	g.pages = slices.Replace(g.pages, i, i+1,
		page[V]{p.from, slices.Clone(p.keys[:cut]), slices.Clone(p.values[:cut])},
		page[V]{p.keys[cut], slices.Clone(p.keys[cut:]), slices.Clone(p.values[cut:])},
	)
}

func (g *generation[V]) asMap() map[uint64][]V {
	lists := make(map[uint64][]V, g.keys)
	for _, p := range g.pages {
		for next := 0; next < len(p.keys); {
			from, to := p.find(p.keys[next])
			lists[p.keys[from]], next = p.values[from:to:to], to
		}
	}
	return lists
}
