package daemon_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// faultConfig scales the daemon's patience to the sender's backoff, as the defaults are to the apiserver's.
const (
	faultConfig = "startHold: 6s\nrules: {grace: 3s}\nstorage: {journalSize: 8MiB}\n"
	maxBackoff  = 2 * time.Second
	maxWaiting  = 100
)

// load makes up incidents and sends them as an apiserver does: each batch on a goroutine of its
// own, again after any failure. Unlike an apiserver it never gives up, since a batch that was
// stored and not acknowledged would be in neither account.
type load struct {
	t        *testing.T
	targets  []*served
	clusters []string
	stop     func()
	senders  sync.WaitGroup
	retries  atomic.Int64
	waiting  atomic.Int64

	mu        sync.Mutex
	acked     map[string][]event
	deletions map[string]int
}

func startLoad(t *testing.T, every time.Duration, clusters []string, targets ...*served) *load {
	l := &load{t: t, targets: targets, clusters: clusters, acked: map[string][]event{}, deletions: map[string]int{}}
	ctx, stop := context.WithCancel(t.Context())
	l.stop = stop
	t.Cleanup(l.senders.Wait)
	l.senders.Go(func() {
		random := rand.New(rand.NewPCG(*seed, 0))
		for n := 0; ctx.Err() == nil; n++ {
			// An apiserver has few batches under way. Without a bound, a slow machine would drown in retries.
			if l.waiting.Load() < maxWaiting {
				l.incident(clusters[n%len(clusters)], fmt.Sprint("user-", n), random)
			}
			time.Sleep(every)
		}
	})
	return l
}

func (l *load) incident(cluster, user string, random *rand.Rand) {
	// Some stay below the threshold, where a deletion counted twice would show as an alert.
	pods, size := 7+random.IntN(25), 1+random.IntN(12)
	if random.IntN(4) == 0 {
		// In order, as the apiserver would send them: the cause comes before its effects.
		events := cascade(user, pods)
		l.senders.Go(func() {
			for part := range slices.Chunk(events, 3*size) {
				l.send(cluster, part)
			}
		})
		return
	}
	for part := range slices.Chunk(podDeletes(user, 0, pods), size) {
		l.senders.Go(func() { l.send(cluster, part) })
	}
}

func (l *load) send(cluster string, deletions []event) {
	l.waiting.Add(1)
	defer l.waiting.Add(-1)
	events := append(dull(20), deletions...)
	body := batch(events...)
	client := &http.Client{Timeout: 3 * time.Second, Transport: plainClient.Transport}
	for backoff := 100 * time.Millisecond; l.t.Context().Err() == nil; backoff = min(backoff*3/2, maxBackoff) {
		url := l.targets[rand.IntN(len(l.targets))].webhook + "/" + cluster
		if send(client, http.MethodPost, url, bytes.NewReader(body)).code == http.StatusOK {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.acked[cluster], l.deletions[cluster] = append(l.acked[cluster], events...), l.deletions[cluster]+len(deletions)
			return
		}
		l.retries.Add(1)
		time.Sleep(backoff + rand.N(backoff/5))
	}
}

func (l *load) catchUp() {
	l.t.Helper()
	testenv.Eventually(l.t, func() error {
		if n := l.waiting.Load(); n > maxWaiting/2 {
			return fmt.Errorf("%d batches are still being retried", n)
		}
		return nil
	})
}

// essence is what must be the same live and in a replay.
func essence(alerts []alert.Alert, cluster string) (lines []string) {
	for _, a := range alerts {
		if a.Cluster == cluster {
			lines = append(lines, string(must.Get(json.Marshal([]any{a.Rule, a.Key, a.Count, a.Actors, a.Cause}))))
		}
	}
	slices.Sort(lines)
	return lines
}

// incidentEssence is the same for incidents. Those that were merged into others depend on the order
// of arrival, and so do IDs. The state depends on when one asks.
func incidentEssence(incidents []incident.Incident, cluster string) (lines []string) {
	for _, in := range incidents {
		// The load makes no events while it retries, which is a gap to a daemon and none to a replay.
		if in.Cluster == cluster && in.MergedInto == "" && !slices.Contains(in.Rules, "audit-gap") {
			lines = append(lines, string(must.Get(json.Marshal([]any{in.Responsible, in.Severity, in.Namespaces, in.Removed, len(in.Alerts), in.StartsAt}))))
		}
	}
	slices.Sort(lines)
	return lines
}

// outcome is the alerts and incidents of a replay, or of a daemon.
type outcome struct {
	Alerts    []alert.Alert
	Incidents []incident.Incident
}

// compare ends the load, and checks that the daemon's alerts, incidents and history come to what a replay
// of the acknowledged events gives.
func (l *load) compare(d *served) {
	l.t.Helper()
	l.stop()
	l.senders.Wait()
	events, alerts, incidents := 0, 0, 0
	for _, cluster := range l.clusters {
		// An audit log is in order of time, which each event ends with.
		at := func(e event) string { return e[strings.LastIndex(e, "stageTimestamp"):] }
		slices.SortStableFunc(l.acked[cluster], func(a, b event) int { return strings.Compare(at(a), at(b)) })
		log := writeFile(l.t.TempDir(), "audit.log", strings.Join(l.acked[cluster], "\n"))
		var replay outcome
		must.Do(json.Unmarshal(must.Get(exec.Command(testenv.Binary(l.t), "replay", "--config", d.config, "--output", "json", log).Output()), &replay))
		want, wantIncidents := essence(replay.Alerts, "default"), incidentEssence(replay.Incidents, "default")
		if len(want) < 5 || len(wantIncidents) < 3 {
			l.t.Fatalf("the load gave only %d alerts and %d incidents", len(want), len(wantIncidents))
		}
		testenv.Eventually(l.t, func() error {
			var live outcome
			err := errors.Join(d.getJSON("/api/v1/alerts?limit=100000", &live), d.getJSON("/api/v1/incidents?limit=100000", &live))
			rows, historyErr := d.deletions("cluster=" + cluster)
			if err := errors.Join(err, historyErr); err != nil {
				return err
			} else if diff := cmp.Diff(want, essence(live.Alerts, cluster)); diff != "" {
				return fmt.Errorf("%s (-replay +live):\n%s", cluster, diff[:min(len(diff), 4000)])
			} else if diff := cmp.Diff(wantIncidents, incidentEssence(live.Incidents, cluster)); diff != "" {
				return fmt.Errorf("%s, incidents (-replay +live):\n%s", cluster, diff[:min(len(diff), 4000)])
			} else if len(rows) != l.deletions[cluster] {
				return fmt.Errorf("%s: history has %d deletions, want %d", cluster, len(rows), l.deletions[cluster])
			}
			return nil
		})
		events, alerts, incidents = events+len(l.acked[cluster]), alerts+len(want), incidents+len(wantIncidents)
	}
	l.t.Logf("%d events acknowledged after %d retries; %d alerts and %d incidents, equal to a replay's", events, l.retries.Load(), alerts, incidents)
}

// checkRevisions reads the whole streams of alerts and incidents: the revisions of each must run 1, 2, 3.
func checkRevisions(t *testing.T, js jetstream.JetStream) {
	t.Helper()
	for _, name := range []string{store.AlertStream, store.IncidentStream} {
		stream := must.Get(js.Stream(t.Context(), name))
		last, total := map[string]int{}, stream.CachedInfo().State.Msgs
		var seq uint64
		for range total {
			var stored struct {
				Cluster, ID string
				Revision    int
			}
			testenv.Eventually(t, func() error { // A follower may be a moment behind.
				// A kill can cut a write short, and the repair then leaves a gap in the sequences.
				m, err := stream.GetMsg(t.Context(), seq+1, jetstream.WithGetMsgSubject(">"))
				if err != nil {
					return err
				}
				seq = m.Sequence
				return json.Unmarshal(m.Data, &stored)
			})
			id := stored.Cluster + "/" + stored.ID
			if stored.Revision != last[id]+1 {
				t.Fatalf("%s, message %d: %s has revision %d after %d", name, seq, id, stored.Revision, last[id])
			}
			last[id] = stored.Revision
		}
		t.Logf("%s: %d revisions of %d, none missing and none twice", name, total, len(last))
	}
}
