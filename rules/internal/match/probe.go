package match

import (
	"regexp"
	"strings"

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
	event := fullestBody(e)
	if !mentions(event.Raw(), " probe ") {
		return false
	}
	message := probeMessage.FindStringSubmatch(text.Cut(event.At("message").Text(), 8*maxMessage))
	if message == nil {
		return false
	}
	probeType, reason := message[1], message[2]
	pod := event.At("involvedObject")
	p := &record.Probe{
		Pod: keepName(pod.At("name").Text()), Type: strings.ToLower(probeType), Count: int(event.At("count").Int()), First: record.At(event.At("firstTimestamp").Time()),
	}
	if exec := execTimeout.FindStringSubmatch(reason); exec != nil {
		p.Command, p.Timeout = keepName(text.Redact(exec[1])), text.Cut(exec[2], maxWord)
	} else if !otherTimeout.MatchString(reason) {
		return false
	}
	if container := containerName.FindStringSubmatch(pod.At("fieldPath").Text()); container != nil {
		p.Container = keepName(container[1])
	}
	r.Probe = p
	return true
}
