// Package cloudwatch polls the audit log of an EKS cluster in CloudWatch Logs.
//
// CloudWatch has no offsets. It can only be asked for the events in a range of time. Each apiserver
// writes a stream of its own, nearly always in order, but one stream may be minutes behind another.
// So there are three kinds of reading, and events are told apart by their IDs:
//
//   - The poll reads each stream on from its own newest event. It gets almost everything, once.
//   - The scout samples a moment a little way back, to find a stream that has been behind from its start.
//   - The sweep follows some minutes behind, gets what appeared out of order, and moves the stored position.
//
// For example, with a lateness of five minutes, and stream B 45 seconds behind stream A:
//
//	12:04:00       12:05:00        12:08:20     12:09:15        12:10:00
//	   |--- sweep ----|             |scout|         |--- poll B ---|--- poll all --->
//	position   the next position
//
// All go by the events' times, not by the clock. If EKS sends nothing for an hour and then sends
// that hour's events with their old times, the poll is still waiting where they will appear.
package cloudwatch

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/kubewitness/kubewitness/audit/policy"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/source"
	"github.com/kubewitness/kubewitness/internal/text"
)

const (
	// AuditStreams starts the names of the audit log's streams. EKS's other logs share the log group.
	AuditStreams = "kube-apiserver-audit"
	// maybeCut is below CloudWatch's older limit on an event's size, which was 256 KiB.
	maybeCut = 250 << 10
)

// Source reads one cluster's log group.
type Source struct {
	account *Account
	config  config.CloudWatch
	group   string
	// needs gives what the rules in force must see.
	needs func() []policy.Need
	// follower outlives a call of Read, so that a failure does not cause minutes to be read again.
	follower *follower
}

// position is what is stored.
type position struct {
	// Settled is the time before which every event has been delivered, except in the streams that are behind.
	Settled time.Time `json:"settled"`
	// Behind holds how far each stream has been read that has not reached Settled.
	Behind map[string]time.Time `json:"behind,omitempty"`
}

// Cluster makes the source for one of the account's clusters. It calls nothing.
func (a *Account) Cluster(name string, needs func() []policy.Need) *Source {
	a.quota.addCluster(a.config.CallsPerSecond)
	return &Source{account: a, config: a.config, group: "/aws/eks/" + name + "/cluster", needs: needs}
}

// Read polls until something fails that waiting a moment will not mend.
func (s *Source) Read(ctx context.Context, feed *source.Feed) error {
	defer s.account.quota.use()()
	stored := position{Settled: time.Now().Add(-s.config.Lookback).UTC().Truncate(time.Millisecond)}
	if _, err := feed.Position(&stored); err != nil {
		return err
	}
	// A source that fails from its first call still starts from here when it is mended.
	if err := feed.Advance(stored); err != nil {
		return err
	}
	// A new feed means a new lease, and another replica may have read on meanwhile.
	if s.follower == nil || s.follower.feed != feed {
		s.follower = newFollower(s, feed, stored)
	}
	for {
		for _, step := range []func(context.Context) error{s.follower.poll, s.follower.scout, s.follower.sweep} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		if err := source.Sleep(ctx, s.config.Interval); err != nil {
			return err
		}
	}
}

// Message gives a log event in the form to deliver. One that CloudWatch has cut short has lost its
// own time, so it is put in a wrapper that has CloudWatch's. What is left of it is then salvaged.
func Message(timestamp int64, message string) []byte {
	whole := []byte(message)
	if len(whole) < maybeCut && bytes.HasSuffix(whole, []byte("}")) || json.Valid(whole) {
		return whole
	}
	wrapped, err := json.Marshal(struct {
		Timestamp int64  `json:"timestamp"`
		Message   string `json:"message"`
	}{timestamp, message})
	if err != nil {
		return whole
	}
	return wrapped
}

// Check asks for one event of the last few minutes, as a poll would.
func (s *Source) Check(ctx context.Context) (string, error) {
	const period, maxCalls = 10 * time.Minute, 5
	defer s.account.quota.use()()
	request := s.request(query{from: time.Now().Add(-period)})
	request.Limit = aws.Int32(1)
	var backoff source.Backoff
	for call := 1; call <= maxCalls; call++ {
		page, err := s.account.filterLogEvents(ctx, request)
		switch {
		case source.ReasonOf(err) == source.Throttled && call < maxCalls:
			// A daemon that is running uses most of the quota.
			if err := backoff.Pause(ctx); err != nil {
				return "", err
			}
			continue
		case err != nil:
			return "", err
		case len(page.Events) > 0:
			return fmt.Sprintf("can read %s, and it has recent audit events", s.group), nil
		case aws.ToString(page.NextToken) == "":
			return "", source.Fail(source.Missing, "can read %s, but it has no audit event from the last %s; turn on the cluster's audit log",
				s.group, text.Duration(period))
		}
		request.NextToken = page.NextToken
	}
	return "can read " + s.group, nil
}
