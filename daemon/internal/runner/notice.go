package runner

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// A notice is a journal entry that is for the runner, and not for the engine. It goes through the journal
// so that any replica can give one, and what comes of it is stored once, by the holder of the lease.

// noticeFormat is a notice's first byte, which JSON follows. It is far above the engine's formats, so a
// release that knows no notices takes one for a newer format, and leaves it alone.
const noticeFormat = 128

// notice has one field set. The names in its tags are part of the format.
type notice struct {
	// Incident is a revision to publish as it is.
	Incident *incident.Incident `json:"incident,omitempty"`
	// Forget says who has retired the cluster.
	Forget *incident.Mark `json:"forget,omitempty"`
}

func (n notice) encode() []byte {
	data, _ := json.Marshal(n) // These types hold nothing that JSON cannot.
	return append([]byte{noticeFormat}, data...)
}

// IncidentEntry is the journal entry that publishes a revision of an incident which the engine does not know.
func IncidentEntry(revision incident.Incident) []byte { return notice{Incident: &revision}.encode() }

// ForgetEntry is the journal entry that retires a cluster. Its alerts resolve, its ongoing incidents are
// closed, and its engine starts afresh.
func ForgetEntry(mark incident.Mark) []byte { return notice{Forget: &mark}.encode() }

// outputOf applies an entry, whether it is a notice or the engine's.
func (r *run) outputOf(entry []byte) (out rules.Output, err error) {
	if len(entry) == 0 || entry[0] != noticeFormat {
		return r.applyEntry(r.engine, entry)
	}
	var n notice
	switch err := json.Unmarshal(entry[1:], &n); {
	case err != nil:
		return out, fmt.Errorf("notice: %w", err)
	case n.Incident != nil:
		out.Incidents = append(out.Incidents, *n.Incident)
	case n.Forget != nil:
		return r.forget(n.Forget)
	}
	return out, nil
}

func (r *run) forget(mark *incident.Mark) (out rules.Output, err error) {
	fresh, err := r.newEngine(mark.Time)
	if err != nil {
		return out, err
	}
	for _, a := range r.engine.Firing() {
		a.Revision, a.Status, a.UpdatedAt, a.EndsAt = a.Revision+1, alert.Resolved, mark.Time, mark.Time
		out.Alerts = append(out.Alerts, a)
	}
	for _, in := range r.engine.Incidents() {
		if in.State == incident.Ongoing && in.MergedInto == "" {
			in.Revision, in.State, in.Closed, in.UpdatedAt, in.EndsAt = in.Revision+1, incident.Closed, mark, mark.Time, mark.Time
			out.Incidents = append(out.Incidents, in)
		}
	}
	r.engine, r.nextGauges = fresh, time.Time{}
	return out, nil
}

// Correlates reports whether this replica correlates a cluster now.
func (shared *Runner) Correlates(cluster string) bool {
	_, found := shared.firing.Load(cluster)
	return found
}
