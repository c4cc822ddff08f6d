// Package controlplane runs a real etcd, kube-apiserver and kube-controller-manager on loopback for a test.
package controlplane

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// The users. The first three may do anything; Reader may do only what a test grants it.
const (
	Admin    = "kubernetes-admin"
	Dev      = "dev@example.com"
	Operator = "operator-manager"
	Reader   = "kubewitness"

	controllerManager = "system:kube-controller-manager"
)

// ControlPlane is a running control plane with no nodes.
type ControlPlane struct {
	dir    string
	etcd   string
	server string
	tokens map[string]string
}

// Start starts etcd and an apiserver with the given extra flags. It skips the test if they are not installed.
func Start(t testing.TB, apiserverFlags ...string) *ControlPlane {
	t.Helper()
	etcd, apiserver := testenv.Program(t, "etcd"), testenv.Program(t, "kube-apiserver")
	c := &ControlPlane{dir: t.TempDir(), etcd: "http://" + FreeAddress(t), server: FreeAddress(t)}
	c.writeCredentials(t)

	store := Run(t, exec.Command(etcd, "--data-dir", c.path("etcd"), "--listen-client-urls", c.etcd,
		"--advertise-client-urls", c.etcd, "--listen-peer-urls", "http://"+FreeAddress(t)))
	host, port, _ := net.SplitHostPort(c.server)
	api := Run(t, exec.Command(apiserver, append([]string{
		"--etcd-servers", c.etcd, "--cert-dir", c.dir,
		"--bind-address", host, "--advertise-address", host, "--secure-port", port,
		"--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "127.96.0.0/16",
		"--token-auth-file", c.path("tokens.csv"), "--authorization-mode", "RBAC",
		"--service-account-issuer", "https://kubernetes.default.svc",
		"--service-account-key-file", c.path("sa.key"), "--service-account-signing-key-file", c.path("sa.key"),
	}, apiserverFlags...)...))

	testenv.Eventually(t, func() error {
		store.MustRun(t)
		api.MustRun(t)
		client, err := NewClient(c.Config(Admin)) // fails until the certificate is written
		if err != nil {
			return err
		}
		return client.Get().AbsPath("/readyz").Do(t.Context()).Error()
	})
	return c
}

// StartControllers starts kube-controller-manager, each controller under its own account as kubeadm has it.
func (c *ControlPlane) StartControllers(t testing.TB) {
	t.Helper()
	manager := Run(t, exec.Command(testenv.Program(t, "kube-controller-manager"),
		"--kubeconfig", c.Kubeconfig(t, controllerManager), "--secure-port", "0", "--leader-elect=false",
		"--pvclaimbinder-sync-period", "1s", "--use-service-account-credentials", "--service-account-private-key-file", c.path("sa.key"),
		"--root-ca-file", c.path("apiserver.crt")))
	client := must.Get(NewClient(c.Config(Admin)))
	testenv.Eventually(t, func() error {
		manager.MustRun(t)
		return client.Get().Namespace("default").Resource("serviceaccounts").Name("default").Do(t.Context()).Error()
	})
}

// Config is for a client that acts as user.
func (c *ControlPlane) Config(user string) *rest.Config {
	return &rest.Config{
		Host: "https://" + c.server, BearerToken: c.tokens[user], QPS: -1, Timeout: time.Minute,
		TLSClientConfig: rest.TLSClientConfig{CAFile: c.path("apiserver.crt")},
	}
}

// Kubeconfig writes a kubeconfig for user and returns its path.
func (c *ControlPlane) Kubeconfig(t testing.TB, user string) string {
	t.Helper()
	config, path := c.Config(user), filepath.Join(t.TempDir(), "kubeconfig")
	err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: config.Host, CertificateAuthority: config.CAFile}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, path)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// RemoveFromEtcd deletes a key, such as /registry/namespaces/shop, behind the apiserver's back.
func (c *ControlPlane) RemoveFromEtcd(t testing.TB, key string) {
	t.Helper()
	body, _ := json.Marshal(map[string][]byte{"key": []byte(key)})
	client := http.Client{Timeout: time.Minute}
	response, err := client.Post(c.etcd+"/v3/kv/deleterange", "application/json", bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var reply struct{ Deleted string }
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || reply.Deleted != "1" {
		t.Fatalf("etcd did not delete %s: %s, %v", key, response.Status, err)
	}
}

func (c *ControlPlane) writeCredentials(t testing.TB) {
	t.Helper()
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		t.Fatal(err)
	}
	c.tokens = map[string]string{}
	var csv []byte
	for user, group := range map[string]string{
		Admin: "system:masters", Dev: "system:masters", Operator: "system:masters", Reader: "readers", controllerManager: "controllers",
	} {
		c.tokens[user] = rand.Text()
		csv = fmt.Appendf(csv, "%s,%s,%s,%s\n", c.tokens[user], user, user, group)
	}
	for name, data := range map[string][]byte{"sa.key": key, "tokens.csv": csv} {
		if err := os.WriteFile(c.path(name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func (c *ControlPlane) path(name string) string { return filepath.Join(c.dir, name) }
