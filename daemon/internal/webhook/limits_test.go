package webhook

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/ingest"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// connection is a ResponseWriter whose read deadline applies to a pipe, if there is one.
type connection struct {
	http.ResponseWriter
	pipe net.Conn
}

func (c connection) SetReadDeadline(deadline time.Time) error {
	if c.pipe == nil {
		return nil
	}
	return c.pipe.SetReadDeadline(deadline)
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

// read reads a body to its end, and keeps its slots. It gives the status that the sender would get.
func read(h *Handler, cluster string, from io.Reader) int {
	pipe, _ := from.(net.Conn)
	body, err := h.openBody(connection{pipe: pipe}, httptest.NewRequest(http.MethodPost, "/audit", from), h.sender(cluster))
	if err == nil {
		_, err = io.Copy(io.Discard, body)
	}
	if err != nil {
		return refusalFor(err).Status
	}
	return http.StatusOK
}

func newHandler() *Handler { return New(Options{Config: &must.Get(config.Load("")).Server}) }

func TestBodiesBeingReadAreLimitedBySize(t *testing.T) {
	for _, test := range []struct {
		size                 int64
		oneCluster, together int
	}{{100, 8, 32}, {4<<20 + 1, 2, 4}, {48<<20 + 1, 1, 1}} {
		for limit, clusterOf := range map[int]func(int) string{
			test.oneCluster: func(int) string { return "prod" },
			test.together:   func(n int) string { return fmt.Sprint("c", n) },
		} {
			synctest.Test(t, func(t *testing.T) {
				h, began := newHandler(), time.Now()
				taken := 0
				for taken <= limit && read(h, clusterOf(taken), io.LimitReader(endless{}, test.size)) == http.StatusOK {
					taken++
				}
				if waited := time.Since(began); taken != limit || waited != 3*time.Second {
					t.Errorf("took %d bodies of %d bytes, want %d; the next waited %s", taken, test.size, limit, waited)
				}
			})
		}
	}
}

func TestSlowSenderIsCutOff(t *testing.T) {
	for pause, want := range map[time.Duration]time.Duration{7 * time.Second: time.Minute, time.Hour: 10 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			sender, receiver := net.Pipe()
			go func() {
				for err := error(nil); err == nil; time.Sleep(pause) {
					_, err = sender.Write([]byte(" "))
				}
			}()
			began := time.Now()
			if status := read(newHandler(), "prod", receiver); status != http.StatusRequestTimeout || time.Since(began) != want {
				t.Errorf("a byte every %s gives %d after %s", pause, status, time.Since(began))
			}
			must.Do(receiver.Close())
			time.Sleep(2 * pause) // The sender notices, and ends.
		})
	}
}

func TestRefusalsSayWhetherToTryAgain(t *testing.T) {
	for err, want := range map[error]string{
		ingest.ErrUnreadable: "400 ", ingest.ErrTooManyClusters: "403 ", ingest.ErrTooLarge: "413 ",
		store.ErrOverShare: "429 1", errors.New("the journal is full"): "503 2",
	} {
		answer := httptest.NewRecorder()
		refusalFor(err).write(answer, nil, nil)
		if got := fmt.Sprint(answer.Code, " ", answer.Header().Get("Retry-After")); got != want {
			t.Errorf("%v gives the status and Retry-After %q, want %q", err, got, want)
		}
	}
}
