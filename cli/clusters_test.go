package cli_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/internal/testenv"
)

// gkeDeletions is a Cloud Logging export in which one user deletes count pods of one cluster.
func gkeDeletions(cluster, project string, count int, labels string) string {
	var log strings.Builder
	for i := range count {
		fmt.Fprintf(&log, `{"insertId":"%s-%s-%d","labels":{%s},"timestamp":"2026-03-01T12:00:%02[3]dZ",`+
			`"protoPayload":{"serviceName":"k8s.io","methodName":"io.k8s.core.v1.pods.delete","resourceName":"core/v1/namespaces/shop/pods/%[2]s-%[3]d",`+
			`"authenticationInfo":{"principalEmail":"dev@example.com"}},"resource":{"labels":{"cluster_name":%[1]q,"project_id":%[2]q}}}`+"\n",
			cluster, project, i, labels)
	}
	return log.String()
}

// runOnLog runs a command with a log on its standard input, and decodes its JSON output.
func runOnLog(t *testing.T, log string, output any, args ...string) (stderr string) {
	t.Helper()
	var warnings strings.Builder
	cmd := exec.CommandContext(t.Context(), testenv.Binary(t), append(args, "--output", "json")...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(log), &warnings
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, output)
	}
	if err != nil {
		t.Fatalf("%v: %v: %s", args, err, &warnings)
	}
	return warnings.String()
}

func TestEachClusterOfAnExportHasItsOwnEngine(t *testing.T) {
	log := gkeDeletions("prod", "a", 12, "") + gkeDeletions("prod", "b", 11, "") + gkeDeletions("staging", "c", 5, "") +
		gkeDeletions("rehearsal", "d", 12, `"command.gke.io/dryRun":"All"`)
	alertsOf := func(args ...string) (alerts []string, stderr string) {
		var report struct {
			Alerts []struct {
				Cluster string
				Count   int
			}
		}
		stderr = runOnLog(t, log, &report, args...)
		for _, a := range report.Alerts {
			alerts = append(alerts, fmt.Sprint(a.Cluster, " ", a.Count))
		}
		return slices.Compact(alerts), stderr // More than one rule may fire on the same deletions.
	}
	if got, _ := alertsOf("replay", "-"); !slices.Equal(got, []string{"prod 12", "prod_b 11"}) {
		t.Errorf("alerts: %v", got)
	}
	if got, stderr := alertsOf("replay", "-", "--cluster", "all"); !slices.Equal(got, []string{"all 28"}) || !strings.Contains(stderr, "reads them all as all") {
		t.Errorf("with --cluster: %v; %s", got, stderr)
	}

	var answer struct{ Deletions []struct{ Cluster string } }
	runOnLog(t, log, &answer, "who", "pod/c-1", "--file", "-")
	if len(answer.Deletions) != 1 || answer.Deletions[0].Cluster != "staging" {
		t.Errorf("who: %+v", answer)
	}
}

func TestALogWithoutTimesIsNotDated1970(t *testing.T) {
	var answer struct{ Deletions []struct{ Time string } }
	stderr := runOnLog(t, `{"verb":"delete","user":{"username":"ann"},"requestURI":"/api/v1/nodes/a","responseStatus":{"code":200}}`, &answer, "who", "--file", "-")
	if len(answer.Deletions) != 1 || answer.Deletions[0].Time < "2000" || !strings.Contains(stderr, "1 event had no time") {
		t.Errorf("%+v; %s", answer, stderr)
	}
}

func TestRestoreFindsAnIncidentUnderTheDaemonsNameForItsCluster(t *testing.T) {
	log := string(testenv.Recording(t, "scaled-to-zero"))
	var report struct{ Incidents []struct{ ID string } }
	runOnLog(t, log, &report, "replay", "-", "--cluster", "prod")
	if len(report.Incidents) == 0 {
		t.Fatal("no incident")
	}
	cmd := exec.CommandContext(t.Context(), testenv.Binary(t), "restore", "--incident", report.Incidents[0].ID, "--cluster", "prod", "--file", "-")
	cmd.Stdin = strings.NewReader(log)
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--replicas=8") {
		t.Errorf("error %v: %s", err, out)
	}
}
