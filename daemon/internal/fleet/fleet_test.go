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

	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/daemon/internal/store/storetest"
	"github.com/kubewitness/kubewitness/daemon/internal/watchdog"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

func TestALocalJobGoesOnlyToAReplicaThatHasIt(t *testing.T) {
	f := New(Options{Log: slog.New(slog.DiscardHandler)})
	var names []string
	for i := range 40 {
		names = append(names, fmt.Sprint("files-", i))
		f.Add(Job{Name: names[i], Local: true})
	}
	ownShare := func(other member) (share int) {
		f.members["other"] = other
		for _, name := range names {
			if f.mine(name) {
				share++
			}
		}
		return share
	}
	if share := ownShare(member{}); share != len(names) {
		t.Errorf("beside a replica without them, this one takes only %d jobs", share)
	}
	if share := ownShare(member{local: names}); share == 0 || share == len(names) {
		t.Errorf("beside a replica with the same jobs, this one takes %d", share)
	}
}

// A handover that fails leaves the lease in the name of a replica that is alive and will not use it.
func TestFailedHandoverStrandsNoJob(t *testing.T) {
	const jobs = 40
	b, s := storetest.Open(t)
	log := slog.New(slog.DiscardHandler)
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
		fleets.Go(func() { f.Run(t.Context(), new(watchdog.Watchdog).Watch("fleet")) })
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

// LastRefusal takes the journal's lock. If the fleet held its own lock meanwhile, anything that
// called the fleet from under the journal's lock would block both for good.
func TestFleetHoldsNoLockWhileItCallsOut(t *testing.T) {
	t.Parallel()
	b, s := storetest.Open(t)
	var f *Fleet
	var calls atomic.Int64
	f = New(Options{Conn: b.JS.Conn(), Store: s, Log: slog.New(slog.DiscardHandler), LastRefusal: func() time.Time {
		if !f.mu.TryLock() {
			t.Error("the fleet's lock is held")
			return time.Time{}
		}
		f.mu.Unlock()
		calls.Add(1)
		return time.Time{}
	}})
	f.announce(false)
	f.LastOutage()
	if calls.Load() != 2 {
		t.Errorf("LastRefusal got through %d of 2 times", calls.Load())
	}
}

func TestJobsStopStageByStage(t *testing.T) {
	t.Parallel()
	b, s := storetest.Open(t)
	f := New(Options{Conn: b.JS.Conn(), Store: s, Alone: true, Log: slog.New(slog.DiscardHandler)})
	stopped := make(chan Stage, 3)
	for _, stage := range []Stage{Delivering, Reading, Correlating} {
		f.Add(Job{Name: store.JobLease(fmt.Sprint(stage)), Stage: stage, Work: UntilStopped(func(ctx context.Context, lease *store.Lease) error {
			<-ctx.Done()
			// The earliest stage takes longest, so the order is no accident.
			for range 3 * (Delivering - stage) {
				must.Do(lease.SaveBookmark(t.Context(), nil))
			}
			stopped <- stage
			return nil
		})})
	}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { f.Run(ctx, new(watchdog.Watchdog).Watch("fleet")) })
	testenv.Eventually(t, func() error {
		if !f.Settled() {
			return errors.New("not all jobs have started")
		}
		return nil
	})
	stop()
	running.Wait()
	for _, want := range []Stage{Reading, Correlating, Delivering} {
		if got := <-stopped; got != want {
			t.Errorf("stage %d stopped in the place of stage %d", got, want)
		}
	}
}
