package daemon_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/testenv"
)

// The log shows only deletions, so it can never say whether the objects are back.
func TestClusterAccessSettlesUnknownFates(t *testing.T) {
	t.Parallel()
	var remade atomic.Pointer[time.Time]
	cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, isObject := strings.CutPrefix(r.URL.Path, "/api/v1/namespaces/shop/configmaps/")
		switch {
		case r.URL.Path == "/apis":
			fmt.Fprint(w, `{"groups":[]}`)
		case r.URL.Path == "/api/v1":
			fmt.Fprint(w, `{"resources":[{"name":"configmaps","kind":"ConfigMap","verbs":["create","list","watch"]}]}`)
		case r.URL.Path == "/api/v1/namespaces":
			fmt.Fprint(w, `{"kind":"NamespaceList"}`)
		case r.URL.Path == "/api/v1/configmaps":
			fmt.Fprint(w, `{"kind":"ConfigMapList"}`)
		case isObject && name == "map-0" && remade.Load() != nil:
			fmt.Fprintf(w, `{"metadata":{"name":"map-0","creationTimestamp":%q}}`, remade.Load().UTC().Format(time.RFC3339))
		case strings.Contains(r.URL.Path, "secrets"):
			t.Errorf("asked for %s", r.URL)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(cluster.Close)
	dir := t.TempDir()
	writeFile(dir, "kubeconfig", `{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "`+cluster.URL+`"}}]}`)
	cfg := configure(dir, insecure+"clusters: {default: {kubeconfig: kubeconfig}}\nrules: {overrides: {bulk-delete: {thresholds: [{count: 10, within: 10m}]}}}")
	d := start(t, cfg)
	events := []event{request{user: "ann", resource: "secrets", ns: "shop", name: "key"}.event()}
	for i := range 12 {
		events = append(events, request{user: "ann", resource: "configmaps", ns: "shop", name: fmt.Sprint("map-", i)}.event())
	}
	d.post(events...)
	id := d.awaitAlert("bulk-delete").Incident
	awaitFates := func(want string) {
		t.Helper()
		testenv.Eventually(t, func() error {
			var story lookup.Story
			err := d.getJSON("/api/v1/incidents/"+id, &story)
			if got := fmt.Sprint(story.StillGone, story.Unknown); err == nil && got != want {
				err = fmt.Errorf("still gone and unknown are %s, want %s", got, want)
			}
			return err
		})
	}
	// A Secret is never asked for.
	awaitFates("map[configmaps:12] map[secrets:1]")

	d.Stop()
	remade.Store(new(time.Now()))
	d = start(t, cfg)
	awaitFates("map[configmaps:11] map[secrets:1]")
}
