package silence

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/internal/text"
)

// Path is where Handler serves: GET and POST there, and DELETE on Path/ID.
const Path = "/api/v1/silences"

// Request is the body of a POST. It gives either Duration, such as "2h" or "7d", or Until.
type Request struct {
	Matchers Matchers  `json:"matchers"`
	Author   string    `json:"author"`
	Reason   string    `json:"reason"`
	Duration string    `json:"duration,omitempty"`
	Until    time.Time `json:"until,omitzero"`
}

// List is the answer to a GET.
type List struct {
	Silences []Silence `json:"silences"`
}

// Handler serves the silences. It checks no credentials; whoever does should use WithCaller.
func (s *Store) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+Path, func(w http.ResponseWriter, _ *http.Request) {
		api.Write(w, http.StatusOK, List{s.inForce()})
	})
	mux.HandleFunc("POST "+Path, func(w http.ResponseWriter, r *http.Request) {
		c, err := decode(w, r)
		if err != nil {
			refuse(w, fmt.Errorf("%w: %w", errInvalid, err))
		} else if c, err = s.Add(r.Context(), c); err != nil {
			refuse(w, err)
		} else {
			api.Write(w, http.StatusCreated, c)
		}
	})
	mux.HandleFunc("DELETE "+Path+"/{id}", func(w http.ResponseWriter, r *http.Request) {
		if err := s.remove(r.Context(), r.PathValue("id")); err != nil {
			refuse(w, err)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	})
	return mux
}

func decode(w http.ResponseWriter, r *http.Request) (Silence, error) {
	var req Request
	dec := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBytes))
	dec.DisallowUnknownFields() // a misspelt matcher would otherwise widen the silence
	if err := dec.Decode(&req); err != nil {
		return Silence{}, err
	}
	if req.Duration != "" {
		d, err := text.ParseDuration(req.Duration)
		if err != nil {
			return Silence{}, err
		}
		if !req.Until.IsZero() {
			return Silence{}, errors.New("give duration or until, not both")
		}
		req.Until = time.Now().Add(d)
	}
	return Silence{Matchers: req.Matchers, Author: req.Author, Reason: req.Reason, Until: req.Until}, nil
}

func refuse(w http.ResponseWriter, err error) {
	code := http.StatusServiceUnavailable
	switch {
	case errors.Is(err, errInvalid):
		code = http.StatusBadRequest
	case errors.Is(err, errNotFound):
		code = http.StatusNotFound
	}
	api.Fail(w, code, err.Error())
}
