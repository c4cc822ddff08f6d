package e2e

import (
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/controlplane"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

func TestStatusShowsTheGuard(t *testing.T) {
	t.Parallel()
	c := controlplane.Start(t)
	admin := must.Get(controlplane.NewClient(c.Config(controlplane.Admin)))
	d := serve(t, controlplane.FreeAddress(t), "clusters: {prod: {kubeconfig: "+c.Kubeconfig(t, controlplane.Admin)+"}}")
	create(t, admin, "/api/v1/namespaces", "metadata: {name: shop, labels: {kubewitness/guard: enforce}}")
	if status := run(t, testenv.Binary(t), "status", "--server", d.admin); !strings.Contains(status, "kubewitness guard |") {
		t.Errorf("with a label and no policy: %s", status)
	}
	for manifest := range strings.SplitSeq(run(t, testenv.Binary(t), "guard"), "\n---\n") {
		if strings.Contains(manifest, "kind: ValidatingAdmissionPolicyBinding") {
			create(t, admin, "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings", manifest)
		}
	}
	if status := run(t, testenv.Binary(t), "status", "--server", d.admin); !strings.Contains(status, "1 enforced") {
		t.Errorf("with both: %s", status)
	}
}

func TestAHoldWithoutThePoliciesGivesACommandThatWorks(t *testing.T) {
	t.Parallel()
	c := controlplane.Start(t)
	d := serve(t, controlplane.FreeAddress(t), "clusters: {default: {kubeconfig: "+c.Kubeconfig(t, controlplane.Admin)+"}}")
	post(t, d, 0, "operator-deletecollection")
	s := newShell(t, c)
	id := s.incident(d, "pods").ID
	said, err := s.try("kubewitness incidents hold --server "+d.admin+" "+id, "")
	lines := strings.Split(said, "\n")
	if err == nil || len(lines) < 2 {
		t.Fatalf("the hold gave %q", said)
	}
	s.run(lines[1])
	s.await("kubectl get configmap -n kube-system kubewitness-holds -o yaml", id)
}
