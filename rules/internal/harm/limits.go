package harm

import (
	"cmp"
	"slices"

	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
	"github.com/kubewitness/kubewitness/rules/internal/topic"
)

const (
	maxTallies = 16_384
	// maxTallied bounds one tally. It is far above every limit, so a flood still finds itself over.
	maxTallied = 4096
)

// limit is the most deletions of some sort that are harmless within a time.
type limit struct {
	name   string
	most   int
	within record.Time
	// reason says why a deletion that is over it counts.
	reason string
}

func (l limit) key(whose string) uint64 { return record.Hash(0, l.name, whose) }

// overLimit is the topic of someone's going over any limit.
func overLimit(whose string) topic.Topic { return topic.Of("over a limit", whose) }

func compareTallied(a, b snapshot.Tallied) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Object, b.Object))
}

// count adds a deletion to someone's tally, unless it is there already.
func (j *Judge) count(l limit, whose string, at record.Time, object uint64) {
	tally, _ := j.Tallies.Get(l.key(whose))
	entry := snapshot.Tallied{Time: at, Object: object}
	i, isCounted := slices.BinarySearchFunc(tally, entry, compareTallied)
	if isCounted {
		return
	}
	// Only the deletion that first goes over has anything to tell the others.
	wasOver := l.isOver(tally, at)
	tally = slices.Insert(tally, i, entry)
	if !wasOver && l.isOver(tally, at) {
		j.News.Announce(overLimit(whose), at-l.within)
	}
	for len(tally) > maxTallied || tally[0].Time < at-l.within-cause.Memory {
		tally = tally[1:]
	}
	j.Evict("harm", j.Tallies.Put(l.key(whose), tally, maxTallies))
}

func (j *Judge) isOver(t *trial, l limit, whose string, at record.Time) bool {
	t.topics.Add(overLimit(whose))
	tally, _ := j.Tallies.Get(l.key(whose))
	return l.isOver(tally, at) || len(tally) == maxTallied && at < tally[0].Time
}

// isOver reports whether some span of the limit's length holds both a time and too many deletions.
func (l limit) isOver(tally []snapshot.Tallied, at record.Time) bool {
	first, _ := slices.BinarySearchFunc(tally, snapshot.Tallied{Time: at - l.within}, compareTallied)
	for i := first; i+l.most < len(tally) && tally[i].Time <= at+l.within; i++ {
		if max(tally[i+l.most].Time, at)-min(tally[i].Time, at) <= l.within {
			return true
		}
	}
	return false
}
