package admin

import (
	"context"
	"net/http"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// Watching tells whether the daemon is watching, and ends that for a cluster.
type Watching struct {
	Status func(context.Context) (api.Status, error)
	// HasEvents reports whether any cluster has ever sent an event.
	HasEvents func(context.Context) (bool, error)
	Forget    func(ctx context.Context, cluster string, by incident.Mark) error
}

func (w Watching) route(mux *http.ServeMux) {
	mux.Handle("GET /api/v1/status", answer(func(r *http.Request) (api.Status, error) { return w.Status(r.Context()) }))
	mux.HandleFunc("POST /api/v1/clusters/{name}/forget", func(out http.ResponseWriter, r *http.Request) {
		if err := w.Forget(r.Context(), r.PathValue("name"), callerMark(r)); err != nil {
			refuse(out, err)
			return
		}
		out.WriteHeader(http.StatusNoContent)
	})
}
