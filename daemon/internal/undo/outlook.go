package undo

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/restore"
	"github.com/kubewitness/kubewitness/rules/incident"
)

const (
	// An outlook serves for as long as its incident has the same revision, and at most for outlookLife,
	// since bodies can come later than the deletions.
	outlookLife = 5 * time.Second
	maxOutlooks = 32
	// storyPatience is how long the answer about an incident waits for its outlook.
	storyPatience = 2 * time.Second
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
	if in.MergedInto != "" || in.State == incident.Recovered || len(in.StillGone)+len(in.Unknown)+len(in.Stuck) == 0 && !suggestsRestoring(in) {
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
		return f.outlook
	case <-ctx.Done():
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
			if f.revision >= in.Revision && time.Since(f.madeAt) < outlookLife {
				return f
			}
		default:
			return f
		}
	}
	if o.making == maxOutlooks {
		return nil
	}
	f, id := &forecast{revision: in.Revision, done: make(chan struct{})}, in.ID
	o.recent.Put(id, f, maxOutlooks)
	o.making++
	go func() {
		f.outlook, f.madeAt = p.makeOutlook(id), time.Now()
		o.mu.Lock()
		defer o.mu.Unlock()
		o.making--
		close(f.done)
	}()
	return f
}

func (p *Planner) makeOutlook(id string) *restore.Outlook {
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
		return plan.Outlook()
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
	story.Undo = r.planner.Outlook(ctx, &story.Incident)
	story.NextSteps = story.Undo.Steps(&story.Incident)
	return story, nil
}
