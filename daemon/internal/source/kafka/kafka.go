// Package kafka reads audit events from a Kafka topic, or from an Azure event hub through its Kafka
// endpoint.
//
// It joins no consumer group. The source's lease already makes sure that one replica reads, and the
// offsets are stored under that lease. So it needs only the permission to read the topic, and none
// of the group requests in which Event Hubs differs from Kafka.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/source"
	"github.com/kubewitness/kubewitness/internal/text"
)

const (
	// surveyEvery is how often the brokers are asked about the topic. The client tries a failed fetch
	// again in silence, so this is how an outage shows, and how new partitions are found.
	surveyEvery = 10 * time.Second
	// fetchWait is how long a broker may hold a fetch that it has no records for.
	fetchWait = 500 * time.Millisecond
	// maxFetch bounds the bytes fetched from one broker at once, unless a single record is larger.
	maxFetch = 8 << 20
)

// Source reads every partition of one topic.
type Source struct {
	brokers []string
	topic   string
	start   config.Start
	// tls is nil for a connection without it.
	tls *config.SourceTLS
	// signIn is nil if the brokers ask for no SASL.
	signIn func() (sasl.Mechanism, error)
	// name says which topic this is, in errors and in the stored position.
	name string
	// permission is what the brokers' owner must grant, in that provider's words.
	permission string
}

// position is what is stored.
type position struct {
	// Topic keeps the offsets from being used for another topic after a change to the config.
	Topic string `json:"topic"`
	// Next holds the offset of the first undelivered record of each partition.
	Next map[int32]int64 `json:"next"`
}

// New makes a source for a Kafka topic. It connects to nothing.
func New(c config.Kafka) *Source {
	s := &Source{
		brokers: c.Brokers, topic: c.Topic, start: c.Start,
		name: "topic " + c.Topic, permission: "the ACL operation READ on topic " + c.Topic,
	}
	if !c.Insecure {
		s.tls = &c.TLS
	}
	if c.SASL.Mechanism != "" {
		s.signIn = func() (sasl.Mechanism, error) { return withPassword(c.SASL) }
	}
	return s
}

// connect reads the certificates and the password afresh, so that they can be rotated.
func (s *Source) connect() (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(s.brokers...),
		kgo.ClientID("kubewitness"),
		// Event Hubs has closed the connection on request versions that it did not know. Nothing
		// here needs a later version, and Kafka 4 still takes these.
		kgo.MaxVersions(kversion.V2_8_0()),
		// Event Hubs closes a connection that has been idle for four minutes, and does not say so.
		kgo.MetadataMaxAge(3 * time.Minute),
		kgo.RequestRetries(2),
		kgo.FetchMaxWait(fetchWait),
		kgo.FetchMaxBytes(maxFetch),
		// A transaction's marker takes an offset. Without it, a partition would seem to have more to give.
		kgo.KeepControlRecords(),
		// Read must see an offset that is out of range, to say what has been lost.
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
	}
	if s.tls != nil {
		settings, err := loadTLS(*s.tls)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(settings))
	}
	if s.signIn != nil {
		mechanism, err := s.signIn()
		if err != nil {
			return nil, source.Fail(source.Denied, "found no credentials for %s: %w", s.name, err)
		}
		options = append(options, kgo.SASL(mechanism))
	}
	return kgo.NewClient(options...)
}

// Read delivers the partitions' records, merged by their time.
func (s *Source) Read(ctx context.Context, feed *source.Feed) error {
	client, err := s.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	partitions, err := s.probe(ctx, client)
	if err != nil {
		return err
	}
	stored, err := s.resume(feed, partitions)
	if err != nil {
		return err
	}
	feed.Working()

	offsets := map[int32]kgo.Offset{}
	for id, next := range stored.Next {
		offsets[id] = kgo.NoResetOffset().At(next)
	}
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{s.topic: offsets})
	merged := newMerge(partitions, stored.Next)
	for lastSurvey := time.Now(); ; {
		if err := s.fetch(ctx, client, merged); err != nil {
			return err
		}
		if err := deliver(ctx, feed, merged.take(time.Now()), stored); err != nil {
			return err
		}
		full, free := merged.byFullness()
		client.PauseFetchPartitions(map[string][]int32{s.topic: full})
		client.ResumeFetchPartitions(map[string][]int32{s.topic: free})

		if time.Since(lastSurvey) >= surveyEvery {
			current, err := s.survey(ctx, client)
			if err != nil {
				return err
			}
			if len(current) != len(partitions) {
				return source.ErrRestart
			}
			lastSurvey = time.Now()
		}
	}
}

// resume gives the position to read from, with an offset inside its range for each partition.
func (s *Source) resume(feed *source.Feed, partitions []partition) (*position, error) {
	var stored position
	resumed, err := feed.Position(&stored)
	if err != nil {
		return nil, err
	}
	resumed = resumed && stored.Topic == s.name
	from := &position{Topic: s.name, Next: map[int32]int64{}}
	for _, p := range partitions {
		next, known := stored.Next[p.id]
		switch {
		case !resumed && s.start == config.StartNewest:
			next = p.end
		case !resumed, !known, next > p.end: // An offset past the end means that the topic was made again.
			next = p.first
		case next < p.first:
			feed.Lost(fmt.Sprintf("%s of partition %d of %s", text.Count(int(p.first-next), "records"), p.id, s.name))
			next = p.first
		}
		from.Next[p.id] = next
	}
	return from, feed.Advance(from)
}

// fetch waits a short while for records, and adds them to the merge.
func (s *Source) fetch(ctx context.Context, client *kgo.Client, merged *merge) error {
	waiting, cancel := context.WithTimeout(ctx, 2*fetchWait)
	defer cancel()
	fetches := client.PollFetches(waiting)
	for _, failed := range fetches.Errors() {
		// The client has no partition to name when it is our own wait that has ended.
		if failed.Partition >= 0 || !errors.Is(failed.Err, context.DeadlineExceeded) {
			return s.explain(failed.Err)
		}
	}
	fetches.EachPartition(func(p kgo.FetchTopicPartition) { merged.add(p.Partition, p.HighWatermark, p.Records) })
	return ctx.Err()
}

func deliver(ctx context.Context, feed *source.Feed, records []*kgo.Record, stored *position) error {
	if len(records) == 0 {
		return nil
	}
	var messages [][]byte
	for _, record := range records {
		if !record.Attrs.IsControl() && len(record.Value) > 0 && !isAnotherAzureLog(record.Value) {
			messages = append(messages, record.Value)
		}
	}
	if err := feed.Deliver(ctx, messages); err != nil {
		return err
	}
	for _, record := range records {
		stored.Next[record.Partition] = record.Offset + 1
	}
	return feed.Advance(stored)
}

// Check signs in, lists the partitions and fetches from one.
func (s *Source) Check(ctx context.Context) (string, error) {
	client, err := s.connect()
	if err != nil {
		return "", err
	}
	defer client.Close()
	partitions, err := s.probe(ctx, client)
	if err != nil {
		return "", err
	}
	records := 0
	for _, p := range partitions {
		records += int(p.end - p.first)
	}
	return fmt.Sprintf("can read %s, which has %s in %s", s.name, text.Count(records, "records"), text.Count(len(partitions), "partitions")), nil
}

func (s *Source) explain(err error) error {
	_, explained := errors.AsType[*source.Failure](err)
	_, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err)
	switch {
	case explained:
		return err
	case errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.ClusterAuthorizationFailed):
		return source.Fail(source.Denied, "needs %s: %w", s.permission, err)
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism):
		return source.Fail(source.Denied, "the credentials for %s are not accepted: %w", s.name, err)
	case hungUp, errors.Is(err, io.EOF):
		return source.Fail(source.Denied, "the broker hung up, as it does when TLS or the credentials for %s are wrong: %w", s.name, err)
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return source.Fail(source.Missing, "there is no %s", s.name)
	case errors.Is(err, kerr.PolicyViolation), errors.Is(err, kerr.ThrottlingQuotaExceeded):
		return source.Fail(source.Throttled, "the broker throttles the reading of %s: %w", s.name, err)
	case kerr.IsRetriable(err):
		return source.Fail(source.Unreachable, "%s is unavailable: %w", s.name, err)
	}
	return fmt.Errorf("reading %s: %w", s.name, err)
}
