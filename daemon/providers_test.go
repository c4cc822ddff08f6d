package daemon_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/fakecloudwatch"
	"github.com/kubewitness/kubewitness/internal/testenv/kafkatest"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/internal/testenv/pubsubtest"
)

// provider is a running stand-in for one place that a source reads from.
type provider struct {
	// sources is the config's section for it.
	sources string
	// shape gives an event as the provider hands it out, with its cluster in the envelope.
	shape func(logged) string
	// publish gives the provider more events, and garbage a message that holds none.
	publish func([]logged)
	garbage func()
}

// sdkEnvironment holds the only keys that a daemon under test has. Every source here is given its
// credentials and its endpoint, so that no SDK looks for either.
var sdkEnvironment = []string{
	"AWS_EC2_METADATA_DISABLED=true",
	"TEST_KEY_ID=" + fakecloudwatch.AccessKeyID, "TEST_SECRET_KEY=" + fakecloudwatch.SecretAccessKey, "TEST_FIREHOSE_KEY=" + firehoseKey,
}

const (
	garbage     = `[{"delete": "this is no audit event`
	firehoseKey = "a key for every cluster"
)

func logGroup(cluster string) string { return "/aws/eks/" + cluster + "/cluster" }

// asCloudWatch gives an event as a subscription to its log group does.
func asCloudWatch(e logged) string {
	return fmt.Sprintf(`{"messageType":"DATA_MESSAGE","owner":"111122223333","logGroup":%q,"logStream":"kube-apiserver-audit-0123",`+
		`"subscriptionFilters":["kubewitness"],"logEvents":[{"id":"1","timestamp":%d,"message":%s}]}`,
		logGroup(e.cluster), e.at.UnixMilli(), must.Get(json.Marshal(e.line)))
}

func startCloudWatch(t testing.TB, clusters []string, options fakecloudwatch.Options) provider {
	server := fakecloudwatch.Start(t, options)
	for _, cluster := range clusters {
		server.Put(logGroup(cluster), "authenticator-0123", time.Now(), "The log group exists.")
	}
	return provider{
		sources: fmt.Sprintf(`{eks: {cloudwatch: {region: %s, clusters: [%s], endpoint: %q, lookback: 3h, interval: 500ms, callsPerSecond: 50,
  accessKeyID: {env: TEST_KEY_ID}, secretAccessKey: {env: TEST_SECRET_KEY}}}}`, fakecloudwatch.Region, strings.Join(clusters, ", "), server.URL),
		shape: asCloudWatch,
		publish: func(events []logged) {
			server.Throttle(1)
			// CloudWatch's own times are coarser than the events', so that many are equal.
			for i, e := range events {
				server.Put(logGroup(e.cluster), fmt.Sprint("kube-apiserver-audit-", i%2), e.at.Truncate(time.Second), e.line)
			}
		},
		garbage: func() {
			server.Put(logGroup(clusters[0]), "kube-apiserver-audit-0", time.Now().Add(-time.Hour), garbage)
		},
	}
}

// firehoseRequest packs each message as CloudWatch does for Firehose.
func firehoseRequest(messages ...string) []byte {
	type record struct {
		Data []byte `json:"data"`
	}
	records := []record{}
	for _, message := range messages {
		records = append(records, record{gzipped([]byte(message))})
	}
	return fmt.Appendf(nil, `{"requestId":"request-1","timestamp":%d,"records":%s}`, time.Now().UnixMilli(), must.Get(json.Marshal(records)))
}

func postFirehose(client *http.Client, url, key string, body []byte) reply {
	return send(client, http.MethodPost, url, bytes.NewReader(body), "Content-Type", "application/json",
		"X-Amz-Firehose-Protocol-Version", "1.0", "X-Amz-Firehose-Request-Id", "request-1", "X-Amz-Firehose-Access-Key", key)
}

// startFirehose sends each request, in order, until it gets a 200. url is asked only once there is one.
func startFirehose(t testing.TB, url func() string) provider {
	requests := make(chan []byte, 100)
	go func() {
		for t.Context().Err() == nil {
			select {
			case body := <-requests:
				for postFirehose(plainClient, url(), firehoseKey, body).code != http.StatusOK && t.Context().Err() == nil {
					time.Sleep(100 * time.Millisecond)
				}
			case <-t.Context().Done():
			}
		}
	}()
	return provider{
		sources: `{stream: {firehose: {accessKey: {env: TEST_FIREHOSE_KEY}}}}`,
		shape:   asCloudWatch,
		publish: func(events []logged) {
			for records := range slices.Chunk(shaped(events, asCloudWatch), 2000) {
				requests <- firehoseRequest(records...)
			}
		},
		garbage: func() { requests <- firehoseRequest(garbage) },
	}
}

// asGKE gives an event as Cloud Logging's LogEntry, which has no groups and no query string.
func asGKE(e logged) string {
	var event struct {
		AuditID, RequestURI, Verb, UserAgent, StageTimestamp string
		User                                                 struct{ Username string }
		SourceIPs                                            []string
		ObjectRef                                            struct{ Resource string }
		ResponseStatus                                       struct{ Code int }
		RequestObject, ResponseObject                        json.RawMessage
	}
	must.Do(json.Unmarshal([]byte(e.line), &event))
	path, _, _ := strings.Cut(event.RequestURI, "?")
	name := strings.TrimPrefix(strings.Replace(path, "/api/", "core/", 1), "/apis/")
	code := map[int]int{400: 3, 403: 7, 404: 5, 409: 10, 422: 3, 429: 8, 500: 13, 503: 14, 504: 4}[event.ResponseStatus.Code]
	bodies := ""
	if event.RequestObject != nil {
		bodies += `,"request":` + string(event.RequestObject)
	}
	if event.ResponseObject != nil {
		bodies += `,"response":` + string(event.ResponseObject)
	}
	return fmt.Sprintf(`{"protoPayload":{"@type":"type.googleapis.com/google.cloud.audit.AuditLog","serviceName":"k8s.io",`+
		`"methodName":"io.k8s.core.v1.%s.%s","resourceName":%q,"status":{"code":%d},"authenticationInfo":{"principalEmail":%q},`+
		`"requestMetadata":{"callerIp":%q,"callerSuppliedUserAgent":%q}%s},"insertId":%[9]q,"timestamp":%q,`+
		`"resource":{"type":"k8s_cluster","labels":{"cluster_name":%q,"location":"europe-west1","project_id":"example"}},`+
		`"operation":{"id":%[9]q,"producer":"k8s.io","first":true,"last":true}}`,
		event.ObjectRef.Resource, event.Verb, name, code, event.User.Username, event.SourceIPs[0], event.UserAgent, bodies,
		event.AuditID, event.StageTimestamp, e.cluster)
}

func startPubSub(t testing.TB) provider {
	server := pubsubtest.Start(t)
	return provider{
		sources: fmt.Sprintf(`{gke: {pubsub: {subscription: %s, endpoint: %q, insecure: true}}}`, pubsubtest.Subscription, server.Addr),
		shape:   asGKE,
		publish: func(events []logged) {
			for _, message := range shaped(events, asGKE) {
				server.Publish(pubsubtest.Topic, []byte(message), nil)
			}
		},
		garbage: func() { server.Publish(pubsubtest.Topic, []byte(garbage), nil) },
	}
}

// asAKS gives an event as a diagnostic setting sends it to an event hub.
func asAKS(e logged) string {
	return fmt.Sprintf(`{"records": [{"operationName":"Microsoft.ContainerService/managedClusters/diagnosticLogs/Read","category":"kube-audit-admin",`+
		`"resourceId":"/SUBSCRIPTIONS/0000/RESOURCEGROUPS/EXAMPLE/PROVIDERS/MICROSOFT.CONTAINERSERVICE/MANAGEDCLUSTERS/%s",`+
		`"properties":{"log":%s,"stream":"stdout"},"time":%q}]}`, strings.ToUpper(e.cluster), must.Get(json.Marshal(e.line)), e.at.Format(time.RFC3339))
}

func startEventHub(t testing.TB) provider {
	cluster := kafkatest.Start(t)
	return provider{
		sources: fmt.Sprintf(`{aks: {eventHubs: {namespace: %q, hub: %s, tls: {caFile: %q}, connectionString: {file: %q}}}}`,
			cluster.ListenAddrs()[0], kafkatest.Topic, cluster.CAFile, cluster.PasswordFile),
		shape: asAKS,
		publish: func(events []logged) {
			for i, e := range events {
				cluster.Produce(i%kafkatest.Partitions, e.at, asAKS(e))
			}
		},
		garbage: func() { cluster.Produce(0, time.Now(), garbage) },
	}
}

// startLogFile rotates and compresses the file before each new batch of events.
func startLogFile(t testing.TB) provider {
	path, rotations := filepath.Join(t.TempDir(), "audit.log"), 0
	write := func(lines ...string) {
		if old, err := os.ReadFile(path); err == nil {
			rotations++
			must.Do(os.WriteFile(fmt.Sprintf("%s.%d.gz", path, rotations), gzipped(old), 0o600))
			must.Do(os.Remove(path))
		}
		must.Do(os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	}
	return provider{
		sources: fmt.Sprintf(`{logs: {files: {paths: %q}}}`, path),
		shape:   asCloudWatch,
		publish: func(events []logged) { write(shaped(events, asCloudWatch)...) },
		garbage: func() { write(garbage) },
	}
}

// providerStarts has a way to start each provider. The webhook's address is asked for only once events have been published.
func providerStarts(clusters []string, cloudWatch fakecloudwatch.Options) map[string]func(t testing.TB, webhook func() string) provider {
	return map[string]func(testing.TB, func() string) provider{
		"files":      func(t testing.TB, _ func() string) provider { return startLogFile(t) },
		"cloudwatch": func(t testing.TB, _ func() string) provider { return startCloudWatch(t, clusters, cloudWatch) },
		"firehose": func(t testing.TB, webhook func() string) provider {
			return startFirehose(t, func() string { return strings.TrimSuffix(webhook(), "/audit") + "/firehose" })
		},
		"pubsub":    func(t testing.TB, _ func() string) provider { return startPubSub(t) },
		"eventHubs": func(t testing.TB, _ func() string) provider { return startEventHub(t) },
	}
}

func shaped(events []logged, shape func(logged) string) (messages []string) {
	for _, e := range events {
		messages = append(messages, shape(e))
	}
	return messages
}

// awaitAtLeast waits until the series that start with prefix add up to least or more.
func (e *endpoint) awaitAtLeast(prefix string, least float64) {
	e.t.Helper()
	testenv.Eventually(e.t, func() error {
		if got := e.metric(prefix); got < least {
			return fmt.Errorf("%s is %v, want at least %v", prefix, got, least)
		}
		return nil
	})
}
