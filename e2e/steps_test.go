package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/controlplane"
	"github.com/kubewitness/kubewitness/rules/incident"
)

const stepsConfig = `
startHold: 0s
rules:
  grace: 2s
  packs: [security]
  kubectlContexts: {default: test}
  overrides:
    namespace-stuck-terminating: {after: 8s}
    stuck-in-deletion: {after: 8s}
    bulk-delete: {thresholds: [{count: 10, within: 10m}]}
    mass-pod-removal: {thresholds: [{count: 10, within: 10m}]}
`

// provokedRules are those that provokeIncidents sets off.
var provokedRules = []string{
	"bulk-delete", "mass-pod-removal", "protected-deleted", "vital-deleted", "load-balancer-deleted", "crd-deleted",
	"scaled-down", "namespace-deleted", "namespace-stuck-terminating", "stuck-in-deletion", "scaled-to-zero",
	// Between them, these have each step that the security pack's rules share.
	"kube-system-created", "wildcard-role", "events-deleted",
}

// TestNextStepsRunAsPrinted pastes every suggested command into a shell, as the person on call would.
func TestNextStepsRunAsPrinted(t *testing.T) {
	kubectl := testenv.Program(t, "kubectl")
	testenv.Program(t, "kube-apiserver")
	d, dir := serve(t, controlplane.FreeAddress(t), stepsConfig), t.TempDir()
	policy := write(t, filepath.Join(dir, "policy.yaml"), run(t, testenv.Binary(t), "policy", "--config", d.config))
	c := controlplane.Start(t, "--audit-policy-file", policy,
		"--audit-webhook-config-file", d.kubeconfig(), "--audit-webhook-batch-max-wait", "1s")
	c.StartControllers(t)
	as := func(user string) func(command string) string {
		kubeconfig := c.Kubeconfig(t, user)
		return func(command string) string {
			return run(t, kubectl, append(strings.Fields(command), "--kubeconfig", kubeconfig, "--cache-dir", dir)...)
		}
	}
	provokeIncidents(t, dir, as(controlplane.Admin), as(controlplane.Dev), as(controlplane.Operator))
	commands := awaitNextSteps(t, d)

	// With no current context, only a command that names its cluster can work.
	kubeconfig := c.Kubeconfig(t, controlplane.Admin)
	run(t, kubectl, "config", "unset", "current-context", "--kubeconfig", kubeconfig)
	path := strings.Join([]string{filepath.Dir(testenv.Binary(t)), filepath.Dir(kubectl), os.Getenv("PATH")}, string(os.PathListSeparator))
	shell := func(command string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", command)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + path, "HOME=" + dir, "KUBECONFIG=" + kubeconfig, "KUBEWITNESS_SERVER=" + d.admin}
		return cmd
	}
	checkEveryBuiltInCommand(t, shell)
	var printed strings.Builder
	for _, command := range commands {
		out, err := shell(command).CombinedOutput()
		t.Logf("$ %s\n%s", command, out)
		if err != nil {
			t.Errorf("%s: %v", command, err)
		}
		// These users may do anything, but only through their group.
		if strings.Contains(command, "can-i") && !strings.Contains(string(out), "*.*") {
			t.Errorf("%s gives a false all-clear", command)
		}
		printed.Write(out)
	}
	for what, text := range map[string]string{
		"the rights of the responsible party": "*.*", "their other writes": "services/front", "the object that holds the namespace": "invoices",
		"the object that holds its definition": "[example.com/cleanup]", "a manifest to restore": "kind: Deployment", "the timeline": "└ the garbage collector",
		"the service account that was made": "backdoor", "the role that was written": "PolicyRule",
	} {
		if !strings.Contains(printed.String(), text) {
			t.Errorf("no step showed %s", what)
		}
	}
}

// provokeIncidents takes a function for each of three users, which runs kubectl as that user.
func provokeIncidents(t *testing.T, dir string, admin, dev, operator func(command string) string) {
	admin("create -f " + filepath.Join(testenv.Root(), "e2e", "testdata", "outages.yaml"))
	admin("wait --for=condition=Established crd/widgets.example.com --timeout=2m")
	admin("create -f " + write(t, filepath.Join(dir, "widget.yaml"),
		"apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: kept, namespace: held, finalizers: [example.com/cleanup]}\n"))
	for _, namespace := range []string{"shop", "scaled", "zero"} {
		admin("create deployment web --image=example.com/app --replicas=12 -n " + namespace)
		admin("wait --for=jsonpath={.status.replicas}=12 deployment/web --timeout=2m -n " + namespace)
	}

	dev("delete deployment/web service/front persistentvolumeclaim/data -n shop --wait=false")
	dev("delete configmap aws-auth -n kube-system")
	dev("delete namespace billing --wait=false")
	dev("delete crd widgets.example.com --wait=false")
	operator("delete --raw /api/v1/namespaces/scaled/pods")
	admin("wait --for=jsonpath={.status.replicas}=12 deployment/web --timeout=2m -n scaled")
	operator("scale deployment/web --replicas=1 -n scaled")
	operator("scale deployment/web --replicas=0 -n zero")

	dev("create serviceaccount backdoor -n kube-system")
	dev("create clusterrole everything --verb=* --resource=pods")
	dev("delete event/evidence -n zero")
}

// awaitNextSteps waits until all provoked rules have fired, and gives the commands of every incident and alert.
func awaitNextSteps(t *testing.T, d *daemon) (commands []string) {
	var list lookup.IncidentList
	testenv.Eventually(t, func() error {
		list = lookup.IncidentList{}
		if err := getJSON("http://"+d.admin+"/api/v1/incidents", &list); err != nil {
			return err
		}
		missing := slices.Clone(provokedRules)
		for _, in := range list.Incidents {
			missing = slices.DeleteFunc(missing, func(rule string) bool { return slices.Contains(in.Rules, rule) })
		}
		if len(missing) > 0 {
			return fmt.Errorf("no incident has the rules %q", missing)
		}
		// On a slow machine the namespace counts as stuck before its controller has said why.
		if !slices.ContainsFunc(list.Incidents, func(in incident.Incident) bool { return strings.Contains(in.Title, "example.com/backup") }) {
			return errors.New("no incident names the finalizer that holds the namespace")
		}
		return nil
	})
	for _, in := range list.Incidents {
		for _, step := range in.NextSteps {
			commands = append(commands, step.Command)
		}
	}
	for _, a := range d.alerts(t) {
		for _, step := range a.NextSteps {
			commands = append(commands, step.Command)
		}
	}
	slices.Sort(commands)
	return slices.DeleteFunc(slices.Compact(commands), func(command string) bool { return command == "" })
}
