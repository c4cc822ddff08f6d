package ingest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/unwrap"
	"github.com/kubewitness/kubewitness/daemon/internal/coverage"
	"github.com/kubewitness/kubewitness/daemon/internal/health"
	"github.com/kubewitness/kubewitness/daemon/internal/ruleset"
	"github.com/kubewitness/kubewitness/daemon/internal/vault"
	"github.com/kubewitness/kubewitness/rules"
)

// maxHeld is how many wanted events are held in memory. A batch with more is journalled in parts.
const maxHeld = 2000

// reading is one call of Ingest.
type reading struct {
	*Ingester
	ctx    context.Context
	batch  Batch
	rules  *ruleset.Rules
	bodies vault.Batch

	parts     []*part // in the order in which their clusters were met
	own       *part   // for batch.Cluster
	byManaged map[audit.ManagedCluster]*part
	held      int // events in all parts
	// These say who wants the event in hand. The decoder calls wants, which sets them, just before each call of add.
	forRules, forVault bool
	// failure is an error of the body or of the journal. It ends the reading.
	failure error
}

// part is one cluster's share of a batch.
type part struct {
	cluster *cluster
	matcher *rules.Matcher // has the wanted events that are not in the journal yet; nil if there are none
	events  int            // wanted or not
	latest  time.Time
	covers  coverage.Spans
}

func (r *reading) run() (audit.Stats, error) {
	var err error
	if r.own, err = r.partFor(r.batch.Cluster); err != nil {
		return audit.Stats{}, err
	}
	r.own.covers = r.batch.Covers
	var stats audit.Stats
	if r.batch.Body != nil {
		stats, err = r.decode(r)
	} else {
		stats = r.decodeMessages()
	}
	if err := r.finish(err); err != nil {
		return stats, err
	}
	r.countFlaws(r.own.cluster, stats)
	for _, p := range r.parts {
		r.countReceived(p.cluster, p.events, r.arrival(p))
		if r.Coverage != nil && len(p.covers) > 0 {
			r.Coverage.Note(coverage.Batch{Cluster: p.cluster.name, Spans: p.covers, Source: r.batch.Source.Name, Delay: r.batch.Source.Delay})
		}
	}
	return stats, nil
}

// decode reads one body or message into the parts.
func (r *reading) decode(body io.Reader) (audit.Stats, error) {
	summary, err := unwrap.Read(body, decode.Options{Want: r.wants, Emit: r.add, Seen: r.see, DefaultTime: r.now(), BeforeLarge: r.batch.BeforeLarge})
	stats := summary.Stats
	// The summary also covers the events that no rule wants, which show that their cluster is alive.
	for managed, activity := range summary.ManagedClusters {
		if p := r.partOf(managed); p != nil {
			p.events += activity.Events
			if activity.Latest.After(p.latest) {
				p.latest = activity.Latest
			}
		} else {
			stats.Events -= activity.Events
			stats.Skipped += activity.Events
			stats.FirstSkip = cmp.Or(stats.FirstSkip, "no room for the cluster "+managed.Name()+": "+ErrTooManyClusters.Error())
		}
	}
	return stats, err
}

// decodeMessages keeps whatever it can read of each message, since none will be sent again.
func (r *reading) decodeMessages() (all audit.Stats) {
	for _, message := range r.batch.Messages {
		if r.failure != nil {
			break
		}
		stats, err := r.decode(bytes.NewReader(message))
		if err != nil {
			stats.Skipped, stats.FirstSkip = max(stats.Skipped, 1), err.Error()
		}
		audit.AddStats(&all, stats)
	}
	return all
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

// partOf finds the part for the events in an envelope. It is nil if they cannot be taken.
func (r *reading) partOf(managed audit.ManagedCluster) *part {
	if r.batch.ClusterOf == nil || managed == (audit.ManagedCluster{}) {
		return r.own
	}
	p, known := r.byManaged[managed]
	if known {
		return p
	}
	name, err := r.batch.ClusterOf(managed)
	if err == nil {
		p, err = r.partFor(cmp.Or(name, r.batch.Cluster))
	}
	// Another try would find no room either, so one cluster too many must not hold up the rest.
	if err != nil && !errors.Is(err, ErrTooManyClusters) && r.failure == nil {
		r.failure = err
	}
	if r.byManaged == nil {
		r.byManaged = map[audit.ManagedCluster]*part{}
	}
	r.byManaged[managed] = p
	return p
}

func (r *reading) wants(h *audit.Head) bool {
	r.forRules, r.forVault = r.rules.Wants(h), r.Vault != nil && vault.Wants(h)
	return r.forRules || r.forVault
}

// see notes the time of every event, wanted or not.
func (r *reading) see(at time.Time, managed *audit.ManagedCluster) {
	if p := r.partOf(*managed); p != nil {
		p.covers.AddEvent(at)
	}
}

func (r *reading) add(e *audit.Event) {
	p := r.partOf(e.ManagedCluster)
	if p == nil || r.failure != nil {
		return
	}
	if r.forVault {
		r.bodies.AddEvent(p.cluster.name, e)
	}
	if !r.forRules {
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
	// The two writes go side by side. The engine hears from the journal at once, so the vault delays only
	// the acknowledgement, and its failure is not the batch's.
	r.bodies.Send()
	if err := r.journalParts(); err != nil {
		return err
	}
	if r.bodies.Wait(r.ctx) != nil {
		return r.ctx.Err() // A caller that gave up has no promise of the bodies.
	}
	return nil
}

func (r *reading) journalParts() error {
	r.held = 0
	for _, p := range r.parts {
		if p.matcher == nil {
			continue
		}
		if err := r.journal(p); err != nil {
			return err
		}
		p.matcher = nil
	}
	return nil
}

// arrival describes how a cluster's part of a batch arrived. Its latest time is known only once the whole
// batch has been read. Until then, the engine goes by the events that are kept.
func (r *reading) arrival(p *part) rules.Arrival {
	return rules.Arrival{Arrived: r.now(), Latest: p.latest, Source: r.batch.Source.Name, Delay: r.batch.Source.Delay}
}

func (r *reading) journal(p *part) error {
	c, matcher, arrival := p.cluster, p.matcher, r.arrival(p)
	entries, err := arrival.Entries(matcher, r.Journal.MaxEntry())
	if err != nil {
		return badBatch{ErrTooLarge, err}
	}
	for _, entry := range entries {
		if err := r.Rules.Append(r.ctx, r.Journal, c.name, entry); err != nil {
			return err
		}
		c.noteJournalled(arrival)
	}
	health.Count(r.Health.RuleFailures, c.name, matcher.Failures())
	r.reportShortfalls(c, r.rules, matcher.Shortfalls())
	return nil
}
