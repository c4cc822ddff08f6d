package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/controlplane"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// cluster is a control plane, with a client for each of its users.
type cluster struct {
	*controlplane.ControlPlane
	admin, dev, operator controlplane.Client
}

// startCluster makes d the audit backend of a new control plane, by the flags that the manual
// gives and under the policy that d's rules ask for.
func startCluster(t *testing.T, d *daemon) *cluster {
	t.Helper()
	return startClusterUnder(t, d, run(t, testenv.Binary(t), "policy", "--config", d.config))
}

// startClusterUnder is startCluster with another audit policy.
func startClusterUnder(t *testing.T, d *daemon, policy string) *cluster {
	t.Helper()
	write(t, filepath.Join(d.dataDir, "policy.yaml"), policy)
	var flags []string
	for _, arg := range kubeadmArgs(t) {
		flags = append(flags, "--"+arg.Name+"="+strings.Replace(arg.Value, "/etc/kubernetes/audit", d.dataDir, 1))
	}
	c := controlplane.Start(t, flags...)
	c.StartControllers(t)
	client := func(user, agent string) controlplane.Client {
		return must.Get(controlplane.NewClient(rest.AddUserAgent(c.Config(user), agent)))
	}
	return &cluster{c, client(controlplane.Admin, "set-up"), client(controlplane.Dev, "script"), client(controlplane.Operator, "operator-manager")}
}

type argument struct{ Name, Value string }

func kubeadmArgs(t *testing.T) []argument {
	t.Helper()
	var kubeadm struct {
		APIServer struct{ ExtraArgs []argument }
	}
	must.OK(t, yaml.Unmarshal([]byte(read(t, "deploy/setup/kubeadm.yaml")), &kubeadm))
	if len(kubeadm.APIServer.ExtraArgs) == 0 {
		t.Fatal("kubeadm.yaml has no extraArgs")
	}
	return kubeadm.APIServer.ExtraArgs
}

func (c *cluster) createNamespace(t *testing.T, name string, finalizers ...string) {
	t.Helper()
	namespace := &core.Namespace{ObjectMeta: meta.ObjectMeta{Name: name, Finalizers: finalizers}}
	must.OK(t, c.admin.Namespaces().Create(t.Context(), namespace))
}

// createPods makes a namespace with n pods, and returns their names.
func (c *cluster) createPods(t *testing.T, namespace string, n int) []string {
	t.Helper()
	c.createNamespace(t, namespace)
	var names []string
	for i := range n {
		pod := &core.Pod{
			ObjectMeta: meta.ObjectMeta{Name: fmt.Sprint("worker-", i)},
			Spec:       core.PodSpec{Containers: []core.Container{{Name: "app", Image: "example.com/app"}}},
		}
		testenv.Eventually(t, func() error { // until the namespace has its service account
			return c.admin.Pods(namespace).Create(t.Context(), pod)
		})
		names = append(names, pod.Name)
	}
	return names
}

// create posts an object, written in YAML, as the admin. A field that the apiserver does not know is an error.
func create(t *testing.T, admin controlplane.Client, path, object string) {
	t.Helper()
	must.OK(t, admin.Post().AbsPath(path).Param("fieldValidation", "Strict").
		SetHeader("Content-Type", "application/yaml").Body([]byte(object)).Do(t.Context()).Error())

}
