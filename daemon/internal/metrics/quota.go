package metrics

import "time"

const (
	idle       = time.Hour       // a key unused for this long gives up its place
	scraped    = 5 * time.Minute // a key unused for this long has been seen, and may be displaced
	bulk       = 10              // objects, between two calls of expire, that make a key matter
	maxWaiting = 4096
)

// quota is a set of limited size that favours keys which delete in bulk: its last quarter is for
// them alone, and when it is full they displace the stalest key. So even an unending flood of junk
// cannot hide what the metric is there to show.
type quota[K comparable] struct {
	limit   int
	dropped func(K)     // told of each key that loses its place
	used    map[K]int64 // when each key was last used, in Unix nanoseconds
	waiting map[K]int   // objects counted for keys that have no place
}

func newQuota[K comparable](limit int, dropped func(K)) *quota[K] {
	return &quota[K]{limit: limit, dropped: dropped, used: map[K]int64{}, waiting: map[K]int{}}
}

// admit reports whether key has a place, or gets one now. The limits are divided by part.
func (q *quota[K]) admit(key K, objects, part int, now time.Time) bool {
	limit := q.limit / part
	if _, ok := q.used[key]; !ok && len(q.used) >= limit*3/4 {
		if len(q.waiting) >= maxWaiting/part {
			clear(q.waiting)
		}
		if q.waiting[key] += objects; q.waiting[key] < bulk {
			return false
		}
		delete(q.waiting, key)
		if len(q.used) >= limit && !q.displace(now) {
			return false
		}
	}
	q.used[key] = now.UnixNano()
	return true
}

func (q *quota[K]) displace(now time.Time) (found bool) {
	var stalest K
	at := now.Add(-scraped).UnixNano()
	for key, used := range q.used {
		if used <= at {
			stalest, at, found = key, used, true
		}
	}
	if found {
		q.drop(stalest)
	}
	return found
}

func (q *quota[K]) expire(now time.Time) {
	q.waiting = map[K]int{} // A cleared map would keep its room.
	for key, used := range q.used {
		if time.Duration(now.UnixNano()-used) >= idle {
			q.drop(key)
		}
	}
}

func (q *quota[K]) drop(key K) {
	delete(q.used, key)
	q.dropped(key)
}
