package outbox

import (
	"cmp"
	"context"
	"time"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
)

// accept folds revisions into their entries, and stores each of those once. It keeps incidents that
// no destination wants too, since one may yet escalate, match a new route or take over another.
func (o *Outbox) accept(ctx context.Context, batch []delivery.Revision) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := time.Now()
	changed := map[string]*entry{}
	for _, rev := range batch {
		key := o.keyOf(rev)
		e := o.entries[key]
		isBeside := rev.Incident != nil && o.settings.TellsOf == Alerts
		if isBeside && e == nil && rev.Incident.Severity == alert.Info {
			continue
		}
		if e == nil {
			e = &entry{key: key, progress: map[string]*progress{}}
		}
		var taken, news bool
		if rev.Incident != nil {
			taken, news = e.takeIncident(rev.Incident, rev.Past, now)
		} else {
			taken, news = e.takeAlert(rev.Alert, rev.Past, now)
		}
		if !taken {
			continue
		}
		o.entries[key], changed[key] = e, e
		e.version++
		e.changed = now
		if news {
			e.announce(now)
		}
		e.applyOwnMarks()
		// A destination that is added while the incident is quiet would be told old news.
		if !isBeside && (news || e.incident.State == incident.Ongoing) {
			o.route(e)
		}
	}
	for _, e := range changed {
		o.applySilences(e)
		o.watch(e)
		if err := o.save(ctx, e); err != nil {
			return err
		}
	}
	return o.evict(ctx)
}

func (o *Outbox) keyOf(rev delivery.Revision) string {
	switch {
	case rev.Incident != nil:
		return o.incidentKey(rev.Incident.Cluster, rev.Incident.ID)
	case o.settings.TellsOf == Alerts:
		return Key(rev.Alert.Cluster, rev.Alert.ID)
	}
	return Key(rev.Alert.Cluster, cmp.Or(rev.Alert.Incident, rev.Alert.ID))
}

// incidentKey gives the key of an incident's entry. Among alerts it needs a prefix, since an early incident has its first alert's ID.
func (o *Outbox) incidentKey(cluster, id string) string {
	if o.settings.TellsOf == Alerts {
		id = "incident/" + id
	}
	return Key(cluster, id)
}

// takeIncident keeps a revision unless the entry has a later one, and says whether it is news.
func (e *entry) takeIncident(inc *incident.Incident, past bool, now time.Time) (taken, news bool) {
	last := e.incident
	switch {
	case last == nil, e.summary && !e.mayHaveTold():
		// This is the first sight of the incident, so whatever its alerts suggested is void. One that
		// was forgotten, and that someone closes weeks later, must not be taken for a new one.
		clear(e.progress)
		e.news, e.excused = 0, 0
		news = inc.State == incident.Ongoing || inc.Revision == 1 || inc.EndsAt.IsZero() || now.Sub(inc.EndsAt) < delivery.MaxNewsAge
	case e.summary:
		// People know of it from its alerts, and it goes on in the same place.
		news = inc.Severity.Rank() > last.Severity.Rank()
	case inc.Revision <= last.Revision:
		return false, false
	default:
		begunAgain := isOver(last.State) && !isOver(inc.State)
		neverNews := e.news == 0 && inc.State == incident.Ongoing
		news = inc.Escalation > last.Escalation || begunAgain || neverNews
	}
	e.incident, e.summary = inc, false
	return true, news && !past
}

// announce makes the entry news to all of its destinations.
func (e *entry) announce(now time.Time) {
	waiting := false
	for _, p := range e.progress {
		waiting = waiting || e.owesNews(p) && p.attempt == nil
	}
	// News that is already waiting keeps its time, or an incident that escalates often would never go.
	if !waiting {
		e.newsAt = now
	}
	e.news++
	e.ownMarks.acknowledged, e.ownMarks.closed = nil, nil
}

// route adds the destinations that the sink picks for an entry.
func (o *Outbox) route(e *entry) {
	for _, name := range o.settings.Route(e.incident) {
		if e.progress[name] == nil {
			e.progress[name] = &progress{}
		}
	}
}

// watch makes an entry's destinations look at it again.
func (o *Outbox) watch(e *entry) {
	for name := range e.progress {
		o.destinations[name].watched[e.key] = e
	}
}
