package daemon

import (
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// crowd is a listener at which there is always one more client, who sends nothing.
type crowd struct {
	accepted atomic.Int64
	first    chan net.Conn // takes the first client's end
}

func (c *crowd) Accept() (net.Conn, error) {
	client, server := net.Pipe()
	if c.accepted.Add(1) == 1 {
		c.first <- client
	}
	if c.accepted.Load() > 2*maxConnections {
		return nil, net.ErrClosed
	}
	return server, nil
}

func (*crowd) Close() error   { return nil }
func (*crowd) Addr() net.Addr { return &net.TCPAddr{} }

func TestConnectionsPastTheLimitWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, port := &Daemon{log: slog.New(slog.DiscardHandler)}, &crowd{first: make(chan net.Conn, 1)}
		d.serveHTTP(port, nil, http.NotFoundHandler())
		defer d.Stop()
		synctest.Wait()
		before := port.accepted.Load()
		must.Do((<-port.first).Close())
		synctest.Wait()
		if after := port.accepted.Load(); before != 8192 || after != before+1 {
			t.Errorf("accepted %d connections, and %d once one had closed", before, after)
		}
	})
}
