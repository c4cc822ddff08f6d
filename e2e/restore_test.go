package e2e

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/controlplane"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// TestRestore deploys an application on a real control plane, changes it, destroys it, and makes it again
// with the command that its incident gives. The apiserver also writes a file, only to compare the two ways.
func TestRestore(t *testing.T) {
	testenv.Program(t, "kube-apiserver")
	for name, c := range map[string]struct {
		policy string
		// missing is what the policy cannot give back without cluster access.
		missing []string
	}{
		"our policy":   {"", []string{"configmap/settings", "secret/key"}},
		"EKS's policy": {"testdata/restore/eks-policy.yaml", []string{"configmap/settings", "secret/key", "widget/blue"}},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Binary(t)
			d, log := serve(t, controlplane.FreeAddress(t), "{}"), filepath.Join(t.TempDir(), "audit.log")
			policy := run(t, testenv.Binary(t), "policy")
			if c.policy != "" {
				policy = read(t, "e2e/"+c.policy)
			}
			write(t, filepath.Join(d.dataDir, "policy.yaml"), policy)
			flags := []string{"--audit-log-path", log}
			for _, arg := range kubeadmArgs(t) {
				flags = append(flags, "--"+arg.Name+"="+strings.Replace(arg.Value, "/etc/kubernetes/audit", d.dataDir, 1))
			}
			plane := controlplane.Start(t, flags...)
			plane.StartControllers(t)
			// Two people act at once, so that there are two incidents.
			both := func(phase, prefix string, do func(a *application, i int)) {
				t.Run(phase, func(t *testing.T) {
					for i, user := range []string{controlplane.Dev, controlplane.Admin} {
						destroy := []string{"namespace", "helm"}[i]
						t.Run(destroy, func(t *testing.T) {
							t.Parallel()
							do(&application{t: t, daemon: d, namespace: prefix + destroy, kubeconfig: plane.Kubeconfig(t, user), cache: t.TempDir()}, i)
						})
					}
				})
			}

			both("with only the webhook", "shop-", func(a *application, i int) {
				// Someone else deploys, since to remove what one has just made is harmless.
				deployer := *a
				deployer.kubeconfig = plane.Kubeconfig(a.t, controlplane.Operator)
				deployer.deploy(30001 + i)
				deployer.namespace = "old-" + strings.TrimPrefix(a.namespace, "shop-")
				deployer.deploy(30003 + i)
				a.log = log
				a.destroyAndRestore(i == 1, c.missing)
				if c.policy == "" { // It takes a minute for an incident to stop, so once is enough.
					a.recoverWithTheSecret()
				}
			})

			// The next daemon remembers nothing, and has the shipped role.
			d.Stop(t)
			admin := &application{t: t, namespace: "default", kubeconfig: plane.Kubeconfig(t, controlplane.Admin), cache: t.TempDir()}
			admin.kubectl(read(t, "deploy/cluster-role.yaml")+`  - {apiGroups: [old-namespace.example.com, old-helm.example.com], resources: ["*"], verbs: [get, list]}`, "apply", "-f", "-")
			admin.kubectl("", "create", "clusterrolebinding", "kubewitness", "--clusterrole", "kubewitness", "--user", controlplane.Reader)
			d = serve(t, d.webhook, fmt.Sprintf("webhook: {tls: {caFile: %q, caKeyFile: %q}}\nclusters: {default: {kubeconfig: %q}}",
				d.dataDir+"/ca.crt", d.dataDir+"/ca.key", plane.Kubeconfig(t, controlplane.Reader)))
			testenv.Eventually(t, func() error {
				if !regexp.MustCompile(`may not read .*widgets.shop-namespace.example.com`).MatchString(d.Output()) {
					return errors.New("the daemon has not said what it cannot read")
				}
				return nil
			})
			both("with cluster access, of what was there before", "old-", func(a *application, i int) {
				a.undoAChange()
				a.destroyAndRestore(i == 1, []string{"secret/key"})
			})
		})
	}
}

// application is one copy of the test's chart, in a namespace of its own.
type application struct {
	t                            *testing.T
	daemon                       *daemon
	namespace, kubeconfig, cache string
	// log is the apiserver's file, if that has all that the vault has.
	log string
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

// shell runs a line as a person would who has the daemon and the cluster at hand.
func (a *application) shell(line string) (stdout, stderr string, err error) {
	var advice strings.Builder
	cmd := exec.CommandContext(a.t.Context(), "sh", "-c", line)
	path := strings.Join([]string{filepath.Dir(testenv.Binary(a.t)), filepath.Dir(testenv.Program(a.t, "kubectl")), os.Getenv("PATH")}, string(os.PathListSeparator))
	cmd.Stderr, cmd.Env = &advice, []string{"PATH=" + path, "HOME=" + a.cache, "KUBECONFIG=" + a.kubeconfig, "KUBEWITNESS_SERVER=" + a.daemon.admin}
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", line, err, &advice)
	}
	return string(out), advice.String(), err
}

// awaitOutput waits until a line prints some text.
func (a *application) awaitOutput(line, want string) {
	a.t.Helper()
	testenv.Eventually(a.t, func() error {
		out, advice, err := a.shell(line)
		if err == nil && !strings.Contains(out+advice, want) {
			err = fmt.Errorf("%s lacks %q:\n%s%s", line, want, advice, out)
		}
		return err
	})
}

// undoAChange adds fields to some objects, and takes them out again with --at. It then changes the
// ConfigMap for good, which no policy logs the body of.
func (a *application) undoAChange() {
	node, webhook := "node/"+a.namespace, "validatingwebhookconfiguration/"+a.namespace
	a.kubectl(fmt.Sprintf(`{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Node, metadata: {name: %s}},
		{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: %[1]s}}]}`, a.namespace), "create", "-f", "-")
	objects := []string{"deployment/web", "service/web", "configmap/settings", a.widgets() + "/blue", node, webhook}
	for _, object := range objects[len(objects)-2:] {
		a.awaitOutput("kubewitness restore "+object+" --at 0s", "kind:")
	}
	before, then := a.specs(), time.Now().UTC().Format(time.RFC3339Nano)
	a.kubectl("", slices.Concat([]string{"label"}, objects, []string{"mistake=yes"})...)
	a.kubectl("", "cordon", node)
	a.kubectl("", "patch", "service/web", "-p", `{"spec":{"selector":{"app":"wrong"}}}`)
	a.awaitOutput("kubewitness activity service/web -n "+a.namespace, "spec.selector.app: web → wrong")
	for _, object := range objects {
		restore := "kubewitness restore " + object + " -n " + a.namespace + " --at "
		a.awaitOutput(restore+"0s", "mistake")
		a.awaitOutput(restore+then+" | kubectl replace -f -", "replaced")
	}
	if d := cmp.Diff(before, a.specs()); d != "" {
		a.t.Errorf("the objects differ (-before +after):\n%s", d)
	}
	if now := a.kubectl("", "get", node, webhook, "-o", "yaml"); strings.Contains(now, "mistake") || strings.Contains(now, "unschedulable: true") {
		a.t.Errorf("the change is not undone:\n%s", now)
	}
	a.kubectl("", "label", "configmap/settings", a.widgets()+"/blue", "meant=yes")
	a.awaitOutput("kubewitness activity configmap/settings --diff -n "+a.namespace, "metadata.labels.meant\n      + yes")
	a.awaitOutput("kubewitness restore configmap/settings -n "+a.namespace+" --at 0s", "meant")
	a.awaitOutput("kubewitness restore "+a.widgets()+"/blue -n "+a.namespace+" --at 0s", "meant")
}

// recoverWithTheSecret brings back all that restore could not, the Secret last.
func (a *application) recoverWithTheSecret() {
	a.kubectl("", "create", "configmap", "settings")
	// The node must exist, or the pod garbage collector would remove its pods within a minute.
	a.kubectl("{apiVersion: v1, kind: Node, metadata: {name: "+a.namespace+"}}", "create", "-f", "-")
	awaitState := func(want incident.State, gone int) {
		testenv.Eventually(a.t, func() error {
			// There is no scheduler.
			for _, pod := range strings.Fields(a.kubectl("", "get", "pods", "--field-selector=spec.nodeName=", "-o", "jsonpath={.items[*].metadata.name}")) {
				a.kubectl(`{"metadata":{"name":"`+pod+`"},"target":{"name":"`+a.namespace+`"}}`, "create", "--raw", "/api/v1/namespaces/"+a.namespace+"/pods/"+pod+"/binding", "-f", "-")
			}
			testenv.Eventually(a.t, func() error {
				if story, err := a.incident(); err != nil || story.State == incident.Ongoing {
					return errors.Join(err, errors.New("it is still ongoing"))
				}
				return nil
			})
			story, err := a.incident()
			if err == nil && (story.State != want || len(story.StillGone) != gone || story.StillGone["secrets"] != gone) {
				err = fmt.Errorf("it is %s, with %v gone, %v unknown and the details %v", story.State, story.StillGone, story.Unknown, story.Details)
			}
			return err
		})
	}
	awaitState(incident.Stopped, 1)
	a.kubectl("", "create", "secret", "generic", "key")
	awaitState(incident.Recovered, 0)
}

// incident returns the one incident in the application's namespace.
func (a *application) incident() (story lookup.Story, err error) {
	var list lookup.IncidentList
	if err := getJSON("http://"+a.daemon.admin+"/api/v1/incidents?namespace="+a.namespace, &list); err != nil || len(list.Incidents) != 1 {
		return story, errors.Join(err, fmt.Errorf("want one incident in %s: %+v", a.namespace, list))
	}
	err = getJSON("http://"+a.daemon.admin+"/api/v1/incidents/"+list.Incidents[0].ID, &story)
	return story, err
}

// awaitEvents waits until the daemon has all that has happened so far.
func (a *application) awaitEvents() {
	name := "marker-" + strings.ToLower(rand.Text())
	a.kubectl("", "create", "serviceaccount", name, "-n", "default")
	a.awaitOutput("kubewitness activity serviceaccount/"+name+" --output json", name)
}

var (
	cannotRestore = regexp.MustCompile(`(?m)^cannot restore: (\w+) (?:[\w-]+/)?([\w.-]+):`)
	inTwoRuns     = regexp.MustCompile(`This does both: (.*)`)
)

// destroyAndRestore applies what kubewitness prints. Exactly the objects in missing must be absent, and told of.
func (a *application) destroyAndRestore(withHelm bool, missing []string) {
	t, before := a.t, a.specs()
	a.destroy(withHelm)
	a.awaitEvents()
	lost, err := a.incident()
	must.OK(t, err)
	step := slices.IndexFunc(lost.NextSteps, func(step alert.Step) bool { return step.Calls("restore") })
	if step < 0 || lost.Undo == nil {
		t.Fatalf("the steps are %+v, and the outlook %+v", lost.NextSteps, lost.Undo)
	}
	command := lost.NextSteps[step].Command
	manifests, advice, err := a.shell(command)
	must.OK(t, err)
	if printed := strings.Count("\n"+manifests, "\n---\n"); len(lost.Undo.Can) != printed {
		t.Errorf("the incident promises %d objects, and %d are printed", len(lost.Undo.Can), printed)
	}
	others := []string{"kubewitness restore -n " + a.namespace}
	if a.log != "" {
		others = append(others, others[0]+" --file "+a.log)
	}
	for _, line := range others {
		if other, _, err := a.shell(line); other != manifests {
			t.Errorf("the manifests differ (-by incident +%s): %v\n%s", line, err, cmp.Diff(manifests, other))
		}
	}
	if !strings.HasPrefix(advice, "first: Helm owned") || strings.Contains(manifests, "kind: Pod\n") || strings.Contains(manifests, "kind: Secret") {
		t.Errorf("advice:\n%s\nmanifests:\n%s", advice, manifests)
	}
	var reported []string
	for _, m := range cannotRestore.FindAllStringSubmatch(advice, -1) {
		reported = append(reported, m[1]+"/"+m[2])
	}
	// A Secret that was never written while the daemon ran is known only from the workload that needs it.
	if strings.Contains(advice, "must make again: "+a.namespace+"/key") {
		reported = append(reported, "secret/key")
	}
	if !slices.Equal(slices.Sorted(slices.Values(reported)), missing) {
		t.Errorf("it reports %v as missing, want %v:\n%s", reported, missing, advice)
	}

	line := command + " | kubectl apply -f -"
	if m := inTwoRuns.FindStringSubmatch(advice); m != nil {
		line = m[1]
	}
	_, _, err = a.shell(line)
	must.OK(t, err)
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

	a.awaitEvents()
	if again, advice, _ := a.shell(command); again != "" || !strings.Contains(advice, "already back") {
		t.Errorf("a second restore gives:\n%s%s", advice, again)
	}
	lost, err = a.incident()
	must.OK(t, err)
	if lost.State == incident.Recovered {
		t.Error("the incident has recovered, though its Secret is still gone")
	}
	for resource := range lost.StillGone {
		if !slices.ContainsFunc(missing, func(name string) bool { return strings.HasPrefix(resource, path.Dir(name)) }) {
			t.Errorf("the incident does not show that %s came back", resource)
		}
	}
}
