package history

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"time"
)

// Counts says how many objects some blocks deleted, by minute and namespace. The list of incidents
// shows a chart of deletions, and takes these so that it need not read millions of rows.
//
//	counts   count(namespaces) namespace... group...
//	group    origin merged length entry...
//	entry    minute namespace events others
//
// A group has the counts of the blocks with one Origin, whose cluster and segment make one list of
// strings. An entry's minute is relative to the entry before, and its namespace is an index. Events
// are counted apart from all other objects, since charts usually leave them out.
type Counts []byte

// Origin says where a block is from.
//
// The store first keeps a trickle of deletions in small blocks, the parts of a segment, and later
// replaces them with one merged block. Outlines outlive the parts that they counted, so a chart may be
// given both the parts' counts and the merged block's. It then takes only the merged block's.
type Origin struct {
	Cluster string
	// Segment is unique within the cluster. It is empty for a block that is in no segment.
	Segment string
	Merged  bool
}

// counter makes Counts.
type counter struct {
	namespaces map[string]uint64 // with their indexes
	groups     map[Origin]map[slot]*objectCount
}

type slot struct {
	minute    int64 // since 1970
	namespace uint64
}

type objectCount struct{ events, others uint64 }

func newCounter() *counter {
	return &counter{namespaces: map[string]uint64{}, groups: map[Origin]map[slot]*objectCount{}}
}

// addBlock counts a block's rows. It calls visit, unless that is nil, for each row that it has counted.
func (c *counter) addBlock(from Origin, b *blockReader, visit func(*packedRow)) {
	group := c.groups[from]
	if group == nil {
		group = map[slot]*objectCount{}
		c.groups[from] = group
	}
	for row := range b.rows {
		request := row.request.request(anyResource, &b.reader)
		if request == nil {
			continue
		}
		minute, areEvents := row.time.Unix()/60, isEvent(request.Group, request.Resource)
		if len(row.objects) == 0 {
			c.addObject(group, minute, []byte(request.Namespace), areEvents)
		}
		for _, object := range row.objects {
			switch {
			case isNamespace(request):
				c.addObject(group, minute, object.name, areEvents)
			case len(object.namespace) > 0:
				c.addObject(group, minute, object.namespace, areEvents)
			default:
				c.addObject(group, minute, []byte(request.Namespace), areEvents)
			}
		}
		if visit != nil {
			visit(row)
		}
	}
}

func anyResource(_, _ string) bool { return true }

func (c *counter) addObject(group map[slot]*objectCount, minute int64, namespace []byte, isEvent bool) {
	index, known := c.namespaces[string(namespace)]
	if !known {
		index = uint64(len(c.namespaces))
		c.namespaces[string(namespace)] = index
	}
	count := group[slot{minute, index}]
	if count == nil {
		count = &objectCount{}
		group[slot{minute, index}] = count
	}
	if isEvent {
		count.events++
	} else {
		count.others++
	}
}

func (c *counter) counts() Counts {
	namespaces := make([]string, len(c.namespaces))
	for namespace, index := range c.namespaces {
		namespaces[index] = namespace
	}
	data := binary.AppendUvarint(nil, uint64(len(namespaces)))
	for _, namespace := range namespaces {
		data = appendString(data, namespace)
	}
	for from, group := range c.groups {
		var entries []byte
		var minute int64
		for _, at := range slices.SortedFunc(maps.Keys(group), func(a, b slot) int { return cmp.Compare(a.minute, b.minute) }) {
			entries = binary.AppendVarint(entries, at.minute-minute)
			for _, n := range [...]uint64{at.namespace, group[at].events, group[at].others} {
				entries = binary.AppendUvarint(entries, n)
			}
			minute = at.minute
		}
		data = appendString(data, appendString(appendString(nil, from.Cluster), from.Segment))
		data = appendString(appendFlag(data, from.Merged), entries)
	}
	return data
}

// CountBlock gives one block's counts, as an outline of it would. Of a damaged block, it counts the
// rows that a search would find.
func CountBlock(from Origin, block []byte) (Counts, error) {
	c := newCounter()
	b, err := openBlock(block)
	if err != nil {
		return c.counts(), err
	}
	c.addBlock(from, b, nil)
	return c.counts(), b.err
}

// TakesCounts reports whether AddCounts can stand in for AddBlock. It can for a chart of all deletions,
// or of a namespace's, whose bars are long enough that a minute more or less at either end does not show.
func (s *Search) TakesCounts() bool {
	q := &s.query
	return s.chart != nil && s.chart.Bars[0].End.Sub(s.chart.Bars[0].Start) >= 5*time.Minute &&
		q.Resource == "" && q.Name == "" && q.User == "" && q.Incident == ""
}

// minuteCount is how many of the objects that a chart wants were deleted in one minute.
type minuteCount struct {
	minute  int64
	objects int
}

// AddCounts takes in the counts of some blocks. Blocks may come in any order.
func (s *Search) AddCounts(counts Counts) {
	q, r := &s.query, &reader{data: counts}
	wanted := make([]bool, r.count()) // by namespace
	for i := range wanted {
		namespace := r.bytes()
		wanted[i] = q.Namespace == "" || q.Namespace == string(namespace)
	}
	for len(r.data) > 0 {
		origin, merged, entries := r.bytes(), r.flag(), r.bytes()
		fields := reader{data: origin}
		cluster, segment := fields.bytes(), fields.bytes()
		switch {
		case q.Cluster != "" && q.Cluster != string(cluster), s.merged[string(origin)]:
			// These are not asked for, or have been counted as part of their merged block.
		case len(segment) == 0:
			s.chart.countMinutes(s.wantedMinutes(entries, wanted))
		case merged:
			s.chart.countMinutes(s.wantedMinutes(entries, wanted))
			s.merged[string(origin)] = true
			delete(s.parts, string(origin))
		default:
			s.parts[string(origin)] = append(s.parts[string(origin)], s.wantedMinutes(entries, wanted)...)
		}
	}
}

// wantedMinutes adds up a group's entries for each minute of the query's period.
func (s *Search) wantedMinutes(entries []byte, wantedNamespaces []bool) []minuteCount {
	q, r := &s.query, reader{data: entries}
	first, last := q.Since.Unix()/60, q.Until.Unix()/60
	var counts []minuteCount
	for minute := int64(0); len(r.data) > 0; {
		minute += r.signed()
		namespace, events, others := r.unsigned(), r.unsigned(), r.unsigned()
		if minute < first || minute > last || namespace >= uint64(len(wantedNamespaces)) || !wantedNamespaces[namespace] {
			continue
		}
		if q.HideEvents {
			events = 0
		}
		if len(counts) == 0 || counts[len(counts)-1].minute != minute {
			counts = append(counts, minuteCount{minute: minute})
		}
		counts[len(counts)-1].objects += int(events + others)
	}
	return counts
}

// countParts counts the segments for which no merged block has come.
func (s *Search) countParts() {
	for _, counts := range s.parts {
		s.chart.countMinutes(counts)
	}
	clear(s.parts)
}

func (c *Chart) countMinutes(counts []minuteCount) {
	for _, count := range counts {
		c.count(time.Unix(count.minute*60, 0), count.objects)
	}
}
