// Package testnats gives a test a real JetStream, in its own process.
package testnats

import (
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// Start runs a server that listens on no port, for as long as the test lasts.
func Start(t testing.TB) jetstream.JetStream {
	ns, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir()})
	must.OK(t, err)
	ns.Start()
	t.Cleanup(func() { ns.Shutdown(); ns.WaitForShutdown() })
	conn, err := nats.Connect("", nats.InProcessServer(ns), nats.Timeout(time.Minute))
	must.OK(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	must.OK(t, err)
	return js
}
