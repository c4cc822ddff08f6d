package metrics

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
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

// deletionsLast is a registry whose metrics are in the order in which the daemon serves them.
func deletionsLast(registry prometheus.Gatherer) prometheus.GathererFunc {
	return func() ([]*dto.MetricFamily, error) {
		families, err := registry.Gather()
		i := slices.IndexFunc(families, func(f *dto.MetricFamily) bool { return f.GetName() == deletionsName })
		return slices.Concat(families[:i], families[i+1:], families[i:i+1]), err
	}
}

func TestAScrapeHasTheBytesThatTheLibraryWouldWrite(t *testing.T) {
	f := setUp(t)
	for i := range 2*seriesPerPiece/60 + 1 {
		f.Record(fmt.Sprint("cluster-", i), mixedDeletions(100))
	}
	f.delete("# quote\"d", "", "new", 3)
	f.SetState("prod", []alert.Alert{f.revise("a", 1, alert.Info, alert.Firing)}, []rules.Terminating{{Name: "a", Since: f.clock}})
	library := promhttp.HandlerFor(deletionsLast(f.wholeRegistry()), promhttp.HandlerOpts{})

	formats := append(expfmt.DefaultOpenMetricsAcceptedFormats(), "", "text/plain;escaping=dots", expfmt.NewFormat(expfmt.TypeProtoDelim)+";escaping=dots")
	for _, format := range formats {
		for _, c := range []struct{ query, encoding string }{
			{"", ""}, {"", "gzip"}, {"", "zstd, gzip"}, {"?name[]=" + deletionsName, ""}, {"?name[]=kubewitness_alerts_total", ""},
		} {
			scrape := func(h http.Handler) string {
				request, reply := httptest.NewRequest(http.MethodGet, "/metrics"+c.query, nil), httptest.NewRecorder()
				request.Header = http.Header{"Accept": {string(format)}, "Accept-Encoding": {c.encoding}}
				h.ServeHTTP(reply, request)
				body, encoding := io.Reader(reply.Body), reply.Header().Get("Content-Encoding")
				if encoding == "gzip" {
					body = must.Get(gzip.NewReader(body))
				}
				return fmt.Sprintln(reply.Code, reply.Header().Get("Content-Type"), encoding, string(must.Get(io.ReadAll(body))))
			}
			if got, want := scrape(f.handler), scrape(library); got != want {
				t.Errorf("%q, %+v: got %d bytes, %.300q\nwant %d, %.300q", format, c, len(got), got, len(want), want)
			}
		}
	}
}

// discarder is a reply that keeps nothing, so that a benchmark measures only the handler.
type discarder struct{ http.ResponseWriter }

func (discarder) Write(data []byte) (int, error) { return len(data), nil }

// BenchmarkScrape is one scrape of 1,000 clusters with 60 series of deletions each.
func BenchmarkScrape(b *testing.B) {
	m, handler := NewServed(prometheus.NewRegistry())
	for i := range 1000 {
		m.Record(fmt.Sprint("cluster-", i), mixedDeletions(60))
	}
	for name, format := range map[string]expfmt.FormatType{"text": expfmt.TypeTextPlain, "protobuf": expfmt.TypeProtoDelim} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
			request.Header.Set("Accept", string(expfmt.NewFormat(format)))
			for b.Loop() {
				handler.ServeHTTP(discarder{httptest.NewRecorder()}, request)
			}
		})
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
