package rules

import (
	"embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/internal/yamlfile"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
)

//go:embed builtin/*.yaml
var builtIn embed.FS

var (
	defaultPacks  = []string{"deletions", "namespaces", "stuck", "outages", "guard", "health"}
	optionalPacks = []string{"security"}
	// addedLater are the built-in rules that the first release lacked. A user may already have a rule
	// of such a name, and it then stands in the place of the built-in one.
	addedLater = []string{
		"namespaces-emptied", "volumes-deleted", "vital-deleted", "load-balancer-deleted", "collected-without-cause",
		"daemonset-emptied", "scaled-down", "claim-deleted-in-use", "stuck-in-deletion", "drain-blocked",
		"volume-destroyed", "definition-emptied", "nodes-deleted", "served-workload-deleted",
		"service-down", "rollout-failed", "pods-refused", "nodes-cordoned", "nodes-shut-out",
		"guard-refused", "hold-refused", "guard-would-refuse", "guard-lifted", "guard-removed",
	}
)

const (
	maxRules      = 1000
	maxExceptions = 1000
	maxGrace      = 5 * time.Minute
)

// ruleFile is the shape of a rule file.
type ruleFile struct {
	Rules []lang.Spec `yaml:"rules"`
}

// writtenRule is a rule as its file has it, with where it stands there, for error messages.
type writtenRule struct {
	lang.Spec
	doc     *yamlfile.Doc
	path    string
	builtIn bool
}

// loader gathers rules from the built-in packs and the user's files. It goes on after a mistake, so
// that the user sees them all at once.
type loader struct {
	config    Config
	configDoc *yamlfile.Doc // nil if there is no config file
	rules     []writtenRule
	errs      []error
}

// Load reads the rules that a config names, applies its overrides and compiles them. Errors point
// into doc, the config file, which may be nil. Outside this module, use config.Config.LoadRules.
func Load(c Config, doc *yamlfile.Doc) (*Set, error) {
	l := &loader{config: c, configDoc: doc}
	l.readPacks()
	for i, name := range c.Files {
		l.readFiles(fmt.Sprintf("rules.files[%d]", i), name)
	}
	// If a file could not be read, its rules are missing, and every override of one would look wrong.
	if len(l.errs) == 0 {
		l.checkConfig()
	}
	var compiled []*lang.Rule
	for _, written := range l.rules {
		if rule := l.compile(written); rule != nil {
			compiled = append(compiled, rule)
		}
	}
	if err := errors.Join(l.errs...); err != nil {
		return nil, err
	}
	return newSet(compiled, c)
}

// fail reports a mistake at a path in the config file.
func (l *loader) fail(path, format string, args ...any) {
	l.errs = append(l.errs, l.configDoc.Errorf(path, format, args...))
}

// readPacks reads the built-in rules: the default packs, and those that the config turns on.
func (l *loader) readPacks() {
	packs := slices.Clone(defaultPacks)
	for i, name := range l.config.Packs {
		if !slices.Contains(optionalPacks, name) {
			l.fail(fmt.Sprintf("rules.packs[%d]", i), "%q is not a pack; %s", name, text.Choices(name, optionalPacks))
		} else if !slices.Contains(packs, name) {
			packs = append(packs, name)
		}
	}
	for _, name := range packs {
		data, err := builtIn.ReadFile("builtin/" + name + ".yaml")
		docs, parseErr := yamlfile.Parse("built-in "+name, data)
		first := len(l.rules)
		l.addRules(docs, errors.Join(err, parseErr))
		for i := first; i < len(l.rules); i++ {
			l.rules[i].Finding = name == "security" && l.rules[i].Source != facts.Deletions
		}
	}
	for i := range l.rules {
		l.rules[i].builtIn = true
	}
}

// readFiles reads a file, or the YAML files of a folder. The config names it at path.
func (l *loader) readFiles(path, name string) {
	info, err := os.Stat(name)
	if err != nil {
		l.fail(path, "%v", err)
		return
	}
	if !info.IsDir() {
		l.addRules(yamlfile.Read(name))
		return
	}
	files, err := yamlfile.InFolder(name)
	if err != nil {
		l.fail(path, "%v", err)
	}
	for _, file := range files {
		l.addRules(yamlfile.Read(file))
	}
}

// addRules takes the rules of a parsed file, or the error of parsing it.
func (l *loader) addRules(docs []*yamlfile.Doc, err error) {
	if err != nil {
		l.errs = append(l.errs, err)
	}
	for _, doc := range docs {
		var file ruleFile
		if err := doc.Decode(&file); err != nil {
			l.errs = append(l.errs, err)
			continue
		}
		for i, spec := range file.Rules {
			rule := writtenRule{Spec: spec, doc: doc, path: fmt.Sprintf("rules[%d]", i)}
			if slices.Contains(addedLater, spec.Name) {
				l.rules = slices.DeleteFunc(l.rules, func(r writtenRule) bool { return r.Name == spec.Name && r.builtIn })
			}
			if spec.Name != "" && slices.Contains(l.names(), spec.Name) {
				l.errs = append(l.errs, doc.Errorf(rule.path+".name", "there is a rule %s already; to change a built-in one, use rules.overrides in the config", spec.Name))
			} else if len(l.rules) == maxRules {
				l.errs = append(l.errs, doc.Errorf(rule.path, "more than %d rules", maxRules))
				return
			}
			l.rules = append(l.rules, rule)
		}
	}
}

func (l *loader) names() []string {
	names := make([]string, len(l.rules))
	for i, rule := range l.rules {
		names[i] = rule.Name
	}
	return names
}

// checkConfig checks the config's limits, and that its overrides and exceptions name rules that exist.
func (l *loader) checkConfig() {
	c, names := l.config, l.names()
	if c.Grace > maxGrace {
		l.fail("rules.grace", "want %s at the most", text.Duration(maxGrace))
	}
	if len(c.Exceptions) > maxExceptions {
		l.fail("rules.exceptions", "more than %d", maxExceptions)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Overrides)) {
		if !slices.Contains(names, name) {
			l.fail("rules.overrides."+name, "no such rule is loaded; %s", text.Choices(name, names))
		}
	}
	for i, e := range c.Exceptions {
		exceptionPath := fmt.Sprintf("rules.exceptions[%d]", i)
		if path, message := lang.CheckException(e); message != "" {
			l.fail(exceptionPath+path, "%s", message)
		}
		if message := c.exceptionAnnotationMistake(e); message != "" {
			l.fail(exceptionPath+".namespaceAnnotations", "%s", message)
		}
		for j, pattern := range e.Rules {
			if !slices.ContainsFunc(names, func(name string) bool { return text.Glob(pattern, name) }) {
				l.fail(fmt.Sprintf("%s.rules[%d]", exceptionPath, j), "no such rule is loaded; %s", text.Choices(pattern, names))
			}
		}
	}
}
