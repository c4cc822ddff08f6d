package cloudwatch

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/cespare/xxhash/v2"

	"github.com/kubewitness/kubewitness/daemon/internal/source"
)

// query asks for the events in a range of time, with both of its ends.
type query struct {
	stream      string    // empty for every audit stream
	from, until time.Time // until is zero for no end
	part        part
}

// part says which of the wanted events a query asks for.
type part int

const (
	everything part = iota
	allButUpdates
	// updatesButLeases and allButUpdates together leave out only the renewals of leases, which are most of a cluster's writes.
	updatesButLeases
)

// logEvent is one event of a page.
type logEvent struct {
	id           uint64
	stream       string
	at, ingested time.Time
	message      string
}

func (s *Source) request(q query) *cloudwatchlogs.FilterLogEventsInput {
	request := &cloudwatchlogs.FilterLogEventsInput{LogGroupName: &s.group, StartTime: aws.Int64(max(0, q.from.UnixMilli()))}
	if q.stream == "" {
		request.LogStreamNamePrefix = aws.String(AuditStreams)
	} else {
		request.LogStreamNames = []string{q.stream}
	}
	if !q.until.IsZero() {
		request.EndTime = aws.Int64(q.until.UnixMilli())
	}
	verbs := writeVerbs
	if q.part == allButUpdates {
		verbs = rareVerbs
	}
	pattern := filterPattern(verbs, s.needs())
	if q.part == updatesButLeases {
		// A client can hide its update from this query, but it cannot make CloudWatch late, and so cannot hide it from the poll.
		pattern = `"update" -"leases"`
	}
	if pattern != "" {
		request.FilterPattern = &pattern
	}
	return request
}

// eachPage gives take the answer to a query. Events are in order of time, across pages too.
func (s *Source) eachPage(ctx context.Context, feed *source.Feed, q query, take func([]logEvent) error) error {
	request := s.request(q)
	for {
		page, err := s.fetchPatiently(ctx, feed, request)
		if err != nil {
			return err
		}
		feed.Working()
		events := make([]logEvent, len(page.Events))
		for i, e := range page.Events {
			stream := aws.ToString(e.LogStreamName)
			events[i] = logEvent{
				id: xxhash.Sum64String(stream + "/" + aws.ToString(e.EventId)), stream: stream, message: aws.ToString(e.Message),
				at: time.UnixMilli(aws.ToInt64(e.Timestamp)), ingested: time.UnixMilli(aws.ToInt64(e.IngestionTime)),
			}
		}
		// Only a missing token ends the range. An empty page does not.
		if err := take(events); err != nil || aws.ToString(page.NextToken) == "" {
			return err
		}
		request.NextToken = page.NextToken
	}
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
