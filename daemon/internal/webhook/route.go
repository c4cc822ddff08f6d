package webhook

import (
	"fmt"
	"io"
	"net/http"

	"github.com/kubewitness/kubewitness/daemon/internal/ingest"
	"github.com/kubewitness/kubewitness/internal/text"
)

// Route is one protocol on the webhook's port. All routes share the credentials, the limits on
// bodies, the metrics and the logging of refusals.
type Route struct {
	// Path, such as "/audit", is for the default cluster. Path + "/NAME" is for the cluster NAME.
	Path string
	// Serve is called once the request has proved its cluster. It either writes a 200 answer or
	// returns an error, which may come from Refuse, from the body or from the ingest step.
	Serve func(http.ResponseWriter, *http.Request, *Request) error
	// Token finds the cluster's token in a request. If it is nil, the token is the bearer token.
	Token func(*http.Request) string
	// Admits, if it is set, lets in requests that bear a credential of the route's own. It is asked
	// before the cluster's credentials are.
	Admits func(r *http.Request, cluster string) bool
	// Refuse writes the status and body of a refusal. If it is nil, the reason is sent as plain text.
	Refuse func(http.ResponseWriter, *http.Request, *Refusal)
}

// Request is what the webhook knows of a request that it has let in.
type Request struct {
	// Cluster is the cluster in the request's path. A cluster's credential may post for no other.
	Cluster string

	handler *Handler
	sender  *sender
	writer  http.ResponseWriter
	request *http.Request
	body    *body
}

// OpenBody waits for the request's turn, and gives its body without compression and within the
// limits on size and time. Call it once. The turn ends when Serve returns.
func (r *Request) OpenBody() (io.Reader, error) {
	body, err := r.handler.openBody(r.writer, r.request, r.sender)
	if err != nil {
		return nil, err
	}
	r.body = body
	return body, nil
}

// CountAsLarge waits for one of the few turns that large bodies get. A route calls it after
// OpenBody, before it holds much more in memory than the body's size so far would suggest. If it
// fails, so does the body.
func (r *Request) CountAsLarge() error { return r.body.countAsLarge() }

func (r *Request) close() {
	if r.body != nil {
		r.body.release()
	}
}

// AuditRoute is the route for apiservers and forwarders, whose bodies hold nothing but events.
func AuditRoute(ingester *ingest.Ingester) Route {
	return Route{Path: "/audit", Serve: func(w http.ResponseWriter, r *http.Request, request *Request) error {
		covers, err := coveredBy(r)
		if err != nil {
			return err
		}
		body, err := request.OpenBody()
		if err != nil {
			return err
		}
		beforeLarge := func() { _ = request.CountAsLarge() } // Reading on gives the error.
		stats, err := ingester.Ingest(r.Context(), ingest.Batch{Cluster: request.Cluster, Body: body, BeforeLarge: beforeLarge, Covers: covers})
		if err == nil && stats.Skipped > 0 {
			fmt.Fprintf(w, "skipped %s; the first: %s\n", text.Count(stats.Skipped, "events"), text.Plain(stats.FirstSkip))
		}
		return err
	}}
}
