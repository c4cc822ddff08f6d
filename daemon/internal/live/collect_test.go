package live

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/yaml"

	"github.com/kubewitness/kubewitness/daemon/internal/store/storetest"
	"github.com/kubewitness/kubewitness/daemon/internal/vault"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/restore"
)

func TestTheShippedRoleGrantsWhatIsCollectedAndNoMore(t *testing.T) {
	var role struct {
		Rules []struct{ APIGroups, Resources, Verbs []string }
	}
	must.OK(t, yaml.Unmarshal(must.Get(os.ReadFile(filepath.Join(testenv.Root(), "deploy", "cluster-role.yaml"))), &role))
	var granted []kube.Resource
	for _, rule := range role.Rules {
		if len(rule.APIGroups) != 1 || !slices.Equal(rule.Verbs, []string{"get", "list"}) {
			t.Fatalf("%+v", rule)
		}
		for _, name := range rule.Resources {
			granted = append(granted, kube.Resource{Group: rule.APIGroups[0], Name: name})
		}
	}
	slices.SortFunc(granted, func(a, b kube.Resource) int { return strings.Compare(a.Name, b.Name) })
	if want := slices.DeleteFunc(kube.BuiltIns(), func(r kube.Resource) bool { return !IsCollected(r) }); !slices.Equal(granted, want) || IsCollected(kube.Secrets) {
		t.Errorf(" got %v\nwant %v", granted, want)
	}
}

// fakeCluster serves ConfigMaps, refuses Services, and fails the test if it is asked for anything else.
type fakeCluster struct {
	t     *testing.T
	mu    sync.Mutex
	names []string
	lists int
}

func (f *fakeCluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	item := func(name string) json.RawMessage {
		return fmt.Appendf(nil, `{"metadata":{"name":%q,"namespace":"shop","uid":%[1]q,"resourceVersion":"7"},"data":{"a":"b"}}`, name)
	}
	const verbs = `"verbs":["create","list","watch"]`
	switch name, isGet := strings.CutPrefix(r.URL.Path, "/api/v1/namespaces/shop/configmaps/"); {
	case r.URL.Path == "/apis":
		fmt.Fprint(w, `{"groups":[]}`)
	case r.URL.Path == "/api/v1":
		fmt.Fprint(w, `{"resources":[{"name":"configmaps","kind":"ConfigMap",`+verbs+`},{"name":"secrets",`+verbs+`},{"name":"services",`+verbs+`}]}`)
	case r.URL.Path == "/api/v1/services":
		w.WriteHeader(http.StatusForbidden)
	case r.URL.Path == "/api/v1/configmaps":
		f.lists++
		var items []json.RawMessage
		from, next := len(r.FormValue("continue")), ""
		for i, name := range f.names[from:] {
			if fmt.Sprint(i) == r.FormValue("limit") {
				next = strings.Repeat("x", from+i)
				break
			}
			items = append(items, item(name))
		}
		fmt.Fprintf(w, `{"kind":"ConfigMapList","metadata":{"continue":%q},"items":%s}`, next, must.Get(json.Marshal(items)))
	case isGet && name == "written":
		fmt.Fprintf(w, "%s", item(name))
	default:
		f.t.Errorf("asked for %s", r.URL)
	}
}

func TestCollecting(t *testing.T) {
	cluster := &fakeCluster{t: t}
	for i := range 250 {
		cluster.names = append(cluster.names, fmt.Sprint("map-", i))
	}
	server := httptest.NewServer(cluster)
	defer server.Close()
	client := must.Get(New(kubeconfig(t, `{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "`+server.URL+`"}}]}`)))
	_, s := storetest.Open(t)
	log := slog.New(slog.DiscardHandler)
	v := vault.Open(t.Context(), vault.Options{Store: s, Key: must.Get(vault.NewKey(strings.Repeat("k", 32))), Size: 64 << 20, Registry: prometheus.NewRegistry(), Log: log})
	c := NewCollector(client, "prod", v, prometheus.NewCounter(prometheus.CounterOpts{Name: "errors"}), log)
	v.Follow("prod", c)
	var running sync.WaitGroup
	running.Go(func() { v.Run(t.Context()) })
	running.Go(func() { c.fetchWanted(t.Context()) })
	t.Cleanup(running.Wait)
	stored := func(name string) (actions []restore.Action) {
		must.Get(v.Of("prod").Search(t.Context(), restore.Search{Wants: func(change *restore.Change) bool {
			if name == "" || change.Key.Name == name {
				actions = append(actions, change.Action)
			}
			return false
		}}, nil))
		return actions
	}
	write := func(resource kube.Resource, name string, at time.Time, detail restore.Detail) {
		batch := v.NewBatch()
		batch.Add("prod", &restore.Change{Key: restore.Key{Resource: resource, Namespace: "shop", Name: name}, Action: restore.Written, Time: at, Detail: detail})
		must.OK(t, batch.Wait(t.Context()))
	}

	write(kube.ConfigMaps, "deleted-unseen", time.Now().Add(-time.Hour), restore.Whole)
	for range 2 { // The second finds nothing new.
		must.OK(t, c.survey(t.Context()))
		if n, unseen := len(stored("")), stored("deleted-unseen"); n != 252 || !slices.Contains(unseen, restore.Deleted) {
			t.Errorf("%d changes are stored, and %v of the one that the cluster lacks", n, unseen)
		}
	}
	if cluster.lists != 6 || !slices.Equal(c.Unreadable(), []string{"services"}) {
		t.Errorf("it read %d pages, and cannot read %v", cluster.lists, c.Unreadable())
	}

	// Only the last of these is asked for.
	write(kube.Secrets, "key", time.Now(), restore.NoBody)
	write(kube.Services, "web", time.Now(), restore.NoBody)
	write(kube.ConfigMaps, "../secrets/key", time.Now(), restore.NoBody)
	ahead := time.Now().Add(time.Minute) // as from an apiserver whose clock is fast
	write(kube.ConfigMaps, "written", ahead, restore.NoBody)
	testenv.Eventually(t, func() error {
		plan := must.Get(restore.Recall(t.Context(), v.Of("prod"), restore.NewScope(restore.Query{Name: "written", At: ahead.Add(time.Second)}), 1<<20))
		if len(plan.Manifests) != 1 {
			return fmt.Errorf("%+v", plan)
		}
		return nil
	})
}
