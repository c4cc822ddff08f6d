// Package storetest gives a test a store of its own, on a real embedded NATS server.
package storetest

import (
	"log/slog"
	"testing"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/broker"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// Open starts an empty store, which is closed when the test ends.
func Open(t testing.TB) (*broker.Broker, *store.Store) {
	cfg := must.Get(config.Load(""))
	cfg.DataDir, cfg.NATS.Listen = t.TempDir(), "off"
	b := must.Get(broker.Open(&cfg.Server, slog.New(slog.DiscardHandler), nil))
	t.Cleanup(b.Close)
	return b, must.Get(store.Open(t.Context(), b.JS, cfg.Storage, 1, nil))
}
