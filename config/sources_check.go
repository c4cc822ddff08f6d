package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/internal/text"
)

var (
	awsRegion    = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)
	awsRole      = regexp.MustCompile(`^arn:[a-z-]+:iam::\d{12}:role/.+$`)
	eksCluster   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$`)
	subscription = regexp.MustCompile(`^projects/[^/\s]+/subscriptions/[^/\s]+$`)
	kafkaTopic   = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
)

// sourceCheck gathers what is wrong with one source. Its methods take keys relative to that source.
type sourceCheck struct {
	config *Config
	path   string
	errs   []error
}

func (s *sourceCheck) need(ok bool, key, message string) {
	if !ok {
		s.errs = append(s.errs, s.config.doc.Errorf(s.path+key, "%s", message))
	}
}

func (s *sourceCheck) secret(key string, secret *Secret) {
	s.errs = append(s.errs, s.config.checkSecret(s.path+key, secret))
}

// checkSources also fills in each source's defaults, and makes its paths relative to the file.
func (c *Config) checkSources() error {
	var errs []error
	// polledBy holds, for each cluster that is read from CloudWatch, the source that reads it.
	polledBy := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(c.Sources)) {
		source := c.Sources[name]
		check := &sourceCheck{config: c, path: "sources." + name}
		check.need(clusterName.MatchString(name), "", "a source's name is up to 63 letters, digits, - and _, and starts with a letter or digit")
		if err := CheckClusterName(source.Cluster); err != nil && source.Cluster != "" {
			check.need(false, ".cluster", err.Error())
		}
		check.need(!source.LongNames || source.Cluster == "" && source.CloudWatch == nil, ".longNames", "is for names from envelopes, so it cannot go with cluster or cloudwatch")
		check.need(source.UsualDelay() >= 0 && source.UsualDelay() <= time.Hour, ".delay", "want between 0s and 1h")

		kinds := 0
		if source.Files != nil {
			kinds++
			check.files(source.Files)
		}
		if source.CloudWatch != nil {
			kinds++
			check.cloudWatch(source.CloudWatch)
			check.cloudWatchClusters(source, polledBy)
		}
		if source.Firehose != nil {
			kinds++
			check.need(source.Firehose.AccessKey.IsSet(), ".firehose", "needs an accessKey")
			check.secret(".firehose.accessKey", &source.Firehose.AccessKey)
		}
		if source.PubSub != nil {
			kinds++
			check.pubSub(source.PubSub)
		}
		if source.EventHubs != nil {
			kinds++
			check.eventHubs(source.EventHubs)
		}
		if source.Kafka != nil {
			kinds++
			check.kafka(source.Kafka)
		}
		check.need(kinds == 1, "", "want exactly one of files, cloudwatch, firehose, pubsub, eventHubs and kafka")
		errs = append(errs, check.errs...)
	}
	return errors.Join(errs...)
}

func (s *sourceCheck) files(files *Files) {
	s.need(len(files.Paths) > 0, ".files", "needs paths")
	for i, pattern := range files.Paths {
		if err := checkPattern(pattern); err != nil {
			s.need(false, fmt.Sprintf(".files.paths[%d]", i), err.Error())
		}
		files.Paths[i] = s.config.resolve(pattern)
	}
	s.start(".files.start", files.Start)
}

func checkPattern(pattern string) error {
	// Match stops at the first part that fails, so each part is tried alone.
	for part := range strings.SplitSeq(filepath.ToSlash(pattern), "/") {
		if _, err := filepath.Match(part, ""); err != nil {
			return errors.New("the pattern has an unfinished [ or \\")
		}
	}
	switch {
	case pattern == "", pattern == "-":
		return errors.New("want a file, a folder or a pattern such as /var/log/kubernetes/audit*.log")
	case strings.Contains(pattern, "**"):
		return errors.New("** is not understood; write one * for each level of folders")
	}
	return nil
}

func (s *sourceCheck) start(key string, start Start) {
	s.need(start == "" || start == StartOldest || start == StartNewest, key, "want oldest or newest")
}

func (s *sourceCheck) cloudWatch(cw *CloudWatch) {
	cw.Interval = cmp.Or(cw.Interval, 5*time.Second)
	cw.Lateness = cmp.Or(cw.Lateness, 5*time.Minute)
	cw.CallsPerSecond = cmp.Or(cw.CallsPerSecond, 4)
	if !s.config.doc.Has(s.path + ".cloudwatch.lookback") {
		cw.Lookback = 10 * time.Minute
	}

	s.need(awsRegion.MatchString(cw.Region), ".cloudwatch.region", "want a Region, such as eu-west-1")
	s.need(cw.RoleARN == "" || awsRole.MatchString(cw.RoleARN), ".cloudwatch.roleARN", "want arn:aws:iam::ACCOUNT:role/NAME")
	s.need(cw.AccessKeyID.IsSet() == cw.SecretAccessKey.IsSet(), ".cloudwatch", "accessKeyID and secretAccessKey go together")
	s.secret(".cloudwatch.accessKeyID", &cw.AccessKeyID)
	s.secret(".cloudwatch.secretAccessKey", &cw.SecretAccessKey)
	if cw.Endpoint != "" {
		s.errs = append(s.errs, s.config.checkSinkURL(s.path+".cloudwatch.endpoint", cw.Endpoint))
	}
	if cw.STSEndpoint != "" {
		s.errs = append(s.errs, s.config.checkSinkURL(s.path+".cloudwatch.stsEndpoint", cw.STSEndpoint))
	}
	s.need(cw.Interval >= 100*time.Millisecond && cw.Interval <= 5*time.Minute, ".cloudwatch.interval", "want between 100ms and 5m")
	s.need(cw.Lateness >= time.Second && cw.Lateness <= time.Hour, ".cloudwatch.lateness", "want between 1s and 1h")
	s.need(cw.Lookback >= 0, ".cloudwatch.lookback", "may not be negative")
	s.need(cw.CallsPerSecond >= 0.1 && cw.CallsPerSecond <= 1000, ".cloudwatch.callsPerSecond", "want between 0.1 and 1000")
}

// cloudWatchClusters refuses two log groups under one name, since their events would be added up.
func (s *sourceCheck) cloudWatchClusters(source Source, polledBy map[string]string) {
	clusters := source.CloudWatch.Clusters
	s.need(len(clusters) > 0, ".cloudwatch", "needs clusters: the names that EKS knows them by")
	if source.Cluster != "" && len(clusters) > 1 {
		s.need(false, ".cluster", "renames one cluster, and this source has several")
		return
	}
	const rename = "give it a source of its own, and another name with cluster"
	for i, cluster := range clusters {
		key, name := fmt.Sprintf(".cloudwatch.clusters[%d]", i), cmp.Or(source.Cluster, cluster)
		switch {
		case !eksCluster.MatchString(cluster):
			s.need(false, key, "want the cluster's name, not its ARN or log group")
		case len(name) > 63:
			s.need(false, key, "the name is longer than 63 characters; "+rename)
		case polledBy[name] != "":
			s.need(false, key, fmt.Sprintf("%s has a cluster of this name too; if this is another, %s", polledBy[name], rename))
		}
		polledBy[name] = s.path
	}
}

func (s *sourceCheck) pubSub(p *PubSub) {
	s.need(subscription.MatchString(p.Subscription), ".pubsub.subscription", "want projects/PROJECT/subscriptions/NAME")
	s.need(p.Endpoint == "" || isAddress(p.Endpoint), ".pubsub.endpoint", "want host:port, such as europe-west1-pubsub.googleapis.com:443")
	s.need(!p.Insecure || p.Endpoint != "", ".pubsub.insecure", "is for an emulator, so it needs the emulator's endpoint")
}

func (s *sourceCheck) eventHubs(e *EventHubs) {
	host := e.Namespace
	if isAddress(e.Namespace) {
		host, _, _ = net.SplitHostPort(e.Namespace)
	}
	s.need(dnsName.MatchString(host) && strings.Contains(host, "."), ".eventHubs.namespace", "want the namespace's host, such as example.servicebus.windows.net")
	s.need(kafkaTopic.MatchString(e.Hub), ".eventHubs.hub", "want the event hub's name")
	s.secret(".eventHubs.connectionString", &e.ConnectionString)
	s.tls(".eventHubs.tls", &e.TLS)
	s.start(".eventHubs.start", e.Start)
}

func (s *sourceCheck) kafka(k *Kafka) {
	s.need(len(k.Brokers) > 0, ".kafka", "needs brokers")
	for i, broker := range k.Brokers {
		s.need(isAddress(broker), fmt.Sprintf(".kafka.brokers[%d]", i), "want host:port, such as kafka-0.example.com:9093")
	}
	s.need(kafkaTopic.MatchString(k.Topic), ".kafka.topic", "want the topic's name")
	s.need(!k.Insecure || k.TLS == SourceTLS{}, ".kafka", "give insecure or tls, not both")
	s.tls(".kafka.tls", &k.TLS)
	s.start(".kafka.start", k.Start)

	if k.SASL == (SASL{}) {
		return
	}
	// Kafka's own files spell the mechanisms in capitals.
	k.SASL.Mechanism = strings.ToLower(k.SASL.Mechanism)
	mechanisms := []string{SASLPlain, SASLScram256, SASLScram512}
	s.need(slices.Contains(mechanisms, k.SASL.Mechanism), ".kafka.sasl.mechanism", "unknown mechanism; "+text.Choices(k.SASL.Mechanism, mechanisms))
	s.need(k.SASL.User != "" && k.SASL.Password.IsSet(), ".kafka.sasl", "needs a user and a password")
	s.secret(".kafka.sasl.password", &k.SASL.Password)
}

func (s *sourceCheck) tls(key string, files *SourceTLS) {
	s.need((files.CertFile == "") == (files.KeyFile == ""), key, "certFile and keyFile go together")
	for _, path := range []*string{&files.CAFile, &files.CertFile, &files.KeyFile} {
		*path = s.config.resolve(*path)
	}
}
