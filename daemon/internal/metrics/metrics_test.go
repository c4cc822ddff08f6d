package metrics

import (
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
)

type fixture struct {
	*Metrics
	t        *testing.T
	registry *prometheus.Registry
	handler  *handler
	clock    time.Time
}

func setUp(t *testing.T) *fixture {
	f := &fixture{t: t, registry: prometheus.NewPedanticRegistry(), clock: time.Now()}
	f.Metrics = New(f.registry)
	f.handler = &handler{registry: f.registry, named: f.Metrics, now: time.Now, scraped: map[string]time.Time{}}
	f.now = func() time.Time { return f.clock }
	return f
}

// get reads /metrics as a Prometheus at the given address would, or as curl would if that is empty.
func (f *fixture) get(scraper string) string {
	f.t.Helper()
	request, reply := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
	if scraper != "" {
		request.RemoteAddr = scraper
		request.Header.Set(scraperHeader, "10")
	}
	f.handler.ServeHTTP(reply, request)
	if reply.Code != http.StatusOK {
		f.t.Fatalf("status %d: %s", reply.Code, reply.Body)
	}
	return reply.Body.String()
}

func (f *fixture) want(scraper string, lines ...string) {
	f.t.Helper()
	got := f.get(scraper)
	for _, line := range lines {
		if !strings.Contains(got, line+"\n") {
			f.t.Errorf("no line ending %s in:\n%.2000s", line, got)
		}
	}
}

func (f *fixture) delete(user, agent, namespace string, n int) {
	d := rules.Deletion{Actor: alert.Actor{User: user, UserAgent: agent}, Resource: "pods", Namespace: namespace}
	for range n {
		d.Objects = append(d.Objects, rules.Deleted{Namespace: namespace})
	}
	f.Record("prod", rules.Output{Deletions: []rules.Deletion{d}})
}

func (f *fixture) revise(id string, revision int, severity alert.Severity, status alert.Status) alert.Alert {
	a := alert.Alert{ID: id, Revision: revision, Rule: "r", Severity: severity, Status: status}
	f.Record("prod", rules.Output{Alerts: []alert.Alert{a}})
	return a
}

func TestAnAlertCountsOnceAtEachSeverity(t *testing.T) {
	f := setUp(t)
	f.revise("a", 1, alert.Warning, alert.Firing)
	f.revise("a", 2, alert.Warning, alert.Firing)
	a := f.revise("a", 3, alert.Critical, alert.Firing)
	f.revise("from before a restart", 7, alert.Critical, alert.Firing)
	f.SetState("prod", []alert.Alert{a}, nil)
	f.want("", `kubewitness_alerts_firing{cluster="prod",rule="r",severity="critical"} 1`)

	f.revise("a", 4, alert.Critical, alert.Resolved)
	f.SetState("prod", nil, nil)
	f.want("",
		`kubewitness_alerts_firing{cluster="prod",rule="r",severity="critical"} 0`,
		`kubewitness_alerts_total{cluster="prod",rule="r",severity="critical"} 1`,
		`kubewitness_alerts_total{cluster="prod",rule="r",severity="warning"} 1`)
}

func TestNamespacesAgeAndTheOldestAreKept(t *testing.T) {
	f := setUp(t)
	var terminating []rules.Terminating
	for i := range maxTerminating + 1 {
		terminating = append(terminating, rules.Terminating{Name: fmt.Sprint("ns-", i), Since: f.clock.Add(-time.Duration(i) * time.Second)})
	}
	f.SetState("prod", nil, terminating)
	f.clock = f.clock.Add(time.Minute)
	f.want("", `kubewitness_namespace_terminating_seconds{cluster="prod",namespace="ns-500"} 560`,
		`kubewitness_namespaces_terminating{cluster="prod"} 501`)
	if strings.Contains(f.get(""), `"ns-0"`) {
		t.Error("the youngest namespace is over the limit, but has a series")
	}
}

func TestDeletionsAreCountedWhereTheObjectsWere(t *testing.T) {
	f := setUp(t)
	f.delete("dev", "kubectl/v1.34.3 (linux/amd64) kubernetes/df11db1", "a", 0)
	f.Record("prod", rules.Output{Deletions: []rules.Deletion{{
		Actor: alert.Actor{User: "dev", UserAgent: "kubectl.exe/v1.31.0 (windows/amd64) kubernetes/9edcffc"}, Resource: "pods",
		Objects: []rules.Deleted{{Namespace: "a"}, {Namespace: "a"}, {Namespace: "b"}},
	}}})
	f.delete("bad\xff\x1b", strings.Repeat("é", 600), "c", 1)
	f.want("", `{cluster="prod",namespace="a",resource="pods",user="dev",user_agent="kubectl"} 3`,
		`{cluster="prod",namespace="b",resource="pods",user="dev",user_agent="kubectl"} 1`, `éé…"} 1`)

	f.SetState("prod", []alert.Alert{f.revise("a", 1, alert.Info, alert.Firing)}, []rules.Terminating{{Name: "a", Since: f.clock}})
	if problems, err := promlint.New(strings.NewReader(f.get(""))).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v %v", problems, err)
	}
	f.Forget("prod")
	if got := f.get(""); got != "" {
		t.Errorf("a forgotten cluster left:\n%s", got)
	}
}

func TestProduct(t *testing.T) {
	for agent, want := range map[string]string{
		"": "", "curl/8.5.0": "curl", "Helm/3.16.1": "Helm", "my script": "my",
		"manager/v0.0.0 (linux/amd64) kubernetes/$Format/operator-manager":                                              "manager/operator-manager",
		"kube-controller-manager/v1.34.3 (linux/amd64) kubernetes/df11db1/system:serviceaccount:kube-system:controller": "kube-controller-manager/controller",
	} {
		if got := product(agent); got != want {
			t.Errorf("product(%q) = %q, want %q", agent, got, want)
		}
	}
}

func TestAFloodShutsNobodyOut(t *testing.T) {
	f := setUp(t)
	const flood = 20_000
	for i := range flood {
		f.delete(fmt.Sprint("u", i%701), fmt.Sprint("junk", i), fmt.Sprint("n", i%997), 1)
	}
	if n := strings.Count(f.get(""), "\n"+deletionsName+"{"); n > maxSeries+maxValues+1 {
		t.Errorf("%d series", n)
	}
	total := 0
	for _, sample := range f.clusters["prod"].series.counts {
		total += sample.objects
	}
	if total != flood {
		t.Errorf("the series add up to %v, want %d", total, flood)
	}

	// This flood repeated its values, and so took the reserved places too.
	f.clock = f.clock.Add(scraped)
	for i := range flood {
		f.delete(fmt.Sprint("v", i), fmt.Sprint("junk", i), fmt.Sprint("m", i), 1)
	}
	f.delete("dev", "kubectl/v1", "shop", 40)
	f.want("", `{cluster="prod",namespace="shop",resource="pods",user="dev",user_agent="kubectl"} 40`)

	f.clock = f.clock.Add(idle)
	f.delete("ops", "helm/3", "blog", 1)
	f.want("", `{cluster="prod",namespace="blog",resource="pods",user="ops",user_agent="helm"} 1`)
	if n := strings.Count(f.get(""), "\n"+deletionsName+"{"); n != 2 {
		t.Errorf(`%d series after the rest were idle for an hour, want that one and "other"`, n)
	}
}

func TestABulkDeletionShowsInTheMidstOfAFlood(t *testing.T) {
	f := setUp(t)
	for i := range 5000 {
		f.delete(fmt.Sprint("u", i), fmt.Sprint("junk", i), fmt.Sprint("n", i), 1)
	}
	f.delete("dev", "kubectl/v1", "shop", 40)
	f.want("", `{cluster="prod",namespace="shop",resource="pods",user="dev",user_agent="kubectl"} 40`)
}

func TestEachScraperSeesANewSeriesRise(t *testing.T) {
	f := setUp(t)
	const series = `user="dev",user_agent="kubectl"} `
	f.get("127.0.0.2:1000")
	f.delete("dev", "kubectl/v1", "shop", 40)

	f.want("", series+"40")
	f.want("127.0.0.2:1000", series+"0")
	f.want("127.0.0.2:2000", series+"40") // the same scraper on a new connection
	f.want("127.0.0.3:1000", series+"0")  // its first scrape, just after the burst
	f.want("127.0.0.3:1000", series+"40")

	f.handler.now = func() time.Time { return time.Now().Add(time.Hour) }
	f.want("127.0.0.4:1000", series+"40") // a newcomer must not take an old total for a burst
}

func TestAScrapeOfSeveralClustersIsOneDocument(t *testing.T) {
	f := setUp(t)
	f.Record("empty", rules.Output{})
	for i := range 3 {
		f.Record(fmt.Sprint("cluster-", i), mixedDeletions(100))
	}
	f.delete("# quote\"d", "", "new", 3)
	request, reply := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
	request.Header = http.Header{"Accept": {string(expfmt.NewFormat(expfmt.TypeProtoDelim))}, "Accept-Encoding": {"gzip"}}
	Handler(f.registry, f.Metrics).ServeHTTP(reply, request)
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(must.Get(gzip.NewReader(reply.Body)))
	if n := len(families[deletionsName].GetMetric()); err != nil || n != 3*60+1 || !strings.HasPrefix(reply.Header().Get("Content-Type"), "text/plain") {
		t.Errorf("%d series as %s: %v", n, reply.Header().Get("Content-Type"), err)
	}
}

func TestAFleetsSeriesAreBoundedTogether(t *testing.T) {
	f := setUp(t)
	var out rules.Output
	for i := range maxSeries {
		out.Deletions = append(out.Deletions, rules.Deletion{Actor: alert.Actor{User: fmt.Sprint("u", i%50)}, Namespace: fmt.Sprint("n", i/50)})
	}
	f.seriesInAll = maxSeriesInAll - 500
	f.Record("first", out)
	f.Record("second", out)
	if first, second := len(f.clusters["first"].series.counts), len(f.clusters["second"].series.counts); first < 500 || first > 550 || second > 150 {
		t.Errorf("the clusters have %d and %d series", first, second)
	}
	f.Forget("first")
	f.Forget("second")
	if f.seriesInAll != maxSeriesInAll-500 {
		t.Errorf("forgotten series still count: %d", f.seriesInAll)
	}
}
