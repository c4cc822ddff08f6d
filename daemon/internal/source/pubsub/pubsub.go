// Package pubsub reads GKE's audit log from a Pub/Sub subscription.
//
// The subscription itself is the position: a message is acknowledged when the journal has it, and
// Pub/Sub sends again whatever was not.
package pubsub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/pubsub/v2"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"github.com/googleapis/gax-go/v2"
	"golang.org/x/sync/errgroup"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/source"
)

const (
	// These bound the messages that are held in memory. The client's own default is a gigabyte.
	maxHeldMessages = 2000
	maxHeldBytes    = 32 << 20
	// ackTime is how long Pub/Sub waits for word of a message before it sends it again. The client
	// keeps extending it, so it only matters after a crash. This is the least that Pub/Sub allows.
	ackTime = 10 * time.Second
	// gatherTime is how long the first message of a batch waits for others.
	gatherTime = 50 * time.Millisecond
	// probeAfter is how long the subscription may be quiet before it is tried directly. The client
	// reconnects for ever in silence, so this is how an outage shows.
	probeAfter = 10 * time.Second
	// stopTime is how long the client may take to send its last acknowledgements.
	stopTime = 3 * time.Second
	// backlogAge is the age from which a message counts as part of a backlog.
	backlogAge = 30 * time.Second
)

// Source reads one subscription.
type Source struct{ config config.PubSub }

// New makes a source, and connects to nothing.
func New(c config.PubSub) *Source { return &Source{config: c} }

func (s *Source) connect(ctx context.Context) (*pubsub.Client, error) {
	options := []option.ClientOption{option.WithGRPCConnectionPool(1), option.WithTelemetryDisabled()}
	if s.config.Insecure {
		// With a connection of our own, the client looks for no credentials at all.
		connection, err := grpc.NewClient(s.config.Endpoint, grpc.WithTransportCredentials(insecure.NewCredentials()))
		if err != nil {
			return nil, err
		}
		options = append(options, option.WithGRPCConn(connection))
	} else if s.config.Endpoint != "" {
		options = append(options, option.WithEndpoint(s.config.Endpoint))
	}
	project := strings.Split(s.config.Subscription, "/")[1]
	client, err := pubsub.NewClient(ctx, project, options...)
	if err != nil {
		return nil, source.Fail(source.Denied, "found no Google credentials: %w", err)
	}
	return client, nil
}

// Read delivers messages in batches, and acknowledges each batch when the journal has it.
func (s *Source) Read(ctx context.Context, feed *source.Feed) error {
	client, err := s.connect(ctx)
	if err != nil {
		return err
	}
	closeClient := sync.OnceFunc(func() { client.Close() })
	defer closeClient()
	if _, err := s.probe(ctx, client); err != nil {
		return err
	}
	// What the last reader held when it crashed comes again only after its time is up.
	feed.Unordered(2 * ackTime)
	feed.Working()

	subscriber := client.Subscriber(s.config.Subscription)
	subscriber.ReceiveSettings = pubsub.ReceiveSettings{
		MaxOutstandingMessages: maxHeldMessages, MaxOutstandingBytes: maxHeldBytes,
		MinDurationPerAckExtension: ackTime, MaxDurationPerAckExtension: ackTime,
	}
	arrivals := make(chan arrival)
	group, ctx := errgroup.WithContext(ctx)
	// Receive sends its last acknowledgements before it returns. If Pub/Sub is unreachable, it
	// returns only when the connection is closed under it.
	context.AfterFunc(ctx, func() { time.AfterFunc(stopTime, closeClient) })
	group.Go(func() error {
		err := subscriber.Receive(ctx, func(_ context.Context, m *pubsub.Message) { handOver(ctx, m, arrivals) })
		if err == nil {
			err = errors.New("the client stopped receiving")
		}
		return s.explain(err)
	})
	group.Go(func() error { return s.keepDelivering(ctx, client, feed, arrivals) })
	return group.Wait()
}

// arrival is a message on its way to the journal.
type arrival struct {
	message *pubsub.Message
	// journalled gets one value: whether the journal has the message.
	journalled chan bool
}

// handOver returns only when the message has been settled, since the client's limits count the
// calls that have not returned.
func handOver(ctx context.Context, m *pubsub.Message, arrivals chan<- arrival) {
	a := arrival{message: m, journalled: make(chan bool, 1)}
	select {
	case arrivals <- a:
		if <-a.journalled {
			m.Ack()
			return
		}
	case <-ctx.Done():
	}
	m.Nack()
}

func (s *Source) keepDelivering(ctx context.Context, client *pubsub.Client, feed *source.Feed, arrivals <-chan arrival) error {
	for {
		var err error
		select {
		case first := <-arrivals:
			err = deliver(ctx, feed, gather(first, arrivals))
		case <-time.After(probeAfter):
			_, err = s.probe(ctx, client)
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
	}
}

// gather makes a batch, in the order in which its messages were published.
func gather(first arrival, arrivals <-chan arrival) []arrival {
	batch := []arrival{first}
	for timeUp := time.After(gatherTime); ; {
		select {
		case next := <-arrivals:
			batch = append(batch, next)
		case <-timeUp:
			slices.SortStableFunc(batch, func(a, b arrival) int { return a.message.PublishTime.Compare(b.message.PublishTime) })
			return batch
		}
	}
}

func deliver(ctx context.Context, feed *source.Feed, batch []arrival) error {
	// Pub/Sub gives out a backlog in no particular order.
	if time.Since(batch[0].message.PublishTime) > backlogAge {
		feed.Unordered(ackTime)
	}
	messages := make([][]byte, len(batch))
	for i, a := range batch {
		messages[i] = a.message.Data
	}
	err := feed.Deliver(ctx, messages)
	for _, a := range batch {
		a.journalled <- err == nil
	}
	return err
}

// probe pulls at most one message, and gives it straight back. That takes the same permission as
// reading, and no other. It reports whether a message was waiting.
func (s *Source) probe(ctx context.Context, client *pubsub.Client) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, source.CallTimeout)
	defer cancel()
	once := gax.WithRetry(func() gax.Retryer { return nil })
	response, err := client.SubscriptionAdminClient.Pull(ctx, &pubsubpb.PullRequest{
		Subscription: s.config.Subscription, MaxMessages: 1,
		ReturnImmediately: true, // It is discouraged for reading, but a probe must not wait for messages.
	}, once)
	if err != nil {
		return false, s.explain(err)
	}
	for _, received := range response.ReceivedMessages {
		giveBack := &pubsubpb.ModifyAckDeadlineRequest{Subscription: s.config.Subscription, AckIds: []string{received.AckId}}
		if err := client.SubscriptionAdminClient.ModifyAckDeadline(ctx, giveBack, once); err != nil {
			return false, s.explain(err)
		}
	}
	return len(response.ReceivedMessages) > 0, nil
}

// Check pulls from the subscription, and acknowledges nothing.
func (s *Source) Check(ctx context.Context) (string, error) {
	client, err := s.connect(ctx)
	if err != nil {
		return "", err
	}
	defer client.Close()
	waiting, err := s.probe(ctx, client)
	if err != nil {
		return "", err
	}
	if waiting {
		return "can read " + s.config.Subscription + ", and messages are waiting", nil
	}
	return "can read " + s.config.Subscription, nil
}

func (s *Source) explain(err error) error {
	name := s.config.Subscription
	switch status.Code(err) {
	case codes.PermissionDenied:
		return source.Fail(source.Denied, "needs the permission pubsub.subscriptions.consume (roles/pubsub.subscriber) on %s: %w", name, err)
	case codes.Unauthenticated:
		return source.Fail(source.Denied, "Google does not accept the credentials: %w", err)
	case codes.NotFound:
		return source.Fail(source.Missing, "there is no subscription %s", name)
	case codes.ResourceExhausted:
		return source.Fail(source.Throttled, "Pub/Sub's quota is used up: %w", err)
	case codes.Unavailable, codes.DeadlineExceeded:
		return source.Fail(source.Unreachable, "cannot reach Pub/Sub: %w", err)
	default:
		return fmt.Errorf("reading %s: %w", name, err)
	}
}
