package audit

import (
	"errors"
	"time"
)

// ErrTooLarge marks input that passes a size limit.
var ErrTooLarge = errors.New("input too large")

// Filter says whether an event is wanted. A nil Filter keeps all. Any other is not asked about
// stage RequestReceived, which tells nothing that a later stage does not. Dropped events are still
// validated and counted.
type Filter func(*Head) bool

// Stats says what a read met.
type Stats struct {
	Events    int
	Skipped   int       // lines and list items that could not be read
	FirstSkip string    // the first one's place and reason
	Latest    time.Time // of all events, dropped ones too
	Undated   int       // events that had no time, in themselves or in their wrapper
}

// AddStats adds more to s. It is no method, so that it stays out of the exported API.
func AddStats(s *Stats, more Stats) {
	s.Events += more.Events
	s.Undated += more.Undated
	s.Skipped += more.Skipped
	if s.FirstSkip == "" {
		s.FirstSkip = more.FirstSkip
	}
	if more.Latest.After(s.Latest) {
		s.Latest = more.Latest
	}
}
