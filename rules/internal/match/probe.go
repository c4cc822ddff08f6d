package match

import (
	"regexp"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

var (
	// probeMessage splits an Event's message into the type of probe and what went wrong.
	probeMessage = regexp.MustCompile(`(?s)^(?:\(combined from similar events\): )?(Liveness|Readiness|Startup) probe (?:failed|errored)[^:]*: (.*)`)
	// execTimeout finds the command of an exec probe that timed out, and its timeout if that is given.
	execTimeout = regexp.MustCompile(`(?s)command (?:timed out: )?"(.*)" timed out(?: after (\S+))?`)
	// otherTimeout is anchored to the kubelet's own errors, because a probe that merely fails may
	// print such words about something else.
	otherTimeout = regexp.MustCompile(`^(?:Get |dial tcp |rpc error: |timeout: |command timed out).*(?:context deadline exceeded|Client\.Timeout exceeded|i/o timeout|DeadlineExceeded|within \d|did not complete)|^command timed out`)
	// An Event names its container as in "spec.containers{web}".
	containerName = regexp.MustCompile(`\{(.*)\}`)
)

// readProbe keeps a kubelet's Event, or its patch, if it says that a probe timed out.
func readProbe(e *audit.Event, r *record.Record) bool {
	body := fullestBody(e)
	var event struct {
		InvolvedObject struct {
			Name      string `json:"name"`
			FieldPath string `json:"fieldPath"`
		} `json:"involvedObject"`
		Message        string    `json:"message"`
		Count          int       `json:"count"`
		FirstTimestamp time.Time `json:"firstTimestamp"`
	}
	if !mentions(body, " probe ") || body.Decode(&event) != nil {
		return false
	}
	message := probeMessage.FindStringSubmatch(text.Cut(event.Message, 8*maxMessage))
	if message == nil {
		return false
	}
	probeType, reason := message[1], message[2]
	p := &record.Probe{Pod: keepName(event.InvolvedObject.Name), Type: strings.ToLower(probeType), Count: event.Count, First: record.At(event.FirstTimestamp)}
	if exec := execTimeout.FindStringSubmatch(reason); exec != nil {
		p.Command, p.Timeout = keepName(text.Redact(exec[1])), text.Cut(exec[2], maxWord)
	} else if !otherTimeout.MatchString(reason) {
		return false
	}
	if container := containerName.FindStringSubmatch(event.InvolvedObject.FieldPath); container != nil {
		p.Container = keepName(container[1])
	}
	r.Probe = p
	return true
}
