package ingest

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/health"
	"github.com/kubewitness/kubewitness/daemon/internal/ruleset"
	"github.com/kubewitness/kubewitness/daemon/internal/store/storetest"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
)

// open returns an Ingester whose journal refuses every write with outage, unless that is nil.
func open(t *testing.T, outage error) *Ingester {
	_, s := storetest.Open(t)
	metrics, log := health.New(prometheus.NewRegistry()), slog.New(slog.DiscardHandler)
	in := New(Options{
		Journal: must.Get(s.OpenJournal(t.Context(), func() error { return outage })),
		Rules:   must.Get(ruleset.Load(must.Get(config.Load("")), metrics, log)), Health: metrics, Log: log,
	})
	t.Cleanup(in.Wait)
	return in
}

func podEvent(verb, name string) string {
	return fmt.Sprintf(`{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"Metadata","auditID":%[2]q,"stage":"ResponseComplete",`+
		`"requestURI":"/api/v1/namespaces/shop/pods/%[2]s","verb":%[1]q,"user":{"username":"eve"},`+
		`"objectRef":{"resource":"pods","namespace":"shop","name":%[2]q,"apiVersion":"v1"},"responseStatus":{"code":200},`+
		`"requestReceivedTimestamp":%[3]q,"stageTimestamp":%[3]q}`+"\n", verb, name, time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"))
}

func fromEKS(cluster, event string) string {
	return fmt.Sprintf(`{"logGroup":"/aws/eks/%s/cluster","logEvents":[{"message":%q}]}`+"\n", cluster, event)
}

// journalled lists the objects that a cluster's journal has as deleted.
func journalled(t *testing.T, in *Ingester, cluster string) (names []string) {
	cursor, engine := in.Journal.Follow(cluster, 0), rules.NewEngine(cluster)
	defer cursor.Close()
	apply := func(entry []byte) {
		for _, deletion := range must.Get(engine.Apply(entry)).Deletions {
			names = append(names, deletion.Objects[0].Name)
		}
	}
	for entry := must.Get(cursor.Next(t.Context())); entry != nil; entry = must.Get(cursor.Next(t.Context())) {
		apply(entry.Data)
	}
	later := time.Now().Add(time.Minute)
	if tick := engine.NextTick(later, later, func(string) bool { return false }); tick != nil {
		apply(tick)
	}
	slices.Sort(names)
	return names
}

func TestEnvelopeNamesTheClusterOnlyWhereAllowed(t *testing.T) {
	body := fromEKS("red", podEvent("delete", "a")) + fromEKS("blue", podEvent("delete", "b")) +
		fromEKS("quiet", podEvent("get", "c")) + podEvent("delete", "d")
	for name, test := range map[string]struct {
		clusterOf func(audit.ManagedCluster) (string, error)
		deleted   map[string]string
		quiet     float64
	}{
		"allowed": {ownName, map[string]string{"red": "a", "blue": "b", "own": "d"}, 1},
		"ignored": {nil, map[string]string{"red": "", "blue": "", "own": "a b d"}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			in := open(t, nil)
			must.Get(in.Ingest(t.Context(), Batch{Cluster: "own", Body: strings.NewReader(body), ClusterOf: test.clusterOf}))
			for cluster, want := range test.deleted {
				if got := strings.Join(journalled(t, in, cluster), " "); got != want {
					t.Errorf("%s has %q, want %q", cluster, got, want)
				}
			}
			if got := testutil.ToFloat64(in.Health.EventsReceived.WithLabelValues("quiet")); got != test.quiet {
				t.Errorf("counted %v events of the cluster that deletes nothing, want %v", got, test.quiet)
			}
		})
	}
}

func TestOneClusterTooManyCostsOnlyItself(t *testing.T) {
	in := open(t, nil)
	for i := range maxClusters {
		must.Do(in.Admit(fmt.Sprint("c", i)))
	}
	body := fromEKS("extra", podEvent("delete", "a")) + fromEKS("c1", podEvent("delete", "b"))
	stats := must.Get(in.Ingest(t.Context(), Batch{Cluster: "c0", Body: strings.NewReader(body), ClusterOf: ownName}))
	if got := journalled(t, in, "c1"); stats.Events != 1 || stats.Skipped != 1 || !slices.Equal(got, []string{"b"}) {
		t.Errorf("got %+v and the deletions %q", stats, got)
	}
	if err := in.Admit("extra"); !errors.Is(err, ErrTooManyClusters) {
		t.Errorf("got %v", err)
	}
}

func TestLongBatchIsJournalledWhole(t *testing.T) {
	in := open(t, nil)
	var body strings.Builder
	for i := range maxHeld + 5 {
		body.WriteString(podEvent("delete", fmt.Sprint("pod-", i)))
	}
	must.Get(in.Ingest(t.Context(), Batch{Cluster: "prod", Body: strings.NewReader(body.String())}))
	if got := len(journalled(t, in, "prod")); got != maxHeld+5 {
		t.Errorf("the journal has %d deletions", got)
	}
}

func TestErrorsSayWhetherToTryAgain(t *testing.T) {
	outage, cut := errors.New("no NATS"), errors.New("connection reset")
	in, deletion := open(t, outage), podEvent("delete", "a")
	for want, body := range map[error]io.Reader{
		ErrUnreadable: strings.NewReader("not JSON"),
		outage:        strings.NewReader(deletion),
		cut:           io.MultiReader(strings.NewReader(deletion[:50]), iotest.ErrReader(cut)),
	} {
		_, err := in.Ingest(t.Context(), Batch{Cluster: "prod", Body: body})
		if !errors.Is(err, want) || errors.Is(err, ErrUnreadable) != errors.Is(want, ErrUnreadable) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestAnUnreadableMessageCostsTheOthersNothing(t *testing.T) {
	in := open(t, nil)
	messages := [][]byte{[]byte(podEvent("delete", "a")), []byte(`[{"verb": "cut`), []byte("\x1f\x8b"), []byte(podEvent("delete", "b"))}
	stats := must.Get(in.Ingest(t.Context(), Batch{Cluster: "own", Messages: messages}))
	if got := strings.Join(journalled(t, in, "own"), " "); got != "a b" || stats.Events != 2 || stats.Skipped != 2 {
		t.Errorf("journalled %q, with %+v", got, stats)
	}
}

func ownName(managed audit.ManagedCluster) (string, error) { return managed.Name(), nil }
