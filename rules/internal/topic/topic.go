// Package topic lets new evidence wake only the deletions that it bears on.
//
// Whatever works out a deletion's chain or its harm lists the topics that it looked at, such as "writes to
// Application shop". Whatever takes in a record announces the topics that the record changes, each with the
// time from which deletions are affected. A deletion is looked at again only if the two meet.
package topic

import (
	"slices"

	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Topic is a hash that stands for some evidence. Its lowest bit is set if it is broad.
type Topic uint64

// Of makes a topic from a subject, which is a constant, and whatever narrows it.
func Of(subject string, parts ...string) Topic { return OfKey(subject, record.Hash(0, parts...)) }

// OfKey is Of for parts that have been hashed already.
func OfKey(subject string, key uint64) Topic { return Topic(record.Hash(key, subject)) &^ 1 }

// Broad marks a topic that much news has, of which little changes any one deletion. See News.Bears.
func (t Topic) Broad() Topic { return t | 1 }

// List is a set of topics.
type List []Topic

// Add puts in those topics that the list lacks.
func (l *List) Add(topics ...Topic) {
	for _, t := range topics {
		if !slices.Contains(*l, t) {
			if *l == nil {
				*l = make(List, 0, 4) // Few lists are shorter, and append would take three steps to get here.
			}
			*l = append(*l, t)
		}
	}
}

// News is the topics that have changed. Its zero value is empty.
// The numbers in the tags are a stored format.
type News struct {
	From map[Topic]record.Time `cbor:"1,keyasint,omitempty"`
	// Earliest is the time before which no deletion is affected, or zero if there is no news.
	Earliest record.Time `cbor:"2,keyasint,omitempty"`
}

// Announce says that a topic has changed for the deletions from some time on.
func (n *News) Announce(t Topic, from record.Time) {
	if n.From == nil {
		n.From = map[Topic]record.Time{}
	}
	n.From[t], n.Earliest = record.Earliest(n.From[t], from), record.Earliest(n.Earliest, from)
}

// Take gives the news so far, and starts afresh.
func (n *News) Take() News {
	taken := *n
	*n = News{}
	return taken
}

// Bears reports whether the news affects a deletion at some time. A deletion that has been woken very
// often passes false for broadToo, so that a flood costs no more than a fixed amount for each of its deletions.
func (n *News) Bears(topics List, at record.Time, broadToo bool) bool {
	return slices.ContainsFunc(topics, func(t Topic) bool {
		from, changed := n.From[t]
		return changed && from <= at && (broadToo || t != t.Broad())
	})
}
