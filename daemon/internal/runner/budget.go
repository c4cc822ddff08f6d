package runner

// To save or load a checkpoint takes a copy of the engine's tables, and memory in step with the
// snapshot's bytes. So all clusters together may save eight small snapshots and one large one at a
// time, and load as many. A thousand at once would also wait for the disk until they time out.
//
// Small and large ones queue apart, so that neither kind can keep the other waiting for ever.
const (
	maxSmallAtOnce = 8
	maxSmallBytes  = 4 << 20
)

// budget has the slots for working on checkpoints. A slot is taken by sending to its channel.
type budget struct{ small, large chan struct{} }

func newBudget() budget {
	return budget{small: make(chan struct{}, maxSmallAtOnce), large: make(chan struct{}, 1)}
}

// slots gives those of a budget's slots of which this cluster needs one. Its next snapshot is expected to be the last
// one, grown by the journal's bytes since.
func (r *run) slots(b budget) chan struct{} {
	if r.lease.SnapshotBytes()+r.saver.bytes > maxSmallBytes {
		return b.large
	}
	return b.small
}
