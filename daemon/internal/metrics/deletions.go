package metrics

import (
	"time"

	"github.com/kubewitness/kubewitness/rules"
)

// The limits hold for each cluster.
const (
	maxValues = 400  // of each label
	maxSeries = 2000 // beyond which a user has one more series, with "other" in the remaining labels
)

// While all clusters together have maxSeriesInAll, each has only a part of those limits for new series.
const maxSeriesInAll, crowdedPart = 80_000, 20

// deletionSeries is one cluster's part of kubewitness_deletions_total, kept within the limits.
//
// A fleet has tens of thousands of these series. They are kept in a plain map because a CounterVec
// takes five times the memory, and must search all clusters' series to forget one cluster's.
type deletionSeries struct {
	counts  map[labels]deletionCount
	values  [len(labels{})]*quota[labelValue]
	series  *quota[labels]
	byUser  *quota[labels] // for what series has no room for
	expired time.Time
	inAll   *int // the series of all clusters
}

// labels are user, user agent, namespace and resource.
type labels [4]labelValue

type deletionCount struct {
	objects int
	created int64 // Unix nanoseconds
}

func newDeletionSeries(inAll *int) *deletionSeries {
	counts := map[labels]deletionCount{}
	drop := func(l labels) {
		delete(counts, l)
		*inAll--
	}
	s := &deletionSeries{counts: counts, inAll: inAll, series: newQuota(maxSeries, drop), byUser: newQuota(maxValues, drop)}
	for i := range s.values {
		s.values[i] = newQuota(maxValues, func(labelValue) {})
	}
	return s
}

func (s *deletionSeries) add(d *rules.Deletion, known *labelCache, now time.Time) {
	s.expire(now)
	user, agent, resource := known.of(d.Actor.User), known.ofAgent(d.Actor.UserAgent), known.of(d.Resource)
	if len(d.Objects) == 0 {
		s.count(labels{user, agent, known.of(d.Namespace), resource}, 1, now)
	}
	// One request's objects may lie in several namespaces.
	for objects := d.Objects; len(objects) > 0; {
		n := 1
		for n < len(objects) && objects[n].Namespace == objects[0].Namespace {
			n++
		}
		s.count(labels{user, agent, known.of(objects[0].Namespace), resource}, n, now)
		objects = objects[n:]
	}
}

func (s *deletionSeries) count(l labels, objects int, now time.Time) {
	part := 1
	if *s.inAll >= maxSeriesInAll {
		part = crowdedPart
	}
	for i, value := range l {
		if !s.values[i].admit(value, objects, part, now) {
			l[i] = other
		}
	}
	if userOnly := (labels{l[0], other, other, other}); l == userOnly || !s.series.admit(l, objects, part, now) {
		l = userOnly
		if l[0] == other || !s.byUser.admit(l, objects, part, now) {
			l[0] = other // the one series that needs no place
		}
	}
	count, known := s.counts[l]
	if !known {
		count.created = time.Now().UnixNano()
		*s.inAll++
	}
	count.objects += objects
	s.counts[l] = count
}

func (s *deletionSeries) expire(now time.Time) {
	if now.Sub(s.expired) < time.Minute {
		return
	}
	s.expired = now
	for _, values := range s.values {
		values.expire(now)
	}
	s.series.expire(now)
	s.byUser.expire(now)
}
