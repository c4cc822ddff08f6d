package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/internal/text"
)

// output runs a command, and returns what it printed.
func output(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	root := rootCommand()
	root.SetOut(&out)
	root.SetErr(io.Discard)
	root.SetArgs(args)
	if err := root.ExecuteContext(t.Context()); err != nil {
		t.Fatalf("%q: %v", args, err)
	}
	return out.String()
}

// failure runs a command that must fail, and returns its error's text.
func failure(t *testing.T, args ...string) string {
	t.Helper()
	root := rootCommand()
	root.SetOut(io.Discard)
	root.SetErr(io.Discard)
	root.SetArgs(args)
	err := root.ExecuteContext(t.Context())
	if err == nil {
		t.Fatalf("%q succeeded", args)
	}
	return err.Error()
}

// keepDemoOpen runs the demo until the test ends, and returns its address.
func keepDemoOpen(t *testing.T) string {
	ctx, stop := context.WithCancel(t.Context())
	printed, out := io.Pipe()
	root, ended := rootCommand(), make(chan error, 1)
	root.SetOut(out)
	root.SetArgs([]string{"demo", "--keep-open"})
	go func() {
		ended <- root.ExecuteContext(ctx)
		out.Close()
	}()
	t.Cleanup(func() {
		stop()
		_, _ = io.Copy(io.Discard, printed)
		must.OK(t, <-ended)
	})
	for lines := bufio.NewScanner(printed); lines.Scan(); {
		if address := regexp.MustCompile(`http://[\d.:]+`).FindString(lines.Text()); address != "" {
			return address
		}
	}
	t.Fatal("the demo ended without giving its address")
	return ""
}

// The demo's daemon and its recording hold the same incident, so both must tell the same story.
func TestTheStoryOfARealIncidentFromADaemonAndFromAFile(t *testing.T) {
	t.Setenv("COLUMNS", "300")
	address := keepDemoOpen(t)
	log := filepath.Join(testenv.Root(), "cli", "internal", "demo", "incidents", "2-argo-application-deleted.jsonl.gz")
	for _, source := range []string{"--server=" + address, "--file=" + log} {
		var list lookup.IncidentList
		must.OK(t, json.Unmarshal([]byte(output(t, "incidents", source, "--user", "alice*", "-o", "json")), &list))
		if len(list.Incidents) != 1 {
			t.Fatalf("%s gave %+v", source, list)
		}
		id := list.Incidents[0].ID[:8]
		for command, pattern := range map[string]string{
			"incidents " + id:                   `(?s)alice@example.com deleted application.argoproj.io shop.*└ Argo CD deleted statefulset postgres.*  └ the garbage collector deleted 3 persistentvolumeclaims`,
			"incidents -o markdown " + id:       `\| persistentvolumeclaims/data-postgres-0 \| shop \|`,
			"incidents -o csv " + id:            `,persistentvolumeclaims,shop,data-postgres-0,\w+,,alice@example.com,`,
			"incidents -o html " + id:           `<h1>alice@example.com deleted Application shop`,
			"incidents -o json " + id:           `"timeline": {`,
			"who pvc --incident " + id:          `(?m)^alice@example.com .* persistentvolumeclaims/data-postgres-0`,
			"activity --user alice@example.com": `delete +argocd +applications.argoproj.io/shop`,
		} {
			// The daemon stores objects and history a moment after the incident.
			testenv.Eventually(t, func() error { return match(pattern, output(t, append(strings.Fields(command), source)...)) })
		}
	}

	t.Setenv("KUBEWITNESS_SERVER", address)
	if got := output(t, "alerts", "--rule", "mass-*", "--user", "operator-manager"); strings.Count(got, " UTC ") != 1 || !strings.Contains(got, "mass-pod-removal") {
		t.Errorf("alerts by rule and user gave:\n%s", got)
	}
	id, _, _ := strings.Cut(output(t, "incidents", "--user", "operator-manager"), " ")
	output(t, "incidents", "acknowledge", id, "--author", "bob")
	must.OK(t, match(`(?s)## Nobody looked at.*alice@example.com.*## Taken.*operator-manager.*claims to be bob`, output(t, "incidents", "--since", "7d", "-o", "markdown")))

	// This is how a browser follows a link in Slack.
	request := must.Get(http.NewRequestWithContext(t.Context(), http.MethodGet, address+"/incidents/"+id, nil))
	request.Header = http.Header{"Sec-Fetch-Site": {"cross-site"}, "Sec-Fetch-Mode": {"navigate"}, "Sec-Fetch-Dest": {"document"}}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	must.OK(t, err)
	defer response.Body.Close()
	must.OK(t, match(`(?s)<h1>operator-manager deleted 11 pods.*claims to be bob\) acknowledged it`, string(must.Get(io.ReadAll(response.Body)))))
}

func TestAnIDOfTheOtherKindSaysWhichCommandWasMeant(t *testing.T) {
	t.Setenv("KUBEWITNESS_SERVER", keepDemoOpen(t))
	var list lookup.IncidentList
	must.OK(t, json.Unmarshal([]byte(output(t, "incidents", "--user", "alice*", "-o", "json")), &list))
	in := list.Incidents[0]

	must.OK(t, match("but an incident has; see `kubewitness incidents "+in.ID[:8], failure(t, "alerts", in.ID[:8])))
	must.OK(t, match("see `kubewitness incidents "+in.ID+"`, or `kubewitness alerts "+in.Alerts[0], failure(t, "incidents", in.Alerts[0])))
	must.OK(t, match(`no alert has the ID "nothing" `, failure(t, "alerts", "nothing")))
}

func TestNextStepsOfALogReadThatLog(t *testing.T) {
	log := filepath.Join(testenv.Root(), "testdata", "recordings", "kubectl-delete-all.jsonl.gz")
	steps := regexp.MustCompile(`(?m)\$ kubewitness (incidents|activity) .*$`).FindAllString(output(t, "replay", "--cluster", "prod", log), -1)
	if len(steps) != 2 {
		t.Fatalf("the steps are %q", steps)
	}
	for _, step := range steps {
		// The path may have spaces, so it is taken out before the command is split into words.
		command := strings.Replace(step, " --file "+text.Shell(log), "", 1)
		if got := output(t, append(strings.Fields(command)[2:], "--file", log)...); command == step || !strings.Contains(got, "dev@example.com") {
			t.Errorf("%s gave:\n%s", step, got)
		}
	}
}

func match(pattern, got string) error {
	if !regexp.MustCompile(pattern).MatchString(got) {
		return fmt.Errorf("nothing matches %s in:\n%s", pattern, got)
	}
	return nil
}
