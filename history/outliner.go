package history

import (
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/bits-and-blooms/bloom/v3"

	"github.com/kubewitness/kubewitness/rules/incident"
)

const (
	// falseNames is how often an outline seems to have a name that it lacks. This costs 11 bits a name.
	falseNames = 0.005
	// maxUserBytes bounds an outline's list of users, which is room for about a thousand. A search for
	// a user reads each block that has one of the rest, so it is slower then, but as exact.
	maxUserBytes = 64 << 10
)

// Outliner makes an Outline.
type Outliner struct {
	oldest, newest time.Time
	names          [][]byte // These point into the blocks.

	kinds, namespaces, users stringTable
	// classes has the index of each class in classList.
	classes   map[class]uint32
	classList []class
	groups    []*group
	segments  map[Origin]*group // the groups that hold parts
	// latest has, for each class, where its last entry is, so that the next object can be added to that.
	latest []entryPlace

	// The rest spares work and memory. Most blocks have the requests of the blocks before them.
	requests map[string]*outlinedRequest
	shared   table
	scratch  []byte
}

// class has indexes into an outline's lists.
type class struct{ kind, namespace, caller, party uint32 }

type group struct {
	from      Origin
	sequences []uint64
	entries   []entry
}

type entry struct {
	minute         int64
	class, objects uint32
}

type entryPlace struct {
	group *group
	index int
}

// outlinedRequest is what an outline needs of a request.
type outlinedRequest struct {
	class           class // of its objects, but for their party and any namespace of their own
	group, resource string
	isNamespace     bool
}

// NewOutliner starts an outline of no blocks. It makes room for blocks of about the given size in all.
func NewOutliner(bytes int) *Outliner {
	o := &Outliner{
		names:   make([][]byte, 0, bytes/usualRowBytes*5/4),
		classes: map[class]uint32{}, segments: map[Origin]*group{}, requests: map[string]*outlinedRequest{},
	}
	o.users = stringTable{data: []byte{0, 0}, count: 2} // noUser and unlistedUser have no names.
	return o
}

// AddBlock takes in a block, which must not change until Outline has been called. Sequences must
// ascend. Of a damaged block, it takes in the rows that a search would find.
func (o *Outliner) AddBlock(from Origin, sequence uint64, block []byte) error {
	b, err := openBlock(block)
	if err != nil {
		return err
	}
	g := o.groupOf(from)
	g.sequences = append(g.sequences, sequence)
	b.shared = o.shared
	for row := range b.rows {
		request, party := o.request(row.request, &b.reader), o.party(row, &b.reader)
		if b.err != nil {
			break
		}
		o.addTime(row.time())
		minute, c := minuteOf(row.time()), request.class
		c.party = party
		if len(row.objects) == 0 || isRetraction(row.version) {
			c.kind = o.kind(request.group, request.resource, len(row.objects) == 0, isRetraction(row.version))
		}
		if len(row.objects) == 0 {
			o.count(g, minute, c)
		}
		for _, object := range row.objects {
			switch {
			case request.isNamespace: // A namespace counts as being in itself.
				c.namespace = uint32(o.namespaces.add(object.name))
			case len(object.namespace) > 0:
				c.namespace = uint32(o.namespaces.add(object.namespace))
			default:
				c.namespace = request.class.namespace
			}
			o.count(g, minute, c)
			o.names = append(o.names, object.name)
		}
	}
	o.shared = b.shared
	return b.err
}

// groupOf gives the group for a block. That is a new one, unless it has earlier parts of the block's segment.
func (o *Outliner) groupOf(from Origin) *group {
	g := o.segments[from]
	if g == nil {
		g = &group{from: from}
		o.groups = append(o.groups, g)
		if from.isPart() {
			o.segments[from] = g
		}
	}
	return g
}

func (o *Outliner) addTime(at time.Time) {
	if o.oldest.IsZero() || at.Before(o.oldest) {
		o.oldest = at
	}
	if at.After(o.newest) {
		o.newest = at
	}
}

// request gives nil if the request is damaged.
func (o *Outliner) request(s *sharedString, r *reader) *outlinedRequest {
	if s.asOutlined == nil {
		s.asOutlined = o.requests[string(s.data)]
	}
	if s.asOutlined != nil {
		return s.asOutlined
	}
	d := s.request(func(_, _ string) bool { return true }, r)
	if r.err != nil {
		return nil
	}
	s.asOutlined = &outlinedRequest{group: d.Group, resource: d.Resource, isNamespace: isNamespace(d), class: class{
		kind:      o.kind(d.Group, d.Resource, false, false),
		namespace: uint32(o.namespaces.add([]byte(d.Namespace))),
		caller:    o.user(d.Actor.User, d.Actor.Impersonated, d.Actor.Extra),
	}}
	o.requests[string(s.data)] = s.asOutlined
	return s.asOutlined
}

// party gives the index of a row's responsible party, by the same rule as parties.of.
func (o *Outliner) party(row *packedRow, r *reader) uint32 {
	s := row.party
	if len(s.data) == 0 {
		s = row.cause
	}
	if !s.hasParty {
		s.hasParty, s.asParty = true, noUser
		if c := s.cause(r); c != nil && !isKubernetes(&incident.Party{User: c.User, UserAgent: c.UserAgent}) {
			s.asParty = o.user(c.User, c.Impersonated, s.extra)
		}
	}
	return s.asParty
}

func (o *Outliner) kind(group, resource string, unlisted, retracted bool) uint32 {
	o.scratch = appendFlag(appendStrings(o.scratch[:0], group, resource), unlisted)
	if retracted {
		o.scratch = appendFlag(o.scratch, true)
	}
	return uint32(o.kinds.add(o.scratch))
}

// user lists all that MatchesUser looks at, with the user's own name first.
func (o *Outliner) user(user, impersonated string, extra map[string]string) uint32 {
	o.scratch = appendString(o.scratch[:0], user)
	if impersonated != "" {
		o.scratch = appendString(o.scratch, impersonated)
	}
	if len(extra) > 0 {
		o.scratch = appendStrings(o.scratch, slices.Sorted(maps.Values(extra))...)
	}
	if _, listed := o.users.index[string(o.scratch)]; !listed && len(o.users.data)+len(o.scratch) > maxUserBytes {
		return unlistedUser
	}
	return uint32(o.users.add(o.scratch))
}

// count adds one object to a group.
func (o *Outliner) count(g *group, minute int64, c class) {
	index, known := o.classes[c]
	if !known {
		index = uint32(len(o.classList))
		o.classes[c] = index
		o.classList, o.latest = append(o.classList, c), append(o.latest, entryPlace{})
	}
	latest := &o.latest[index]
	if latest.group != g || g.entries[latest.index].minute != minute {
		*latest = entryPlace{g, len(g.entries)}
		g.entries = append(g.entries, entry{minute: minute, class: index})
	}
	g.entries[latest.index].objects++
}

// Outline describes the blocks that have been added.
func (o *Outliner) Outline() *Outline {
	names := bloom.NewWithEstimates(uint(len(o.names)+1), falseNames)
	for _, name := range o.names {
		names.Add(name)
	}
	counts := o.users.appendTo(o.namespaces.appendTo(o.kinds.appendTo(nil)))
	counts = binary.AppendUvarint(counts, uint64(len(o.classList)))
	for _, c := range o.classList {
		o.scratch = o.scratch[:0]
		for _, index := range [...]uint32{c.kind, c.namespace, c.caller, c.party} {
			o.scratch = binary.AppendUvarint(o.scratch, uint64(index))
		}
		counts = appendString(counts, o.scratch)
	}
	for _, g := range o.groups {
		counts = o.appendGroup(counts, g)
	}
	return &Outline{Oldest: o.oldest, Newest: o.newest, Names: names, Counts: counts}
}

func (o *Outliner) appendGroup(counts []byte, g *group) []byte {
	o.scratch = appendStrings(o.scratch[:0], g.from.Cluster, g.from.Segment)
	counts = appendFlag(appendString(counts, o.scratch), g.from.Merged)

	o.scratch = o.scratch[:0]
	var previous uint64
	for _, sequence := range g.sequences {
		o.scratch, previous = binary.AppendUvarint(o.scratch, sequence-previous), sequence
	}
	counts = appendString(counts, o.scratch)

	o.scratch = o.scratch[:0]
	var minute int64
	for _, e := range g.entries {
		o.scratch, minute = binary.AppendVarint(o.scratch, e.minute-minute), e.minute
		o.scratch = binary.AppendUvarint(binary.AppendUvarint(o.scratch, uint64(e.class)), uint64(e.objects))
	}
	return appendString(counts, o.scratch)
}
