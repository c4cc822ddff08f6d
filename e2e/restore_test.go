package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/controlplane"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// TestRestore deploys an application on a real control plane, changes it, destroys it, and makes it
// again from the audit log alone.
func TestRestore(t *testing.T) {
	ownPolicy := write(t, filepath.Join(t.TempDir(), "policy.yaml"), run(t, testenv.Binary(t), "policy", "--restore=configmaps"))
	for name, c := range map[string]struct {
		policy string
		// missing is what the policy cannot give back.
		missing []string
	}{
		"our policy":   {ownPolicy, []string{"secret/key"}},
		"EKS's policy": {"testdata/restore/eks-policy.yaml", []string{"configmap/settings", "secret/key", "widget/blue"}},
	} {
		t.Run(name, func(t *testing.T) {
			log := filepath.Join(t.TempDir(), "audit.log")
			plane := controlplane.Start(t, "--audit-policy-file", c.policy, "--audit-log-path", log)
			plane.StartControllers(t)
			// Two people act, so that there are two incidents.
			for i, user := range []string{controlplane.Dev, controlplane.Admin} {
				destroy := []string{"namespace", "helm"}[i]
				t.Run(destroy, func(t *testing.T) {
					t.Parallel()
					a := &application{t: t, namespace: "shop-" + destroy, kubeconfig: plane.Kubeconfig(t, user), cache: t.TempDir(), log: log}
					a.deploy(30001 + i)
					before := a.specs()
					a.destroy(destroy == "helm")
					a.restore(a.incident(), before, c.missing)
				})
			}
		})
	}
}

// application is one copy of the test's chart, in a namespace of its own.
type application struct {
	t                                 *testing.T
	namespace, kubeconfig, cache, log string
}

func (a *application) tryKubectl(stdin string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(a.t.Context(), testenv.Program(a.t, "kubectl"),
		append([]string{"--kubeconfig", a.kubeconfig, "--cache-dir", a.cache, "-n", a.namespace}, args...)...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("kubectl %v: %w: %s", args, err, &stderr)
	}
	return string(out), nil
}

func (a *application) kubectl(stdin string, args ...string) string {
	a.t.Helper()
	out, err := a.tryKubectl(stdin, args...)
	must.OK(a.t, err)
	return out
}

func (a *application) helm(args ...string) {
	a.t.Helper()
	run(a.t, testenv.Program(a.t, "helm"), append(args, "--kubeconfig", a.kubeconfig, "-n", a.namespace)...)
}

func (a *application) deploy(nodePort int) {
	a.kubectl(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {storageClassName: %[1]s, capacity: {storage: 1Gi},
		accessModes: [ReadWriteOnce], persistentVolumeReclaimPolicy: Retain, csi: {driver: example.com, volumeHandle: %[1]s}}}`, a.namespace), "create", "-f", "-")
	a.helm("install", "shop", "testdata/restore/chart", "--create-namespace", "--set", fmt.Sprint("nodePort=", nodePort))
	testenv.Eventually(a.t, func() error {
		_, err := a.tryKubectl(fmt.Sprintf("{apiVersion: %s.example.com/v1, kind: Widget, metadata: {name: blue}, spec: {size: 1}}", a.namespace), "create", "-f", "-")
		return err
	})
	a.awaitBoundClaim()
	a.kubectl("", "set", "image", "deployment/web", "app=example.com/app:2")
	a.kubectl("", "scale", "deployment/api", "--replicas=5")
	a.kubectl("", "patch", "configmap/settings", a.widgets()+"/blue", "--type=merge", "-p", `{"metadata":{"labels":{"changed":"true"}}}`)
}

func (a *application) widgets() string { return "widgets." + a.namespace + ".example.com" }

func (a *application) awaitBoundClaim() {
	testenv.Eventually(a.t, func() error {
		_, err := a.tryKubectl("", "wait", "pvc/data-db-0", "--for=jsonpath={.status.phase}=Bound", "--timeout=20s")
		return err
	})
}

// specs returns, by kind and name, what people have written in each object of the application.
func (a *application) specs() map[string]map[string]any {
	var list struct{ Items []map[string]any }
	out := a.kubectl("", "get", "-o", "json", "deploy,sts,svc,ing,cj,sa,role,rolebinding,cm,secret,pvc,"+a.widgets())
	must.OK(a.t, json.Unmarshal([]byte(out), &list))
	specs := map[string]map[string]any{}
	for _, o := range list.Items {
		metadata := o["metadata"].(map[string]any)
		name := metadata["name"].(string)
		if name == "default" || name == "kube-root-ca.crt" || isHelmRecord(name) {
			continue
		}
		if spec, _ := o["spec"].(map[string]any); o["kind"] == "Service" && spec["clusterIP"] != "None" {
			delete(spec, "clusterIP")
			delete(spec, "clusterIPs")
		}
		o["metadata"] = metadata["labels"]
		delete(o, "status")
		specs[strings.ToLower(o["kind"].(string))+"/"+name] = o
	}
	return specs
}

// isHelmRecord reports whether a Secret is one in which Helm keeps a release.
func isHelmRecord(name string) bool { return strings.HasPrefix(name, "sh.helm.release.") }

func (a *application) destroy(withHelm bool) {
	if withHelm {
		a.helm("uninstall", "shop")
	} else {
		a.kubectl("", "delete", "namespace", a.namespace, "--timeout=120s")
	}
	a.kubectl("", "wait", "pv/"+a.namespace, "--for=jsonpath={.status.phase}=Released", "--timeout=120s")
}

// kubewitness runs a command on the log, and returns its standard output and standard error.
func (a *application) kubewitness(args ...string) (stdout, stderr string) {
	a.t.Helper()
	var advice strings.Builder
	cmd := exec.CommandContext(a.t.Context(), testenv.Binary(a.t), append(args, "--file", a.log)...)
	cmd.Stderr = &advice
	out, err := cmd.Output()
	if err != nil {
		a.t.Fatalf("kubewitness %v: %v: %s", args, err, &advice)
	}
	return string(out), advice.String()
}

// incident returns the one incident that the log has in the application's namespace.
func (a *application) incident() incident.Incident {
	a.t.Helper()
	var list struct{ Incidents []incident.Incident }
	out, _ := a.kubewitness("incidents", "--output", "json")
	must.OK(a.t, json.Unmarshal([]byte(out), &list))
	found := slices.DeleteFunc(list.Incidents, func(in incident.Incident) bool { return !slices.Contains(in.Namespaces, a.namespace) })
	if len(found) != 1 {
		a.t.Fatalf("want one incident in %s: %s", a.namespace, out)
	}
	return found[0]
}

var cannotRestore = regexp.MustCompile(`(?m)^cannot restore: (\w+) (?:[\w-]+/)?([\w.-]+):`)

// restore applies what kubewitness prints. Exactly the objects in missing must be reported, and absent.
func (a *application) restore(lost incident.Incident, before map[string]map[string]any, missing []string) {
	t := a.t
	// EKS does not list what a namespace held, so there the incident knows only of the namespace.
	if lost.StillGone["deployments"] != 4 && lost.StillGone["namespaces"] != 1 {
		t.Errorf("the incident has these still gone: %v", lost.StillGone)
	}
	manifests, advice := a.kubewitness("restore", "--incident", lost.ID)
	if ofNamespace, _ := a.kubewitness("restore", "-n", a.namespace); ofNamespace != manifests {
		t.Errorf("the manifests differ (-by incident +by namespace):\n%s", cmp.Diff(manifests, ofNamespace))
	}
	if !strings.HasPrefix(advice, "first: Helm owned") || strings.Contains(manifests, "kind: Pod\n") || strings.Contains(manifests, "kind: Secret") {
		t.Errorf("advice:\n%s\nmanifests:\n%s", advice, manifests)
	}
	var reported []string
	for _, m := range cannotRestore.FindAllStringSubmatch(advice, -1) {
		if !isHelmRecord(m[2]) {
			reported = append(reported, m[1]+"/"+m[2])
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(reported)), missing) {
		t.Errorf("it reports %v as missing, want %v:\n%s", reported, missing, advice)
	}

	if strings.Contains(advice, "Apply the output twice") {
		_, _ = a.tryKubectl(manifests, "apply", "-f", "-") // This run fails on the custom resource only.
		a.kubectl("", "wait", "crd/"+a.widgets(), "--for=condition=Established")
	}
	a.kubectl(manifests, "apply", "-f", "-")
	a.awaitBoundClaim()
	// People run a command again, and that must not part the claim from its volume.
	a.kubectl(manifests, "apply", "-f", "-")
	claimUID := a.kubectl("", "get", "pvc/data-db-0", "-o", "jsonpath={.metadata.uid}")
	a.kubectl("", "wait", "pv/"+a.namespace, "--for=jsonpath={.spec.claimRef.uid}="+claimUID, "--timeout=120s")
	a.awaitBoundClaim()
	// The claim's spec names its volume, so equal specs show that it is bound to the old one.
	maps.DeleteFunc(before, func(name string, _ map[string]any) bool { return slices.Contains(missing, name) })
	if d := cmp.Diff(before, a.specs()); d != "" {
		t.Errorf("the restored objects differ (-before +after):\n%s\n%s", d, advice)
	}

	if again, advice := a.kubewitness("restore", "-n", a.namespace); again != "" || !strings.Contains(advice, "already back") {
		t.Errorf("a second restore gives:\n%s%s", advice, again)
	}
	for resource := range a.incident().StillGone {
		if !slices.ContainsFunc(missing, func(name string) bool { return strings.HasPrefix(resource, path.Dir(name)) }) {
			t.Errorf("the incident does not show that %s came back", resource)
		}
	}
}
