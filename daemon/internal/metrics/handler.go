package metrics

import (
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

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

// Handler serves /metrics. A scraper sees each new counter at 0 once, and its true value from the
// next scrape on: rate() and increase() ignore a series' first sample, so the burst that made the
// series would otherwise never show. Other clients always get the true value.
func Handler(registry prometheus.Gatherer) http.Handler {
	return &handler{registry: registry, now: time.Now, scraped: map[string]time.Time{}}
}

// Nameless leaves out the metrics that name people.
func Nameless(registry prometheus.Gatherer) prometheus.GathererFunc {
	return func() ([]*dto.MetricFamily, error) {
		families, err := registry.Gather()
		return slices.DeleteFunc(families, func(f *dto.MetricFamily) bool { return f.GetName() == deletionsName }), err
	}
}

type handler struct {
	registry prometheus.Gatherer
	now      func() time.Time

	mu      sync.Mutex
	scraped map[string]time.Time // by address, since each of a pair of Prometheus servers needs its zero
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	families, err := h.registry.Gather()
	if r.Header.Get(scraperHeader) != "" {
		zeroNew(families, h.previousScrape(r).Before)
	}
	gathered := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) { return families, err })
	promhttp.HandlerFor(gathered, promhttp.HandlerOpts{}).ServeHTTP(w, r)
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
