package decode

import (
	"bytes"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
)

// receivedEvent is all that is read of an event at stage RequestReceived, when there is a filter.
// No filter wants those, and under many audit policies they are half of all events.
type receivedEvent struct {
	Stage chars `json:"stage"`
	Verb  chars `json:"verb"`
	Time  chars `json:"stageTimestamp"`
}

// countIfReceived validates and counts raw if it is such an event. Otherwise it does nothing and
// returns false.
func (d *Decoder) countIfReceived(raw []byte) bool {
	// The apiserver writes the stage near the start. That is only a hint, and decoding decides.
	const near = 192
	if d.options.Want == nil || !bytes.Contains(raw[:min(len(raw), near)], []byte(audit.StageRequestReceived)) {
		return false
	}
	e := &d.received
	e.Stage.b, e.Verb.b, e.Time.b = e.Stage.b[:0], e.Verb.b[:0], e.Time.b[:0]
	if jsonwalk.Unmarshal(raw, e) != nil || e.Stage.String() != audit.StageRequestReceived || len(e.Verb.b) == 0 {
		return false
	}
	t, ok := d.wire.clock.parse(e.Time.String())
	if !ok || t.IsZero() {
		return false
	}
	d.count(t, &audit.ManagedCluster{})
	return true
}
