package outbox

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
	"github.com/kubewitness/kubewitness/sinks/internal/state"
)

// open reads a sink's entries, and fits them to its present destinations and the present silences.
// The outbox can be written to until ctx ends.
func open(ctx context.Context, env delivery.Env, settings Settings) (*Outbox, error) {
	table, records, err := state.Open(ctx, env.JS, settings.Bucket, env.Replicas)
	if err != nil {
		return nil, err
	}
	o := &Outbox{
		env: env, settings: settings, table: table, maxBytes: maxBytes,
		entries: map[string]*entry{}, destinations: map[string]*destination{},
	}
	now := time.Now()
	for _, name := range settings.Destinations {
		to := &destination{name: name, watched: map[string]*entry{}, served: map[string]time.Time{}, patientSince: now}
		if len(records) > 0 {
			to.notBefore = now.Add(settings.Pace) // The replica before this one may have just called it.
		}
		o.destinations[name] = to
	}
	if err := o.load(ctx, records); err != nil {
		return nil, err
	}
	for _, e := range o.entries {
		if err := o.reroute(ctx, e); err != nil {
			return nil, err
		}
	}
	if err := o.recheckSilences(ctx); err != nil {
		return nil, err
	}
	return o, o.sweep(ctx, now)
}

// load decodes the records, and rewrites those of format 1. It changes nothing if any is too new.
func (o *Outbox) load(ctx context.Context, records map[string]state.Record) error {
	old := map[string]state.Record{}
	for key, record := range records {
		switch {
		case record.Format > format:
			return fmt.Errorf("record %s of bucket %s has format %d, written by a newer kubewitness", key, o.settings.Bucket, record.Format)
		case record.Format == 1 && o.settings.Upgrade != nil:
			old[key] = record
		default:
			var stored StoredEntry
			if json.Unmarshal(record.Data, &stored) != nil {
				stored = StoredEntry{} // Half of an entry could tell of an incident twice, or wrongly.
			}
			o.restore(key, &stored)
		}
	}
	if len(old) > 0 {
		if err := o.upgrade(ctx, old); err != nil {
			return err
		}
	}
	// The records that became no entry go last, so that an upgrade that is cut short can be repeated.
	for key := range records {
		if o.entries[key] == nil {
			if err := o.table.Delete(ctx, key); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *Outbox) upgrade(ctx context.Context, old map[string]state.Record) error {
	for key, stored := range o.settings.Upgrade(old) {
		o.restore(key, stored)
		if e := o.entries[key]; e != nil {
			if err := o.save(ctx, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// restore reports a record that cannot be read. Its incident starts afresh with its next revision.
func (o *Outbox) restore(key string, stored *StoredEntry) {
	e, ok := stored.entry(key)
	if !ok {
		o.env.Metrics.Count(o.settings.Name, delivery.Dropped, 1)
		o.env.Log.Error("left out a stored record that cannot be read", "bucket", o.settings.Bucket, "key", key)
		return
	}
	o.entries[key] = e
}

// reroute fits an entry to the config. What was owed to a destination that has left the config is
// routed afresh, since that is how a wrong channel gets mended. So is an ongoing incident.
func (o *Outbox) reroute(ctx context.Context, e *entry) error {
	afresh, removed := e.incident.State == incident.Ongoing, false
	for name, p := range e.progress {
		if o.destinations[name] == nil {
			afresh, removed = afresh || e.owesNews(p), true
			delete(e.progress, name)
		}
	}
	kept := len(e.progress)
	if afresh {
		o.route(e)
	}
	o.watch(e)
	if !removed && len(e.progress) == kept {
		return nil
	}
	return o.save(ctx, e)
}

// save stores an entry, at the cost of its lightest alerts if it is too large.
func (o *Outbox) save(ctx context.Context, e *entry) error {
	for keep := maxAlerts; ; keep = len(e.alerts) * 3 / 4 {
		e.trimAlerts(keep)
		data, err := json.Marshal(e.stored())
		switch {
		case err == nil && len(data) > softEntryBytes && len(e.alerts) > 1:
			continue
		case err != nil || len(data) > hardEntryBytes:
			// To fail here would stop the sink for every incident, again at each start.
			o.env.Metrics.Count(o.settings.Name, delivery.Dropped, 1)
			o.env.Log.Error("an incident cannot be stored, and is delivered from memory", "incident", e.incident.ID, "bytes", len(data), "error", err)
			return nil
		}
		return o.table.Put(ctx, e.key, state.Record{Format: format, Data: data})
	}
}
