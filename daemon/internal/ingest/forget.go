package ingest

// Forget drops what this replica remembers of a cluster, which frees its place among the most that may send.
func (in *Ingester) Forget(name string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.clusters, name)
}
