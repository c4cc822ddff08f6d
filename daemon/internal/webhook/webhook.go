// Package webhook serves the port to which apiservers and forwarders post audit events.
//
// It checks the sender's credential and holds the request to its limits. What a request's body
// means is up to its Route, which hands the events to the ingest step. A credential is for one
// cluster, and serves only that cluster.
package webhook

import (
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/health"
	"github.com/kubewitness/kubewitness/daemon/internal/ingest"
	"github.com/kubewitness/kubewitness/daemon/internal/pki"
)

// Options are a Handler's parts.
type Options struct {
	Config *config.Server
	PKI    *pki.Server // nil with --insecure
	Ingest *ingest.Ingester
	Routes []Route
	Health *health.Metrics
	Log    *slog.Logger
}

// Handler serves POST requests for its routes.
type Handler struct {
	Options
	slots slots
	huge  chan struct{}
	// strangers limits the warnings about requests that have not proved their cluster.
	strangers *rate.Limiter

	mu      sync.Mutex
	senders map[string]*sender
}

// sender is what the webhook remembers of one cluster. The ingest step limits how many there are.
type sender struct {
	cluster  string
	slots    slots
	warnings *rate.Limiter
}

// New makes a handler.
func New(o Options) *Handler {
	return &Handler{
		Options: o, slots: newSlots(o.Config.Webhook.MaxRequests, maxLarge), huge: make(chan struct{}, 1),
		strangers: newWarningLimiter(), senders: map[string]*sender{},
	}
}

// Every refusal is counted, but a sender's retries must not flood the log.
func newWarningLimiter() *rate.Limiter { return rate.NewLimiter(rate.Every(10*time.Second), 3) }

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	route, cluster := h.findRoute(r.URL.Path)
	from, err := h.serve(w, r, route, cluster)
	if from == nil {
		from = &sender{warnings: h.strangers}
	}
	status := http.StatusOK
	if err != nil {
		refusal := refusalFor(err)
		status = refusal.Status
		// A client that only reads has lost no events. kubectl does that before it posts, to learn the API.
		if r.Method != http.MethodGet && from.warnings.Allow() {
			h.Log.Warn("refused a batch", "cluster", from.cluster, "from", r.RemoteAddr, "status", status, "reason", refusal.Reason)
		}
		refusal.write(w, r, route)
	}
	h.Health.Batches.WithLabelValues(from.cluster, strconv.Itoa(status)).Inc()
	h.Health.BatchDuration.Observe(time.Since(began).Seconds())
}

// findRoute returns nil if no route has the path.
func (h *Handler) findRoute(path string) (route *Route, cluster string) {
	path = strings.TrimSuffix(path, "/")
	for i := range h.Routes {
		route = &h.Routes[i]
		if path == route.Path {
			return route, config.DefaultCluster
		}
		if cluster, found := strings.CutPrefix(path, route.Path+"/"); found {
			return route, cluster
		}
	}
	return nil, ""
}

// serve checks a request and passes it to its route. The sender is nil unless the request has
// proved its cluster, so that a stranger cannot choose the label of a metric.
func (h *Handler) serve(w http.ResponseWriter, r *http.Request, route *Route, cluster string) (*sender, error) {
	if route == nil {
		return nil, Refuse(http.StatusNotFound, "post audit events to /audit or /audit/CLUSTER")
	}
	if err := config.CheckClusterName(cluster); err != nil {
		return nil, Refuse(http.StatusNotFound, "%v", err)
	}
	if r.Method != http.MethodPost {
		return nil, Refuse(http.StatusMethodNotAllowed, "use POST")
	}
	if err := h.authenticate(r, route, cluster); err != nil {
		return nil, err
	}
	err := h.Ingest.Admit(cluster)
	if errors.Is(err, ingest.ErrTooManyClusters) {
		return nil, err
	}
	from := h.sender(cluster)
	if err != nil {
		return from, err
	}
	request := &Request{Cluster: from.cluster, handler: h, sender: from, writer: w, request: r}
	defer request.close()
	return from, route.Serve(w, r, request)
}

func (h *Handler) sender(cluster string) *sender {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.senders[cluster]
	if s == nil {
		s = &sender{cluster: strings.Clone(cluster), slots: newSlots(h.Config.Webhook.MaxRequests/4, maxLarge/2), warnings: newWarningLimiter()}
		h.senders[s.cluster] = s
	}
	return s
}
