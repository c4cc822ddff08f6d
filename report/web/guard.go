package web

import (
	"errors"
	"net/http"

	"github.com/kubewitness/kubewitness/api/access"

	"github.com/kubewitness/kubewitness/config"
)

// keepOtherSitesOut lets another site link to a page, and do nothing else with it.
//
// Browsers say where a request comes from only to HTTPS and loopback addresses. So the checks on the
// request are the first defence, and the headers of the answer hold even where those checks see nothing.
func (s *server) keepOtherSitesOut(next http.Handler) http.Handler {
	forms := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy+"; connect-src 'self'; form-action 'self'; frame-ancestors 'none'")
		h.Set("X-Frame-Options", "DENY")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		switch {
		case s.Gate.Loopback && !config.Loopback(r.Host):
			// A site that has pointed its own name at 127.0.0.1 counts as the same origin, but sends that name.
			s.turnAway(w, r, access.ErrForeignHost)
		case forms.Check(r) != nil, embeddedElsewhere(r):
			s.turnAway(w, r, errors.New("another site may link to these pages, but may not read, frame or post to them"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (s *server) turnAway(w http.ResponseWriter, r *http.Request, reason error) {
	s.Gate.Refused(r, reason)
	f := newFrame(r)
	f.Bare = true
	respond(w, http.StatusForbidden, message(f, "These pages are closed", reason.Error()))
}

// embeddedElsewhere reports whether another site wants a page for itself, by a script or in a frame.
// A link that somebody followed is different: the page then replaces that site in the window.
func embeddedElsewhere(r *http.Request) bool {
	switch r.Header.Get("Sec-Fetch-Site") {
	case "same-origin", "none":
		return false
	case "":
		// A link sends no Origin, and a script that reads from another site always does.
		return r.Method != http.MethodPost && r.Header.Get("Origin") != ""
	}
	return r.Header.Get("Sec-Fetch-Mode") != "navigate" || r.Header.Get("Sec-Fetch-Dest") != "document"
}
