// Package web serves the read-only pages of the admin port, and writes the same pages as files.
//
// Pages are rendered on the server with html/template, which keeps text from audit events as text.
// Their style is inline and their links are relative, so a page makes no further request and works
// below any path of a proxy.
package web

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/api/access"

	"github.com/kubewitness/kubewitness/history/lookup"
)

// Options are what the pages need.
type Options struct {
	// Reader must itself limit how many questions it answers at once, and for how long.
	Reader lookup.Reader
	Gate   *access.Gate
	// Names gives the clusters to choose from, and the names by which a misspelt one is told.
	Names  func(context.Context) (lookup.Names, error)
	Status func(context.Context) (api.Status, error)
	// HasEvents reports whether any cluster has ever sent an event. Nil stands for yes.
	HasEvents func(context.Context) (bool, error)
}

type server struct{ Options }

// Handler serves the pages. It checks every request itself, since its rules differ from the API's:
// a link on another site may open a page, and a cookie may stand in for a token.
func Handler(o Options) http.Handler {
	o.Reader = lookup.Checked{Reader: o.Reader, Names: o.Names}
	o.Reader = lookup.VisitGaps(o.Reader, noteGaps)
	s := &server{o}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", s.private(s.front))
	mux.Handle("GET /status", s.private(s.status))
	mux.Handle("GET /incidents", s.private(s.list))
	mux.Handle("GET /incidents/{id}", s.private(s.incident))
	mux.Handle("GET /incidents/{id}/{file}", s.private(s.save))
	mux.Handle("GET /deletions", s.private(s.deletions))
	mux.Handle("GET /changes", s.private(s.changes))
	mux.HandleFunc("GET /sign-in", func(w http.ResponseWriter, _ *http.Request) { redirect(w, "") })
	mux.HandleFunc("POST /sign-in", s.signIn)
	mux.HandleFunc("POST /sign-out", s.signOut)
	mux.HandleFunc("GET /", elsewhere)
	return s.keepOtherSitesOut(mux)
}

var errNoPage = lookup.NotFound("there is no page at this address")

// elsewhere answers at an address that has no page. It tells nothing that needs a sign-in.
func elsewhere(w http.ResponseWriter, r *http.Request) {
	f := newFrame(r)
	if path, hadSlash := strings.CutSuffix(r.URL.EscapedPath(), "/"); hadSlash {
		target := url.URL{RawQuery: r.URL.RawQuery}
		redirect(w, f.Root+strings.TrimPrefix(path, "/")+target.String())
		return
	}
	respond(w, http.StatusNotFound, message(f, "Not found", errNoPage.Error()))
}

// private serves a page to those who may read.
func (s *server) private(build func(*http.Request, frame) (page, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f, admitted := s.admit(w, r)
		if !admitted {
			return
		}
		p, err := namingGaps(build)(r, f)
		switch {
		case errors.Is(err, lookup.ErrNotFound):
			respond(w, http.StatusNotFound, message(f, "Not found", err.Error()))
		case errors.Is(err, lookup.ErrBadQuery):
			respond(w, http.StatusBadRequest, message(f, "That cannot be answered", err.Error()))
		case err != nil:
			respond(w, http.StatusServiceUnavailable, message(f, "Try again in a moment", err.Error()))
		case p.base().Problem != "":
			respond(w, http.StatusBadRequest, p)
		default:
			respond(w, http.StatusOK, p)
		}
	})
}
