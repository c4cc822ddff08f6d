// Package kafkatest runs kfake, franz-go's own Kafka, on loopback with TLS, SASL and ACLs.
package kafkatest

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"k8s.io/client-go/util/cert"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// The topic, and the users. Each reader may read the topic and do nothing else.
const (
	Topic      = "kube-audit"
	Partitions = 3

	// Password is every user's. It has the form of an Event Hubs connection string.
	Password = "Endpoint=sb://example.invalid/;SharedAccessKeyName=listen;SharedAccessKey=not-a-real-key"

	PlainReader    = "$ConnectionString"
	Scram256Reader = "reader-256"
	Scram512Reader = "reader-512"
	// Onlooker signs in with PLAIN, and may describe the topic but not read it.
	Onlooker = "onlooker"
)

// Cluster is a running Kafka.
type Cluster struct {
	*kfake.Cluster
	// CAFile and PasswordFile are for a source's config.
	CAFile, PasswordFile string
	// Admin may do anything.
	Admin *kgo.Client

	t testing.TB
}

// Start starts two brokers that the test's end stops.
func Start(t testing.TB) *Cluster {
	c := &Cluster{t: t, CAFile: filepath.Join(t.TempDir(), "ca.crt"), PasswordFile: filepath.Join(t.TempDir(), "password")}
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	must.OK(t, err)
	must.OK(t, os.WriteFile(c.CAFile, chain, 0o600))
	must.OK(t, os.WriteFile(c.PasswordFile, []byte(Password+"\n"), 0o600))

	may := func(operation kmsg.ACLOperation) kfake.ACL {
		return kfake.ACL{Resource: kmsg.ACLResourceTypeTopic, Name: "kube-", Pattern: kmsg.ACLResourcePatternTypePrefixed, Operation: operation, Allow: true}
	}
	c.Cluster = must.Get(kfake.NewCluster(
		kfake.NumBrokers(2), kfake.SeedTopics(Partitions, Topic),
		kfake.TLS(&tls.Config{Certificates: []tls.Certificate{must.Get(tls.X509KeyPair(chain, key))}}),
		kfake.EnableSASL(), kfake.EnableACLs(), kfake.Superuser("PLAIN", "admin", Password),
		kfake.User("PLAIN", PlainReader, Password, may(kmsg.ACLOperationRead)),
		kfake.User("SCRAM-SHA-256", Scram256Reader, Password, may(kmsg.ACLOperationRead)),
		kfake.User("SCRAM-SHA-512", Scram512Reader, Password, may(kmsg.ACLOperationRead)),
		kfake.User("PLAIN", Onlooker, Password, may(kmsg.ACLOperationDescribe)),
	))
	t.Cleanup(c.Close)

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(chain)
	c.Admin = must.Get(kgo.NewClient(
		kgo.SeedBrokers(c.ListenAddrs()...), kgo.DialTLSConfig(&tls.Config{RootCAs: roots}),
		kgo.SASL(plain.Auth{User: "admin", Pass: Password}.AsMechanism()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0),
		kgo.DisableIdempotentWrite(),
	))
	t.Cleanup(c.Admin.Close)
	return c
}

// Produce returns when the partition has the record.
func (c *Cluster) Produce(partition int, at time.Time, value string) {
	c.t.Helper()
	record := &kgo.Record{Topic: Topic, Partition: int32(partition), Timestamp: at, Value: []byte(value)}
	must.OK(c.t, c.Admin.ProduceSync(c.t.Context(), record).FirstErr())
}
