package admin

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"golang.org/x/sync/semaphore"
)

// slowReader takes no more than a socket would until it is let go.
type slowReader struct {
	*httptest.ResponseRecorder
	letGo chan struct{}
}

func (r slowReader) Write(p []byte) (int, error) {
	if r.Body.Len()+len(p) > unspooled {
		<-r.letGo
	}
	return r.ResponseRecorder.Write(p)
}

func TestSlowReadersHoldOnlyCompressedAnswersOrATurn(t *testing.T) {
	var answer []byte
	for i := range 20_000 {
		answer = fmt.Appendf(answer, `{"user":"system:serviceaccount:batch:scheduler","name":"web-%d"},`, i)
	}
	const readers = 10
	for _, test := range []struct{ room, wantAsked int64 }{{2 * int64(len(answer)), readers}, {1000, maxSearches}} {
		synctest.Test(t, func(t *testing.T) {
			var asked atomic.Int64
			throttle, room := Throttle(nil).(*throttled), semaphore.NewWeighted(test.room)
			handler := spoolWithin(room, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				// A page asks several questions.
				for _, count := range []int64{1, 0} {
					if _, err := inTurn(r.Context(), throttle, func(_ context.Context, n int64) (int64, error) { return asked.Add(n), nil }, count); err != nil {
						t.Error(err)
					}
				}
				for piece := range slices.Chunk(answer, 10_007) {
					_, _ = w.Write(piece)
				}
			}))
			var reading sync.WaitGroup
			letGo := make(chan struct{})
			for range readers {
				reading.Go(func() {
					reader := slowReader{httptest.NewRecorder(), letGo}
					handler.ServeHTTP(reader, httptest.NewRequest(http.MethodGet, "/api/v1/deletions", nil))
					if !bytes.Equal(reader.Body.Bytes(), answer) {
						t.Errorf("got %d bytes of %d, or other ones", reader.Body.Len(), len(answer))
					}
				})
			}
			synctest.Wait()
			if asked.Load() != test.wantAsked {
				t.Errorf("with room for %d bytes, %d answers are in memory; want %d", test.room, asked.Load(), test.wantAsked)
			}
			close(letGo)
			reading.Wait()
			if !room.TryAcquire(test.room) {
				t.Error("some room was never given back")
			}
		})
	}
}
