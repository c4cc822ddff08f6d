package outbox

import (
	"cmp"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/rules/alert"
)

// This file decides what a destination is sent next.
//
// Deliveries that are ready stand in three lanes, which take turns. Within a lane the most urgent
// goes first, and among equals the cluster that was served longest ago. For example, cluster A has
// 300 critical incidents waiting, cluster B has one warning, and Slack refuses one of C's messages.
// The order is then A, C's retry, B, A, A and so on, with C again whenever its wait is over.

type lane int

const (
	ordinary lane = iota
	// crowded holds the deliveries of clusters that have more than crowd pieces of news waiting.
	crowded
	// retrying holds the deliveries whose last attempt failed.
	retrying
	lanes
)

const (
	crowd = 10
	// Once in this time, news that has waited this long goes before critical news.
	patience = time.Minute
)

// urgency orders the deliveries of a lane, lowest first.
type urgency int

const (
	markedUrgency urgency = iota // Someone is waiting to see the effect of a button.
	overdueNews
	criticalNews
	otherNews
	stateUrgency
	followUpUrgency
	updateUrgency
)

// destination is one channel, peer or URL. The outbox's lock guards it.
type destination struct {
	name string
	// watched holds every entry that may owe this destination something.
	watched map[string]*entry

	notBefore time.Time
	lastLane  lane
	served    map[string]time.Time // By cluster.
	// patientSince is when a call last failed or overdue news last went. Time in which the destination
	// was down does not make news overdue, so critical incidents go first after an outage too.
	patientSince time.Time
}

// candidate is a delivery that is owed.
type candidate struct {
	entry    *entry
	progress *progress
	reason   Reason
	urgency  urgency
}

// owed lists what a destination is owed, ready or not, and stops watching entries that owe nothing.
func (o *Outbox) owed(to *destination) []candidate {
	var list []candidate
	for key, e := range to.watched {
		p := e.progress[to.name]
		if p == nil {
			delete(to.watched, key)
			continue
		}
		status := o.status(e, p)
		// A merged incident ends when its successor does, so it is watched until then.
		following := status.Merged && !status.Over
		if status.Merged {
			o.handOver(e, to)
		}
		if reason := p.reason(status); reason != upToDate {
			list = append(list, candidate{entry: e, progress: p, reason: reason})
		} else if !following {
			p.failures = 0
			delete(to.watched, key)
		}
	}
	return list
}

// handOver gives a merged incident's destination to its successor, which the routes may not.
func (o *Outbox) handOver(merged *entry, to *destination) {
	next := o.successor(merged)
	if next != nil && next.progress[to.name] == nil {
		next.progress[to.name] = &progress{}
		to.watched[next.key] = next
	}
}

// ready lists what is owed and need wait no longer.
func (o *Outbox) ready(to *destination, now time.Time) []candidate {
	owed := o.owed(to)
	// An entry that an unsure call included must wait until it is known whether that call arrived.
	held := map[string]bool{}
	for _, c := range owed {
		if c.progress.attempt != nil {
			for key := range c.progress.attempt.included {
				held[key] = true
			}
		}
	}
	ready := slices.DeleteFunc(owed, func(c candidate) bool { return held[c.entry.key] || o.mustWait(c, now) })
	for i, c := range ready {
		ready[i].urgency = to.urgencyOf(c, now)
	}
	return ready
}

func (o *Outbox) mustWait(c candidate, now time.Time) bool {
	p := c.progress
	switch {
	case now.Before(p.notBefore):
		return true
	case p.attempt != nil:
		return now.Before(p.attempt.Until)
	case c.reason == News:
		wait := o.settings.Gather
		if c.entry.summary && o.settings.TellsOf == IncidentsWithAlerts {
			wait = awaitIncident
		}
		return now.Sub(c.entry.newsAt) < wait
	case now.Before(o.sharedTurn):
		return true
	case c.reason == Updated:
		return now.Sub(p.lastTried) < o.settings.UpdatePace && (!p.followUp || now.Before(p.followUpAt))
	}
	return c.reason == FollowUp && now.Before(p.followUpAt)
}

func (to *destination) urgencyOf(c candidate, now time.Time) urgency {
	switch {
	case c.reason == Marked:
		return markedUrgency
	case c.reason == StateChanged:
		return stateUrgency
	case c.reason == FollowUp:
		return followUpUrgency
	case c.reason == Updated:
		return updateUrgency
	case c.entry.incident.Severity == alert.Critical:
		return criticalNews
	case now.Sub(c.entry.newsAt) > patience && now.Sub(to.patientSince) > patience:
		return overdueNews
	}
	return otherNews
}

func (to *destination) compare(a, b candidate) int {
	if a.urgency != b.urgency {
		return cmp.Compare(a.urgency, b.urgency)
	}
	return cmp.Or(to.served[a.entry.incident.Cluster].Compare(to.served[b.entry.incident.Cluster]),
		a.progress.lastTried.Compare(b.progress.lastTried), a.entry.newsAt.Compare(b.entry.newsAt))
}

// next gives the delivery whose turn it is, or nil.
func (o *Outbox) next(to *destination, now time.Time) *Delivery {
	o.mu.Lock()
	defer o.mu.Unlock()
	if now.Before(to.notBefore) {
		return nil
	}
	ready := o.ready(to, now)
	news := map[string]int{}
	for _, c := range ready {
		if c.reason == News {
			news[c.entry.incident.Cluster]++
		}
	}
	var first [lanes]*candidate
	for i, c := range ready {
		in, compare := ordinary, to.compare
		if c.progress.failures > 0 {
			// Retries take turns whatever their urgency, or some that always fail would starve the rest.
			in, compare = retrying, func(a, b candidate) int { return a.progress.notBefore.Compare(b.progress.notBefore) }
		} else if news[c.entry.incident.Cluster] > crowd {
			in = crowded
		}
		if first[in] == nil || compare(c, *first[in]) < 0 {
			first[in] = &ready[i]
		}
	}
	for range lanes {
		to.lastLane = (to.lastLane + 1) % lanes
		c := first[to.lastLane]
		if c == nil {
			continue
		}
		to.served[c.entry.incident.Cluster] = now
		if c.urgency == overdueNews {
			to.patientSince = now
		}
		if c.reason != News {
			o.sharedTurn = now.Add(o.settings.SharedPace)
		}
		return o.newDelivery(to, *c)
	}
	return nil
}

// pending counts the deliveries that are owed, but for follow-ups whose time has not come.
func (o *Outbox) pending(now time.Time) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	total := 0
	for _, to := range o.destinations {
		failing := false
		for _, c := range o.owed(to) {
			if c.reason != FollowUp || !now.Before(c.progress.followUpAt) {
				total++
			}
			failing = failing || c.progress.failures > 0
		}
		o.env.Metrics.SetFailing(o.settings.Name, to.name, failing)
	}
	return total
}
