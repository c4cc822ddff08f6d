package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon"
)

// The fleet is the one that docs/performance.md sizes. Each cluster sends 20 events a second in one
// batch, and one batch in ten has a deletion.
const (
	fleetBatchSize   = 20
	deletionInterval = 10 * time.Second
	// fleetWarmUp leaves time for the handshakes and for each cluster's engine to start.
	fleetWarmUp = 10 * time.Second
)

func clusterName(n int) string { return fmt.Sprint("c", n) }

// fleet has each cluster post once a second, over a TLS connection of its own.
func (b *bench) fleet() (err error) {
	s, err := b.serve("fleet")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	watch, conn, err := watchAlerts(s)
	if err != nil {
		return err
	}
	defer conn.Close()
	clients, err := fleetClients(filepath.Join(b.dir, "fleet"), s)
	if err != nil {
		return err
	}

	measured := time.Now().Add(fleetWarmUp)
	// The CPU is measured first, and the latency afterwards, since its alerts are no part of the fleet's load.
	probed := measured.Add(*fleetTime)
	end := probed.Add(*fleetTime)
	var senders errgroup.Group
	for n, client := range clients {
		sender := &fleetSender{client: client, url: s.webhook + "/" + clusterName(n), dull: b.dullBatch(n), watch: watch}
		senders.Go(func() error { return sender.run(n, probed, end) })
	}
	time.Sleep(time.Until(measured))
	senders.Go(func() error { return s.saveProfile("fleet", fmt.Sprint("profile?seconds=", int(fleetTime.Seconds()))) })
	before, beforeErr := s.cpu()
	time.Sleep(time.Until(probed))
	after, afterErr := s.cpu()
	memory, memoryErr := s.memory()
	if err := errors.Join(beforeErr, afterErr, memoryErr, senders.Wait(), s.saveProfile("fleet-allocs", "allocs")); err != nil {
		return err
	}
	report(fmt.Sprintf("%d clusters that post once a second", *clusters), "%.2f cores, %.0f MiB", (after-before).Seconds()/fleetTime.Seconds(), memory)
	return watch.result("POST to NATS alert in that fleet")
}

// fleetClients gives each cluster a certificate from the daemon's authority.
func fleetClients(dataDir string, s *server) ([]*http.Client, error) {
	cfg, err := config.Load("")
	if err != nil {
		return nil, err
	}
	cfg.DataDir, cfg.Webhook.URL = dataDir, strings.TrimSuffix(s.webhook, "/audit")
	clients := make([]*http.Client, *clusters)
	for n := range clients {
		issued, err := daemon.IssueKubeconfig(cfg, clusterName(n), 0)
		if err != nil {
			return nil, err
		}
		credentials, err := clientcmd.RESTConfigFromKubeConfig(issued.Kubeconfig)
		if err != nil {
			return nil, err
		}
		credentials.Timeout = time.Minute
		if clients[n], err = rest.HTTPClientFor(credentials); err != nil {
			return nil, err
		}
	}
	return clients, nil
}

// dullBatch takes the n-th run of the mix's reads, which are what a cluster at rest sends.
func (b *bench) dullBatch(n int) *batch {
	first := n * fleetBatchSize % (len(b.mix.reads) - fleetBatchSize)
	return batchOf(b.mix.reads[first : first+fleetBatchSize])
}

// fleetSender is one cluster's apiserver.
type fleetSender struct {
	client *http.Client
	url    string
	dull   *batch
	watch  *stopwatch
}

// run posts once a second until end. From probed on, about ten batches a second in the whole
// fleet also have an event that alerts.
func (f *fleetSender) run(n int, probed, end time.Time) error {
	random := rand.New(rand.NewPCG(uint64(n), 0))
	next := time.Now().Add(time.Duration(random.Int64N(int64(fleetWarmUp / 2))))
	for round := n; next.Before(end); round, next = round+1, next.Add(time.Second) {
		time.Sleep(time.Until(next))
		f.dull.refresh(round, time.Now())
		body := f.dull.body
		if round%int(deletionInterval/time.Second) == 0 {
			body = append(appendDeletion(append(slices.Clip(body[:len(body)-2]), ','), round, time.Now()), "]}"...)
		}
		if next.After(probed) && random.IntN(max(*clusters/10, 10)) == 0 {
			body = f.watch.incident(body)
		}
		if err := post(f.client, f.url, body); err != nil {
			return err
		}
	}
	return nil
}

// fleetMemory gives each cluster 40 minutes of deletions, which is more than its windows hold, and
// then stops the daemon. The memory limit is what the chart sets for 512 MiB.
//
// Each pair of a user and a namespace costs a series of kubewitness_deletions_total, so there are two fleets.
func (b *bench) fleetMemory() error {
	return errors.Join(b.fleetMemoryWith(tenancy{users: 20, namespaces: 30}), b.fleetMemoryWith(spreadWidely))
}

func (b *bench) fleetMemoryWith(t tenancy) error {
	name := fmt.Sprint("fleet-memory-", t.namespaces)
	s, err := b.serveWith([]string{"GOMEMLIMIT=460MiB"}, name, "--insecure")
	if err != nil {
		return err
	}
	const deletions = int(40 * time.Minute / deletionInterval)
	events := make([][]byte, deletions)
	for n := range events {
		events[n] = t.appendDeletion(nil, n, time.Now().Add(time.Duration(n-deletions)*deletionInterval))
	}
	body := eventList(events)
	var senders errgroup.Group
	senders.SetLimit(4)
	for n := range *clusters {
		senders.Go(func() error { return post(s.client, s.webhook+"/"+clusterName(n), body) })
	}
	err = errors.Join(senders.Wait(), s.awaitEmptyJournal(), s.saveProfile(name, "heap?gc=1"))
	began := time.Now()
	peak, stopErr := peakUntil(s.cmd, s.stop)
	if err := errors.Join(err, stopErr); err != nil {
		return err
	}
	report(fmt.Sprintf("%d clusters, 40 minutes in %d namespaces", *clusters, t.namespaces), "peak %d MiB; stopped in %.1f s, with %d clusters interrupted",
		int(peak), time.Since(began).Seconds(), strings.Count(s.log.String(), "interrupted"))
	return nil
}
