// Package admin serves the admin port: metrics, health, the API and the web pages.
package admin

import (
	"context"
	"fmt"
	"net/http"
	"net/http/pprof"

	"github.com/kubewitness/kubewitness/api/access"

	"github.com/kubewitness/kubewitness/daemon/internal/holds"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/report/web"
	"github.com/kubewitness/kubewitness/restore"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

// Options are the admin port's parts.
type Options struct {
	Gate *access.Gate
	// Reader answers questions, and Recorder takes actions on incidents.
	Reader    lookup.Reader
	Recorder  actions.Recorder
	Names     func(context.Context) (lookup.Names, error)
	Watching  Watching
	Holds     *holds.Keeper
	Connected func() bool // to NATS
	// Live says why the daemon needs a restart, and Ready why it should get no batches now.
	Live, Ready func() error
	// Metrics are all of them, and NamelessMetrics those that name nobody.
	Metrics, NamelessMetrics http.Handler
	Silences                 http.Handler
	// Restore makes a plan from the vault. LocalToken is the path of the file with the daemon's own token.
	Restore    func(context.Context, lookup.RestoreQuery) (*restore.Plan, error)
	LocalToken string
}

// Handler serves all of the port's routes.
func Handler(o Options) http.Handler {
	private := http.NewServeMux()
	private.Handle("GET /api/v1/incidents", answer(o.incidents))
	private.Handle("GET /api/v1/incidents/{id}", answer(o.incident))
	private.HandleFunc("POST /api/v1/incidents/{id}/{action}", o.act)
	private.Handle("POST /api/v1/incidents/{id}/hold", answer(o.hold))
	private.Handle("POST /api/v1/incidents/{id}/release", answer(o.release))
	private.Handle("GET /api/v1/alerts", answer(o.alerts))
	private.Handle("GET /api/v1/alerts/{id}", answer(o.alert))
	private.Handle("GET /api/v1/deletions", answer(o.deletions))
	private.Handle("GET /api/v1/deletions/chart", answer(o.deletionChart))
	private.Handle("GET /api/v1/activity", answer(o.activity))
	private.Handle("GET /api/v1/actions", answer(o.actions))
	private.Handle("GET /api/v1/names", answer(func(r *http.Request) (lookup.Names, error) { return o.Names(r.Context()) }))
	o.Watching.route(private)
	private.Handle(silence.Path, o.Silences)
	private.Handle(silence.Path+"/", o.Silences)
	// Not pprof's cmdline: a flag may hold a password.
	private.HandleFunc("GET /debug/pprof/", pprof.Index)
	private.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	private.HandleFunc("GET /debug/pprof/trace", pprof.Trace)

	public := http.NewServeMux()
	public.Handle("/", o.authorize(private))
	public.Handle("GET /api/v1/restore", o.authorizeBodies(http.HandlerFunc(o.restore)))
	public.Handle("GET /api/v1/activity/diff", o.authorizeBodies(answer(o.activityWithValues)))
	public.HandleFunc("GET /metrics", o.metrics)
	public.Handle("GET /healthz", probe(o.Live))
	public.Handle("GET /readyz", probe(o.Ready))

	// The pages guard themselves, since a link on another site must be able to open them.
	all := http.NewServeMux()
	all.Handle("/", web.Handler(web.Options{Reader: o.Reader, Gate: o.Gate, Names: o.Names, Status: o.Watching.Status, HasEvents: o.Watching.HasEvents}))
	for _, route := range []string{"/api/", "/debug/", "/metrics", "/healthz", "/readyz"} {
		all.Handle(route, o.keepPagesOut(public))
	}
	return all
}

// probe answers a health check with 200, or with 503 and the reason.
func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
