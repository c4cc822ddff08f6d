package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func loadServer(t *testing.T, content string) (*Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestServerMistakes(t *testing.T) {
	for content, want := range map[string]string{
		"webhook:\n  listen: 9443":                          "config.yaml:2:11: webhook.listen: want host:port",
		"webhook: {listen: ':9443', insecure: true}":        "webhook.insecure: serves anyone",
		"webhook: {url: 'https://a.example/audit'}":         "webhook.url: want https://host",
		"webhook: {url: 'http://a.example'}":                "webhook.url: want https://host",
		"webhook: {names: ['a.example:9443']}":              "webhook.names[0]: want a DNS name",
		"webhook: {tls: {caFile: ca.crt}}":                  "caFile and caKeyFile go together",
		"webhook: {maxBody: 100}":                           "webhook.maxBody: want a size with its unit",
		"nats: {listen: '0.0.0.0:4222'}":                    "set nats.readerPassword",
		"nats: {listen: off, url: 'nats://a'}":              "give listen or url, not both",
		"nats: {url: 'http://a'}":                           "nats.url: want nats://",
		"nats: {url: 'nats://u:hunter2/x@a'}":               "nats.url: want nats://",
		"nats: {url: 'nats://u:1/hunter2@a'}":               "nats.url: want nats://",
		"nats: {url: 'nats://a', user: u}":                  "user and password go together",
		"admin: {token: hunter2}":                           "admin.token: want fields",
		"admin: {tokens: {a: hunter2}}":                     "admin.tokens.a: want fields",
		"admin: {tokens: {a: {file: t}}}":                   "want access: read, access: change or access: metrics",
		"admin: {tokens: {a: {access: read}}}":              "give the file or the env",
		"admin: {tokens: {admin: {file: t, access: read}}}": "choose another",
		"admin: {tokens: {a b: {file: t, access: read}}}":   "a token's name is",
		"storage: {journalSize: 1MiB}":                      "storage.journalSize: want at least 8MiB",
		"clusters: {eu.prod: {}}":                           "clusters.eu.prod: a cluster's name",
		"clusters: {a: {kubeconfig: k, inCluster: true}}":   "give kubeconfig or inCluster, not both",
	} {
		_, err := loadServer(t, content)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\n got %v\nwant %s", content, err, want)
		}
	}
}

func TestServerPathsAreRelativeToTheFile(t *testing.T) {
	c, err := loadServer(t, "dataDir: data\nclusters: {a: {kubeconfig: k, token: {file: t}}}\nwebhook: {tls: {clientCAFile: /ca}}")
	if err != nil {
		t.Fatal(err)
	}
	dir, a := filepath.Dir(c.Path()), c.Clusters["a"]
	if c.DataDir != dir+"/data" || a.Kubeconfig != dir+"/k" || a.Token.File != dir+"/t" || c.Webhook.TLS.ClientCAFile != "/ca" {
		t.Errorf("got %+v", c.Server)
	}
	if c, err = loadServer(t, "startHold: 0s"); err != nil || c.DataDir != "kubewitness-data" {
		t.Errorf("the default data directory moved: %v, %v", c, err)
	}
}

func TestSize(t *testing.T) {
	for text, want := range map[string]Size{"512MiB": 512 << 20, "2Gi": 2 << 30, "1.5 GiB": 3 << 29, "100MB": 1e8, "10k": 1e4, "7B": 7, "7": 0, "1m": 0, "-1Gi": 0} {
		var got Size
		if err := got.UnmarshalText([]byte(text)); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gives %d, %v; want %d", text, got, err, want)
		}
	}
}
