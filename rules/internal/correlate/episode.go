package correlate

import (
	"reflect"
	"slices"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	// revisionInterval is the least time between two revisions that only raise a count.
	revisionInterval = record.Second
	// escalationFactor is how many times over a count must grow for people to be notified again.
	escalationFactor  = 10
	maxEpisodesPerKey = 16
)

// episode is the state of one alert, from when it fires until a while after it resolves.
type episode struct {
	tally
	id uint64
	// group is the value of the rule's incident expression. Firing alerts in one group share an incident.
	group     string
	threshold lang.Threshold // the one that it reached; zero under a deadline rule
	// start and last are the times of its first and last items. Under a deadline rule, last is when its age was last taken.
	start, last record.Time
	end         record.Time // zero while it fires
	lastArrival record.Time // when its latest item arrived
	// endsAt is set once a person has dealt with its incident. No later item joins it.
	endsAt record.Time
	// earliest are its first few items, which late items may join to fill an earlier window.
	earliest items
	// items are all of its items, kept for as long as it could be built again from them (revise.go).
	// finalItems counts those whose party cannot change.
	items            items
	finalItems       int
	tooLargeToRevise bool
	// onlySupported is set while all of its items are supporting ones. It has no alert until that changes.
	onlySupported bool

	changed     bool        // whether it is in Correlator.changed
	published   alert.Alert // the latest revision
	publishedAt record.Time
	// escalatedCount and escalatedRank are the count and the severity of which people were last notified.
	escalatedCount, escalatedRank int

	// The rest is not stored.
	key *key
	// withdrawn is set for the last revision of an alert whose deletions have turned out to be others'.
	withdrawn bool
}

func (e *episode) ended() bool { return e.end != 0 }

// startEpisode adds an empty episode to a key. Its ID comes from its first item, so that reading
// the journal again gives the same ID.
func (c *Correlator) startEpisode(k *key, first item) *episode {
	e := &episode{key: k, start: first.time, last: first.time, lastArrival: c.now, onlySupported: true}
	e.id = record.Hash(uint64(first.time)^first.identity, c.cluster, k.rule.Name, k.name)
	if len(k.episodes) >= maxEpisodesPerKey {
		if oldest := k.episodes[0]; !oldest.ended() {
			c.resolve(oldest, oldest.joinUntil())
		}
		k.episodes = slices.Delete(k.episodes, 0, 1)
	}
	k.episodes = append(k.episodes, e)
	return e
}

// count adds an item to an episode's totals.
func (c *Correlator) count(e *episode, it item) {
	window, threshold := record.Minute, 1
	if k := e.key; k.deadline == nil {
		window, threshold = k.quietTime(), k.rule.Thresholds[0].Count
	}
	c.out.Evict("objects", e.add(&it, window, threshold))
	e.onlySupported = e.onlySupported && it.supports
	c.markChanged(e)
}

func (c *Correlator) markChanged(e *episode) {
	if !e.changed && !e.onlySupported {
		e.changed = true
		c.changed = append(c.changed, e)
	}
}

func (c *Correlator) resolve(e *episode, at record.Time) {
	e.end = max(at, e.start)
	c.markChanged(e)
}

// mayPublish reports whether a changed episode may have a revision now. Firing, resolving and
// escalating by count never wait.
func (e *episode) mayPublish(now record.Time) bool {
	return e.published.Status != alert.Firing || e.ended() || e.hasGrownMuch() || now >= e.publishedAt+revisionInterval
}

func (e *episode) hasGrownMuch() bool {
	return e.count >= escalationFactor*max(e.escalatedCount, e.threshold.Count, 1)
}

// publish emits a revision, if anything that the alert shows has changed.
func (c *Correlator) publish(e *episode) {
	e.changed, e.publishedAt = false, c.now
	previous := e.published
	next := c.render(e, previous.Incident, c.out.Fail)
	incidentID := c.out.Place(&next, e.evidence(&next))
	if previous.Incident == "" {
		// An alert's incident never changes. Its texts may mention it, so the first are written twice.
		// An expression that fails has been reported once already.
		next = c.render(e, incidentID, func(string, error) {})
	}
	next.Revision, next.UpdatedAt, next.Escalation = previous.Revision, previous.UpdatedAt, previous.Escalation
	next.FiredAt = previous.FiredAt
	if reflect.DeepEqual(next, previous) {
		return
	}
	firesAgain := next.Status == alert.Firing && previous.Status == alert.Resolved
	if next.Severity.Rank() > e.escalatedRank || e.hasGrownMuch() || firesAgain {
		e.escalatedCount, e.escalatedRank = e.count, max(e.escalatedRank, next.Severity.Rank())
		if previous.Revision > 0 {
			next.Escalation++
		}
	}
	next.Revision++
	next.UpdatedAt = c.now.UTC()
	if next.Revision == 1 {
		next.FiredAt = next.UpdatedAt
	}
	e.published = next
	c.out.Emit(next)
}
