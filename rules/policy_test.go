package rules_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	auditpolicy "k8s.io/apiserver/pkg/audit/policy"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/kubewitness/kubewitness/audit/policy/evaluate"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// underPolicy cuts a full log down to what the apiserver would have written under a policy.
func underPolicy(t testing.TB, policy, log []byte) []byte {
	t.Helper()
	p, err := auditpolicy.LoadPolicyFromBytes(policy)
	must.OK(t, err)
	evaluator := auditpolicy.NewPolicyRuleEvaluator(p)
	var out bytes.Buffer
	for text := range bytes.Lines(log) {
		var e auditv1.Event
		must.OK(t, json.Unmarshal(text, &e))
		request := authorizer.AttributesRecord{User: &user.DefaultInfo{Name: e.User.Username, Groups: e.User.Groups}, Verb: e.Verb, Path: e.RequestURI}
		if o := e.ObjectRef; o != nil {
			request.ResourceRequest, request.APIGroup, request.Resource, request.Subresource = true, o.APIGroup, o.Resource, o.Subresource
			request.Namespace, request.Name = o.Namespace, o.Name
		}
		rule := evaluator.EvaluatePolicyRule(request)
		omitted := false
		for _, stage := range rule.OmitStages {
			omitted = omitted || string(stage) == string(e.Stage)
		}
		switch level := auditv1.Level(rule.Level); {
		case omitted || level == auditv1.LevelNone:
			continue
		case level == auditv1.LevelMetadata:
			e.Level, e.RequestObject, e.ResponseObject = level, nil, nil
		case level == auditv1.LevelRequest:
			e.Level, e.ResponseObject = level, nil
		}
		must.OK(t, json.NewEncoder(&out).Encode(e))
	}
	return out.Bytes()
}

func TestThePolicyLosesNoAlert(t *testing.T) {
	for _, config := range []string{"", "rules: {packs: [security], controllerBodies: true}"} {
		set := load(t, config, "")
		before, after := 0, 0
		for _, name := range recordingNames(t) {
			full := testenv.Recording(t, name)
			cut := underPolicy(t, set.Policy(), full)
			before, after = before+len(full), after+len(cut)
			if len(cut) == 0 {
				cut = []byte(`{"kind":"EventList","items":[]}`)
			}
			if diff := cmp.Diff(essence(replay(t, set, full, 0).Alerts), essence(replay(t, set, cut, 0).Alerts)); diff != "" {
				t.Errorf("%s with config %q:\n%s", name, config, diff)
			}
			if name == "quiet-startup" {
				t.Logf("with config %q the policy keeps %d of a start-up's %d bytes", config, len(cut), len(full))
			}
		}
		t.Logf("with config %q the policy keeps %d of the recordings' %d bytes", config, after, before)
		report, err := evaluate.Policy(set.Policy(), set.Needs())
		if err != nil || len(report.Findings)+len(report.Exposed) > 0 {
			t.Errorf("with config %q: %+v, %v", config, report, err)
		}
	}
}

func TestThePolicyNeverLogsCredentials(t *testing.T) {
	set := load(t, "", `rules: [{name: greedy, match: [{}, {resources: [secrets]}], when: "has(response.data)", summary: x}]`)
	report, err := evaluate.Policy(set.Policy(), nil)
	if err != nil || len(report.Exposed) > 0 {
		t.Fatalf("%+v, %v", report, err)
	}
}

func TestWhatAPolicyHides(t *testing.T) {
	const head = "apiVersion: audit.k8s.io/v1\nkind: Policy\n"
	set := load(t, "", "")
	for _, c := range []struct{ policy, blind, weakened, exposed string }{
		{"rules: [{level: RequestResponse}]", "", "", "secrets serviceaccounts/token tokenreviews"},
		{
			"rules: [{level: Metadata}]", "scaled-to-zero scaled-down claim-deleted-in-use stuck-in-deletion service-down rollout-failed nodes-cordoned guard-lifted probe-timeout probe-overruns-period",
			"bulk-delete mass-pod-removal workloads-deleted namespaces-emptied protected-deleted volumes-deleted volume-destroyed served-workload-deleted " +
				"nodes-deleted vital-deleted load-balancer-deleted collected-without-cause daemonset-emptied crd-deleted definition-emptied namespace-deleted namespace-stuck-terminating pods-refused guard-removed incidents namespace-labels dry runs", "",
		},
		{
			`rules: [{level: None, userGroups: ["system:nodes"]}, {level: None, users: ["system:apiserver"]},
  {level: None, users: ["system:serviceaccount:kube-system:generic-garbage-collector"]}, {level: RequestResponse}]`,
			"probe-timeout audit-silent", "mass-pod-removal workloads-deleted namespaces-emptied collected-without-cause daemonset-emptied nodes-cordoned nodes-shut-out incidents", "secrets serviceaccounts/token tokenreviews",
		},
		{"omitStages: [ResponseComplete]\nrules: [{level: Metadata}]", strings.Join(append(set.Names(), "who", "incidents", "activity", "namespace-labels"), " "), "", ""},
	} {
		report, err := evaluate.Policy([]byte(head+c.policy), set.Needs())
		must.OK(t, err)
		var blind, weakened []string
		for _, f := range report.Findings {
			if f.Blind {
				blind = append(blind, f.Rule)
			} else {
				weakened = append(weakened, f.Rule)
			}
		}
		got := []string{strings.Join(blind, " "), strings.Join(weakened, " "), strings.Join(report.Exposed, " ")}
		if want := []string{c.blind, c.weakened, c.exposed}; !slices.Equal(got, want) {
			t.Errorf("%s\n got %q\nwant %q", c.policy, got, want)
		}
	}
}

func TestTheShippedPolicyIsCurrent(t *testing.T) {
	shipped, err := os.ReadFile(filepath.Join(testenv.Root(), "deploy", "audit-policy.yaml"))
	must.OK(t, err)
	if !bytes.Equal(shipped, load(t, "", "").Policy()) {
		t.Fatal("run: go run . policy > deploy/audit-policy.yaml")
	}
}
