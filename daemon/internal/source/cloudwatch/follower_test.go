package cloudwatch

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"

	"github.com/kubewitness/kubewitness/daemon/internal/source/sourcetest"
	"github.com/kubewitness/kubewitness/internal/testenv/fakecloudwatch"
)

// simulation is a log group, and a source with the default settings, under a simulated clock.
type simulation struct {
	t      *testing.T
	server *fakecloudwatch.Server
	rig    *sourcetest.Rig
	stop   func()
	random *rand.Rand

	apiservers []*apiserver
	second     int
	bytes      int
	// shown and delivered hold the second in which each message appeared in CloudWatch, and in the journal.
	shown, delivered map[string]int
	taken            int
}

// apiserver makes two writes a second, half of them renewals of leases. They reach its stream in a batch every five seconds.
type apiserver struct {
	stream  string
	lag     time.Duration
	stalled bool
	unsent  []time.Time
}

func simulate(t *testing.T, options fakecloudwatch.Options, test func(*simulation)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{
			t: t, server: fakecloudwatch.New(options), rig: sourcetest.New(t), random: rand.New(rand.NewPCG(1, 2)),
			shown: map[string]int{}, delivered: map[string]int{},
		}
		s.server.Put(group, "authenticator-0123", time.Now(), "")
		s.start()
		test(s)
	})
}

func (s *simulation) start() {
	c := settings(s.server)
	c.Interval, c.Lookback, c.CallsPerSecond = 5*time.Second, 10*time.Minute, 4
	source := prod(c)
	source.account.client = cloudwatchlogs.New(cloudwatchlogs.Options{
		Region: c.Region, HTTPClient: s.server, Credentials: aws.CredentialsProviderFunc(source.account.readKeys),
	})
	s.stop = s.rig.Start(source)
}

func (s *simulation) add(name string, lag time.Duration) *apiserver {
	a := &apiserver{stream: AuditStreams + "-" + name, lag: lag}
	s.apiservers = append(s.apiservers, a)
	return a
}

func (s *simulation) put(stream string, at time.Time, verb string) {
	message := fmt.Sprintf(`{"verb":%q,"stream":%q,"n":%d}`, verb, stream, s.bytes)
	s.server.Put(group, stream, at, message)
	s.shown[message], s.bytes = s.second, s.bytes+len(message)
}

func (s *simulation) run(d time.Duration) {
	for range d / time.Second {
		for i, a := range s.apiservers {
			a.unsent = append(a.unsent, time.Now().Add(-600*time.Millisecond), time.Now().Add(-100*time.Millisecond))
			for !a.stalled && (s.second+2*i)%5 == 0 && len(a.unsent) > 0 && time.Since(a.unsent[0]) >= a.lag {
				s.put(a.stream, a.unsent[0], []string{"update leases", "update leases", "patch", "delete"}[s.random.IntN(4)])
				a.unsent = a.unsent[1:]
			}
		}
		time.Sleep(time.Second)
		synctest.Wait()
		s.second++
		messages := s.rig.Messages()
		for _, message := range messages[s.taken:] {
			if _, again := s.delivered[message]; !again {
				s.delivered[message] = s.second
			}
		}
		s.taken = len(messages)
	}
}

// wantWaits checks the longest time from CloudWatch to the journal among the messages that hold a text.
func (s *simulation) wantWaits(holding string, limit time.Duration) {
	s.t.Helper()
	longest := 0
	for message, shown := range s.shown {
		delivered, done := s.delivered[message]
		if !done {
			delivered = s.second
		}
		if strings.Contains(message, holding) {
			longest = max(longest, delivered-shown)
		}
	}
	s.t.Logf("the longest wait of %q was %d s", holding, longest)
	if time.Duration(longest)*time.Second > limit {
		s.t.Errorf("want at most %v", limit)
	}
}

func TestEachStreamIsFollowedByItsOwnTime(t *testing.T) {
	simulate(t, fakecloudwatch.Options{}, func(s *simulation) {
		s.add("a", 0)
		s.add("b", 0)
		slow := s.add("c", 0)
		s.run(time.Minute)
		slow.lag = 45 * time.Second
		s.run(19 * time.Minute)
		s.wantWaits("", 25*time.Second)

		// The sweep's last five minutes are still to come, so only a stretch in which it runs throughout is a fair measure.
		before, written := s.server.Stats(), s.bytes
		clear(s.shown)
		s.run(10 * time.Minute)
		after := s.server.Stats()
		times := float64(after.Bytes-before.Bytes) / float64(s.bytes-written)
		s.t.Logf("each byte was downloaded %.2f times, in %d calls that were not empty pages", times, after.Calls-after.EmptyPages-before.Calls+before.EmptyPages)
		if times >= 2 {
			s.t.Error("want under two")
		}
		s.wantWaits("", 10*time.Second)
		if s.taken != len(s.delivered) {
			s.t.Errorf("%d events were delivered in %d messages", len(s.delivered), s.taken)
		}
	})
}

func TestAStreamThatIsBehindFromItsStartIsFound(t *testing.T) {
	simulate(t, fakecloudwatch.Options{}, func(s *simulation) {
		s.add("a", 0)
		s.run(3 * time.Minute)
		s.add("b", 45*time.Second)
		s.run(5 * time.Minute)
		s.wantWaits("", 100*time.Second)
	})
}

func TestAStreamThatStallsForLongerThanTheLatenessLosesNothing(t *testing.T) {
	simulate(t, fakecloudwatch.Options{}, func(s *simulation) {
		s.add("a", 0)
		stalling := s.add("b", 0)
		s.run(time.Minute)
		stalling.stalled = true
		s.run(8 * time.Minute)
		s.stop()
		s.start()
		s.run(6 * time.Minute)
		stalling.stalled = false
		s.run(time.Minute)
		s.wantWaits("", 15*time.Second)
	})
}

func TestABatchThatAppearsOutOfOrderIsReadWhole(t *testing.T) {
	simulate(t, fakecloudwatch.Options{}, func(s *simulation) {
		a := s.add("a", 0)
		s.run(3 * time.Minute)
		s.put(a.stream, time.Now().Add(-2*time.Minute), "update")
		s.put(a.stream, time.Now().Add(-2*time.Minute), "create")
		s.run(6 * time.Minute)
		s.wantWaits("", 5*time.Minute)

		// From then on, the poll itself looks further back.
		s.put(a.stream, time.Now().Add(-20*time.Second), "deletecollection")
		s.run(time.Minute)
		s.wantWaits("deletecollection", 10*time.Second)
	})
}

func TestALateBatchOfOnlyUpdatesIsRead(t *testing.T) {
	simulate(t, fakecloudwatch.Options{}, func(s *simulation) {
		a := s.add("a", 0)
		s.run(3 * time.Minute)
		s.put(a.stream, time.Now().Add(-2*time.Minute), "update namespaces/finalize")
		s.run(6 * time.Minute)
		s.wantWaits("finalize", 5*time.Minute)
	})
}

// With such small pages, a poll takes seconds, and batches arrive for pages that have been turned.
func TestABatchThatArrivesBetweenTwoPagesIsNotPassedOver(t *testing.T) {
	simulate(t, fakecloudwatch.Options{PageSize: 4}, func(s *simulation) {
		s.add("a", 0)
		s.add("b", 2*time.Second)
		s.run(4 * time.Minute)
		s.wantWaits("", 40*time.Second)
	})
}
