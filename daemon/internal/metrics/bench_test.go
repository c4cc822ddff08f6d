package metrics

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
)

// mixedDeletions are by 20 users in 30 namespaces, and make at most 60 series.
func mixedDeletions(count int) rules.Output {
	var out rules.Output
	for i := range count {
		out.Deletions = append(out.Deletions, rules.Deletion{
			Actor:    alert.Actor{User: fmt.Sprint("user-", i%20), UserAgent: "kubectl/v1.34.3 (linux/amd64) kubernetes/df11db1"},
			Resource: "pods", Objects: []rules.Deleted{{Namespace: fmt.Sprint("team-", i%30)}},
		})
	}
	return out
}

// discarder is a reply that keeps nothing, so that a benchmark measures only the handler.
type discarder struct{ http.ResponseWriter }

func (discarder) Write(data []byte) (int, error) { return len(data), nil }

// BenchmarkScrape is one scrape of 1,000 clusters with 60 series of deletions each.
func BenchmarkScrape(b *testing.B) {
	registry := prometheus.NewRegistry()
	m := New(registry)
	handler := Handler(registry, m)
	for i := range 1000 {
		m.Record(fmt.Sprint("cluster-", i), mixedDeletions(60))
	}
	b.ReportAllocs()
	for b.Loop() {
		handler.ServeHTTP(discarder{httptest.NewRecorder()}, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	}
}

// BenchmarkRecord counts a batch of 400 deletions.
func BenchmarkRecord(b *testing.B) {
	m, out := New(prometheus.NewRegistry()), mixedDeletions(400)
	b.ReportAllocs()
	for b.Loop() {
		m.Record("prod", out)
	}
}
