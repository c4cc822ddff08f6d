package daemon_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

func startNATSCluster(t *testing.T) (nodes []*process, url string) {
	routes := []string{freeAddress(), freeAddress(), freeAddress()}
	var urls []string
	for i, route := range routes {
		address := freeAddress()
		nodes = append(nodes, startNATS(t, fmt.Sprintf(
			"server_name: n%d\nlisten: %s\njetstream {store_dir: %q, sync_interval: always}\ncluster {name: test, listen: %s, routes: [\"nats://%s\"]}",
			i, address, t.TempDir(), route, strings.Join(routes, `", "nats://`)), address))
		urls = append(urls, "nats://"+address)
	}
	return nodes, strings.Join(urls, ",")
}

// holder waits until exactly one of the replicas correlates the cluster.
func holder(t *testing.T, replicas []*served) (found *served) {
	t.Helper()
	testenv.Eventually(t, func() error {
		holders := slices.DeleteFunc(slices.Clone(replicas), func(d *served) bool {
			return d.metric(`kubewitness_correlator_active{cluster="default"}`) != 1
		})
		if len(holders) != 1 {
			return fmt.Errorf("%d replicas hold the cluster", len(holders))
		}
		found = holders[0]
		return nil
	})
	return found
}

func without(replicas []*served, gone *served) []*served {
	return slices.DeleteFunc(slices.Clone(replicas), func(d *served) bool { return d == gone })
}

func TestThreeReplicasOnThreeNATSNodes(t *testing.T) {
	t.Parallel()
	nodes, url := startNATSCluster(t)
	var replicas []*served
	for range 3 {
		replicas = append(replicas, serve(t, t.TempDir(), strings.Replace(faultConfig, "8MiB", "64MiB", 1), url))
	}
	conn := must.Get(nats.Connect(url, nats.MaxReconnects(-1), nats.ReconnectWait(200*time.Millisecond)))
	defer conn.Close()
	js := must.Get(jetstream.New(conn))
	l := startLoad(t, 250*time.Millisecond, []string{"default", "second", "third"}, replicas...)

	// recovers times how long it takes until a new incident has been correlated, and then lets the senders catch up.
	probes := 0
	recovers := func(from string, among []*served) {
		t.Helper()
		began, user := time.Now(), fmt.Sprint("probe-", probes)
		probes++
		l.send("default", podDeletes(user, 0, 10))
		testenv.Eventually(t, func() error { return among[0].get("/api/v1/deletions?cluster=default&namespace="+user).is(200, user) })
		t.Logf("%s: correlating again after %.1fs", from, time.Since(began).Seconds())
		l.catchUp()
	}
	for range quickOrLong(1, 3) {
		first := holder(t, replicas)
		first.kill()
		recovers("killed the holder", without(replicas, first))
		first.start()
		first.awaitReady()
		time.Sleep(3 * time.Second) // it takes its share

		paused := holder(t, replicas)
		paused.signal(syscall.SIGSTOP)
		recovers("paused the holder", without(replicas, paused))
		paused.signal(syscall.SIGCONT)
		recovers("let it go on", replicas)

		var leader *process
		testenv.Eventually(t, func() error {
			stream, err := js.Stream(t.Context(), "KUBEWITNESS_JOURNAL")
			if err != nil || len(stream.CachedInfo().Cluster.Replicas) != 2 || stream.CachedInfo().Cluster.Leader == "" {
				return errors.Join(errors.New("the journal has no leader with two followers"), err)
			}
			leader = nodes[stream.CachedInfo().Cluster.Leader[1]-'0']
			return nil
		})
		leader.kill()
		recovers("killed the journal's NATS leader", replicas)
		leader.start()

		for _, node := range nodes {
			node.kill()
		}
		testenv.Eventually(t, func() error { return replicas[0].get("/readyz").is(503, "NATS") })
		if err := replicas[0].try("/refused", batch(podDeletes("refused", 0, 1)...)).is(503, "NATS"); err != nil {
			t.Error(err)
		}
		time.Sleep(quickOrLong(5*time.Second, time.Minute))
		for _, node := range nodes {
			node.start()
		}
		recovers("started all of NATS again", replicas)
	}
	l.compare(replicas[1])
	checkRevisions(t, js)

	// Any replica answers, and a silence made on one holds on the others.
	who := exec.Command(testenv.Binary(t), "who", "pods", "-n", "probe-0", "--server", replicas[2].admin)
	if out, err := who.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("probe-0")) {
		t.Errorf("who: %v: %s", err, out)
	}
	silence := fmt.Sprintf(`{"matchers":{"namespaces":["hushed"]},"until":%q,"author":"me","reason":"a test"}`, time.Now().Add(time.Hour).Format(time.RFC3339))
	testenv.Eventually(t, func() error {
		return send(plainClient, http.MethodPost, replicas[0].admin+"/api/v1/silences", strings.NewReader(silence), "Content-Type", "application/json").is(201, "")
	})
	for _, d := range replicas {
		testenv.Eventually(t, func() error { return d.get("/api/v1/silences").is(200, "a test") })
	}
	l.send("second", podDeletes("hushed", 0, 10))
	replicas[2].awaitAlert("bulk-delete", "hushed", `"silenced":`)
}

func TestClustersSpreadAndCountOnce(t *testing.T) {
	t.Parallel()
	const clusters = 24
	address := freeAddress()
	startNATS(t, fmt.Sprintf("listen: %s\njetstream {store_dir: %q}", address, t.TempDir()), address)
	var replicas []*running
	for range 2 {
		replicas = append(replicas, start(t, configure(t.TempDir(), insecure+"nats: {url: 'nats://"+address+"'}")))
	}
	for i := range clusters {
		// Each replica gets half of the evidence.
		for half, d := range replicas {
			if err := d.try(fmt.Sprint("/c", i), batch(podDeletes("eve", 5*half, 5*half+5)...)).is(200, ""); err != nil {
				t.Fatal(err)
			}
		}
	}
	sum := func(prefix string) float64 { return replicas[0].metric(prefix) + replicas[1].metric(prefix) }
	testenv.Eventually(t, func() error {
		held, deleted, logged := replicas[0].metric("kubewitness_correlator_active"), sum("kubewitness_deletions_total"), sum(`kubewitness_sink_deliveries_total{result="sent"`)
		if held == 0 || held == clusters || sum("kubewitness_correlator_active") != clusters || deleted != 10*clusters || logged < 2*clusters {
			return fmt.Errorf("the first holds %v; %v deletions, %v deliveries", held, deleted, logged)
		}
		return nil
	})
	if logged := strings.Count(replicas[0].log.String()+replicas[1].log.String(), "alert firing"); logged != 2*clusters {
		t.Errorf("%d alerts were logged, want %d", logged, 2*clusters)
	}
	replicas[0].Stop()
	replicas[1].awaitMetric("kubewitness_correlator_active", clusters)
}
