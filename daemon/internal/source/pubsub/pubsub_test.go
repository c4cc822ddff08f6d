package pubsub_test

import (
	"fmt"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2/pstest"
	"google.golang.org/grpc/codes"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/source"
	"github.com/kubewitness/kubewitness/daemon/internal/source/pubsub"
	"github.com/kubewitness/kubewitness/daemon/internal/source/sourcetest"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/pubsubtest"
)

// subscriber connects as to an emulator, so that the client never looks for credentials.
func subscriber(server *pubsubtest.Server, subscription string) *pubsub.Source {
	return pubsub.New(config.PubSub{Subscription: subscription, Endpoint: server.Addr, Insecure: true})
}

func awaitUnacknowledged(t *testing.T, server *pubsubtest.Server, want int) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if got := server.Unacknowledged(); got != want {
			return fmt.Errorf("%d messages are unacknowledged, want %d", got, want)
		}
		return nil
	})
}

func TestAMessageIsAcknowledgedOnlyOnceTheJournalHasIt(t *testing.T) {
	t.Parallel()
	rig, server := sourcetest.New(t), pubsubtest.Start(t)
	var want []string
	for i := range 50 {
		want = append(want, fmt.Sprint("event ", i))
		server.Publish(pubsubtest.Topic, []byte(want[i]), nil)
	}
	rig.FillJournal(true)
	stop := rig.Start(subscriber(server, pubsubtest.Subscription))
	rig.AwaitErrors(source.JournalDown, 2)
	stop()
	awaitUnacknowledged(t, server, len(want))

	rig.FillJournal(false)
	rig.Start(subscriber(server, pubsubtest.Subscription))
	rig.AwaitAnyOrder(want...)
	awaitUnacknowledged(t, server, 0)
}

func TestDeadlinesWaitWhileABacklogIsWorkedOff(t *testing.T) {
	t.Parallel()
	rig, server := sourcetest.New(t), pubsubtest.Start(t)
	rig.Start(subscriber(server, pubsubtest.Subscription))
	server.Publish(pubsubtest.Topic, []byte("new"), nil)
	rig.Await("new")
	rig.AwaitDeadlinesWaiting(false)

	server.SetTimeNowFunc(func() time.Time { return time.Now().Add(-5 * time.Minute) })
	server.Publish(pubsubtest.Topic, []byte("old"), nil)
	rig.Await("new", "old")
	rig.AwaitDeadlinesWaiting(true)
}

// The client itself would go on reconnecting, and say nothing.
func TestAnOutageShows(t *testing.T) {
	t.Parallel()
	rig, server := sourcetest.New(t), pubsubtest.Start(t)
	server.Publish(pubsubtest.Topic, []byte("event"), nil)
	rig.Start(subscriber(server, pubsubtest.Subscription))
	awaitUnacknowledged(t, server, 0)
	server.Stop()
	rig.AwaitLog("reason=unreachable")
}

func TestCheck(t *testing.T) {
	t.Parallel()
	server := pubsubtest.Start(t)
	server.Publish(pubsubtest.Topic, []byte("event"), nil)
	// The second check finds the message that the first gave back.
	for range 2 {
		if found, err := subscriber(server, pubsubtest.Subscription).Check(t.Context()); found != "can read "+pubsubtest.Subscription+", and messages are waiting" {
			t.Errorf("got %q, %v", found, err)
		}
	}
	_, err := subscriber(server, pubsubtest.Subscription+"-typo").Check(t.Context())
	sourcetest.WantFailure(t, err, source.Missing, "no subscription")

	for code, want := range map[codes.Code]struct {
		reason source.Reason
		text   string
	}{
		codes.PermissionDenied:  {source.Denied, "pubsub.subscriptions.consume"},
		codes.Unauthenticated:   {source.Denied, "does not accept"},
		codes.ResourceExhausted: {source.Throttled, "quota"},
		codes.Unavailable:       {source.Unreachable, "cannot reach"},
	} {
		refusing := pubsubtest.Start(t, pstest.WithErrorInjection("Pull", code, "refused"))
		_, err := subscriber(refusing, pubsubtest.Subscription).Check(t.Context())
		sourcetest.WantFailure(t, err, want.reason, want.text)
	}
}
