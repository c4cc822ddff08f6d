// Package coverage knows which times each cluster's log covers, and so where it has gaps.
//
// Ingest tells it the stretches of time that each batch covered (spans.go). Each replica gathers those
// in memory, and adds them every few seconds to the cluster's record (record.go), which all replicas
// share (stored.go). Adding is a union, so neither the order of batches nor a repeat changes anything,
// and the events of a log file close a gap just as a late batch does.
//
// The engine knows nothing of this. A gap that has become final is told as an incident (tell.go).
package coverage

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/daemon/internal/damage"
	"github.com/kubewitness/kubewitness/internal/times"
	"github.com/kubewitness/kubewitness/rules/incident"
)

const (
	// News is stored every storeEvery. If it covers more than a pause, it is stored within checkEvery,
	// since to lose it in a crash would look like a gap.
	storeEvery, checkEvery = 10 * time.Second, time.Second
	// presentEvery is how often the daemon notes that it is there. Twice that without a note is an absence.
	presentEvery = 30 * time.Second
	maxAbsences  = 20
)

// Options are a Tracker's parts.
type Options struct {
	JS       jetstream.JetStream
	Replicas int
	// Alone is true if there can be no other replica.
	Alone bool
	// Keep is how long a gap is remembered: as long as any answer can cover its time.
	Keep time.Duration
	// Now gives the time that the replicas agree on.
	Now func() time.Time
	// Accepting says why this replica cannot take batches, if it cannot.
	Accepting func() error

	// Tells reports whether this replica is the one to tell of a cluster's gaps.
	Tells func(cluster string) bool
	// Stored gives an incident's latest revision, or nil if there is none. Publish adds a revision.
	Stored  func(ctx context.Context, cluster, id string) (*incident.Incident, error)
	Publish func(context.Context, incident.Incident) error
	// Counted is told how many final gaps each cluster has, if this replica tells of them, and otherwise zero.
	Counted func(cluster string, gaps int)

	Damage *damage.Reporter
	Log    *slog.Logger
}

// Tracker is safe for concurrent use.
type Tracker struct {
	Options
	kv      jetstream.KeyValue
	damaged sync.Map // the revisions that have been reported

	// storing lets one goroutine at a time move news to the bucket, so that a reader finds it in one or the other.
	storing chan struct{}

	mu   sync.Mutex
	news map[string]*news
}

// Open opens the bucket, and notes how long the daemon has been away.
func Open(ctx context.Context, o Options) (*Tracker, error) {
	t := &Tracker{Options: o, news: map[string]*news{}, storing: make(chan struct{}, 1)}
	var err error
	// A NATS cluster that is electing a leader gives no answer at first.
	for try := 0; try < 5 && t.kv == nil && ctx.Err() == nil; try++ {
		opening, cancel := context.WithTimeout(ctx, callTimeout)
		t.kv, err = o.JS.CreateOrUpdateKeyValue(opening, jetstream.KeyValueConfig{Bucket: bucket, Replicas: o.Replicas})
		cancel()
	}
	if t.kv == nil {
		return nil, fmt.Errorf("opening bucket %s: %w", bucket, errors.Join(err, ctx.Err()))
	}
	// A full disk must not stop the start. Run tries again.
	_ = t.notePresence(ctx, starting)
	return t, nil
}

// Batch is what one accepted batch showed of one cluster.
type Batch struct {
	Cluster string
	Spans   Spans
	// Source is the name of the source, and Delay how long it usually takes. The webhook has neither.
	Source string
	Delay  time.Duration
}

// Note takes in a batch. It does no I/O.
func (t *Tracker) Note(b Batch) {
	now := t.Now().UTC().Round(0)
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.newsOf(b.Cluster, now)
	for _, s := range b.Spans {
		// A time in the future would cover all that is yet to happen.
		n.spans.Add(Span{times.Earlier(s.From, now).UTC(), times.Earlier(s.To, now).UTC()})
	}
	n.source, n.delay = b.Source, b.Delay
}

// NoteShortfall says that an event was logged in less detail than a rule needs.
func (t *Tracker) NoteShortfall(cluster, rule string, blind bool) {
	now := t.Now().UTC().Round(0)
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.newsOf(cluster, now)
	if n.shortfalls == nil {
		n.shortfalls = map[string]shortfall{}
	}
	n.shortfalls[rule] = shortfall{Blind: blind || n.shortfalls[rule].Blind, Seen: now}
}

// newsOf is for a caller that holds the lock.
func (t *Tracker) newsOf(cluster string, now time.Time) *news {
	if t.news[cluster] == nil {
		t.news[cluster] = &news{first: now}
	}
	t.news[cluster].arrived = now
	return t.news[cluster]
}

// Run stores the news and tells of gaps, until ctx ends. It then stores what is left.
func (t *Tracker) Run(ctx context.Context) {
	checks := time.NewTicker(checkEvery)
	defer checks.Stop()
	var failing bool
	for lastRound := time.Now(); ctx.Err() == nil; {
		var err error
		select {
		case <-ctx.Done():
		case now := <-checks.C:
			if now.Sub(lastRound) < storeEvery {
				_ = t.storeNews(ctx, false) // The next round reports a failure that lasts.
				continue
			}
			lastRound, err = now, t.Round(ctx)
		}
		if err != nil && !failing && ctx.Err() == nil {
			t.Log.Warn("cannot record which times the logs cover, and will keep trying", "error", err)
		}
		failing = err != nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if t.storeNews(ctx, true) == nil {
		_ = t.notePresence(ctx, stopping) // Without this, the stop counts as a crash.
	}
}

// Round stores all news, makes gaps final, and tells of them.
func (t *Tracker) Round(ctx context.Context) error {
	if err := t.notePresence(ctx, running); err != nil {
		return err
	}
	if err := t.storeNews(ctx, true); err != nil {
		return err
	}
	present, _, err := load[presence](ctx, t, presenceKey)
	for n := uint32(0); n < shards && err == nil; n++ {
		err = t.review(ctx, shardKey(n), present.Absences)
	}
	return err
}

type phase int

const (
	starting phase = iota
	running
	stopping
)

func (t *Tracker) notePresence(ctx context.Context, p phase) error {
	if p == running && t.Accepting() != nil {
		return nil //nolint:nilerr // To refuse batches is to be away.
	}
	now := t.Now().UTC().Round(0)
	_, err := update(ctx, t, presenceKey, func(stored *presence) {
		unseen := now.Sub(stored.Last)
		if p == running && !stored.Stopped && unseen.Abs() < presentEvery {
			return
		}
		if !stored.Last.IsZero() && (p == starting && unseen > maxPause || unseen > 2*presentEvery) {
			stored.Absences = append(stored.Absences, absence{Span{stored.Last, now}, stored.Stopped && t.Alone})
			stored.Absences = stored.Absences[max(len(stored.Absences)-maxAbsences, 0):]
		}
		stored.Last, stored.Stopped = now, p == stopping
	})
	return err
}

// storeNews stores all news, or only that of the shards in which some covers more than a pause.
func (t *Tracker) storeNews(ctx context.Context, all bool) error {
	select {
	case t.storing <- struct{}{}:
		defer func() { <-t.storing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	due := t.takeNews(all)
	if len(due) == 0 {
		return nil
	}
	defer t.putBack(due)
	present, _, err := load[presence](ctx, t, presenceKey)
	if err != nil {
		return err
	}
	for key, clusters := range due {
		if _, err := update(ctx, t, key, func(s *shard) { s.add(clusters, present.Absences) }); err != nil {
			return err
		}
		delete(due, key)
	}
	return nil
}

func (s *shard) add(clusters map[string]*news, absences []absence) {
	for cluster, n := range clusters {
		s.recordOf(cluster).add(n, absences)
	}
}

func (s *shard) recordOf(cluster string) *record {
	if *s == nil {
		*s = shard{}
	}
	if (*s)[cluster] == nil {
		(*s)[cluster] = &record{}
	}
	return (*s)[cluster]
}

// takeNews gives news by its shard's key, and by cluster.
func (t *Tracker) takeNews(all bool) map[string]map[string]*news {
	t.mu.Lock()
	defer t.mu.Unlock()
	due := map[string]map[string]*news{}
	for cluster, n := range t.news {
		if all || len(n.spans) > 0 && n.spans[len(n.spans)-1].To.Sub(n.spans[0].From) > maxPause {
			due[shardKeyOf(cluster)] = map[string]*news{}
		}
	}
	if len(due) > 0 {
		maps.DeleteFunc(t.news, func(cluster string, n *news) bool {
			clusters, isDue := due[shardKeyOf(cluster)]
			if isDue {
				clusters[cluster] = n
			}
			return isDue
		})
	}
	return due
}

// putBack keeps the news that could not be stored, with whatever has come since.
func (t *Tracker) putBack(due map[string]map[string]*news) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, clusters := range due {
		for cluster, older := range clusters {
			if newer := t.news[cluster]; newer != nil {
				for _, s := range older.spans {
					newer.spans.Add(s)
				}
				newer.first = older.first
			} else {
				t.news[cluster] = older
			}
		}
	}
}

// copyNews gives a copy of a cluster's news, or of all clusters' if it is empty.
func (t *Tracker) copyNews(cluster string) map[string]*news {
	t.mu.Lock()
	defer t.mu.Unlock()
	copies := map[string]*news{}
	for name, n := range t.news {
		if cluster == "" || name == cluster {
			copied := *n
			copied.spans, copied.shortfalls = slices.Clone(n.spans), maps.Clone(n.shortfalls)
			copies[name] = &copied
		}
	}
	return copies
}

// Forget drops all that is known of a cluster's log, but for the fact that it was retired.
func (t *Tracker) Forget(ctx context.Context, cluster string) error {
	now := t.Now().UTC().Round(0)
	stored, _, err := load[shard](ctx, t, shardKeyOf(cluster))
	if err != nil {
		return err
	}
	for _, g := range stored.recordOf(cluster).Gaps {
		if g.Told {
			if _, err := t.tellEnd(ctx, cluster, g, incident.Stopped); err != nil {
				return err
			}
		}
	}
	_, err = update(ctx, t, shardKeyOf(cluster), func(s *shard) { *s.recordOf(cluster) = record{Forgotten: now} })
	return err
}
