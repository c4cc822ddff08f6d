package ingest

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/daemon/internal/health"
	"github.com/kubewitness/kubewitness/daemon/internal/ruleset"
	"github.com/kubewitness/kubewitness/rules"
)

// maxHeld is how many wanted events are held in memory. A batch with more is journalled in parts.
const maxHeld = 2000

// reading is one call of Ingest.
type reading struct {
	*Ingester
	ctx   context.Context
	batch Batch
	rules *ruleset.Rules

	parts []*part // in the order in which their clusters were met
	held  int     // events in all parts
	// failure is an error of the body or of the journal. It ends the reading.
	failure error
}

// part is one cluster's wanted events that are not in the journal yet.
type part struct {
	cluster *cluster
	matcher *rules.Matcher // nil while there are none
}

func (r *reading) run() (audit.Stats, error) {
	own, err := r.partFor(r.batch.Cluster)
	if err != nil {
		return audit.Stats{}, err
	}
	stats, err := audit.Read(r, r.rules.Wants, func(e *audit.Event) { r.add(own, e) })
	if err := r.finish(err); err != nil {
		return stats, err
	}
	r.countSkipped(own.cluster, stats)
	r.countReceived(own.cluster, stats.Events, stats.Latest)
	return stats, nil
}

// Read gives the decoder the body. It stops the decoder after a failure, and remembers the body's
// own error, which the decoder would report as bad input.
func (r *reading) Read(p []byte) (int, error) {
	if r.failure != nil {
		return 0, r.failure
	}
	n, err := r.batch.Body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.failure = err
	}
	return n, err
}

func (r *reading) partFor(name string) (*part, error) {
	for _, p := range r.parts {
		if p.cluster.name == name {
			return p, nil
		}
	}
	c, err := r.admit(name)
	if err != nil {
		return nil, err
	}
	p := &part{cluster: c}
	r.parts = append(r.parts, p)
	return p, nil
}

func (r *reading) add(p *part, e *audit.Event) {
	if r.failure != nil {
		return
	}
	if p.matcher == nil {
		p.matcher = r.rules.NewMatcher()
	}
	p.matcher.Add(e)
	r.held++
	if r.held == maxHeld {
		r.failure = r.journalParts()
	}
}

// finish journals what is still held, unless the reading failed. It takes the decoder's error.
func (r *reading) finish(decodeErr error) error {
	switch {
	case r.failure != nil:
		return r.failure
	case errors.Is(decodeErr, audit.ErrTooLarge):
		return badBatch{ErrTooLarge, decodeErr}
	case decodeErr != nil:
		return badBatch{ErrUnreadable, decodeErr}
	}
	return r.journalParts()
}

func (r *reading) journalParts() error {
	r.held = 0
	for _, p := range r.parts {
		if p.matcher == nil {
			continue
		}
		if err := r.journal(p.cluster, p.matcher); err != nil {
			return err
		}
		p.matcher = nil
	}
	return nil
}

func (r *reading) journal(c *cluster, matcher *rules.Matcher) error {
	now := time.Now()
	entries, err := matcher.Entries(now, r.Journal.MaxEntry())
	if err != nil {
		return badBatch{ErrTooLarge, err}
	}
	for _, entry := range entries {
		if err := r.Rules.Append(r.ctx, r.Journal, c.name, entry); err != nil {
			return err
		}
		c.noteJournalled(now)
	}
	health.Count(r.Health.RuleFailures, c.name, matcher.Failures())
	return nil
}
