// Package pubsubtest runs pstest, Google's own Pub/Sub, on loopback with one subscription.
package pubsubtest

import (
	"context"
	"sync"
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

// Server is a running Pub/Sub.
type Server struct {
	*pstest.Server
	// Stop may be called before the test's end calls it.
	Stop func()
}

// Start starts a server that the test's end stops.
func Start(t testing.TB, options ...pstest.ServerReactorOption) *Server {
	server := pstest.NewServerWithAddress("127.0.0.1:0", options...)
	stop := sync.OnceFunc(func() { server.Close() })
	t.Cleanup(stop)
	must.Get(server.GServer.CreateTopic(context.Background(), &pubsubpb.Topic{Name: Topic}))
	must.Get(server.GServer.CreateSubscription(context.Background(), &pubsubpb.Subscription{Name: Subscription, Topic: Topic, AckDeadlineSeconds: 10}))
	return &Server{server, stop}
}

// Unacknowledged counts the messages that the subscription still holds.
func (s *Server) Unacknowledged() (count int) {
	for _, message := range s.Messages() {
		if message.Acks == 0 {
			count++
		}
	}
	return count
}
