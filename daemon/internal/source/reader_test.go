package source_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubewitness/kubewitness/daemon/internal/source"
	"github.com/kubewitness/kubewitness/daemon/internal/source/sourcetest"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// These tests run under synctest, so their sleeps are exact and take no time.

// counter is a source of the numbers from zero to below its end.
type counter struct {
	end      atomic.Int64
	failure  atomic.Pointer[error]
	attempts atomic.Int64
}

func countTo(end int64) *counter {
	c := &counter{}
	c.end.Store(end)
	return c
}

func (c *counter) Check(context.Context) (string, error) { return "", errors.ErrUnsupported }

func (c *counter) Read(ctx context.Context, feed *source.Feed) error {
	c.attempts.Add(1)
	var next int64
	if _, err := feed.Position(&next); err != nil {
		return err
	}
	for {
		if failure := c.failure.Load(); failure != nil {
			return *failure
		}
		feed.Working()
		for ; next < c.end.Load(); next++ {
			if err := feed.Deliver(ctx, [][]byte{strconv.AppendInt(nil, next, 10)}); err != nil {
				return err
			}
			must.Do(feed.Advance(next + 1))
		}
		if err := source.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

func TestASourceGoesOnFromItsPosition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig := sourcetest.New(t)
		stop := rig.Start(countTo(2))
		rig.Await("0", "1")
		stop()
		rig.Start(countTo(4))
		rig.Await("0", "1", "2", "3")
	})
}

func TestThePositionWaitsForTheJournal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig := sourcetest.New(t)
		rig.FillJournal(true)
		stop := rig.Start(countTo(2))
		rig.AwaitErrors(source.JournalDown, 3)
		stop()

		rig.Start(countTo(2))
		time.Sleep(time.Minute)
		rig.FillJournal(false)
		rig.Await("0", "1")
		rig.AwaitLog("the journal is full", "a source works again")
	})
}

func TestAFailingSourceBacksOffAndSaysWhyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig, numbers := sourcetest.New(t), countTo(1)
		rig.Start(numbers)
		rig.Await("0")

		denied := source.Fail(source.Denied, "needs a permission\nlevel=ERROR")
		numbers.failure.Store(&denied)
		time.Sleep(time.Hour)
		// A pause grows to between 15 and 30 seconds.
		if attempts := numbers.attempts.Load(); attempts < 120 || attempts > 250 {
			t.Errorf("%d attempts in an hour", attempts)
		}
		if log := rig.Log.String(); strings.Count(log, "\n") != 1 || !strings.Contains(log, "needs a permission") {
			t.Errorf("want one line with the reason, got:\n%s", log)
		}
		if failing, lag := rig.Metric("failing"), rig.Metric("lag_seconds"); failing != 1 || lag < 3590 || lag > 3600 {
			t.Errorf("failing is %v and the lag %v, want 1 and an hour", failing, lag)
		}
		rig.AwaitErrors(source.Denied, 120)
		rig.AwaitDeadlinesWaiting(true)

		numbers.end.Store(2)
		numbers.failure.Store(nil)
		rig.Await("0", "1")
		rig.AwaitDeadlinesWaiting(false)
		rig.AwaitLog("a source works again")
		if failing := rig.Metric("failing"); failing != 0 {
			t.Errorf("failing is %v after the recovery", failing)
		}
	})
}

func TestASourceThatFailsOnAndOffStaysOutOfTheLog(t *testing.T) {
	rig := sourcetest.New(t)
	status := source.NewStatus("test", rig.Metrics, rig.Logger())
	for range 100 {
		status.Failed(source.Fail(source.Throttled, "too many calls"))
		status.Working()
	}
	if lines, counted := strings.Count(rig.Log.String(), "\n"), rig.Metric("errors_total"); lines != 2 || counted != 100 {
		t.Errorf("%d lines and %v errors, want 2 and 100", lines, counted)
	}
}

func TestASourceThatStopsLeavesNoDeadlineWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig, numbers, down := sourcetest.New(t), countTo(1), errors.New("down")
		numbers.failure.Store(&down)
		stop := rig.Start(numbers)
		rig.AwaitDeadlinesWaiting(true)
		stop()
		rig.AwaitDeadlinesWaiting(false)
	})
}

func TestAReaderThatLostItsLeaseEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig, fenced := sourcetest.New(t), errors.New("fenced")
		rig.LoseLease(fenced)
		if err := rig.Reader(countTo(1)).Run(t.Context(), rig); !errors.Is(err, fenced) {
			t.Errorf("got %v", err)
		}
	})
}

func TestStoredBookmarks(t *testing.T) {
	for stored, want := range map[string][]string{
		`{"format":1,"kind":"test","position":1}`:         {"1"},
		`{"format":1,"kind":"another","position":1}`:      {"0", "1"},
		`{"format":1,"kind":"test","position":"damaged"}`: {"0", "1"},
		`{"format":1,"ki`:                         {"0", "1"},
		`{"format":2,"kind":"test","position":1}`: nil,
	} {
		synctest.Test(t, func(t *testing.T) {
			rig := sourcetest.New(t)
			must.Do(rig.SaveBookmark(t.Context(), []byte(stored)))
			stop := rig.Start(countTo(2))
			time.Sleep(time.Minute)
			stop()
			if got := rig.Messages(); fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("from %s: got %q, want %q", stored, got, want)
			}
			if want == nil && (string(rig.Bookmark()) != stored || !strings.Contains(rig.Log.String(), "a newer kubewitness")) {
				t.Errorf("a newer bookmark became %s", rig.Bookmark())
			}
		})
	}
}
