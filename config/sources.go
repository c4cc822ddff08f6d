package config

import (
	"fmt"
	"time"

	"github.com/kubewitness/kubewitness/internal/text"
)

// Source is one place that the daemon fetches audit events from, or that a cloud delivers them
// from. Exactly one of its kinds is set.
type Source struct {
	// Cluster names the cluster of every event. Without it, the name comes from the provider's
	// envelope, and an event with no envelope belongs to the default cluster.
	Cluster string `yaml:"cluster"`
	// LongNames adds the location and the account to a name from an envelope, so that clusters of
	// one name stay apart.
	LongNames bool `yaml:"longNames"`
	// Delay is how long the source usually takes to bring an event. Nil means the kind's default.
	Delay *time.Duration `yaml:"delay"`

	Files      *Files      `yaml:"files"`
	CloudWatch *CloudWatch `yaml:"cloudwatch"`
	Firehose   *Firehose   `yaml:"firehose"`
	PubSub     *PubSub     `yaml:"pubsub"`
	EventHubs  *EventHubs  `yaml:"eventHubs"`
	Kafka      *Kafka      `yaml:"kafka"`
}

// Start says where a source begins when it has no stored position.
type Start string

// The places to start from. An empty Start means StartOldest.
const (
	StartOldest Start = "oldest"
	StartNewest Start = "newest"
)

// Files are log files with one JSON document on each line.
type Files struct {
	// Paths are file names, folders or patterns.
	Paths []string `yaml:"paths"`
	Start Start    `yaml:"start"`
	// Shared means that every replica sees the same files, so that any of them may read them.
	// Otherwise each machine reads its own.
	Shared bool `yaml:"shared"`
}

// CloudWatch is the audit logs of EKS clusters in one account and Region.
type CloudWatch struct {
	Region string `yaml:"region"`
	// Clusters are the names that EKS knows the clusters by.
	Clusters []string `yaml:"clusters"`
	// RoleARN is a role to assume, usually in another account.
	RoleARN string `yaml:"roleARN"`
	// AccessKeyID and SecretAccessKey take the place of AWS's credential chain.
	AccessKeyID     Secret `yaml:"accessKeyID"`
	SecretAccessKey Secret `yaml:"secretAccessKey"`
	// Endpoint and STSEndpoint take the place of AWS's own addresses for CloudWatch Logs and for
	// assuming the role.
	Endpoint    string `yaml:"endpoint"`
	STSEndpoint string `yaml:"stsEndpoint"`
	// Interval is the pause between two polls of one cluster.
	Interval time.Duration `yaml:"interval"`
	// Lookback is how far into the past the very first poll goes.
	Lookback time.Duration `yaml:"lookback"`
	// Lateness is how far behind the newest event another may appear, and still be read.
	Lateness time.Duration `yaml:"lateness"`
	// CallsPerSecond is how much of the account's quota all replicas together may use.
	CallsPerSecond float64 `yaml:"callsPerSecond"`
}

// Firehose is a delivery stream that posts to /firehose on the webhook's port.
type Firehose struct {
	AccessKey Secret `yaml:"accessKey"`
}

// PubSub is a subscription to the topic of a Cloud Logging sink.
type PubSub struct {
	// Subscription is written as projects/PROJECT/subscriptions/NAME.
	Subscription string `yaml:"subscription"`
	// Endpoint is a host and port to use in place of Google's global one.
	Endpoint string `yaml:"endpoint"`
	// Insecure connects to an emulator at Endpoint, with no TLS and no credentials.
	Insecure bool `yaml:"insecure"`
}

// EventHubs is an Azure event hub, read through its Kafka endpoint.
type EventHubs struct {
	// Namespace is the namespace's host, such as example.servicebus.windows.net.
	Namespace string `yaml:"namespace"`
	Hub       string `yaml:"hub"`
	// ConnectionString takes the place of Azure's credential chain.
	ConnectionString Secret    `yaml:"connectionString"`
	TLS              SourceTLS `yaml:"tls"`
	Start            Start     `yaml:"start"`
}

// Kafka is a topic on any Kafka cluster.
type Kafka struct {
	Brokers []string `yaml:"brokers"`
	Topic   string   `yaml:"topic"`
	// Insecure connects with no TLS.
	Insecure bool      `yaml:"insecure"`
	TLS      SourceTLS `yaml:"tls"`
	SASL     SASL      `yaml:"sasl"`
	Start    Start     `yaml:"start"`
}

// SourceTLS holds the authority to trust in place of the system's, and a client certificate.
type SourceTLS struct {
	CAFile   string `yaml:"caFile"`
	CertFile string `yaml:"certFile"`
	KeyFile  string `yaml:"keyFile"`
}

// SASL is how to sign in to Kafka.
type SASL struct {
	Mechanism string `yaml:"mechanism"`
	User      string `yaml:"user"`
	Password  Secret `yaml:"password"`
}

// The SASL mechanisms.
const (
	SASLPlain    = "plain"
	SASLScram256 = "scram-sha-256"
	SASLScram512 = "scram-sha-512"
)

// FollowSource is the name of the source that serve's --follow flags make.
const FollowSource = "follow"

// FirehoseDelay is Firehose's default buffer of five minutes, and a minute for CloudWatch before it.
const FirehoseDelay = 6 * time.Minute

// UsualDelay is how long the source usually takes to bring an event.
func (s Source) UsualDelay() time.Duration {
	switch {
	case s.Delay != nil:
		return *s.Delay
	case s.Firehose != nil:
		return FirehoseDelay
	case s.EventHubs != nil:
		// Azure Monitor gathers resource logs for some minutes before it exports them.
		return 5 * time.Minute
	case s.CloudWatch != nil, s.PubSub != nil:
		return time.Minute
	case s.Kafka != nil:
		return 30 * time.Second
	}
	return 0
}

// Follow adds the source that serve's --follow flags stand for. Its patterns are relative to the
// working directory. If the file has a source of that name, the patterns replace its paths.
func (c *Config) Follow(patterns []string) error {
	for _, pattern := range patterns {
		if err := checkPattern(pattern); err != nil {
			return fmt.Errorf("--follow %s: %w", text.Shell(pattern), err)
		}
	}
	source, configured := c.Sources[FollowSource]
	if !configured {
		source.Files = &Files{}
	} else if source.Files == nil {
		return fmt.Errorf("--follow needs the name %q for its source: rename sources.%s", FollowSource, FollowSource)
	}
	source.Files.Paths = patterns
	if c.Sources == nil {
		c.Sources = map[string]Source{}
	}
	c.Sources[FollowSource] = source
	return nil
}
