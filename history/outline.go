package history

import (
	"math"
	"slices"
	"time"

	"github.com/bits-and-blooms/bloom/v3"

	"github.com/kubewitness/kubewitness/internal/text"
)

// Outline says enough about some blocks for a search to tell which of them it must read. It may lead
// a search to read a block in vain, but never to miss a row or to miscount one.
//
// It sorts the blocks' objects into classes. The objects of a class have the same kind, namespace,
// caller and responsible party. It then counts each class's objects in each block, by the minute:
//
//	class 0   pods in shop, deleted by the garbage collector for alice
//	class 1   jobs in ci, deleted by a CI account
//	block 7   12:00 class 0: 40    12:00 class 1: 2
//	block 8   12:01 class 1: 5
//
// A search for alice's deletions reads only block 7. One for secrets, or for jobs in shop, reads
// neither. A chart of the CI account's deletions reads neither too, and takes 2 and 5 from the counts.
// But if that chart ends at 12:01:30, it reads block 8 to see which of the five came before then.
type Outline struct {
	Oldest, Newest time.Time
	// Names holds every object's name.
	Names *bloom.BloomFilter
	// Counts is packed in the manner of a block:
	//
	//	counts   count(kinds) kind... count(namespaces) namespace... count(users) user... count(classes) class... group...
	//	kind     group resource unlisted [retracted]
	//	class    kind namespace caller party
	//	group    origin merged sequences entries
	//	entry    minute class objects
	//
	// Each kind, user and class is one string, and so are a group's origin, sequences and entries. A kind
	// is unlisted for a deletecollection with an unknown list, which counts as one object and may match
	// any name. Retracted rows have kinds of their own, and a search always reads their blocks. A user lists all that MatchesUser looks at. A class has indexes into the three lists before
	// it. A group is one block, or all the parts of one segment. Its sequences and its entries' minutes
	// are each relative to the one before.
	Counts []byte
}

// These two indexes of an outline's users stand for no name.
const (
	// noUser is the party of a class that has none, or none but its caller.
	noUser = iota
	// unlistedUser stands for each user who came after the list had reached maxUserBytes.
	unlistedUser
)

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

func (o Origin) isPart() bool { return o.Segment != "" && !o.Merged }

// UseOutline gives the sequences of the outlined blocks that the search must still read, in ascending
// order. A chart counts the other blocks from the outline, so it must not be given those as well.
func (s *Search) UseOutline(outline *Outline) []uint64 {
	q := &s.query
	if outline.Newest.Before(s.Oldest()) || !q.Until.IsZero() && outline.Oldest.After(q.Until) {
		return nil
	}
	r := &reader{data: outline.Counts}
	classes := s.judgeClasses(outline, r)
	if !slices.ContainsFunc(classes, func(c verdict) bool { return c.mayMatch() }) {
		return nil
	}
	touched, counted := s.wantedMinutes()
	var needed []uint64
	var counts []minuteCount
	for r.more() {
		origin, merged, sequences, entries := reader{data: r.bytes()}, r.flag(), reader{data: r.bytes()}, r.bytes()
		cluster, segment := origin.bytes(), origin.bytes()
		if q.Cluster != "" && q.Cluster != string(cluster) {
			continue
		}
		var mustRead bool
		counts, mustRead = countGroup(counts[:0], entries, classes, touched, counted)
		if mustRead {
			for sequence := uint64(0); sequences.more(); {
				sequence += sequences.unsigned()
				needed = append(needed, sequence)
			}
		} else if len(counts) > 0 {
			s.tally.addMinutes(Origin{string(cluster), string(segment), merged}, counts)
		}
	}
	slices.Sort(needed)
	return needed
}

// verdict is what a search makes of one class, time apart.
type verdict struct {
	// matches is whether the class's objects match as they were stored.
	matches bool
	// unsure means that only the rows can tell. unsureIn has the periods for which that is so, if not for all.
	unsure   bool
	unsureIn []minutes
}

func (v verdict) mayMatch() bool { return v.matches || v.unsure || len(v.unsureIn) > 0 }

// minutes is a stretch of whole minutes, counted from 1970. It includes both of its ends.
type minutes struct{ first, last int64 }

func (m minutes) has(minute int64) bool { return m.first <= minute && minute <= m.last }

func minuteOf(at time.Time) int64 { return at.Truncate(time.Minute).Unix() / 60 }

// judgeClasses reads an outline's four lists, and gives a verdict for each class.
func (s *Search) judgeClasses(outline *Outline, r *reader) []verdict {
	q := &s.query
	hasName := q.Name == "" || outline.Names.TestString(q.Name)
	type kind struct{ isWanted, isRetracted bool }
	kinds := readList(r, func(packed reader) kind {
		group, resource, unlisted := packed.bytes(), packed.bytes(), packed.flag()
		return kind{(hasName || unlisted) && s.wantsResource(string(group), string(resource)), packed.more()}
	})
	namespaces := readList(r, func(namespace reader) bool { return q.Namespace == "" || q.Namespace == string(namespace.data) })
	span := Period{outline.Oldest, outline.Newest}
	gains, losses := minutesByCaller(s.gains, span), minutesByCaller(s.losses, span)
	type user struct {
		matches bool
		// gains and losses are when a revision may make a row that this user sent match, or cease to.
		gains, losses []minutes
	}
	users := readList(r, func(names reader) (u user) {
		for first := true; q.User != "" && names.more(); first = false {
			name := string(names.bytes())
			u.matches = u.matches || text.Glob(q.User, name)
			if first {
				u.gains, u.losses = gains[name], losses[name]
			}
		}
		return u
	})
	return readList(r, func(class reader) verdict {
		kind, namespace, caller, party := class.unsigned(), class.unsigned(), class.unsigned(), class.unsigned()
		switch {
		case kind >= uint64(len(kinds)) || namespace >= uint64(len(namespaces)) || max(caller, party) >= uint64(len(users)):
			return verdict{unsure: true} // The outline is damaged.
		case !kinds[kind].isWanted || !namespaces[namespace]:
			return verdict{}
		case kinds[kind].isRetracted && (q.User == "" || users[caller].matches || users[party].matches):
			return verdict{unsure: true}
		case q.User == "" || users[caller].matches:
			return verdict{matches: true}
		case caller == unlistedUser || party == unlistedUser:
			return verdict{unsure: true}
		case users[party].matches:
			return verdict{matches: true, unsureIn: users[caller].losses}
		}
		return verdict{unsureIn: users[caller].gains}
	})
}

// readList reads a number of strings, and gives what decode makes of each.
func readList[T any](r *reader, decode func(reader) T) []T {
	list := make([]T, r.count())
	for i := range list {
		list[i] = decode(reader{data: r.bytes()})
	}
	return list
}

// minutesByCaller gives the minutes of those revisions that overlap a span.
func minutesByCaller(revisions []Revision, span Period) map[string][]minutes {
	byCaller := map[string][]minutes{}
	for _, r := range revisions {
		if !r.From.After(span.To) && !r.To.Before(span.From) {
			byCaller[r.Caller] = append(byCaller[r.Caller], minutes{minuteOf(r.From), minuteOf(r.To)})
		}
	}
	return byCaller
}

// countGroup appends the counts of a group's entries that match. It reports instead that the group's
// blocks must be read, if the search wants their rows or if the counts would not be exact.
func countGroup(counts []minuteCount, entries []byte, classes []verdict, touched, counted minutes) (_ []minuteCount, mustRead bool) {
	r := reader{data: entries}
	for minute := int64(0); r.more(); {
		minute += r.signed()
		index, objects := r.unsigned(), r.unsigned()
		if index >= uint64(len(classes)) {
			return counts, true // The outline is damaged.
		}
		class := &classes[index]
		if !touched.has(minute) {
			continue
		}
		if class.unsure || slices.ContainsFunc(class.unsureIn, func(m minutes) bool { return m.has(minute) }) {
			return counts, true
		}
		if !class.matches {
			continue
		}
		if !counted.has(minute) {
			return counts, true
		}
		if len(counts) == 0 || counts[len(counts)-1].minute != minute {
			counts = append(counts, minuteCount{minute: minute})
		}
		counts[len(counts)-1].objects += int(objects)
	}
	return counts, false
}

// wantedMinutes gives the minutes of which the search wants some part, and those for which it takes an
// outline's counts. Only a chart takes any, and only for the minutes that lie wholly in its period.
func (s *Search) wantedMinutes() (touched, counted minutes) {
	touched = minutes{minuteOf(s.oldest), math.MaxInt64}
	if until := s.query.Until; !until.IsZero() {
		touched.last = minuteOf(until)
	}
	if !s.takesCounts() {
		return touched, minutes{first: 1, last: 0}
	}
	return touched, minutes{minuteOf(s.oldest.Add(-time.Nanosecond)) + 1, touched.last - 1}
}

// takesCounts reports whether the search is a chart that an outline's counts can serve. Those know
// nothing of names, of incidents, or of times within a minute.
func (s *Search) takesCounts() bool {
	return s.tally != nil && s.tally.width >= time.Minute && s.query.Name == "" && s.query.Incident == ""
}
