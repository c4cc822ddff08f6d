package metrics

import (
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
)

const (
	// scraperHeader is sent by Prometheus and the agents that imitate it, but not by curl.
	scraperHeader = "X-Prometheus-Scrape-Timeout-Seconds"
	maxScrapers   = 256
	// firstLookBack stands for the previous scrape of a scraper that has made none. An older series
	// gets no zero: its whole total would look like a burst.
	firstLookBack = 2 * time.Minute
)

// Handler serves a registry's metrics, and unless named is nil, also the one that names people.
//
// A scraper sees each new counter at 0 once, and its true value from the next scrape on: rate() and increase()
// ignore a series' first sample, so the burst that made the series would otherwise never show. Other clients
// always get the true value.
func Handler(registry prometheus.Gatherer, named *Metrics) http.Handler {
	return gzhttp.GzipHandler(&handler{registry: registry, named: named, now: time.Now, scraped: map[string]time.Time{}})
}

type handler struct {
	registry prometheus.Gatherer
	named    *Metrics
	now      func() time.Time

	mu      sync.Mutex
	scraped map[string]time.Time // by address, since each of a pair of Prometheus servers needs its zero
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	isNew := func(time.Time) bool { return false }
	if r.Header.Get(scraperHeader) != "" {
		isNew = h.previousScrape(r).Before
	}
	families, err := h.registry.Gather()
	zeroNew(families, isNew)
	r.Header.Del("Accept") // That leaves the text format, which every scraper reads and to which more can be added.
	gathered := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) { return families, err })
	promhttp.HandlerFor(gathered, promhttp.HandlerOpts{DisableCompression: true}).ServeHTTP(w, r)

	// A scraper may ask for some metrics by name, which promhttp has heeded for the rest.
	if names := r.URL.Query()["name[]"]; h.named != nil && err == nil && (len(names) == 0 || slices.Contains(names, deletionsName)) {
		_ = h.named.writeDeletions(w, isNew) // It fails only if the scraper has gone.
	}
}

func (h *handler) previousScrape(r *http.Request) time.Time {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	h.mu.Lock()
	defer h.mu.Unlock()
	now := h.now()
	previous, known := h.scraped[host]
	if !known {
		previous = now.Add(-firstLookBack)
		if len(h.scraped) >= maxScrapers {
			h.forgetOldest()
		}
	}
	h.scraped[host] = now
	return previous
}

func (h *handler) forgetOldest() {
	var oldest string
	var at time.Time
	for host, scraped := range h.scraped {
		if at.IsZero() || scraped.Before(at) {
			oldest, at = host, scraped
		}
	}
	delete(h.scraped, oldest)
}

func zeroNew(families []*dto.MetricFamily, isNew func(created time.Time) bool) {
	for _, family := range families {
		for _, metric := range family.Metric {
			if created := metric.GetCounter().GetCreatedTimestamp(); created != nil && isNew(created.AsTime()) {
				metric.Counter = &dto.Counter{Value: new(0.0), CreatedTimestamp: created}
			}
		}
	}
}
