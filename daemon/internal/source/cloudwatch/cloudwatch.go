// Package cloudwatch polls the audit log of an EKS cluster in CloudWatch Logs.
//
// CloudWatch has no offsets. It can only be asked for the events in a range of time, and events
// appear late, with times that others already have. So the log is read twice. The poll reads from
// shortly before the newest event, and gets almost everything within seconds. The sweep follows
// some minutes behind, and gets what came later than that. Events are told apart by their IDs, and
// only the sweep moves the stored position.
//
// For example, with a lateness of five minutes, and the newest event at 12:10:00:
//
//	12:04:00          12:05:00                    12:09:30         12:10:00
//	   |---- sweep ------|                            |---- poll ------|---- ... ---->
//	position      the next position
//
// Both go by the newest event's time, not by the clock. If EKS sends nothing for an hour and then
// sends that hour's events with their old times, the poll is still waiting where they will appear.
package cloudwatch

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"
	"github.com/cespare/xxhash/v2"

	"github.com/kubewitness/kubewitness/audit/policy"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/source"
	"github.com/kubewitness/kubewitness/internal/text"
)

const (
	// AuditStreams starts the names of the audit log's streams. EKS's other logs share the log group.
	AuditStreams = "kube-apiserver-audit"
	// maxSeen bounds the IDs that are remembered for one cluster. Past it, some events are delivered
	// again, which costs time but no accuracy.
	maxSeen = 200_000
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

	// These outlive a call of Read, so that a failure does not cause minutes to be read again.
	// newest is the time of the newest event that has been delivered.
	newest time.Time
	// seen holds the time, in milliseconds, of each delivered event since the position, by its ID's hash.
	seen map[uint64]int64
}

// position is what is stored.
type position struct {
	// Settled is the time before which every event has been delivered.
	Settled time.Time `json:"settled"`
}

// Cluster makes the source for one of the account's clusters. It calls nothing.
func (a *Account) Cluster(name string, needs func() []policy.Need) *Source {
	a.quota.addCluster(a.config.CallsPerSecond)
	return &Source{account: a, config: a.config, group: "/aws/eks/" + name + "/cluster", needs: needs, seen: map[uint64]int64{}}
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

	overlap, sweepEvery := s.config.Lateness/10, s.config.Lateness/5
	lastSweep := time.Now()
	for {
		from := later(stored.Settled, s.newest.Add(-overlap))
		if err := s.scan(ctx, feed, &stored, from, time.Time{}); err != nil {
			return err
		}
		// The sweep leaves alone what is young enough to get company, and what the poll reads anyway.
		until := earlier(time.Now().Add(-s.config.Lateness), s.newest.Add(-overlap))
		if time.Since(lastSweep) >= sweepEvery && until.After(stored.Settled) {
			if err := s.scan(ctx, feed, &stored, stored.Settled, until); err != nil {
				return err
			}
			lastSweep = time.Now()
		}
		if err := source.Sleep(ctx, s.config.Interval); err != nil {
			return err
		}
	}
}

// scan delivers the unseen events from one time until another, or with no end if until is zero.
// If it starts at the position, it takes the position along.
func (s *Source) scan(ctx context.Context, feed *source.Feed, stored *position, from, until time.Time) error {
	request := s.request(from)
	if !until.IsZero() {
		request.EndTime = aws.Int64(until.UnixMilli())
	}
	movesPosition := !from.After(stored.Settled)
	reached := from
	for {
		page, err := s.fetchPatiently(ctx, feed, request)
		if err != nil {
			return err
		}
		feed.Working()
		if err := s.deliver(ctx, feed, page.Events); err != nil {
			return err
		}
		// Only a missing token ends the range. An empty page does not.
		last := aws.ToString(page.NextToken) == ""
		if len(page.Events) > 0 {
			// Events are in order of time, across pages too.
			reached = time.UnixMilli(aws.ToInt64(page.Events[len(page.Events)-1].Timestamp))
		}
		if last {
			reached = later(reached, until)
		}
		if settled := earlier(reached, s.newest.Add(-s.config.Lateness)); movesPosition && settled.After(stored.Settled) {
			stored.Settled = settled.UTC().Truncate(time.Millisecond)
			s.forgetBefore(stored.Settled)
			if err := feed.Advance(stored); err != nil {
				return err
			}
		}
		if last {
			return nil
		}
		request.NextToken = page.NextToken
	}
}

func (s *Source) request(from time.Time) *cloudwatchlogs.FilterLogEventsInput {
	request := &cloudwatchlogs.FilterLogEventsInput{
		LogGroupName: &s.group, LogStreamNamePrefix: aws.String(AuditStreams), StartTime: aws.Int64(max(0, from.UnixMilli())),
	}
	if pattern := filterPattern(s.needs()); pattern != "" {
		request.FilterPattern = &pattern
	}
	return request
}

// fetchPatiently asks for the same page again while it is throttled. Starting the range again
// would only add to the calls.
func (s *Source) fetchPatiently(ctx context.Context, feed *source.Feed, request *cloudwatchlogs.FilterLogEventsInput) (*cloudwatchlogs.FilterLogEventsOutput, error) {
	var backoff source.Backoff
	for {
		page, err := s.account.filterLogEvents(ctx, request)
		if err == nil || source.ReasonOf(err) != source.Throttled {
			return page, err
		}
		feed.Failed(err)
		if err := backoff.Pause(ctx); err != nil {
			return nil, err
		}
	}
}

func (s *Source) deliver(ctx context.Context, feed *source.Feed, events []types.FilteredLogEvent) error {
	var messages [][]byte
	for _, event := range events {
		if _, seen := s.seen[idOf(event)]; !seen {
			messages = append(messages, Message(aws.ToInt64(event.Timestamp), aws.ToString(event.Message)))
		}
	}
	if err := feed.Deliver(ctx, messages); err != nil {
		return err
	}
	now := time.Now()
	for _, event := range events {
		timestamp := aws.ToInt64(event.Timestamp)
		if len(s.seen) < maxSeen {
			s.seen[idOf(event)] = timestamp
		}
		// One event from the future must not carry the poll past those that are still to come.
		if at := time.UnixMilli(timestamp); at.After(s.newest) && !at.After(now) {
			s.newest = at
		}
	}
	return nil
}

func idOf(event types.FilteredLogEvent) uint64 {
	return xxhash.Sum64String(aws.ToString(event.LogStreamName) + "/" + aws.ToString(event.EventId))
}

func (s *Source) forgetBefore(settled time.Time) {
	for id, timestamp := range s.seen {
		if timestamp < settled.UnixMilli() {
			delete(s.seen, id)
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
	request := s.request(time.Now().Add(-period))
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

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
