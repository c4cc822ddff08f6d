// Package firehose takes Amazon Data Firehose's HTTP delivery on the webhook's port.
//
// Firehose keeps the position itself: it sends a request again until it gets a 200, which it gets
// only when the journal has the request's events.
package firehose

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/guard"
	"github.com/kubewitness/kubewitness/daemon/internal/source"
	"github.com/kubewitness/kubewitness/daemon/internal/webhook"
	"github.com/kubewitness/kubewitness/internal/text"
)

const (
	path            = "/firehose"
	keyHeader       = "X-Amz-Firehose-Access-Key"
	requestIDHeader = "X-Amz-Firehose-Request-Id"
	// unnamedSource labels what comes with a cluster's own token, which needs no entry under sources.
	unnamedSource = "firehose"
	// maxReason is below Firehose's limit on an error's message.
	maxReason = 4000
)

// Options are the route's parts.
type Options struct {
	Config *config.Config
	// Journal gives the ingest step for a source, whose Cluster is set if envelopes may not choose it.
	Journal func(name string, settings config.Source) source.Journal
	Metrics *source.Metrics
	Log     *slog.Logger
}

type handler struct {
	Options
	// names are those of the configured sources, in order.
	names    []string
	statuses map[string]func() *source.Status
}

// Route serves POST /firehose and POST /firehose/{cluster}.
func Route(o Options) webhook.Route {
	h := &handler{Options: o, statuses: map[string]func() *source.Status{}}
	status := func(name string) func() *source.Status {
		return sync.OnceValue(func() *source.Status { return source.NewStatus(name, o.Metrics, o.Log) })
	}
	// A daemon that never hears from Firehose has no metrics for it.
	h.statuses[unnamedSource] = status(unnamedSource)
	for _, name := range slices.Sorted(maps.Keys(o.Config.Sources)) {
		if o.Config.Sources[name].Firehose != nil {
			h.names, h.statuses[name] = append(h.names, name), status(name)
			h.statuses[name]()
		}
	}
	return webhook.Route{
		Path: path, Serve: h.serve, Refuse: refuse,
		Token: func(r *http.Request) string { return r.Header.Get(keyHeader) },
		Admits: func(r *http.Request, cluster string) bool {
			_, found := h.sourceOf(r, cluster)
			return found
		},
	}
}

func namesCluster(r *http.Request) bool { return strings.TrimSuffix(r.URL.Path, "/") != path }

// sourceOf finds the configured source whose key the request bears. The key of a source that has
// a cluster is good for that cluster only.
func (h *handler) sourceOf(r *http.Request, cluster string) (name string, found bool) {
	for _, name := range h.names {
		settings := h.Config.Sources[name]
		matches, err := guard.IsToken(r.Header.Get(keyHeader), settings.Firehose.AccessKey)
		if err != nil {
			h.statuses[name]().Failed(source.Fail(source.Denied, "cannot read the access key: %w", err))
		}
		if matches && (settings.Cluster == "" || settings.Cluster == cluster || !namesCluster(r)) {
			return name, true
		}
	}
	return "", false
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request, request *webhook.Request) error {
	name, configured := h.sourceOf(r, request.Cluster)
	settings := h.Config.Sources[name]
	if !configured {
		name, settings = unnamedSource, config.Source{Firehose: &config.Firehose{}}
	}
	// A cluster's own credential serves that cluster, whatever the envelopes say.
	if namesCluster(r) || !configured && !h.Config.Webhook.Insecure {
		settings.Cluster = request.Cluster
	}
	body, err := request.OpenBody()
	if err != nil {
		return err
	}
	d := &delivery{journal: h.Journal(name, settings), status: h.statuses[name](), countAsLarge: request.CountAsLarge}
	if err := d.read(r.Context(), body); err != nil {
		return err
	}
	d.status.Working()
	answer(w, http.StatusOK, reply{RequestID: cmp.Or(r.Header.Get(requestIDHeader), d.requestID)})
	return nil
}

func refuse(w http.ResponseWriter, r *http.Request, refusal *webhook.Refusal) {
	status := refusal.Status
	if status == http.StatusRequestEntityTooLarge {
		// Firehose drops the batch on a 413. On any other error it tries again, and then saves it to S3.
		status = http.StatusBadRequest
	}
	answer(w, status, reply{RequestID: r.Header.Get(requestIDHeader), Error: text.Cut(refusal.Reason, maxReason)})
}

type reply struct {
	RequestID string `json:"requestId"`
	Timestamp int64  `json:"timestamp"`
	Error     string `json:"errorMessage,omitempty"`
}

// answer sets the length itself, because Firehose takes a chunked answer for a failure.
func answer(w http.ResponseWriter, status int, r reply) {
	r.Timestamp = time.Now().UnixMilli()
	body, _ := json.Marshal(r) // Strings and a number always encode.
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // If Firehose has gone, it sends the request again.
}

// Check reads a source's access key. Nothing more can be tried from this end.
func Check(settings config.Firehose) (string, error) {
	if _, err := settings.AccessKey.Read(); err != nil {
		return "", source.Fail(source.Denied, "cannot read the access key: %w", err)
	}
	return "can read its access key; Firehose calls the daemon, so the rest shows only in the metrics", nil
}
