package incidents

import (
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Checked takes in what the live cluster said of an object. That settles a fate which the log cannot.
func (k *Keeper) Checked(c record.Check) {
	for l := range k.byObject.of(c.Object) {
		changed := false
		switch after := l.aftermath(); {
		case l.awaitsPod, c.Asked <= l.time:
		case c.CreatedAt > l.time-record.Second:
			// An object that is older than the deletion is the same one, which has not gone yet.
			changed = after.backAt == 0 && l.noteCreate(create{Time: max(c.CreatedAt, l.time+1), Described: true, Volume: c.Volume})
		case c.CreatedAt == 0 && l.returns == byHand && k.fateOf(l, nil) == incident.Unknown && after.backAt == 0:
			after.backAs = incident.Gone
			l.knownAftermath, l.stale, changed = new(after), true, true
		}
		if changed && l.in != nil {
			k.markChanged(l.in, false)
		}
	}
}
