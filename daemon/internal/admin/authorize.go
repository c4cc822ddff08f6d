package admin

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strings"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/guard"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

// keepPagesOut stops a web page from using the operator's browser as its way in.
func (o *Options) keepPagesOut(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		switch {
		case guard.FromWebPage(r):
			api.Fail(w, http.StatusForbidden, "web pages may not use the admin port")
		case o.Loopback && r.Host != "" && !config.Loopback(r.Host):
			// A page whose own name has been pointed at 127.0.0.1 sends no Origin, but does send that name.
			// A request with no name at all is from no browser. HAProxy's health check is one.
			api.Fail(w, http.StatusForbidden, "on loopback, the Host header must be localhost or a loopback address")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// authorize lets a request through if its credential allows it, and notes the caller in its context.
//
// It goes by where the port listens, not by where a request seems to come from: behind a proxy or a
// sidecar, every request comes from loopback. It judges a reading token by the request's method and
// not by a list of routes, so a route that is added later is closed to changes too.
func (o *Options) authorize(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who := caller{config.AnonymousName, config.ChangeAccess}
		var err error
		if len(o.Tokens) > 0 {
			who, err = o.Tokens.identify(r)
		}
		isAPI := strings.HasPrefix(r.URL.Path, "/api/")
		isQuestion := isAPI && (r.Method == http.MethodGet || r.Method == http.MethodHead)
		mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // empty if it is bad
		switch {
		case len(o.Tokens) == 0 && !o.Loopback:
			api.Fail(w, http.StatusForbidden, "off loopback the API is closed until the daemon has admin.token or $"+config.AdminTokenVariable)
		case errors.Is(err, errNoToken):
			w.Header().Set("WWW-Authenticate", "Bearer")
			api.Fail(w, http.StatusUnauthorized, err.Error()+"; give it in $"+config.AdminTokenVariable+" or with --token-file")
		case err != nil:
			api.Fail(w, http.StatusServiceUnavailable, "the daemon cannot read its admin token")
		case who.access != config.ChangeAccess && !isQuestion:
			api.Fail(w, http.StatusForbidden, fmt.Sprintf("the token %q may only read; this needs one with access: change", who.name))
		case r.Method == http.MethodPost && mediaType != "application/json":
			// No browser sends this type to another site without asking first.
			api.Fail(w, http.StatusUnsupportedMediaType, "want Content-Type: application/json")
		case isAPI && !o.Connected():
			api.Fail(w, http.StatusServiceUnavailable, "the daemon is not connected to NATS")
		default:
			next.ServeHTTP(w, withCaller(r, who))
		}
	})
}

type markKey struct{}

// withCaller notes who is calling and through what, for the action log.
func withCaller(r *http.Request, who caller) *http.Request {
	mark := incident.Mark{By: who.name, Via: actions.ViaAPI}
	if strings.HasPrefix(r.UserAgent(), api.CommandLineAgent) {
		mark.Via = actions.ViaCLI
	}
	return r.WithContext(context.WithValue(silence.WithCaller(r.Context(), mark), markKey{}, mark))
}

// callerMark gives what withCaller has noted.
func callerMark(r *http.Request) incident.Mark {
	mark, _ := r.Context().Value(markKey{}).(incident.Mark)
	return mark
}
