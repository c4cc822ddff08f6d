// Package admin serves metrics, health and the API.
package admin

import (
	"fmt"
	"mime"
	"net/http"
	"net/http/pprof"
	"strings"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/guard"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/internal/product/api"
	"github.com/kubewitness/kubewitness/rules/alert"
)

// Options are the admin port's parts.
type Options struct {
	Token config.Secret
	// Loopback is true if only this machine can connect.
	Loopback bool
	Store    *store.Store
	// Firing gives this replica's firing alerts, some of which may have outlived the stream's retention.
	Firing    func() []alert.Alert
	Mark      func(*alert.Alert)
	Connected func() bool // to NATS
	Ready     func() error
	Metrics   http.Handler
	Silences  http.Handler
}

// Handler serves all of the port's routes.
func Handler(o Options) http.Handler {
	a := &searcher{Options: o, searches: make(chan struct{}, maxSearches)}
	private := http.NewServeMux()
	private.Handle("GET /api/v1/alerts", answer(a, a.alerts))
	private.Handle("GET /api/v1/alerts/{id}", answer(a, a.alert))
	private.Handle("GET /api/v1/deletions", answer(a, a.deletions))
	private.Handle("/api/v1/silences", o.Silences)
	private.Handle("/api/v1/silences/", o.Silences)
	// Not pprof's cmdline: a flag may hold a password.
	private.HandleFunc("GET /debug/pprof/", pprof.Index)
	private.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	private.HandleFunc("GET /debug/pprof/trace", pprof.Trace)

	public := http.NewServeMux()
	public.Handle("/", o.authorize(private))
	public.Handle("GET /metrics", o.Metrics)
	public.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	public.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := o.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return o.keepPagesOut(public)
}

// keepPagesOut stops a web page from using the operator's browser as its way in.
func (o *Options) keepPagesOut(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		switch {
		case guard.FromWebPage(r):
			api.Fail(w, http.StatusForbidden, "web pages may not use the admin port")
		case o.Loopback && !config.Loopback(r.Host):
			// A page whose own name has been pointed at 127.0.0.1 sends no Origin, but does send that name.
			api.Fail(w, http.StatusForbidden, "on loopback, the Host header must be localhost or a loopback address")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// authorize goes by where the port listens, not by where a request seems to come from: behind a
// proxy or a sidecar, every request comes from loopback.
func (o *Options) authorize(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ok, err := guard.HasToken(r, o.Token)
		mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // empty if it is bad
		switch {
		case err != nil:
			api.Fail(w, http.StatusServiceUnavailable, "the daemon cannot read its admin token")
		case !o.Token.IsSet() && !o.Loopback:
			api.Fail(w, http.StatusForbidden, "off loopback the API is closed until the daemon has admin.token or $"+config.AdminTokenVariable)
		case o.Token.IsSet() && !ok:
			w.Header().Set("WWW-Authenticate", "Bearer")
			api.Fail(w, http.StatusUnauthorized, "the admin token is missing or wrong; give it in $"+config.AdminTokenVariable+" or with --token-file")
		case r.Method == http.MethodPost && mediaType != "application/json":
			// No browser sends this type to another site without asking first.
			api.Fail(w, http.StatusUnsupportedMediaType, "want Content-Type: application/json")
		case strings.HasPrefix(r.URL.Path, "/api/") && !o.Connected():
			api.Fail(w, http.StatusServiceUnavailable, "the daemon is not connected to NATS")
		default:
			next.ServeHTTP(w, r)
		}
	})
}
