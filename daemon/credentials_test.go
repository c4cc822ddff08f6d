package daemon_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

func issue(cfg *config.Config, cluster string, validity time.Duration) *rest.Config {
	return must.Get(clientcmd.RESTConfigFromKubeConfig(must.Get(daemon.IssueKubeconfig(cfg, cluster, validity)).Kubeconfig))
}

// clientOf has connections of its own, and shows its certificate whatever the server asks for.
func clientOf(c *rest.Config) *http.Client {
	return &http.Client{Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: must.Get(rest.TLSConfigFor(c))}}
}

func postAs(client *http.Client, url string, headers ...string) reply {
	return send(client, http.MethodPost, url, bytes.NewReader(batch(dull(1)...)), headers...)
}

func TestACredentialIsGoodForItsOwnClusterOnly(t *testing.T) {
	dir := t.TempDir()
	writeFile(dir, "eks.token", "eks-secret\n")
	writeFile(dir, "gke.token", "gke-secret\n")
	cfg := configure(dir, "clusters: {eks: {token: {file: eks.token}}, gke: {token: {file: gke.token}}}")
	prodConfig := issue(cfg, "prod", 0) // before any daemon has run
	foreign := issue(configure(t.TempDir(), ""), "prod", 0)
	foreign.CAData = prodConfig.CAData
	d := start(t, cfg)
	prod, nobody := clientOf(prodConfig), clientOf(rest.AnonymousClientConfig(prodConfig))
	for name, err := range map[string]error{
		"own certificate":   postAs(prod, d.webhook+"/prod").is(200, ""),
		"another's path":    postAs(prod, d.webhook+"/eks").is(403, `is for cluster "prod"`),
		"the default path":  postAs(prod, d.webhook).is(403, `is for cluster "prod"`),
		"foreign authority": postAs(clientOf(foreign), d.webhook+"/prod").is(0, ""),
		"no credentials":    postAs(nobody, d.webhook).is(401, "client certificate"),
		"own token":         postAs(nobody, d.webhook+"/eks", "Authorization", "Bearer eks-secret").is(200, ""),
		"another's token":   postAs(nobody, d.webhook+"/gke", "Authorization", "Bearer eks-secret").is(401, ""),
		"empty token":       postAs(nobody, d.webhook+"/prod", "Authorization", "Bearer ").is(401, ""),
		"plain HTTP":        postAs(plainClient, strings.Replace(d.webhook, "https", "http", 1)).is(400, "HTTPS"),
	} {
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	d.awaitMetric("kubewitness_events_received_total", 2)

	writeFile(dir, "eks.token", "rotated")
	if err := errors.Join(
		postAs(nobody, d.webhook+"/eks", "Authorization", "Bearer eks-secret").is(401, ""),
		postAs(nobody, d.webhook+"/eks", "Authorization", "Bearer rotated").is(200, ""),
	); err != nil || strings.Contains(d.log.String(), "-secret") {
		t.Errorf("after rotation: %v", err)
	}
}

func TestClientCertificateRenewal(t *testing.T) {
	t.Parallel()
	d := start(t, configure(t.TempDir(), ""))
	const expiry = `kubewitness_certificate_expiry_timestamp_seconds{certificate="client/prod"}`
	old := clientOf(issue(d.cfg, "prod", 5*time.Second))
	// Its connection stays open, and must not outlive it.
	testenv.Eventually(t, func() error {
		if r := postAs(old, d.webhook+"/prod"); r.code == http.StatusOK {
			return errors.New("still accepted")
		}
		return nil
	})
	if err := postAs(clientOf(issue(d.cfg, "prod", 0)), d.webhook+"/prod").is(200, ""); err != nil {
		t.Fatal(err)
	}
	if days := time.Until(time.Unix(int64(d.metric(expiry)), 0)).Hours() / 24; days < 729 || days > 730 {
		t.Errorf("the metric gives %v days", days)
	}
}

// The steps are those of docs/high-availability.md.
func TestAuthorityRotationWithoutARestart(t *testing.T) {
	t.Parallel()
	authority := func() (cfg *config.Config, cert, key string) {
		cfg = configure(t.TempDir(), "")
		issue(cfg, "x", 0)
		return cfg, string(must.Get(os.ReadFile(cfg.DataDir + "/ca.crt"))), string(must.Get(os.ReadFile(cfg.DataDir + "/ca.key")))
	}
	_, oldCert, oldKey := authority()
	next, newCert, newKey := authority()
	dir := t.TempDir()
	mount := func(cert, key string) {
		writeFile(dir, "secret/tls.crt", cert)
		writeFile(dir, "secret/tls.key", key)
	}
	mount(oldCert, oldKey)
	d := start(t, configure(dir, "webhook: {tls: {caFile: secret/tls.crt, caKeyFile: secret/tls.key}}"))
	url, oldClient := d.webhook+"/prod", clientOf(issue(d.cfg, "prod", 0))

	mount(oldCert+newCert, oldKey)
	writeFile(next.DataDir, "ca.crt", newCert+oldCert)
	both := issue(next, "prod", 0)
	testenv.Eventually(t, func() error { return postAs(clientOf(both), url).is(200, "") })
	if err := postAs(oldClient, url).is(200, ""); err != nil {
		t.Fatal(err)
	}

	mount("damaged", oldKey)
	d.awaitLog("keeping the certificates in use")
	if err := postAs(clientOf(both), url).is(200, ""); err != nil {
		t.Fatal(err)
	}

	mount(newCert, newKey)
	writeFile(next.DataDir, "ca.crt", newCert)
	testenv.Eventually(t, func() error { return postAs(clientOf(issue(next, "prod", 0)), url).is(200, "") })
	if err := postAs(clientOf(both), url).is(200, ""); err != nil {
		t.Error(err)
	}
	if r := postAs(oldClient, url); r.code == http.StatusOK {
		t.Error("the old authority's client is still accepted")
	}
	if files := must.Get(os.ReadDir(filepath.Join(dir, "secret"))); len(files) != 2 {
		t.Errorf("the daemon wrote beside the mounted authority: %v", files)
	}
}

// localhostCertificate borrows httptest's, which signs itself and is good for 127.0.0.1.
func localhostCertificate() (cert, key string) {
	s := httptest.NewTLSServer(nil)
	defer s.Close()
	pair := s.TLS.Certificates[0]
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must.Get(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))}))
}

func TestOwnCertificates(t *testing.T) {
	t.Parallel()
	dir, corporate := t.TempDir(), configure(t.TempDir(), "")
	client := issue(corporate, "prod", 0)
	cert, key := localhostCertificate()
	writeFile(dir, "tls.pem", cert+key)
	d := start(t, configure(dir, fmt.Sprintf("webhook: {tls: {certFile: tls.pem, keyFile: tls.pem, serverCAFile: tls.pem, clientCAFile: %s/ca.crt}}", corporate.DataDir)))
	if !apiserverSends(d.Kubeconfig(), dull(1)...) {
		t.Error("the generated kubeconfig does not work")
	}
	if client.CAData = issue(d.cfg, "prod", 0).CAData; string(client.CAData) != cert {
		t.Errorf("a kubeconfig's roots are %s", client.CAData)
	}
	if err := postAs(clientOf(client), d.webhook+"/prod").is(200, ""); err != nil {
		t.Error(err)
	}

	renewed := issue(corporate, "renewed", 48*time.Hour)
	writeFile(dir, "tls.pem", string(renewed.CertData)+string(renewed.KeyData))
	end := must.Get(tls.X509KeyPair(renewed.CertData, renewed.KeyData)).Leaf.NotAfter
	d.awaitMetric(`kubewitness_certificate_expiry_timestamp_seconds{certificate="server"}`, float64(end.Unix()))
	if err := postAs(clientOf(client), d.webhook+"/prod").is(0, "x509"); err != nil {
		t.Errorf("the old certificate is still served: %v", err)
	}
}

func TestKubeconfigOutlivesARestart(t *testing.T) {
	cfg := configure(t.TempDir(), "")
	cfg.Webhook.Listen = freeAddress()
	d := start(t, cfg)
	before := must.Get(os.ReadFile(d.Kubeconfig()))
	d.Stop()
	d = start(t, cfg)
	if !bytes.Equal(before, must.Get(os.ReadFile(d.Kubeconfig()))) || !apiserverSends(d.Kubeconfig(), dull(1)...) {
		t.Error("the kubeconfig changed, or no longer works")
	}
	for _, secret := range []string{d.Kubeconfig(), cfg.DataDir + "/ca.key", cfg.DataDir} {
		if mode := must.Get(os.Stat(secret)).Mode().Perm(); mode&0o077 != 0 {
			t.Errorf("%s has mode %v", secret, mode)
		}
	}
}
