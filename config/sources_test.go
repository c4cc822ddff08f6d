package config_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

func loadSources(t *testing.T, sources string) (*config.Config, error) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	must.Do(os.WriteFile(path, []byte("sources: {"+sources+"}\n"), 0o600))
	return config.Load(path)
}

func TestSourcesGetTheirDefaults(t *testing.T) {
	cfg := must.Get(loadSources(t, `
  logs: {files: {paths: audit.log}},
  eks: {cloudwatch: {region: us-gov-west-1, clusters: prod}},
  prompt: {delay: 0s, cloudwatch: {region: eu-west-1, clusters: staging, lookback: 0s}},
  topic: {kafka: {brokers: "kafka:9093", topic: audit, sasl: {mechanism: SCRAM-SHA-512, user: u, password: {file: password}}}}`))
	beside := func(name string) string { return filepath.Join(filepath.Dir(cfg.Path()), name) }
	if got := cfg.Sources["logs"].Files.Paths; !slices.Equal(got, []string{beside("audit.log")}) {
		t.Errorf("the paths are %q", got)
	}
	if eks := cfg.Sources["eks"]; eks.UsualDelay() != time.Minute || eks.CloudWatch.Lookback != 10*time.Minute || eks.CloudWatch.CallsPerSecond != 4 {
		t.Errorf("the delay is %v, with %+v", eks.UsualDelay(), eks.CloudWatch)
	}
	if prompt := cfg.Sources["prompt"]; prompt.UsualDelay() != 0 || prompt.CloudWatch.Lookback != 0 {
		t.Errorf("the delay is %v, with %+v", prompt.UsualDelay(), prompt.CloudWatch)
	}
	if sasl := cfg.Sources["topic"].Kafka.SASL; sasl.Mechanism != config.SASLScram512 || sasl.Password.File != beside("password") {
		t.Errorf("SASL is %+v", sasl)
	}
}

func TestMistakesInSources(t *testing.T) {
	for sources, want := range map[string]string{
		`a: {}`: "want exactly one of",
		`a: {files: {paths: x}, firehose: {accessKey: {env: K}}}`:                                      "want exactly one of",
		`a.b: {files: {paths: x}}`:                                                                     "a source's name",
		`a: {cluster: "a b", files: {paths: x}}`:                                                       "sources.a.cluster",
		`a: {cluster: b, longNames: true, files: {paths: x}}`:                                          "sources.a.longNames",
		`a: {files: {paths: "logs/[a/x"}}`:                                                             "unfinished [",
		`a: {files: {paths: "logs/**/x"}}`:                                                             "one * for each level",
		`a: {files: {paths: x, start: latest}}`:                                                        "want oldest or newest",
		`a: {firehose: {}}`:                                                                            "needs an accessKey",
		`a: {cloudwatch: {clusters: prod}}`:                                                            "want a Region",
		`a: {cloudwatch: {region: eu-west-1, clusters: /aws/eks/prod/cluster}}`:                        "not its ARN or log group",
		`a: {cluster: b, cloudwatch: {region: eu-west-1, clusters: [c, d]}}`:                           "renames one cluster",
		`a: {cloudwatch: {region: eu-west-1, clusters: c, accessKeyID: {env: K}}}`:                     "go together",
		`a: {pubsub: {subscription: kubewitness}}`:                                                     "projects/PROJECT/subscriptions/NAME",
		`a: {pubsub: {subscription: projects/p/subscriptions/s, insecure: true}}`:                      "emulator's endpoint",
		`a: {eventHubs: {namespace: example, hub: h}}`:                                                 "example.servicebus.windows.net",
		`a: {kafka: {brokers: kafka, topic: t}}`:                                                       "want host:port",
		`a: {kafka: {brokers: "k:1", topic: t, sasl: {mechanism: scram}}}`:                             "unknown mechanism",
		`a: &a {cloudwatch: {region: eu-west-1, clusters: prod}}, b: *a`:                               "sources.a has a cluster of this name too",
		`a: {eventHubs: {namespace: a.b, hub: h, connectionString: "Endpoint=sb://a.b/;Key=hunter2"}}`: "connectionString",
	} {
		_, err := loadSources(t, sources)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\ngot %v, want %q", sources, err, want)
		}
	}
}

func TestFollowKeepsTheSettingsOfItsSource(t *testing.T) {
	cfg := must.Get(loadSources(t, `follow: {cluster: prod, files: {paths: old.log}}`))
	must.OK(t, cfg.Follow([]string{"new.log"}))
	if got := cfg.Sources["follow"]; got.Cluster != "prod" || !slices.Equal(got.Files.Paths, []string{"new.log"}) {
		t.Errorf("got %+v with %+v", got, got.Files)
	}
}
