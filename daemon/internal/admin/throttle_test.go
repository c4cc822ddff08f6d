package admin

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestQuestionsTakeTurnsAndRunOutOfTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttle, began := Throttle(nil).(*throttled), time.Now()
		search := func(ctx context.Context, takes time.Duration) (bool, error) {
			select {
			case <-time.After(takes):
				return true, nil
			case <-ctx.Done():
				return false, ctx.Err()
			}
		}
		// Two run from 0 to 30 s. The third then begins, and is cut off at 50 s.
		ended := make([]time.Duration, 3)
		var asking sync.WaitGroup
		for i := range ended {
			asking.Go(func() {
				if answered, err := inTurn(t.Context(), throttle, search, 30*time.Second); answered != (err == nil) {
					t.Errorf("answered %v with the error %v", answered, err)
				}
				ended[i] = time.Since(began)
			})
		}
		asking.Wait()
		slices.Sort(ended)
		if !slices.Equal(ended, []time.Duration{30 * time.Second, 30 * time.Second, 50 * time.Second}) {
			t.Errorf("they ended after %v", ended)
		}
	})
}
