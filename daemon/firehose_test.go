package daemon_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// firehoseDaemon has a key for every cluster, a source's key for one, and a cluster's own token.
// It returns the daemon, a client that trusts it, and the address of /firehose.
func firehoseDaemon(t *testing.T) (*running, *http.Client, string) {
	dir := t.TempDir()
	for _, name := range []string{"all", "one", "own"} {
		writeFile(dir, name, name+"-key\n")
	}
	cfg := configure(dir, `
webhook: {maxBody: 1MiB}
clusters: {own: {token: {file: own}}}
sources:
  all: {firehose: {accessKey: {file: all}}}
  one: {cluster: one, firehose: {accessKey: {file: one}}}`)
	client := clientOf(rest.AnonymousClientConfig(issue(cfg, "nobody", 0)))
	d := start(t, cfg)
	return d, client, strings.TrimSuffix(d.webhook, "/audit") + "/firehose"
}

func fromLogGroupOf(cluster string) string {
	return asCloudWatch(logged{cluster, time.Now(), podDeletes("eve", 0, 1)[0]})
}

func TestAFirehoseKeyServesItsOwnClustersOnly(t *testing.T) {
	d, client, url := firehoseDaemon(t)
	for _, c := range []struct {
		path, key string
		status    int
		cluster   string // where an event from the log group of "named" must go
	}{
		{"", "all-key", 200, "named"},
		{"/renamed", "all-key", 200, "renamed"},
		{"", "one-key", 200, "one"},
		{"/one", "one-key", 200, "one"},
		{"/named", "one-key", 401, ""},
		{"/own", "own-key", 200, "own"},
		{"/named", "own-key", 401, ""},
		{"", "own-key", 401, ""},
		{"", "", 401, ""},
	} {
		series := fmt.Sprintf(`kubewitness_events_received_total{cluster=%q}`, c.cluster)
		before := d.metric(series)
		if err := postFirehose(client, url+c.path, c.key, firehoseRequest(fromLogGroupOf("named"))).is(c.status, `"requestId":"request-1"`); err != nil {
			t.Errorf("%+v: %v", c, err)
		}
		if c.status == http.StatusOK && d.metric(series) != before+1 {
			t.Errorf("%+v: the event went elsewhere", c)
		}
	}
	if received := d.metric("kubewitness_events_received_total"); received != 5 {
		t.Errorf("%v events were received, want 5", received)
	}
	if err := postAs(client, d.webhook+"/named", "Authorization", "Bearer all-key").is(401, ""); err != nil {
		t.Errorf("a Firehose key at /audit: %v", err)
	}
}

func TestFirehoseGetsTheAnswersThatItNeeds(t *testing.T) {
	d, client, url := firehoseDaemon(t)
	control := `{"messageType":"CONTROL_MESSAGE","logGroup":"","logStream":"","logEvents":[{"message":"CWL CONTROL MESSAGE"}]}`
	scheduler := `{"messageType":"DATA_MESSAGE","logGroup":"/aws/eks/prod/cluster","logStream":"kube-scheduler-0123","logEvents":[{"message":"I0301"}]}`
	mixed := bytes.Replace(firehoseRequest(control, scheduler, garbage, fromLogGroupOf("prod")), []byte(`"records":[`), []byte(`"records":[{"data":"?"},`), 1)
	whole := firehoseRequest(fromLogGroupOf("cut"))

	for name, c := range map[string]struct {
		body   []byte
		status int
		reason string
	}{
		"bad records among good": {mixed, 200, ""},
		"gzipped":                {gzipped(firehoseRequest(fromLogGroupOf("prod"))), 200, ""},
		"cut short":              {whole[:len(whole)-20], 400, "not a whole Firehose request"},
		"an apiserver's batch":   {batch(dull(1)...), 400, "post to /audit"},
		"too large, never a 413": {gzipped([]byte(`{"padding":"` + strings.Repeat("x", 2<<20) + `"}`)), 400, "webhook.maxBody"},
	} {
		r := postFirehose(client, url, "all-key", c.body)
		var answer struct {
			RequestID, ErrorMessage string
			Timestamp               int64
		}
		must.OK(t, json.Unmarshal([]byte(r.body), &answer))
		wellFormed := r.header.Get("Content-Type") == "application/json" && r.header.Get("Content-Length") == strconv.Itoa(len(r.body)) &&
			answer.RequestID == "request-1" && time.Since(time.UnixMilli(answer.Timestamp)).Abs() < time.Hour
		if r.code != c.status || !wellFormed || !strings.Contains(answer.ErrorMessage, c.reason) {
			t.Errorf("%s: got %d %s with %v", name, r.code, r.body, r.header)
		}
	}
	if received, unreadable := d.metric("kubewitness_events_received_total"), d.metric("kubewitness_source_unreadable_total"); received != 2 || unreadable != 2 {
		t.Errorf("%v events were received and %v records unreadable, want 2 and 2", received, unreadable)
	}
}
