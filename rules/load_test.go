package rules_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/ruletest"
)

const goodRule = `rules:
  - name: mine
    match: [{verbs: [create], resources: [pods]}]
    when:
      - event.namespace == 'shop'
    summary: "{{ alert.who }} made a pod"
`

func TestMistakesAreLocated(t *testing.T) {
	rule := func(old, new string) string { return strings.Replace(goodRule, old, new, 1) }
	for _, c := range []struct{ config, rules, want string }{
		{"", rule("event.namespace", "event.namespce"), "mine.yaml:5:9: rules[0].when[0]: event.namespce is not known; did you mean event.namespace?"},
		{"", rule("== 'shop'", "== 3"), "mine.yaml:5:25: rules[0].when[0]: found no matching overload"},
		{"", rule("== 'shop'", ""), "mine.yaml:5:9: rules[0].when[0]: gives string; want bool"},
		{"", rule("event.namespace == 'shop'", ">-\n        true &&\n        cause.known"), "mine.yaml:7:9: rules[0].when[0]: cause.known cannot be used here"},
		{"", rule("alert.who", "request.x"), "mine.yaml:6:18: rules[0].summary: request.x cannot be used here"},
		{"", rule(" }}", ""), "mine.yaml:6:14: rules[0].summary: {{ needs an expression and then }}"},
		{"", rule("summary", "Summary"), "mine.yaml:6:5: rules[0].Summary: unknown field; did you mean summary?"},
		{"", rule("[pods]", "[pod]"), `mine.yaml:3:43: rules[0].match[0].resources[0]: "pod" is not one of`},
		{"", rule("create", "creat"), `mine.yaml:3:22: rules[0].match[0].verbs[0]: "creat" is not known`},
		{"", rule("mine", "bulk-delete"), "mine.yaml:2:11: rules[0].name: there is a rule bulk-delete already"},
		{"", rule("mine", "a.b"), "mine.yaml:2:11: rules[0].name: want a name"},
		{"", rule("    when", "\twhen"), "mine.yaml:4: indented with a tab"},
		{"", goodRule + "    summary: again\n", "mine.yaml:7:5: rules[0].summary: already set on line 6"},
		{"", goodRule + "    severity: high\n", `mine.yaml:7:15: rules[0].severity: "high" is not known`},
		{"", goodRule + "    window: {thresholds: [{count: 5, within: 60}]}\n", "mine.yaml:7:46: rules[0].window.thresholds[0].within: want a duration"},
		{"", goodRule + "    deadline: {after: 1m, open: 'true'}\n", "mine.yaml:7:15: rules[0].deadline.close: missing"},
		{"", goodRule + "    next: [{text: x, command: \"echo '{{ event.user }}'\"}]\n", "mine.yaml:7:31: rules[0].next[0].command: a {{ value }} is quoted for you"},
		{"rules:\n  overrides:\n    bulk_delete: {severity: info}", "", "config.yaml:3:18: rules.overrides.bulk_delete: no such rule is loaded; did you mean bulk-delete?"},
		{"rules:\n  overrides:\n    bulk-delete: {thresholds: [{count: 0, within: 1m}]}", "", "config.yaml:3:40: rules.overrides.bulk-delete.thresholds[0].count: want from 1"},
		{"rules:\n  overrides:\n    bulk-delete: {after: 1m}", "", "config.yaml:3:26: rules.overrides.bulk-delete.after: bulk-delete has no deadline"},
		{"rules:\n  overrides:\n    bulk-delete: {when: [nope]}", "", "config.yaml:3:26: rules.overrides.bulk-delete.when[0]: nope is not known"},
		{"rules:\n  exceptions:\n    - {upTo: 5}", "", "config.yaml:3:7: rules.exceptions[0]: give users, resources or namespaces"},
		{"rules:\n  exceptions:\n    - {users: a, upTo: 1.5}", "", "config.yaml:3:24: rules.exceptions[0].upTo: want a whole number"},
		{"rules:\n  packs: securty", "", `config.yaml:2:10: rules.packs[0]: "securty" is not a pack`},
		{"rules:\n  files: [nowhere]", "", "config.yaml:2:11: rules.files[0]: stat"},
	} {
		if _, err := tryLoad(t, c.config, c.rules); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %s\n got %v", c.want, err)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide := func(mark string, low int) string {
		out := []byte(mark)
		for _, unit := range utf16.Encode([]rune(goodRule)) {
			pair := [2]byte{byte(unit >> 8), byte(unit >> 8)}
			pair[low] = byte(unit)
			out = append(out, pair[:]...)
		}
		return string(out)
	}
	want := load(t, "", goodRule).Version()
	for name, text := range map[string]string{
		"byte-order mark": "\ufeff" + goodRule, "CRLF": strings.ReplaceAll(goodRule, "\n", "\r\n"),
		"UTF-16": wide("\xff\xfe", 0), "UTF-16 big-endian": wide("\xfe\xff", 1),
		"pasted from a page": strings.ReplaceAll(goodRule, "  ", "\u00a0\u00a0"),
		"empty documents":    "---\n" + goodRule + "---\n", "end-of-file mark": goodRule + "\x1a",
	} {
		if set, err := tryLoad(t, "", text); err != nil || set.Version() != want {
			t.Errorf("%s: read differently (%v)", name, err)
		}
	}
	for cause, text := range map[string]string{
		":1: has zero bytes, as UTF-16 without a byte-order mark": wide("", 0),
		":2: not UTF-8, but perhaps Windows-1252":                 "\n# caf\xe9\n" + goodRule,
	} {
		if _, err := tryLoad(t, "", text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestAFolderOfRulesAsAConfigMapMountsIt(t *testing.T) {
	dir := t.TempDir()
	must.OK(t, os.Mkdir(filepath.Join(dir, "..data"), 0o700))
	must.OK(t, os.WriteFile(filepath.Join(dir, "..data", "a.yaml"), []byte(goodRule), 0o600))
	must.OK(t, os.Symlink(filepath.Join("..data", "a.yaml"), filepath.Join(dir, "a.yaml")))
	must.OK(t, os.WriteFile(filepath.Join(dir, "a_test.yaml"), []byte("tests: []"), 0o600))
	set, err := rules.Load(rules.Config{Files: []string{dir}}, nil)
	if err != nil || !slices.Contains(set.Names(), "mine") {
		t.Fatal(err)
	}
}

func TestOverridesAndExceptions(t *testing.T) {
	secrets := func(n int, namespace string) []byte {
		return events(t, ruletest.Event{Repeat: n, User: "ci", Verb: "delete", Resource: "secrets", Namespace: namespace, Name: "s-$n"})
	}
	wipe := events(t, ruletest.Event{User: "ci", Verb: "deletecollection", Resource: "secrets", Namespace: "ci-1"})
	const capped = "exceptions: [{users: [ci], resources: [secrets], namespaces: [ci-*], upTo: 50}]"
	for _, c := range []struct {
		config string
		log    []byte
		want   string
	}{
		{capped, secrets(50, "ci-1"), ""},
		{capped, secrets(51, "ci-1"), "warning bulk-delete: ci deleted 51 secrets in ci-1"},
		{capped, secrets(10, "prod"), "warning bulk-delete: ci deleted 10 secrets in prod"},
		{capped, wipe, "warning bulk-delete: ci deleted all secrets in ci-1"},
		{"exceptions: [{users: [ci]}]", wipe, ""},
		{"exceptions: [{users: [c]}]", wipe, "warning bulk-delete: ci deleted all secrets in ci-1"},
		{"overrides: {bulk-delete: {enabled: false}}", wipe, ""},
		{"overrides: {bulk-delete: {when: [event.user != 'ci']}}", wipe, ""},
		{"overrides: {bulk-delete: {severity: critical, thresholds: [{count: 2, within: 1s}]}}", secrets(2, "a"), "critical bulk-delete: ci deleted 2 secrets in a"},
		{"overrides: {protected-deleted: {resources: [secrets]}}", secrets(1, "a"), "warning protected-deleted: ci deleted secret s-0 in a"},
		// An exception that names no rule excuses deletions only.
		{
			"packs: [security], exceptions: [{users: [ci]}]", events(t, ruletest.Event{User: "ci", Verb: "get", Resource: "pods/exec", Namespace: "a", Name: "p"}),
			"warning pod-exec: ci ran a command in pod a/p",
		},
	} {
		var got []string
		for _, a := range replay(t, load(t, "rules: {"+c.config+"}", ""), c.log, 0).Alerts {
			got = append(got, string(a.Severity)+" "+a.Rule+": "+a.Summary)
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s\n got %q\nwant %q", c.config, got, c.want)
		}
	}
}

func TestAUsersDeadline(t *testing.T) {
	set := load(t, "", `
rules:
  - name: cordoned
    match: [{verbs: [patch], resources: [nodes]}]
    when: has(request.spec.unschedulable)
    fields: {cordon: request.spec.unschedulable == true}
    key: event.name
    deadline: {after: 1h, open: fields.cordon, close: "!fields.cordon"}
    summary: "{{ event.name }} was left cordoned by {{ alert.who }} for {{ alert.age }}"`)
	patch := func(at time.Duration, node, value string) ruletest.Event {
		return ruletest.Event{At: at, User: "ann", Verb: "patch", Resource: "nodes", Name: node, Request: body(t, "spec: {unschedulable: "+value+"}")}
	}
	log := events(t, patch(0, "n1", "true"), patch(0, "n2", "true"), patch(time.Minute, "n1", "null"), patch(time.Hour+time.Second, "n2", "null"))
	alerts := replay(t, set, log, 2*time.Hour).Alerts
	if len(alerts) != 1 || alerts[0].Summary != "n2 was left cordoned by ann for 1h" || alerts[0].Status != "resolved" {
		t.Fatalf("got %+v", alerts)
	}
}

func FuzzRuleFile(f *testing.F) {
	f.Add(goodRule)
	f.Add("rules: [&a {name: a, source: deletions, summary: '{{ cause.key }}', window: {thresholds: {count: 1, within: 1s}}}, {<<: *a, name: b}]")
	f.Add("rules: [{name: a, source: namespaces, summary: x, deadline: {after: 1s, open: 'true', renew: true}}]")
	log := events(f, deleteShop, podDeletes(0, 2, "p"), ruletest.Event{Verb: "create", Resource: "pods", Namespace: "shop"})
	f.Fuzz(func(t *testing.T, text string) {
		if set, err := tryLoad(t, "", text); err == nil {
			replay(t, set, log, time.Hour)
			set.Policy()
		} else if !strings.Contains(err.Error(), "mine.yaml") {
			t.Fatalf("the error has no place: %v", err)
		}
	})
}
