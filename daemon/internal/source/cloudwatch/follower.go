package cloudwatch

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/daemon/internal/source"
	"github.com/kubewitness/kubewitness/internal/times"
)

const (
	// maxSeen bounds the IDs that are remembered for one cluster. Past it, some events are delivered
	// again, which costs time but no accuracy.
	maxSeen = 200_000
	// maxStreams bounds the streams that are followed for one cluster. Past it, the one that is
	// furthest behind is forgotten. If it goes on, it is read as a new stream.
	maxStreams = 100
	// reach is how far back a stream is read when it turns up, as after a stall.
	reach = time.Hour
	// wariness is how long a log that has been seen out of order is read with more care.
	wariness = time.Hour
	// clockError is how far our clock and CloudWatch's are expected to differ.
	clockError = 2 * time.Second
)

// follower knows how far a log group and each of its streams have been read.
type follower struct {
	*Source
	feed *source.Feed

	// began is the position at the start. No stream that is new to the follower is read from before it.
	began   time.Time
	settled time.Time
	// newest is the time of the newest event that has been delivered.
	newest  time.Time
	streams map[string]*cursor
	// seen holds the time, in milliseconds, of each delivered event that may be read again, by its ID.
	seen map[uint64]int64

	// These go by the clock.
	lastNews, lastPoll, lastScout, lastSweep, waryUntil time.Time
}

// cursor is how far one stream has been read.
type cursor struct {
	// read is the time up to which the stream has been read with no gap.
	read time.Time
	// If an event was met beyond a range that may not have been read, gapEnd ends that range, and
	// ahead is the newest such event's time.
	gapEnd, ahead time.Time
	// lastNews and lastAsked go by the clock.
	lastNews, lastAsked time.Time
}

func newFollower(s *Source, feed *source.Feed, stored position) *follower {
	now := time.Now()
	f := &follower{
		Source: s, feed: feed, began: stored.Settled, settled: stored.Settled, streams: map[string]*cursor{}, seen: map[uint64]int64{},
		lastNews: now, lastPoll: now, lastScout: now, lastSweep: now,
	}
	for name, read := range stored.Behind {
		f.streams[name] = &cursor{read: read, lastNews: now}
	}
	return f
}

// poll reads what is new: one query for the streams that keep up, and one for each that is behind.
func (f *follower) poll(ctx context.Context) error {
	// Streams that share a query are read from the time of the slowest, so part of the others is
	// downloaded again. That part is kept small beside what has come since the last poll.
	near := min(time.Since(f.lastPoll)/4, f.config.Lateness/10)
	f.lastPoll = time.Now()
	front := f.newest
	for _, c := range f.streams {
		if c.read.After(f.newest.Add(-near)) {
			front = times.Earlier(front, c.read)
		}
	}
	from := times.Later(f.settled, front.Add(-f.overlap()))
	if err := f.pollAll(ctx, from); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(f.streams)) {
		c := f.streams[name]
		needsQuery := c != nil && (!c.gapEnd.IsZero() || c.read.Before(from) && f.isDue(c))
		if !needsQuery {
			continue
		}
		if err := f.pollOne(ctx, name, c, times.Later(from, c.gapEnd)); err != nil {
			return err
		}
	}
	return nil
}

// pollAll reads every stream from one time on. If it starts at the position, it takes the position along.
func (f *follower) pollAll(ctx context.Context, from time.Time) error {
	movesPosition := !from.After(f.settled)
	began, passed := time.Now(), from
	return f.eachPage(ctx, f.feed, query{from: from}, func(events []logEvent) error {
		if _, err := f.deliver(ctx, events); err != nil || len(events) == 0 {
			return err
		}
		for _, e := range datable(events) {
			c := f.cursor(e.stream)
			// What CloudWatch took in while we turned the pages may have come with events that belong on an earlier page.
			mayFollowGap := e.ingested.After(began.Add(-clockError)) && c.read.Before(passed) && c.ahead.Before(passed)
			switch {
			case mayFollowGap:
				c.gapEnd = passed
			case c.read.Before(from):
				c.gapEnd = times.Later(c.gapEnd, from)
			}
			if c.gapEnd.IsZero() {
				c.read = times.Later(c.read, e.at)
			} else {
				c.ahead = times.Later(c.ahead, e.at)
			}
			f.newest = times.Later(f.newest, e.at)
		}
		passed = events[len(events)-1].at
		if movesPosition {
			return f.settle(passed)
		}
		return nil
	})
}

// pollOne reads one stream from where it had got to.
func (f *follower) pollOne(ctx context.Context, name string, c *cursor, until time.Time) error {
	c.lastAsked = time.Now()
	q := query{stream: name, from: times.Later(c.read.Add(-f.overlap()), times.Earlier(c.read, f.began)), until: until}
	err := f.eachPage(ctx, f.feed, q, func(events []logEvent) error {
		if _, err := f.deliver(ctx, events); err != nil {
			return err
		}
		for _, e := range datable(events) {
			c.read = times.Later(c.read, e.at)
		}
		return nil
	})
	if err == nil {
		c.read, c.gapEnd = times.Later(c.read, c.ahead), time.Time{}
	}
	return err
}

// isDue reports whether a stream that is behind should be asked. One that brings nothing has most
// likely ended, so it is asked ever less often, and then only when another query has met it again.
func (f *follower) isDue(c *cursor) bool {
	quiet := time.Since(c.lastNews)
	return quiet < f.config.Lateness && time.Since(c.lastAsked) >= quiet/4
}

// overlap is how much of a stream each poll reads again.
func (f *follower) overlap() time.Duration {
	if f.isWary() {
		return f.config.Lateness / 10
	}
	return f.config.Interval / 20
}

func (f *follower) isWary() bool { return time.Now().Before(f.waryUntil) }

// scout looks for streams that the poll cannot meet, because they have never been near the newest event.
func (f *follower) scout(ctx context.Context) error {
	every := f.config.Lateness / 10
	from := f.newest.Add(-f.config.Lateness / 3)
	if time.Since(f.lastScout) < every || from.Before(f.settled) {
		return nil
	}
	f.lastScout = time.Now()
	return f.readAgain(ctx, query{from: from, until: from.Add(every / 15)})
}

// sweep reads again what is old enough to get no more company, and then moves the position.
//
// It leaves out the renewals of leases, for as long as it finds nothing that the poll has missed.
func (f *follower) sweep(ctx context.Context) error {
	until, every := f.newest.Add(-f.config.Lateness), f.config.Lateness/5
	if time.Since(f.lastNews) >= f.config.Lateness {
		// The log stands still, so its last minutes would otherwise never have their turn.
		until, every = f.newest, f.config.Lateness
	}
	if time.Since(f.lastSweep) < every || !until.After(f.settled) {
		return nil
	}
	parts := []part{allButUpdates, updatesButLeases}
	if f.isWary() {
		parts = []part{everything}
	}
	for _, part := range parts {
		if err := f.readAgain(ctx, query{from: f.settled, until: until, part: part}); err != nil || part != everything && f.isWary() {
			return err // Having become wary, the next sweep reads this range in full, at once.
		}
	}
	f.lastSweep = time.Now()
	return f.settle(until)
}

// readAgain delivers what the poll has not. An event from a part of a stream that the poll had read makes the follower wary.
func (f *follower) readAgain(ctx context.Context, q query) error {
	return f.eachPage(ctx, f.feed, q, func(events []logEvent) error {
		remembersAll := len(f.seen) < maxSeen
		unseen, err := f.deliver(ctx, events)
		if remembersAll && slices.ContainsFunc(unseen, func(e logEvent) bool { return e.at.Before(f.cursor(e.stream).read) }) {
			f.waryUntil = time.Now().Add(wariness)
		}
		return err
	})
}

// deliver puts the events that are new in the journal, and returns them.
func (f *follower) deliver(ctx context.Context, events []logEvent) (unseen []logEvent, err error) {
	var messages [][]byte
	for _, e := range events {
		if _, seen := f.seen[e.id]; !seen {
			unseen, messages = append(unseen, e), append(messages, Message(e.at.UnixMilli(), e.message))
		}
	}
	if err := f.feed.Deliver(ctx, messages); err != nil {
		return nil, err
	}
	now := time.Now()
	for _, e := range unseen {
		if len(f.seen) < maxSeen {
			f.seen[e.id] = e.at.UnixMilli()
		}
		f.lastNews, f.cursor(e.stream).lastNews = now, now
	}
	return unseen, nil
}

// datable leaves out the events from the future, since one of those would carry a poll past those that are still to come.
func datable(events []logEvent) []logEvent {
	now := time.Now()
	if i := slices.IndexFunc(events, func(e logEvent) bool { return e.at.After(now) }); i >= 0 {
		return events[:i]
	}
	return events
}

// cursor gives what is known of a stream, and starts to follow one that is new.
func (f *follower) cursor(name string) *cursor {
	if c := f.streams[name]; c != nil {
		return c
	}
	if len(f.streams) >= maxStreams {
		names := slices.Sorted(maps.Keys(f.streams))
		delete(f.streams, slices.MinFunc(names, func(a, b string) int { return f.streams[a].read.Compare(f.streams[b].read) }))
	}
	f.streams[name] = &cursor{read: times.Later(f.began, f.newest.Add(-reach)), lastNews: time.Now()}
	return f.streams[name]
}

// settle moves the position towards a time up to which every stream has just been read.
func (f *follower) settle(reached time.Time) error {
	settled := times.Earlier(reached, f.newest.Add(-f.config.Lateness)).UTC().Truncate(time.Millisecond)
	if !settled.After(f.settled) {
		return nil
	}
	f.settled = settled
	stored, needed := position{Settled: settled, Behind: map[string]time.Time{}}, settled
	for name, c := range f.streams {
		live := time.Since(c.lastNews) < f.config.Lateness
		switch {
		case !live && c.read.Before(f.newest.Add(-reach)):
			delete(f.streams, name)
		case c.read.Before(settled):
			stored.Behind[name] = c.read.UTC()
			if live {
				needed = times.Earlier(needed, times.Later(c.read, settled.Add(-f.config.Lateness)))
			}
		}
	}
	oldest := needed.Add(-f.overlap()).UnixMilli()
	maps.DeleteFunc(f.seen, func(_ uint64, at int64) bool { return at < oldest })
	return f.feed.Advance(stored)
}
