package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/broker"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// A handover that fails leaves the lease in the name of a replica that is alive and will not use it.
func TestFailedHandoverStrandsNoJob(t *testing.T) {
	const jobs = 40
	cfg, log := must.Get(config.Load("")), slog.New(slog.DiscardHandler)
	cfg.DataDir, cfg.NATS.Listen = t.TempDir(), "off"
	b := must.Get(broker.Open(&cfg.Server, log))
	t.Cleanup(b.Close)
	s := must.Get(store.Open(t.Context(), b.JS, cfg.Storage, 1))
	var fleets sync.WaitGroup
	t.Cleanup(fleets.Wait)

	join := func() *atomic.Int64 {
		working := new(atomic.Int64)
		f := New(Options{
			Conn: b.JS.Conn(), Store: s, Log: log, LastRefusal: func() time.Time { return time.Time{} },
		})
		work := UntilStopped(func(ctx context.Context, _ *store.Lease) error {
			working.Add(1)
			defer working.Add(-1)
			<-ctx.Done()
			return errors.New("NATS has no leader")
		})
		for i := range jobs {
			f.Add(Job{Name: fmt.Sprint("job-", i), Work: work})
		}
		if err := f.Join(); err != nil {
			t.Fatal(err)
		}
		fleets.Go(func() { f.Run(t.Context()) })
		return working
	}
	var shares []*atomic.Int64
	for range 2 {
		shares = append(shares, join())
		testenv.Eventually(t, func() error {
			var total int64
			for _, share := range shares {
				total += share.Load()
			}
			if newest := shares[len(shares)-1].Load(); total != jobs || newest == 0 {
				return fmt.Errorf("%d jobs run, %d of them on the newest replica", total, newest)
			}
			return nil
		})
	}
}
