package runner

import (
	"context"
	"sync"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/rules"
)

const (
	surveyEvery   = 30 * time.Second
	surveyTimeout = 20 * time.Second
	// surveyFresh is how long a list is good for, and so the least time between two.
	surveyFresh = time.Second
	// surveyPatience is the most that a slow cluster delays a deadline.
	surveyPatience = 3 * time.Second
)

// Lister asks a cluster about its namespaces.
type Lister interface {
	Terminating(ctx context.Context) ([]audit.Object, error)
	Metadata(ctx context.Context) ([]audit.Object, error)
}

// survey lets the clock ask for a fresh list of namespaces without waiting for it.
type survey struct {
	ask chan struct{}

	mu           sync.Mutex
	asked, ended time.Time // of the last attempt that has ended
	running      time.Time // when the attempt under way began
}

func newSurvey() *survey { return &survey{ask: make(chan struct{}, 1)} }

// confirmed gives the time as of which the journal has the cluster's word, or has to do without.
// It is zero while an answer is worth waiting for.
func (s *survey) confirmed(now time.Time) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.running.IsZero() && now.Sub(s.running) >= surveyPatience:
		return now
	case now.Sub(s.ended) < surveyFresh:
		return s.asked
	case s.running.IsZero():
		select {
		case s.ask <- struct{}{}:
		default:
		}
	}
	return time.Time{}
}

func (r *run) surveyNamespaces(ctx context.Context, lister Lister) {
	s, failures := r.clock.survey, r.Health.AccessErrors.WithLabelValues(r.cluster)
	for failing := false; ; {
		asked := time.Now()
		s.mu.Lock()
		s.running = asked
		s.mu.Unlock()
		err := r.listNamespaces(ctx, lister, asked)
		s.mu.Lock()
		s.asked, s.ended, s.running = asked, time.Now(), time.Time{}
		s.mu.Unlock()
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			if failures.Inc(); !failing {
				r.log.Warn("cannot list the cluster's namespaces; alerts about them are unconfirmed", "error", err)
			}
		case failing:
			r.log.Info("can list the cluster's namespaces again")
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-s.ask:
		case <-time.After(surveyEvery):
		}
	}
}

func (r *run) listNamespaces(ctx context.Context, lister Lister, asked time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	terminating, err := lister.Terminating(ctx)
	if err != nil {
		return err
	}
	return r.Rules.Append(ctx, r.Journal, r.cluster, rules.NamespaceList(r.agreed(asked), terminating))
}
