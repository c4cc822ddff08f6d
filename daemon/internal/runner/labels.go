package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/kubewitness/kubewitness/audit"
)

// labelsEvery is how often the cluster is asked for its namespaces' labels. Audit events bring
// changes at once, so the list is for namespaces that nobody touches, and for logs without bodies.
const labelsEvery = 5 * time.Minute

// followLabels keeps the journal up to date with the labels of the live cluster's namespaces.
func (r *run) followLabels(ctx context.Context, lister Lister) {
	var journalled map[string]uint64
	for failing := false; ; {
		wait := labelsEvery
		next, err := r.listLabels(ctx, lister, journalled)
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			journalled = next
		default:
			wait = surveyEvery
			r.Health.AccessErrors.WithLabelValues(r.cluster).Inc()
			if !failing {
				r.log.Warn("cannot list the labels of the cluster's namespaces; only audit events will show them", "error", err)
			}
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// listLabels journals the namespaces that have changed since the last list, so that a quiet cluster
// costs no write. It takes and returns a hash of each namespace as it was journalled.
func (r *run) listLabels(ctx context.Context, lister Lister, journalled map[string]uint64) (map[string]uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	asked := time.Now()
	namespaces, err := lister.Metadata(ctx)
	if err != nil {
		return nil, err
	}
	set := r.Rules.Current()
	version := set.Version() // The rules say which annotations are kept, so other rules need a new entry.
	hashes := make(map[string]uint64, len(namespaces))
	var changed []audit.Object
	for _, namespace := range namespaces {
		m := &namespace.Metadata
		hashes[m.Name] = xxhash.Sum64String(fmt.Sprintf("%s %s %q %q", version, m.UID, m.Labels, m.Annotations))
		if hashes[m.Name] != journalled[m.Name] {
			changed = append(changed, namespace)
		}
	}
	for _, entry := range set.NamespaceLabels(r.agreed(asked), changed) {
		if err := r.Rules.Append(ctx, r.Journal, r.cluster, entry); err != nil {
			return nil, err
		}
	}
	return hashes, nil
}
