package clock

import (
	"slices"

	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	maxSources = 8
	// A source is forgotten when only others have brought the cluster's events for this long. One that
	// was retired, or that stays broken beside one that works, then holds nothing back.
	forgetSourceAfter = 30 * record.Minute
)

// source is a named source that has brought the cluster's events. The webhook has no name and no delay.
type source struct {
	name        string
	delay       record.Time
	lastArrival record.Time
}

// noteSource keeps the list of sources in order of their last arrival.
func (c *Clock) noteSource(e *record.Entry) {
	c.sources = slices.DeleteFunc(c.sources, func(s source) bool {
		return s.name == e.Source || c.now-s.lastArrival > forgetSourceAfter+s.delay
	})
	if e.Source != "" {
		c.sources = append(c.sources, source{name: e.Source, delay: e.SourceDelay, lastArrival: c.now})
		c.sources = c.sources[max(len(c.sources)-maxSources, 0):]
	}
}

// usualDelay is that of the cluster's slowest source.
func (c *Clock) usualDelay() record.Time {
	var delay record.Time
	for _, s := range c.sources {
		delay = max(delay, s.delay)
	}
	return delay
}

// AnySource reports whether something is true of any source that brings the cluster's events.
func (c *Clock) AnySource(is func(name string) bool) bool {
	return slices.ContainsFunc(c.sources, func(s source) bool { return is(s.name) })
}
