package catalog

import (
	"context"
	"sync"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/internal/text"
)

// Names names the clusters in providers' envelopes, alike for every source and replica. It is safe for concurrent use.
type Names struct {
	Store *store.Store

	mu    sync.Mutex
	known recent.Map[audit.ManagedCluster, string]
}

// Of gives a cluster its own name, unless another cluster has had that first. Their events must not be added up,
// so the later one gets its long name.
func (n *Names) Of(ctx context.Context, managed audit.ManagedCluster) (string, error) {
	const maxKnown, maxPart = 10_000, 100
	n.mu.Lock()
	defer n.mu.Unlock()
	name, known := n.known.Get(managed)
	if known || managed.Name() == "" {
		return name, nil
	}
	isOwn, err := n.Store.ClaimName(ctx, managed.Name(), store.Namesake{
		Provider: managed.Provider, Account: text.Cut(managed.Account, maxPart), Location: text.Cut(managed.Location, maxPart),
	})
	if err != nil {
		return "", err
	}
	if name = managed.LongName(); isOwn {
		name = managed.Name()
	}
	if len(managed.Account)+len(managed.Location)+len(managed.Cluster) <= 3*maxPart {
		n.known.Put(managed, name, maxKnown)
	}
	return name, nil
}
