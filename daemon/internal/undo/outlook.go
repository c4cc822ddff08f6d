package undo

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/restore"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

const (
	// An outlook serves for as long as its incident has the same revision. Bodies can come later than the
	// deletions, so it serves for at most a tenth of that revision's age, within these bounds.
	leastLife, mostLife = 5 * time.Second, 10 * time.Minute
	maxOutlooks         = 32
	// storyPatience is how long the answer about an incident waits for its outlook.
	storyPatience = 2 * time.Second
	// maxAwaited is the size of the largest incident for which it waits at all. The next answer has a larger one's outlook.
	maxAwaited = 20_000
)

// outlooks are those that have been asked for lately, by incident. One is made at a time.
type outlooks struct {
	turn chan struct{}

	mu     sync.Mutex
	recent recent.Map[string, *forecast]
	making int
}

// forecast is one making of an outlook. The fields after done may be read once that is closed.
type forecast struct {
	revision int
	done     chan struct{}

	outlook *restore.Outlook
	madeAt  time.Time
}

// Outlook says how much of an incident can be put back. It returns nil if there is nothing to put back,
// or if ctx ends first. The work then goes on, so that the next call finds it done.
func (p *Planner) Outlook(ctx context.Context, in *incident.Incident) *restore.Outlook {
	// One with no revision is a sink's summary of an alert, which does not say what is gone.
	mayHaveLost := len(in.StillGone)+len(in.Unknown)+len(in.Stuck) > 0 || suggestsRestoring(in) || in.Revision == 0 && p.Vault != nil
	if in.MergedInto != "" || in.State == incident.Recovered || !mayHaveLost {
		return nil
	}
	if p.Vault == nil {
		return &restore.Outlook{Unavailable: true, Problem: "the daemon keeps no bodies: " + p.Off}
	}
	f := p.forecastOf(in)
	if f == nil {
		return nil
	}
	select {
	case <-f.done:
	case <-ctx.Done():
	}
	select {
	case <-f.done: // One that is ready is given even to a caller whose time is up.
		return f.outlook
	default:
		return nil
	}
}

func suggestsRestoring(in *incident.Incident) bool {
	for _, step := range in.NextSteps {
		if step.Calls("restore") {
			return true
		}
	}
	return false
}

// forecastOf returns a forecast that is fresh or under way, or nil if too many are under way.
func (p *Planner) forecastOf(in *incident.Incident) *forecast {
	o := &p.outlooks
	o.mu.Lock()
	defer o.mu.Unlock()
	if f, known := o.recent.Get(in.ID); known {
		select {
		case <-f.done:
			if f.revision >= in.Revision && time.Since(f.madeAt) < min(max(time.Since(in.UpdatedAt)/10, leastLife), mostLife) {
				return f
			}
		default:
			return f
		}
	}
	if o.making == maxOutlooks {
		return nil
	}
	f, id, steps := &forecast{revision: in.Revision, done: make(chan struct{})}, in.ID, slices.Clone(in.NextSteps)
	o.recent.Put(id, f, maxOutlooks)
	o.making++
	go func() {
		f.outlook, f.madeAt = p.makeOutlook(id, steps), time.Now()
		o.mu.Lock()
		defer o.mu.Unlock()
		o.making--
		close(f.done)
	}()
	return f
}

func (p *Planner) makeOutlook(id string, steps []alert.Step) *restore.Outlook {
	ctx, cancel := context.WithTimeout(context.Background(), planTime)
	defer cancel()
	select {
	case p.outlooks.turn <- struct{}{}:
		defer func() { <-p.outlooks.turn }()
	case <-ctx.Done():
		return nil
	}
	scope, cluster, err := p.scopeOf(ctx, lookup.RestoreQuery{Incident: id})
	if err != nil {
		return nil
	}
	// Nobody has asked for this work, so it gets less memory than a restore does.
	switch plan, err := restore.Recall(ctx, p.Vault.Of(cluster), scope, planBudget()/4); {
	case errors.Is(err, restore.ErrTooMuch):
		return &restore.Outlook{Problem: "too much is lost to count here; restore says what it can put back"}
	case err != nil:
		return &restore.Outlook{Problem: "the vault cannot be read now"}
	default:
		outlook := plan.Outlook()
		for _, step := range steps {
			if q, ok := restore.PastAskedBy(step); ok {
				if past, err := restore.Recall(ctx, p.Vault.Of(cluster), restore.NewScope(q), planBudget()/4); err == nil && len(past.Manifests) == 0 {
					outlook.Irreversible = append(outlook.Irreversible, step.Command)
				}
			}
		}
		return outlook
	}
}

// Reader gives a reader whose stories have their outlooks and the next steps that follow from them, and
// whose writes have their changed fields.
func (p *Planner) Reader(plain lookup.Reader) lookup.Reader { return reader{plain, p} }

type reader struct {
	lookup.Reader
	planner *Planner
}

func (r reader) Incident(ctx context.Context, id string) (lookup.Story, error) {
	story, err := r.Reader.Incident(ctx, id)
	if err != nil {
		return story, err
	}
	ctx, cancel := context.WithTimeout(ctx, storyPatience)
	defer cancel()
	var comparing sync.WaitGroup
	defer comparing.Wait()
	if t := story.Timeline; r.planner.Vault != nil {
		comparing.Go(func() {
			r.planner.addChanges(ctx, t.Causes, false)
			r.planner.addChanges(ctx, t.Context, false)
		})
	}
	waiting, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	if len(story.Timeline.Objects) > maxAwaited {
		stopWaiting()
	}
	story.Undo = r.planner.Outlook(waiting, &story.Incident)
	story.NextSteps = story.Undo.Steps(&story.Incident)
	return story, nil
}
