// Command fillhistory writes deletions into the history of a data directory that no daemon is using.
//
// The benchmark runs it, since millions of deletions would take minutes to go through the engine.
// They are stored by the daemon's own writer, but they belong to no incident, and get no digests here.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/broker"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
)

var (
	dataDir = flag.String("data-dir", "", "the daemon's data `folder`")
	cluster = flag.String("cluster", "filled", "the `name` of a cluster that has sent nothing, and will not")
	count   = flag.Int("deletions", 0, "how many pods to delete")
	period  = flag.Duration("period", 20*time.Hour, "how long ago the first was deleted; the rest follow evenly until now")
)

// perEntry is how many deletions stand for one entry of the journal.
const perEntry = 4000

func main() {
	flag.Parse()
	log.SetFlags(0)
	if *dataDir == "" || *count < 1 {
		log.Fatal("give -data-dir and -deletions")
	}
	if err := fill(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func fill(ctx context.Context) error {
	cfg, err := config.Load("")
	if err != nil {
		return err
	}
	cfg.DataDir, cfg.NATS.Listen = *dataDir, "off"
	embedded, err := broker.Open(&cfg.Server, slog.New(slog.DiscardHandler), nil)
	if err != nil {
		return err
	}
	defer embedded.Close()
	s, err := store.Open(ctx, embedded.JS, cfg.Storage, 1, nil)
	if err != nil {
		return err
	}
	lease, err := s.AcquireAlone(ctx, *cluster, "fillhistory")
	if err != nil {
		return err
	}
	return errors.Join(write(ctx, lease), lease.Release(ctx))
}

func write(ctx context.Context, lease *store.Lease) error {
	writer, err := lease.HistoryWriter(ctx)
	if err != nil {
		return err
	}
	start, interval := time.Now().Add(-*period), *period/time.Duration(*count)
	var out rules.Output
	for first := 0; first < *count; first += perEntry {
		out.Deletions = out.Deletions[:0]
		for n := first; n < min(first+perEntry, *count); n++ {
			out.Deletions = append(out.Deletions, deletion(n, start.Add(time.Duration(n)*interval)))
		}
		if err := errors.Join(writer.Add(uint64(first/perEntry+1), &out), writer.Flush(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// deletion is the n-th: one of five operators deletes a pod in one of 200 namespaces. The first pod is worker-0-00000000.
func deletion(n int, at time.Time) rules.Deletion {
	namespace := fmt.Sprint("team-", n%200)
	return rules.Deletion{
		Time: at, AuditID: fmt.Sprintf("%08x-%04x-4000-8000-%012x", uint32(n)*2246822519, uint16(n*7), n),
		Actor: alert.Actor{User: fmt.Sprint("operator-", n%5), UserAgent: fmt.Sprint("operator/v1.", n%5)},
		Verb:  "delete", Resource: "pods", Namespace: namespace, Outcome: alert.Done,
		Objects: []rules.Deleted{{Namespace: namespace, Name: fmt.Sprintf("worker-%d-%08x", n%500, uint32(n)*2654435761)}},
	}
}
