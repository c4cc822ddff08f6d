package text

import (
	"fmt"
	"strings"
	"time"
)

// timeLayouts are the ways in which people write a time, once a space after the date has become a T.
// A time without a zone is in UTC, like every time that kubewitness prints.
var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04"}

const timeExamples = "a date or time such as 2026-01-31 or 2026-01-31T12:00:00Z"

// ParseSince reads the start of a period: a date, a time, or a duration that ends now.
// Empty is the zero time.
func ParseSince(s string) (time.Time, error) { return parseBound(s, parseStart) }

// ParseUntil reads the end of a period in the past, as ParseSince reads the start.
// A plain date includes that whole day.
func ParseUntil(s string) (time.Time, error) { return parseBound(s, ParseEnd) }

func parseBound(s string, parse func(string) (time.Time, error)) (time.Time, error) {
	if s = strings.TrimSpace(s); s == "" {
		return time.Time{}, nil
	}
	if t, err := parse(s); err == nil {
		return t, nil
	}
	d, err := ParseDuration(s)
	if err != nil {
		return time.Time{}, fmt.Errorf("%w, nor %s", err, timeExamples)
	}
	return time.Now().Add(-d), nil
}

// ParseEnd reads the date or time at which something ends. A plain date stands for the last instant of that day.
func ParseEnd(s string) (time.Time, error) {
	if day, err := time.Parse(time.DateOnly, strings.TrimSpace(s)); err == nil {
		return day.AddDate(0, 0, 1).Add(-time.Nanosecond), nil
	}
	return parseStart(s)
}

func parseStart(s string) (time.Time, error) {
	written := strings.Replace(strings.TrimSuffix(strings.TrimSpace(s), " UTC"), " ", "T", 1)
	for _, layout := range append([]string{time.DateOnly}, timeLayouts...) {
		if t, err := time.Parse(layout, written); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not %s", s, timeExamples)
}
