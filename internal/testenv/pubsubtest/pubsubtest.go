// Package pubsubtest runs pstest, Google's own Pub/Sub, on loopback with one subscription.
package pubsubtest

import (
	"context"
	"testing"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// The topic, and its subscription.
const (
	Topic        = "projects/example/topics/kube-audit"
	Subscription = "projects/example/subscriptions/kubewitness"
)

// Start starts a server that the test's end stops.
func Start(t testing.TB, options ...pstest.ServerReactorOption) *pstest.Server {
	server := pstest.NewServerWithAddress("127.0.0.1:0", options...)
	t.Cleanup(func() { server.Close() })
	must.Get(server.GServer.CreateTopic(context.Background(), &pubsubpb.Topic{Name: Topic}))
	must.Get(server.GServer.CreateSubscription(context.Background(), &pubsubpb.Subscription{Name: Subscription, Topic: Topic, AckDeadlineSeconds: 10}))
	return server
}

// Unacknowledged counts the messages that the subscription still holds.
func Unacknowledged(server *pstest.Server) (count int) {
	for _, message := range server.Messages() {
		if message.Acks == 0 {
			count++
		}
	}
	return count
}
