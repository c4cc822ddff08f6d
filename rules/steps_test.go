package rules_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
)

var (
	sinceFlag    = regexp.MustCompile(`--since[ =]`)
	sinceAlert   = regexp.MustCompile(`--since[ =]\{\{ (alert\.startsAt|party\.time)\b`)
	asFlag       = regexp.MustCompile(`--as[ =]`)
	historyQuery = regexp.MustCompile(`kubewitness (who|activity)\b`)
)

// A step may be run days later, against a daemon that watches many clusters, about a user whose
// rights all come from a group. It must still show what its text promises.
func TestNoBuiltInStepGivesAFalseAllClear(t *testing.T) {
	commands := 0
	for _, path := range must.Get(filepath.Glob("builtin/*.yaml")) {
		var pack struct {
			Rules []struct {
				Name string
				Next []struct{ Command string }
			}
		}
		must.OK(t, yaml.Unmarshal(must.Get(os.ReadFile(path)), &pack))
		for _, rule := range pack.Rules {
			for _, step := range rule.Next {
				commands++
				if flaw := flawOf(step.Command); flaw != "" {
					t.Errorf("a step of %s %s: %s", rule.Name, flaw, step.Command)
				}
			}
		}
	}
	if commands == 0 {
		t.Fatal("found no steps")
	}
}

// flawOf tells why the template of a command would mislead. It is empty if it would not.
func flawOf(command string) string {
	switch {
	case sinceFlag.MatchString(command) && !sinceAlert.MatchString(command):
		return "counts back from when it is run, and not from alert.startsAt"
	case historyQuery.MatchString(command) && !strings.Contains(command, "--cluster "):
		return "names no cluster"
	case asFlag.MatchString(command):
		return "leaves out the user's groups, which party.asFlags has"
	}
	return ""
}

func TestSecurityStepsNameTheGroupsTheClusterAndTheTime(t *testing.T) {
	exec, deletion := act(0, "ann", "create", "pods/exec", "shop/web", 1), act(0, "ann", "delete", "events", "shop/web.1", 1)
	exec.Groups, deletion.Groups = []string{"developers"}, []string{"developers"}
	l := newLive(t, load(t, "rules: {packs: [security]}", ""), noon)
	l.send(exec, deletion)
	for rule, want := range map[string]string{
		"pod-exec": "kubectl auth can-i --list --as=ann --as-group=developers -n shop",
		"events-deleted": "kubewitness who -n shop --cluster default --since " + noon.Add(-2*time.Hour).Format(time.RFC3339) +
			" --until " + noon.Add(time.Hour).Format(time.RFC3339),
	} {
		steps := l.only(rule).NextSteps
		if !slices.ContainsFunc(steps, func(step alert.Step) bool { return step.Command == want }) {
			t.Errorf("%s: want %s among %+v", rule, want, steps)
		}
	}
}
