package unwrap_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/unwrap"
)

// deletion is an event whose response has the given size.
func deletion(size int) string {
	return `{"auditID":"a","verb":"delete","user":{"username":"ann"},"requestURI":"/api/v1/nodes/a","responseObject":{"pad":"` +
		strings.Repeat("x", size) + `"},"stageTimestamp":"2026-03-01T12:00:00Z"}`
}

func quote(s string) string {
	out, _ := json.Marshal(s)
	return string(out)
}

// gkeEntry is a LogEntry with more members in its payload, and labels.
func gkeEntry(payload, labels string) string {
	return `{"labels":{` + labels + `},"protoPayload":{"serviceName":"k8s.io","methodName":"io.k8s.core.v1.nodes.delete","resourceName":"core/v1/nodes/a"` + payload +
		`},"resource":{"labels":{"cluster_name":"prod","location":"us-east1","project_id":"shop"}},"timestamp":"2026-03-01T12:00:00Z"}`
}

// readOne reads an input with one event, and gives what describe makes of it.
func readOne[T any](t *testing.T, input string, describe func(*audit.Event) T) (got T, summary decode.Summary) {
	t.Helper()
	summary, err := unwrap.Read(strings.NewReader(input), decode.Options{Emit: func(e *audit.Event) { got = describe(e) }})
	if err != nil || summary.Events != 1 || summary.Skipped != 0 {
		t.Fatalf("%.200s: %+v, error %v", input, summary, err)
	}
	return got, summary
}

func TestTheEnvelopeNamesTheCluster(t *testing.T) {
	const id = `"/SUBSCRIPTIONS/S1/RESOURCEGROUPS/RG/PROVIDERS/MICROSOFT.CONTAINERSERVICE/MANAGEDCLUSTERS/PROD"`
	eks := audit.ManagedCluster{Provider: audit.EKS, Account: "123", Cluster: "prod"}
	aks := audit.ManagedCluster{Provider: audit.AKS, Account: "s1", Location: "rg", Cluster: "prod"}
	gke := audit.ManagedCluster{Provider: audit.GKE, Account: "shop", Location: "us-east1", Cluster: "prod"}
	for _, size := range []int{1, 300 << 10} {
		e, pad := deletion(size), `{"pad":"`+strings.Repeat("x", size)+`"}`
		inputs := map[string]audit.ManagedCluster{
			`{"owner":"123","logGroup":"/aws/eks/prod/cluster","logEvents":[{"message":` + quote(e) + `}]}`: eks,
			`{"records":[{"resourceId":` + id + `,"properties":{"log":` + quote(e) + `}}]}`:                 aks,
			`{"records":[{"properties":{"log":` + quote(e) + `},"resourceId":` + id + `}]}`:                 aks,
			`{"AuditId":"a","Verb":"delete","ResponseObject":` + pad + `,"_ResourceId":` + id + `}`:         aks,
			gkeEntry(`,"response":`+pad, ""): gke,
			`{"log_group":"archive","logGroup":"/aws/eks/prod/cluster","owner":"123","message":` + quote(e) + `}`: eks,
			`{"logGroup":"/some/other/group","message":` + quote(e) + `}`:                                         {},
			`{"requestObject":{"logGroup":"/aws/eks/forged/cluster"},` + e[1:]:                                    {},
			`{"logGroup":"/aws/eks/merged/cluster",` + e[1:]:                                                      {},
		}
		if size == 1 {
			inputs[`{"results":[[{"field":"@message","value":`+quote(e)+`},{"field":"@log","value":"123:/aws/eks/prod/cluster"}]]}`] = eks
		}
		for input, want := range inputs {
			got, summary := readOne(t, input, func(e *audit.Event) audit.ManagedCluster { return e.ManagedCluster })
			if got != want || len(summary.ManagedClusters) != 1 || summary.ManagedClusters[want].Events != 1 {
				t.Errorf("%.100s of %d bytes: got %+v and %+v, want %+v", input, len(input), got, summary.ManagedClusters, want)
			}
		}
	}
}

func TestClustersOfUnwantedEventsAreCounted(t *testing.T) {
	record := func(cluster string) string {
		return `{"logGroup":"/aws/eks/` + cluster + `/cluster","message":` + quote(deletion(1)) + "}\n"
	}
	input := record("a") + record("b") + deletion(1) + "\n" + record("a")
	summary, err := unwrap.Read(strings.NewReader(input), decode.Options{Want: func(*audit.Head) bool { return false }})
	counts := map[string]int{}
	for managed, activity := range summary.ManagedClusters {
		counts[managed.Name()] = activity.Events
	}
	if got := fmt.Sprint(counts); err != nil || got != "map[:1 a:2 b:1]" {
		t.Errorf("got %s, error %v", got, err)
	}
}

func TestGKEDryRunsAndRefusals(t *testing.T) {
	const allowed = `"authorization.k8s.io/decision":"allow"`
	for entry, want := range map[string]string{
		gkeEntry("", `"command.gke.io/dryRun":"All"`):                             "200 All ",
		gkeEntry(`,"status":{"code":"5"}`, ""):                                    "404  ",
		gkeEntry(`,"status":{"code":4.0}`, ""):                                    "504  ",
		gkeEntry(`,"authorizationInfo":[{"granted":true}]`, ""):                   "200  ",
		gkeEntry(`,"authorizationInfo":[{"granted":false}]`, ""):                  "403  ",
		gkeEntry(`,"authorizationInfo":[{"permission":"p"}]`, ""):                 "403  ",
		gkeEntry(`,"authorizationInfo":[{"permission":"p"}]`, allowed):            "200  ",
		gkeEntry(`,"status":{"code":8,"message":"a budget forbids it"}`, allowed): "429  a budget forbids it",
	} {
		got, _ := readOne(t, entry, func(e *audit.Event) string {
			return fmt.Sprintf("%d %s %s", e.Code, e.Query().Get("dryRun"), e.StatusMessage)
		})
		if got != want {
			t.Errorf("%s: got %q, want %q", entry, got, want)
		}
	}
}

func TestALargeGKEListKeepsItsCount(t *testing.T) {
	entry := gkeEntry(`,"response":{"kind":"NodeList","items":[`+strings.Repeat(`{"metadata":{"name":"a"}},`, 14_999)+`{}]}`, "")
	got, _ := readOne(t, entry, func(e *audit.Event) int {
		return e.View(e.Response).At("items").Len()
	})
	if got != 15_000 {
		t.Errorf("%d items", got)
	}
}

func TestAKSPlaceholderIsNoBody(t *testing.T) {
	input := `{"properties":{"log":` + quote(`{"requestObject":"skipped-too-big-size-object",`+deletion(1)[1:]) + `}}`
	if ok, _ := readOne(t, input, func(e *audit.Event) bool { return e.Request == nil && e.Response != nil && e.Shrunk }); !ok {
		t.Error("the placeholder passed for a body")
	}
}
