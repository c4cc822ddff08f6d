package kafka

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/source"
	"github.com/kubewitness/kubewitness/daemon/internal/source/sourcetest"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/kafkatest"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

func settings(cluster *kafkatest.Cluster) config.Kafka {
	return config.Kafka{
		Brokers: cluster.ListenAddrs(), Topic: kafkatest.Topic, TLS: config.SourceTLS{CAFile: cluster.CAFile},
		SASL: config.SASL{Mechanism: config.SASLScram512, User: kafkatest.Scram512Reader, Password: config.Secret{File: cluster.PasswordFile}},
	}
}

// hub has a connection string, so that the SDK never looks for credentials.
func hub(cluster *kafkatest.Cluster, connectionFile string) *Source {
	return NewEventHub(config.EventHubs{
		Namespace: cluster.ListenAddrs()[0], Hub: kafkatest.Topic,
		TLS: config.SourceTLS{CAFile: cluster.CAFile}, ConnectionString: config.Secret{File: connectionFile},
	})
}

func TestAnEventHubIsReadOnFromItsOffsets(t *testing.T) {
	t.Parallel()
	rig, cluster := sourcetest.New(t), kafkatest.Start(t)
	cluster.Produce(0, time.Now(), "a")
	rig.FillJournal(true)
	stop := rig.Start(hub(cluster, cluster.PasswordFile))
	rig.AwaitErrors(source.JournalDown, 1)
	stop()

	rig.FillJournal(false)
	stop = rig.Start(hub(cluster, cluster.PasswordFile))
	rig.Await("a")
	cluster.Produce(1, time.Now(), `{"records": [{"category": "kube-scheduler", "resourceId": "/SUBSCRIPTIONS/1"}]}`)
	cluster.Produce(1, time.Now(), "b")
	rig.Await("a", "b")
	stop()

	cluster.Produce(0, time.Now(), "c")
	rig.Start(hub(cluster, cluster.PasswordFile))
	rig.Await("a", "b", "c")
}

func TestABacklogComesInOrderOfTime(t *testing.T) {
	t.Parallel()
	rig, cluster := sourcetest.New(t), kafkatest.Start(t)
	anHourAgo := time.Now().Add(-time.Hour)
	var want []string
	for i := range 60 {
		// Partition 0 takes several fetches, while one fetch brings the others' whole hour.
		partition, value := i%kafkatest.Partitions, fmt.Sprint(i)
		if partition == 0 {
			value += strings.Repeat(" ", 300<<10)
		}
		cluster.Produce(partition, anHourAgo.Add(time.Duration(i)*time.Minute), value)
		want = append(want, fmt.Sprint(i))
	}
	rig.Start(New(settings(cluster)))
	rig.Await(want...)
}

func TestAPartitionThatGivesNothingHoldsUpTheOthersForAWhileOnly(t *testing.T) {
	m, now := newMerge([]partition{{id: 0, end: 1}, {id: 1, end: 5}}, nil), time.Now()
	m.add(0, 1, []*kgo.Record{{Value: make([]byte, maxQueued)}})
	if taken := m.take(now); len(taken) != 0 {
		t.Errorf("%d records came out at once", len(taken))
	}
	if full, _ := m.byFullness(); !slices.Equal(full, []int32{0}) {
		t.Errorf("the full partitions are %v", full)
	}
	if taken := m.take(now.Add(maxWait)); len(taken) != 1 {
		t.Errorf("%d records came out after the wait", len(taken))
	}
}

func TestStartingFromTheNewestAndANewPartition(t *testing.T) {
	t.Parallel()
	rig, cluster := sourcetest.New(t), kafkatest.Start(t)
	cluster.Produce(0, time.Now(), "old")
	c := settings(cluster)
	c.Start = config.StartNewest
	rig.Start(New(c))
	testenv.Eventually(t, func() error {
		if !strings.Contains(string(rig.Bookmark()), "next") {
			return errors.New("the source has no position yet")
		}
		return nil
	})
	cluster.Produce(0, time.Now(), "new")
	rig.Await("new")

	grow := kmsg.NewPtrCreatePartitionsRequest()
	grow.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: kafkatest.Topic, Count: kafkatest.Partitions + 1}}
	must.Get(grow.RequestWith(t.Context(), cluster.Admin))
	// The producer must forget that there were three.
	cluster.Admin.PurgeTopicsFromClient(kafkatest.Topic)
	cluster.Produce(kafkatest.Partitions, time.Now(), "in the new partition")
	rig.Await("new", "in the new partition")
}

func TestRecordsThatExpiredUnreadAreReported(t *testing.T) {
	t.Parallel()
	rig, cluster := sourcetest.New(t), kafkatest.Start(t)
	cluster.Produce(0, time.Now(), "read")
	stop := rig.Start(New(settings(cluster)))
	rig.Await("read")
	stop()

	for _, value := range []string{"expired", "expired too", "kept"} {
		cluster.Produce(0, time.Now(), value)
	}
	expire := kmsg.NewPtrDeleteRecordsRequest()
	expire.Topics = []kmsg.DeleteRecordsRequestTopic{{Topic: kafkatest.Topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 3}}}}
	must.Get(expire.RequestWith(t.Context(), cluster.Admin))
	rig.Start(New(settings(cluster)))
	rig.Await("read", "kept")
	rig.AwaitErrors(source.Expired, 1)
	rig.AwaitLog("2 records of partition 0")
}

// The client itself would go on fetching, and say nothing.
func TestAnOutageShows(t *testing.T) {
	t.Parallel()
	rig, cluster := sourcetest.New(t), kafkatest.Start(t)
	cluster.Produce(0, time.Now(), "a")
	rig.Start(New(settings(cluster)))
	rig.Await("a")
	cluster.Close()
	rig.AwaitLog("reason=unreachable")
	rig.AwaitDeadlinesWaiting(true)
}

func TestCheck(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	cluster.Produce(0, time.Now(), "a")
	check := func(change func(*config.Kafka)) error {
		c := settings(cluster)
		change(&c)
		found, err := New(c).Check(t.Context())
		if err == nil && found != "can read topic kube-audit, which has 1 record in 3 partitions" {
			t.Errorf("found %q", found)
		}
		if err != nil && strings.Contains(err.Error(), "not-a-real-key") {
			t.Errorf("an error holds the password: %v", err)
		}
		return err
	}
	as := func(mechanism, user string) func(*config.Kafka) {
		return func(c *config.Kafka) { c.SASL.Mechanism, c.SASL.User = mechanism, user }
	}
	must.OK(t, check(as(config.SASLPlain, kafkatest.PlainReader)))
	must.OK(t, check(as(config.SASLScram256, kafkatest.Scram256Reader)))
	sourcetest.WantFailure(t, check(as(config.SASLPlain, kafkatest.Onlooker)), source.Denied, "READ on topic kube-audit")
	sourcetest.WantFailure(t, check(as(config.SASLPlain, "nobody")), source.Denied, "credentials")
	sourcetest.WantFailure(t, check(func(c *config.Kafka) { c.Topic = "kube-typo" }), source.Missing, "no topic kube-typo")
	sourcetest.WantFailure(t, check(func(c *config.Kafka) { c.TLS.CAFile = "" }), source.Other, "certificate")

	keyOnly := filepath.Join(t.TempDir(), "key")
	must.Do(os.WriteFile(keyOnly, []byte("not-a-real-key"), 0o600))
	_, err := hub(cluster, keyOnly).Check(t.Context())
	sourcetest.WantFailure(t, err, source.Denied, "the whole string")
}

// identity gives its scope as the token, or fails.
type identity struct{ err error }

func (i identity) GetToken(_ context.Context, asked policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: strings.Join(asked.Scopes, " ")}, i.err
}

// kfake has no OAUTHBEARER, so this goes only as far as the first message to the broker.
func TestAnAzureIdentitySignsInWithATokenForTheNamespace(t *testing.T) {
	mechanism := withAzureIdentity(identity{}, "example.servicebus.windows.net")
	_, first, err := mechanism.Authenticate(t.Context(), "")
	if want := "auth=Bearer https://example.servicebus.windows.net/.default\x01"; mechanism.Name() != "OAUTHBEARER" || !strings.Contains(string(first), want) {
		t.Errorf("%s sends %q, %v", mechanism.Name(), first, err)
	}
	_, _, err = withAzureIdentity(identity{errors.New("no token file")}, "").Authenticate(t.Context(), "")
	sourcetest.WantFailure(t, err, source.Denied, "no Azure credentials", "no token file")
}
