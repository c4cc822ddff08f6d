package lookup

import (
	"context"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/guard"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// Review is the weekly review: what fired, who took it and how soon, what was silenced or learned as
// routine, and what nobody looked at.
type Review struct {
	// Since and Until are as they were asked for. Either may be zero.
	Since, Until time.Time
	// Incidents are the latest to start first.
	Incidents []Reviewed
	// Actions are all entries of the action log in that time, oldest first.
	Actions []actions.Entry
	// Truncated means that the limit cut off the earliest incidents or actions.
	Truncated bool
}

// Reviewed is an incident, and what was done about it.
type Reviewed struct {
	incident.Incident
	Handling Handling
	// Taken is the first thing that a person said about the incident, or nil.
	Taken *incident.Mark
	// TakenAfter is the time from the incident's start to Taken.
	TakenAfter time.Duration
}

// Handling sorts incidents by the attention that they got. Each has exactly one.
type Handling string

// The kinds of handling. An incident has the first that fits.
const (
	// WouldRefuse incidents are deletions that went through because the guard only warns.
	WouldRefuse Handling = "would-refuse"
	// Taken incidents were acknowledged, closed or marked as expected by a person.
	Taken Handling = "taken"
	// Silenced incidents were kept from notifying anyone by a silence.
	Silenced Handling = "silenced"
	// Routine incidents are work that their party does on most days.
	Routine Handling = "routine"
	// Informational incidents have the severity info, which asks for nobody's attention.
	Informational Handling = "informational"
	// Unattended incidents asked for attention, and nobody has looked at them.
	Unattended Handling = "unattended"
)

// maxReviewActions bounds the actions in one review.
const maxReviewActions = 10_000

// ReadReview gathers the review of the incidents that a query picks.
func ReadReview(ctx context.Context, r Reader, q IncidentQuery) (Review, error) {
	list, err := r.Incidents(ctx, q)
	if err != nil {
		return Review{}, err
	}
	log, err := r.Actions(ctx, actions.Query{Since: q.Since, Until: q.Until, Cluster: q.Cluster, Limit: maxReviewActions})
	if err != nil {
		return Review{}, err
	}
	slices.Reverse(log.Actions)
	review := Review{Since: q.Since, Until: q.Until, Actions: log.Actions, Truncated: list.Truncated || log.Truncated}
	for _, in := range list.Incidents {
		review.Incidents = append(review.Incidents, ReviewIncident(in))
	}
	return review, nil
}

// ReviewIncident says what was done about one incident.
func ReviewIncident(in incident.Incident) Reviewed {
	r := Reviewed{Incident: in}
	for _, mark := range []*incident.Mark{in.Acknowledged, in.Expected, in.Closed} {
		if mark != nil && (r.Taken == nil || mark.Time.Before(r.Taken.Time)) {
			r.Taken = mark
		}
	}
	if r.Taken != nil {
		r.TakenAfter = max(r.Taken.Time.Sub(in.StartsAt), 0)
	}
	switch {
	case slices.Contains(in.Rules, guard.WouldRefuseRule):
		r.Handling = WouldRefuse
	case r.Taken != nil:
		r.Handling = Taken
	case in.Silenced != nil:
		r.Handling = Silenced
	case in.Routine:
		r.Handling = Routine
	case in.Severity == alert.Info:
		r.Handling = Informational
	default:
		r.Handling = Unattended
	}
	return r
}

// With lists the incidents that were handled in one way.
func (r *Review) With(handling Handling) []Reviewed {
	return slices.DeleteFunc(slices.Clone(r.Incidents), func(in Reviewed) bool { return in.Handling != handling })
}

// MedianTimeToTake is how soon a person usually took an incident. It is zero if none was taken.
func (r *Review) MedianTimeToTake() time.Duration {
	var times []time.Duration
	for _, in := range r.With(Taken) {
		times = append(times, in.TakenAfter)
	}
	if len(times) == 0 {
		return 0
	}
	slices.Sort(times)
	return (times[(len(times)-1)/2] + times[len(times)/2]) / 2
}
