package webhook

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/kubewitness/kubewitness/daemon/internal/ingest"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/internal/text"
)

// Refusal is an answer other than 200.
type Refusal struct {
	Status int
	Reason string
}

func (r *Refusal) Error() string { return r.Reason }

// Refuse returns a *Refusal.
func Refuse(status int, format string, args ...any) error {
	return &Refusal{status, fmt.Sprintf(format, args...)}
}

// refusalFor chooses the answer to an error. Whatever is not the sender's fault is the journal's.
func refusalFor(err error) *Refusal {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	switch {
	case errors.Is(err, ingest.ErrUnreadable):
		return &Refusal{http.StatusBadRequest, err.Error()}
	case errors.Is(err, ingest.ErrTooLarge):
		return &Refusal{http.StatusRequestEntityTooLarge, err.Error()}
	case errors.Is(err, ingest.ErrTooManyClusters):
		return &Refusal{http.StatusForbidden, err.Error()}
	case errors.Is(err, store.ErrOverShare):
		return &Refusal{http.StatusTooManyRequests, err.Error()}
	}
	return &Refusal{http.StatusServiceUnavailable, "the journal cannot take the batch: " + err.Error()}
}

// write sends the refusal in the form that the route asks for. The route may be nil.
func (r *Refusal) write(w http.ResponseWriter, request *http.Request, route *Route) {
	switch r.Status {
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "2")
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", http.MethodPost)
	}
	// The server would otherwise wait for the rest of the body before it answers.
	w.Header().Set("Connection", "close")
	plain := &Refusal{r.Status, text.Plain(r.Reason)}
	if route != nil && route.Refuse != nil {
		route.Refuse(w, request, plain)
		return
	}
	http.Error(w, plain.Reason, plain.Status)
}
