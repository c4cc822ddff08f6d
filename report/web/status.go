package web

import (
	"context"
	"net/http"
	"sync"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/report"
)

// statusPage says whether the daemon is watching.
type statusPage struct {
	frame
	report.Status
}

func (s *server) status(r *http.Request, f frame) (page, error) {
	f.Template, f.Title = "status", "Status"
	status, err := s.Status(r.Context())
	return &statusPage{f, report.NewStatus(status)}, err
}

// front is the list of incidents. Until a cluster has sent an event, an empty list would look like a
// healthy, quiet cluster, so it is the status page, which says how to connect one.
func (s *server) front(r *http.Request, f frame) (page, error) {
	if s.HasEvents != nil {
		if has, err := s.HasEvents(r.Context()); err == nil && !has {
			return s.status(r, f)
		}
	}
	return s.list(r, f)
}

// seenGaps gathers the gaps that were named in the answers from which a page is made.
type seenGaps struct {
	mu   sync.Mutex
	gaps []api.Gap
}

type seenGapsKey struct{}

func noteGaps(ctx context.Context, _ lookup.Period, gaps *[]api.Gap) error {
	if seen, gathering := ctx.Value(seenGapsKey{}).(*seenGaps); gathering {
		seen.mu.Lock()
		defer seen.mu.Unlock()
		seen.gaps = append(seen.gaps, *gaps...)
	}
	return nil
}

// namingGaps puts those gaps at the top of a page.
func namingGaps(build func(*http.Request, frame) (page, error)) func(*http.Request, frame) (page, error) {
	return func(r *http.Request, f frame) (page, error) {
		var seen seenGaps
		p, err := build(r.WithContext(context.WithValue(r.Context(), seenGapsKey{}, &seen)), f)
		if err == nil {
			p.base().GapNotes = report.GapSteps(seen.gaps)
		}
		return p, err
	}
}
