package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
)

// compile applies the config's override and exceptions to a rule, and compiles it. It gives nil for
// a rule that has mistakes or is turned off. One that is off is still checked.
func (l *loader) compile(rule writtenRule) *lang.Rule {
	override := l.config.Overrides[rule.Name].extending(l.config.Overrides[rule.Extends])
	overridden := l.applyOverride(&rule.Spec, override)
	ownExceptions := len(rule.Exceptions)
	for _, e := range l.config.Exceptions {
		// An exception with a mistake has been reported once already, by checkConfig.
		if _, mistake := lang.CheckException(e); mistake == "" && exceptionApplies(e, &rule.Spec) {
			rule.Exceptions = append(slices.Clip(rule.Exceptions), e)
		}
	}
	compiled, mistakes := lang.Compile(rule.Spec)
	if compiled != nil {
		mistakes = l.config.annotationMistakes(compiled, ownExceptions)
	}
	for _, mistake := range mistakes {
		l.report(mistake, rule, overridden)
	}
	if override.Enabled != nil && !*override.Enabled {
		return nil
	}
	return compiled
}

// exceptionApplies reports whether an exception in the config is meant for a rule. One that names
// no rule is about deletions: it must not also excuse an exec or a stuck namespace.
func exceptionApplies(e alert.Exception, rule *lang.Spec) bool {
	if len(e.Rules) == 0 {
		return rule.Source == facts.Deletions
	}
	return text.GlobAny(e.Rules, rule.Name) || rule.Extends != "" && text.GlobAny(e.Rules, rule.Extends)
}

// extending fills an override in from that of the rule that its own extends. Someone who has quietened
// a rule is then not woken by a newer one about the same deletions. Thresholds mean something else in
// each rule, and are not taken over.
func (o Override) extending(base Override) Override {
	o.Enabled, o.Routine, o.Severity = cmp.Or(o.Enabled, base.Enabled), cmp.Or(o.Routine, base.Routine), cmp.Or(o.Severity, base.Severity)
	o.When, o.Exceptions = slices.Concat(o.When, base.When), slices.Concat(o.Exceptions, base.Exceptions)
	return o
}

// overriddenPaths maps each part of a rule that an override wrote to its path in that override. For
// example, the first condition that an override adds to a rule with three gives "when[3]": "when[0]".
type overriddenPaths map[string]string

// report points at a mistake where it was written: in the config if it came from an override, and
// otherwise in the rule's own file.
func (l *loader) report(mistake *lang.Error, rule writtenRule, overridden overriddenPaths) {
	doc, path := rule.doc, strings.TrimSuffix(rule.path+"."+mistake.Path, ".")
	for inRule, inOverride := range overridden {
		if rest, ok := strings.CutPrefix(mistake.Path, inRule); ok {
			doc, path = l.configDoc, overridePath(rule.Name, inOverride+rest)
		}
	}
	l.errs = append(l.errs, doc.ErrorAt(path, mistake.Line, mistake.Column, mistake.Message))
}

func overridePath(rule, field string) string { return "rules.overrides." + rule + "." + field }

// applyOverride changes a rule as an override says, and tells which parts it wrote.
func (l *loader) applyOverride(rule *lang.Spec, o Override) overriddenPaths {
	overridden := overriddenPaths{}
	if o.Severity != "" {
		rule.Severity = o.Severity
		overridden["severity"] = "severity"
	}
	if o.Routine != nil {
		rule.Routine = *o.Routine
		overridden["routine"] = "routine"
	}
	switch {
	case o.Thresholds != nil && rule.Deadline != nil:
		l.fail(overridePath(rule.Name, "thresholds"), "%s has a deadline, not thresholds; set after", rule.Name)
	case o.After != 0 && rule.Deadline == nil:
		l.fail(overridePath(rule.Name, "after"), "%s has no deadline; set thresholds", rule.Name)
	case o.After != 0:
		rule.Deadline.After = o.After
	case o.Thresholds != nil:
		if rule.Window == nil {
			rule.Window = &lang.WindowSpec{}
		}
		rule.Window.Thresholds = o.Thresholds
		overridden["window.thresholds"] = "thresholds"
	}
	if o.Resources != nil {
		if len(o.Resources) == 0 {
			l.fail(overridePath(rule.Name, "resources"), "is empty; to turn the rule off, set enabled: false")
		}
		// The rule keeps the verbs, users and outcomes of its first selector.
		var selector lang.Selector
		if len(rule.Match) > 0 {
			selector = rule.Match[0]
		}
		selector.Resources = o.Resources
		rule.Match = []lang.Selector{selector}
		overridden["match[0].resources"] = "resources"
	}
	if o.Objects != nil {
		rule.Objects = o.Objects
		overridden["objects"] = "objects"
	}
	for i, condition := range o.When {
		overridden[fmt.Sprintf("when[%d]", len(rule.When))] = fmt.Sprintf("when[%d]", i)
		rule.When = append(rule.When, condition)
	}
	for i, e := range o.Exceptions {
		overridden[fmt.Sprintf("exceptions[%d]", len(rule.Exceptions))] = fmt.Sprintf("exceptions[%d]", i)
		rule.Exceptions = append(rule.Exceptions, e)
	}
	return overridden
}
