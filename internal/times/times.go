// Package times has min and max for time.Time, which the built-in functions cannot take.
package times

import "time"

// Earlier gives the earlier of two times.
func Earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// Later gives the later of two times.
func Later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
