package correlate

import (
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// maxIncidentRequests bounds Correlator.incidentOfRequest. The requests that it pushes out are long
// past their use, so they are not reported as evictions.
const maxIncidentRequests = 32_768

// noteRequest notes that a request is behind one of an episode's items. Zero means no request.
func (c *Correlator) noteRequest(e *episode, request uint64) {
	switch {
	case request == 0:
	case e.incident == 0:
		e.requests = append(e.requests, request)
	default:
		c.claimRequest(request, e.incident)
	}
}

// claimRequest ties a request to an incident, unless it is tied to one already.
func (c *Correlator) claimRequest(request, incident uint64) {
	if _, claimed := c.incidentOfRequest.Get(request); !claimed {
		c.incidentOfRequest.Put(request, incident, maxIncidentRequests)
	}
}

// assignIncident gives a new episode its incident, and ties its requests to that.
func (c *Correlator) assignIncident(e *episode) {
	e.incident = c.chooseIncident(e)
	for _, request := range e.requests {
		if e.key.deadline != nil {
			// What follows from here on belongs with the missed deadline.
			c.incidentOfRequest.Put(request, e.incident, maxIncidentRequests)
		} else {
			c.claimRequest(request, e.incident)
		}
	}
	e.requests = nil
}

func (c *Correlator) chooseIncident(e *episode) uint64 {
	if oldest := e.key.rule.groups.oldest(e.group); oldest != nil {
		return oldest.incident
	}
	// A missed deadline is news of its own, even if the request that opened it was part of some burst.
	if e.key.deadline == nil {
		for _, request := range e.requests {
			if incident, _ := c.incidentOfRequest.Get(request); incident != 0 {
				return incident
			}
		}
	}
	// A new incident is named after its first request. An alert about that request that comes weeks
	// later, such as one about a forced namespace, then gets the same name with nothing remembered.
	if len(e.requests) > 0 {
		return record.Hash(e.requests[0], c.cluster)
	}
	return record.Hash(e.id, c.cluster)
}
