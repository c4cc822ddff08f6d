package admin

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strings"

	"github.com/kubewitness/kubewitness/api/access"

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
			o.turnAway(w, r, http.StatusForbidden, errors.New("web pages may not use the admin port"))
		case o.Gate.Loopback && r.Host != "" && !config.Loopback(r.Host):
			// A page whose own name has been pointed at 127.0.0.1 sends no Origin, but does send that name.
			// A request with no name at all is from no browser. HAProxy's health check is one.
			o.turnAway(w, r, http.StatusForbidden, access.ErrForeignHost)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// authorize lets a request through if its credential allows it, and notes the caller in its context.
//
// It judges a reading token by the request's method and not by a list of routes, so a route that is
// added later is closed to changes too.
func (o *Options) authorize(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who, err := o.Gate.Identify(access.Bearer(r))
		isAPI := strings.HasPrefix(r.URL.Path, "/api/")
		isQuestion := isAPI && (r.Method == http.MethodGet || r.Method == http.MethodHead)
		mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // empty if it is bad
		switch {
		case errors.Is(err, access.ErrNoToken):
			w.Header().Set("WWW-Authenticate", "Bearer")
			o.turnAway(w, r, http.StatusUnauthorized, fmt.Errorf("%w; give it in $%s or with --token-file", err, config.AdminTokenVariable))
		case err != nil:
			o.turnAway(w, r, http.StatusForbidden, err)
		case !who.Access.Allows(config.ReadAccess):
			o.turnAway(w, r, http.StatusForbidden, fmt.Errorf("the token %q is only for the metrics", who.Name))
		case !who.Access.Allows(config.ChangeAccess) && !isQuestion:
			o.turnAway(w, r, http.StatusForbidden, fmt.Errorf("the token %q may only read; this needs one with access: change", who.Name))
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

func (o *Options) turnAway(w http.ResponseWriter, r *http.Request, code int, reason error) {
	o.Gate.Refused(r, reason)
	api.Fail(w, code, reason.Error())
}

// metrics names people only to a caller whom the gate knows. A wrong token still gets the rest, so that
// a failed rotation does not blind the alerts on the daemon's health.
func (o *Options) metrics(w http.ResponseWriter, r *http.Request) {
	token := access.Bearer(r)
	_, err := o.Gate.Identify(token)
	if err == nil {
		o.Metrics.ServeHTTP(w, r)
		return
	}
	if token != "" {
		o.Gate.Refused(r, err)
	}
	o.NamelessMetrics.ServeHTTP(w, r)
}

type markKey struct{}

// withCaller notes who is calling and through what, for the action log.
func withCaller(r *http.Request, who access.Caller) *http.Request {
	mark := incident.Mark{By: who.Name, Via: actions.ViaAPI}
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
