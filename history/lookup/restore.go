package lookup

import (
	"context"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/restore"
)

// RestoreQuery says what to restore from a daemon's vault. The cluster may be left out if there is an
// incident, or only one cluster.
type RestoreQuery struct {
	restore.Query
	Cluster, Incident string
}

// RestoreParameters are those of GET /api/v1/restore.
func RestoreParameters(q *RestoreQuery) Parameters {
	return Parameters{
		"since": moment(&q.Since, text.ParseSince), "until": moment(&q.Until, text.ParseUntil), "at": moment(&q.At, text.ParseSince),
		"cluster": word(&q.Cluster), "incident": word(&q.Incident),
		"namespace": word(&q.Namespace), "resource": word(&q.Resource), "name": word(&q.Name),
	}
}

// Restore asks the daemon for manifests, and visits them in order.
func (r Remote) Restore(ctx context.Context, q RestoreQuery, visit func(restore.Printed)) (restore.Advice, error) {
	stream := restore.Stream{Visit: visit}
	err := r(ctx, "/api/v1/restore?"+RestoreParameters(&q).Encode(), &stream)
	return stream.Advice, err
}
