package record

import "time"

// Time is microseconds since 1970, the precision of audit events. Zero means unknown.
type Time int64

// Spans of Time.
const (
	Second Time = 1e6
	Minute      = 60 * Second
	Hour        = 60 * Minute
	Day         = 24 * Hour
)

// At converts a time. One outside the years 1970 to 9000 is unknown.
func At(t time.Time) Time {
	if s := t.Unix(); s <= 0 || s > 7000*365*86400 {
		return 0
	}
	return Time(t.UnixMicro())
}

// Span converts a duration.
func Span(d time.Duration) Time { return Time(d.Microseconds()) }

// UTC converts back to a time.
func (t Time) UTC() time.Time { return time.UnixMicro(int64(t)).UTC() }

// Duration converts a span back.
func (t Time) Duration() time.Duration { return time.Duration(t) * time.Microsecond }

// Limit lowers each of the times that is later than latest.
func Limit(latest Time, times ...*Time) {
	for _, t := range times {
		*t = min(*t, latest)
	}
}

// Earliest gives the earlier of two times, of which either may be zero for none.
func Earliest(a, b Time) Time {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
