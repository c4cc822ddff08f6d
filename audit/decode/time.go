package decode

import (
	"bytes"
	"strconv"
	"time"
)

// timeLayouts are RFC 3339 and what log stores make of it. A time without a zone is in UTC.
var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05",
	"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z0700", "2006-01-02 15:04:05",
}

// parseTime takes an empty string as the zero time.
func parseTime(s string) (time.Time, bool) {
	if s == "" {
		return time.Time{}, true
	}
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, s); err == nil {
			return t.UTC(), true
		}
	}
	return time.Time{}, false
}

// clock parses the apiserver's timestamps, most of which are in the same second as the one before.
type clock struct {
	text   [len("2006-01-02T15:04:05.")]byte
	second int64
}

func (c *clock) parse(s string) (time.Time, bool) {
	if len(s) != len("2006-01-02T15:04:05.000000Z") || s[len(c.text)-1] != '.' || s[len(s)-1] != 'Z' {
		return parseTime(s)
	}
	if s[:len(c.text)] == string(c.text[:]) {
		if micros, err := strconv.ParseUint(s[len(c.text):len(s)-1], 10, 32); err == nil {
			return time.Unix(c.second, int64(micros)*1000).UTC(), true
		}
	}
	t, ok := parseTime(s)
	if ok {
		copy(c.text[:], s)
		c.second = t.Unix()
	}
	return t, ok
}

// LooseTime reads a word or a JSON scalar as a date, or as a Unix time from 2014 to 2096 in any
// unit from seconds to nanoseconds. Anything else gives the zero time.
func LooseTime(raw []byte) time.Time {
	raw = bytes.Trim(raw, `"[]`)
	if len(raw) < len("1400000000") || len(raw) > len(time.RFC3339Nano) {
		return time.Time{}
	}
	n, err := strconv.ParseFloat(string(raw), 64)
	if err != nil {
		t, _ := parseTime(string(raw))
		return t
	}
	for _, perSecond := range []float64{1, 1e3, 1e6, 1e9} {
		if seconds := n / perSecond; seconds > 1.4e9 && seconds < 4e9 {
			return time.UnixMicro(int64(seconds*1e6 + 0.5)).UTC()
		}
	}
	return time.Time{}
}
