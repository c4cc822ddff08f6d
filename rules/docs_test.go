package rules_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/ruletest"
)

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(?:# (rules/\\S+)\n)?(.*?)```")

func TestTheManualsExamplesWork(t *testing.T) {
	dir := t.TempDir()
	must.OK(t, os.Mkdir(filepath.Join(dir, "rules"), 0o700))
	configs := 0
	for _, page := range []string{"writing-rules.md", "rule-language.md", "audit-policy.md", "rules.md", "quiet.md"} {
		text, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", page))
		must.OK(t, err)
		for _, m := range yamlBlock.FindAllSubmatch(text, -1) {
			if len(m[1]) > 0 {
				must.OK(t, os.WriteFile(filepath.Join(dir, string(m[1])), m[2], 0o600))
				continue
			}
			must.OK(t, os.WriteFile(filepath.Join(dir, "config.yaml"), m[2], 0o600))
			cfg, err := config.Load(filepath.Join(dir, "config.yaml"))
			must.OK(t, err)
			_, err = cfg.LoadRules()
			must.OK(t, err)
			configs++
		}
	}
	must.Get(must.Get(config.Load("")).LoadRules(filepath.Join(dir, "rules")))
	tests := must.Get(filepath.Glob(filepath.Join(dir, "rules", "*_test.yaml")))
	if len(tests) == 0 || configs == 0 {
		t.Fatalf("found %d rule tests and %d configs", len(tests), configs)
	}
	for _, file := range tests {
		for _, result := range must.Get(ruletest.Run(t.Context(), file, "")) {
			if len(result.Faults) > 0 {
				t.Errorf("%s: %v", filepath.Base(file), result)
			}
		}
	}
}
