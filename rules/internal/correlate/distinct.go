package correlate

import "github.com/kubewitness/kubewitness/internal/recent"

// maxIdentities bounds what one set remembers. Past it the count still grows, but an object from
// long before would count again.
const maxIdentities = 65_536

// counterSet is a set of counters, with one bit for each.
//
// An episode counts distinct items several times over: once for its total, and once for each actor.
// If ann and bob both delete pod web-0, the total is 1, and so is each actor's count. One
// distinctSet serves all these counters, by noting for each item which of them have seen it:
//
//	               counters given   seen by, after   new to
//	ann, web-0     total, ann       total, ann       total, ann
//	ann, web-0     total, ann       total, ann       none
//	bob, web-0     total, bob       total, ann, bob  bob
type counterSet uint16

// totalCounter is the lowest bit. The 15 bits above it are for the actors.
const totalCounter counterSet = 1

func actorCounter(index int) counterSet { return totalCounter << (1 + index) }

func (s counterSet) has(counter counterSet) bool { return s&counter != 0 }

func (s counterSet) without(other counterSet) counterSet { return s &^ other }

// seenBy is what a distinctSet knows of one identity or one UID.
type seenBy struct {
	counters counterSet
	// byNameOnly are the counters that counted this identity without a UID, and have met no UID for it since.
	byNameOnly counterSet
	// weight is the highest that an item with this identity has had.
	weight int32
}

// distinctSet tells which items have been counted. Identities and UIDs share its table.
//
// One log can show the same object with its UID and without, and two objects can have one name.
// The first UID that follows a bare name is therefore taken to be the same object:
//
//	web-0, no UID   counts
//	web-0, UID 1    does not count: it is the object above
//	web-0, UID 2    counts: the pod was made again
//	web-0, no UID   does not count: it is one of the two
type distinctSet struct {
	seen recent.Map[uint64, seenBy]
}

// addition is the result of adding an item to a distinctSet.
type addition struct {
	newTo  counterSet
	weight int // the item's
	// gain is by how much the item outweighs every earlier item with its identity.
	gain int
	// forgotten is how many entries the set had to drop to stay within its limit.
	forgotten int
}

// weightFor is how much the item adds to one of the counters.
func (a addition) weightFor(counter counterSet) int {
	if a.newTo.has(counter) {
		return a.weight
	}
	return a.gain
}

// add notes that the given counters have seen an item.
func (s *distinctSet) add(it *item, counters counterSet) addition {
	name, _ := s.seen.Get(it.identity)
	result := addition{weight: int(it.weight), gain: int(max(it.weight-name.weight, 0))}
	if it.uid == 0 {
		result.newTo = counters.without(name.counters)
		name.byNameOnly |= result.newTo
	} else {
		uid, _ := s.seen.Get(it.uid)
		uidIsNewTo := counters.without(uid.counters)
		result.newTo = uidIsNewTo.without(name.byNameOnly)
		name.byNameOnly = name.byNameOnly.without(uidIsNewTo)
		uid.counters |= counters
		result.forgotten = s.seen.Put(it.uid, uid, maxIdentities)
	}
	name.counters |= counters
	name.weight = max(name.weight, it.weight)
	result.forgotten += s.seen.Put(it.identity, name, maxIdentities)
	return result
}

func (s *distinctSet) size() int { return len(s.seen.New) + len(s.seen.Old) }

// distinctWeight adds up the weights of the distinct items in some lists. It stops at limit.
func distinctWeight(limit int, lists ...items) int {
	var set distinctSet
	total := 0
	for _, list := range lists {
		for i := range list {
			total += set.add(&list[i], totalCounter).weightFor(totalCounter)
			if list[i].atOnce || total >= limit {
				return limit
			}
		}
	}
	return total
}

// reaches reports whether the distinct items in some lists add up to a threshold. Most lists fall
// short even if all their items differ, so it checks that first, which needs no set.
func reaches(threshold int, lists ...items) bool {
	atMost := 0
	for _, list := range lists {
		for i := range list {
			atMost += int(list[i].weight)
			if list[i].atOnce || atMost >= threshold {
				return distinctWeight(threshold, lists...) == threshold
			}
		}
	}
	return false
}
