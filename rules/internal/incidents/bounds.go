package incidents

import (
	"slices"

	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// One account may have thousands of alerts in an hour, and as many losses. If each alert made every loss
// look through every alert, the engine would stand still for minutes. So an incident knows the bounds of
// its alerts' times, and an alert's revision moves only the losses whose times it bears on.

// span is a stretch of time, with both of its ends.
type span struct{ from, until record.Time }

func (s span) has(t record.Time) bool { return s.from <= t && t <= s.until }

// spans are a few stretches of time.
type spans []span

func (list spans) have(t record.Time) bool {
	for _, s := range list {
		if s.has(t) {
			return true
		}
	}
	return false
}

// touch reports whether any of the spans has a time in common with another.
func (list spans) touch(other span) bool {
	return slices.ContainsFunc(list, func(s span) bool { return s.from <= other.until && other.from <= s.until })
}

// add puts a loss in the incident.
func (t *tracked) add(l *loss) {
	at := l.originTime()
	if len(t.losses) == 0 {
		t.origins = span{at, at}
	}
	l.in, t.losses, t.origins = t, append(t.losses, l), span{min(t.origins.from, at), max(t.origins.until, at)}
}

// alertBounds sums up an incident's members. It follows from them, and is not stored.
type alertBounds struct {
	known bool
	// shares reaches from the earliest request that an alert is about to the latest.
	shares span
	// live is set if an alert still stands, and takesLosses if such an alert draws its party's deletions in.
	live, takesLosses bool
}

// forgetBounds must be called when a member joins, leaves or changes.
func (t *tracked) forgetBounds() { t.bounds.known = false }

func (t *tracked) alertBounds() *alertBounds {
	b := &t.bounds
	if !b.known {
		*b = alertBounds{known: true}
		for _, m := range t.members {
			if b.shares.from == 0 || m.Share.First < b.shares.from {
				b.shares.from = m.Share.First
			}
			b.shares.until, b.live = max(b.shares.until, m.Share.Last), b.live || !m.Withdrawn
			b.takesLosses = b.takesLosses || !m.Withdrawn && m.takesLosses()
		}
	}
	return b
}

// isLive reports whether an incident has an alert that still stands.
func (t *tracked) isLive() bool { return t.alertBounds().live }

// period gives the times between which a party's new requests join an incident.
func (t *tracked) period() span {
	shares := t.alertBounds().shares
	return span{shares.from - reach, min(max(shares.until, t.lastLoss)+reach, shares.from+openFor)}
}

// catchment is the period in which an incident takes in losses that no alert is about. It is zero if it takes none.
func (t *tracked) catchment() span {
	if t == nil || !t.alertBounds().takesLosses {
		return span{}
	}
	return t.period()
}

// difference covers the times that are in only one of two catchments.
func difference(a, b span) spans {
	if a == (span{}) || b == (span{}) {
		return spans{a, b}
	}
	return spans{{min(a.from, b.from), max(a.from, b.from)}, {min(a.until, b.until), max(a.until, b.until)}}
}
