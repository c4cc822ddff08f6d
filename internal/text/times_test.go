package text

import (
	"testing"
	"time"
)

func TestTimesAsPeopleWriteThem(t *testing.T) {
	for _, c := range []struct{ written, since, until string }{
		{"2026-01-31", "2026-01-31T00:00:00Z", "2026-01-31T23:59:59Z"},
		{"2026-01-31 12:30", "2026-01-31T12:30:00Z", "2026-01-31T12:30:00Z"},
		{"2026-01-31 12:30:05 UTC", "2026-01-31T12:30:05Z", "2026-01-31T12:30:05Z"},
		{"2026-01-31T12:30+02:00", "2026-01-31T10:30:00Z", "2026-01-31T10:30:00Z"},
		{" 2026-01-31T12:30:05.5Z ", "2026-01-31T12:30:05Z", "2026-01-31T12:30:05Z"},
	} {
		if got, err := ParseSince(c.written); err != nil || got.UTC().Format(time.RFC3339) != c.since {
			t.Errorf("since %q is %v (%v), want %s", c.written, got, err, c.since)
		}
		if got, err := ParseUntil(c.written); err != nil || got.UTC().Format(time.RFC3339) != c.until {
			t.Errorf("until %q is %v (%v), want %s", c.written, got, err, c.until)
		}
	}
	// Nothing says whether the day or the month comes first in 01/02/2026.
	for _, bad := range []string{"01/02/2026", "2026-02-30", "yesterday", "-2h"} {
		if got, err := ParseSince(bad); err == nil {
			t.Errorf("%q was read as %v", bad, got)
		}
	}
}
