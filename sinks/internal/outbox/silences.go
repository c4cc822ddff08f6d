package outbox

import (
	"context"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
)

// A silence holds back news, and nothing else: a destination that knows of an incident goes on
// hearing of its changes and its end. News that is held back is told when the silence ends, unless
// the incident has stopped by then.

// followSilences applies each change in the silences to the entries that it could affect.
func (o *Outbox) followSilences(ctx context.Context) error {
	for ctx.Err() == nil {
		delivery.Sleep(ctx, poll)
		if err := o.recheckSilences(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (o *Outbox) recheckSilences(ctx context.Context) error {
	generation := o.env.Silences.Generation()
	o.mu.Lock()
	defer o.mu.Unlock()
	if generation == o.silencesSeen {
		return nil
	}
	o.silencesSeen = generation
	for _, e := range o.entries {
		// A new silence must not cause an edit to the message of every finished incident that it matches.
		if e.silenced == nil && o.worth(e) < ongoing {
			continue
		}
		if err := o.recheck(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

// RecheckSilences applies the silences to one entry now, even if it is finished.
func (o *Outbox) RecheckSilences(ctx context.Context, key string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	e := o.entries[key]
	if e == nil {
		return ErrUnknown
	}
	return o.recheck(ctx, e)
}

func (o *Outbox) recheck(ctx context.Context, e *entry) error {
	before := silenceID(e.silenced)
	o.applySilences(e)
	if silenceID(e.silenced) == before {
		return nil
	}
	o.watch(e)
	return o.save(ctx, e)
}

func (o *Outbox) applySilences(e *entry) {
	e.silenced = o.silenceOf(e)
	inc := e.incident
	// The revision's own mark tells of a silence that ended before the revision was read.
	wasSilenced := inc.Silenced != nil && inc.Silenced.Until.After(inc.EndsAt) && !e.mayHaveTold()
	if inc.State != incident.Ongoing && (e.silenced != nil || wasSilenced) {
		e.excused = e.news
	}
}

func (o *Outbox) silenceOf(e *entry) *alert.Silenced {
	if !e.summary {
		inc := *e.incident
		inc.Silenced = nil
		o.env.Silences.MarkIncident(&inc)
		return inc.Silenced
	}
	// A summary is silenced if all of its firing alerts are, or all of its alerts if none fires.
	var silenced *alert.Silenced
	for _, known := range e.alerts {
		if known.Status != e.alerts[0].Status {
			break
		}
		a := *known
		o.env.Silences.Mark(&a)
		if a.Silenced == nil {
			return nil
		}
		silenced = a.Silenced
	}
	return silenced
}

func silenceID(s *alert.Silenced) string {
	if s == nil {
		return ""
	}
	return s.ID
}
