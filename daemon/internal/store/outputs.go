package store

import (
	"context"

	"github.com/kubewitness/kubewitness/rules"
)

// Output stores one kind of thing that a cluster's engine makes, such as alerts. It is for one goroutine.
//
// After a restart the engine reads the journal again from its last checkpoint, and makes the same
// things again. An Output must store each only once, which an appender does for it.
//
// To add one, declare its stream in streamConfigs and open it in OpenOutputs.
type Output interface {
	// Add queues this Output's part of what the journal entry at position gave.
	Add(position uint64, out *rules.Output) error
	// Pending says how soon Flush should be called.
	Pending() Urgency
	// Flush stores all that is queued. After an error, the Output must be opened afresh.
	Flush(ctx context.Context) error
	// Position is that of the last journal entry known to have given something that is stored.
	Position() uint64
}

// Urgency is how soon an Output wants its queue to be stored.
type Urgency int

const (
	// Idle means that nothing is queued.
	Idle Urgency = iota
	// Soon means within about a second, so that many entries can share one write.
	Soon
	// Now means as soon as the entries at hand have been applied.
	Now
)

// OpenOutputs opens the outputs of the lease's cluster, in the order in which they are to be flushed.
func (l *Lease) OpenOutputs(ctx context.Context) ([]Output, error) {
	var outputs []Output
	for _, open := range []func() (Output, error){
		func() (Output, error) { return l.AlertWriter(ctx) },
		func() (Output, error) { return l.IncidentWriter(ctx) },
		func() (Output, error) { return l.HistoryWriter(ctx) },
		func() (Output, error) { return l.ActivityWriter(ctx) },
	} {
		output, err := open()
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, output)
	}
	return outputs, nil
}
