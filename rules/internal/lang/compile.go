package lang

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/cel-go/cel"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Limits on a rule.
const (
	// MaxCount is the highest threshold, and the highest ceiling of an exception.
	MaxCount  = 5000
	maxWithin = 24 * time.Hour
	// maxParts holds for each of a rule's fields, details, next steps, thresholds and parts of its key.
	maxParts         = 16
	maxListedObjects = 200
)

// Error is a mistake in a rule.
type Error struct {
	// Path leads from the rule to the field with the mistake, as in "when[2]".
	Path string
	// Line and Column count from 1 within that field's text. They are zero if the whole field is wrong.
	Line, Column int
	Message      string
}

func (e *Error) Error() string { return e.Path + ": " + e.Message }

// compiler compiles one rule. It goes on after a mistake, so that the author sees them all at once.
type compiler struct {
	errs []*Error
	// used holds the variables that the expressions compiled so far read.
	used map[string]bool
}

func (c *compiler) fail(path, format string, args ...any) {
	c.errs = append(c.errs, &Error{Path: path, Message: fmt.Sprintf(format, args...)})
}

func (c *compiler) requireOneOf(path, word string, known []string) {
	if !slices.Contains(known, word) {
		c.fail(path, "%q is not known; %s", word, text.Choices(word, known))
	}
}

var (
	ruleName  = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	plainWord = regexp.MustCompile(`^[a-zA-Z]\w{0,62}$`)
)

// Compile checks a rule and makes it ready to run. It gives either the rule or its mistakes.
func Compile(spec Spec) (*Rule, []*Error) {
	c := &compiler{used: map[string]bool{}}
	spec.Source = cmp.Or(spec.Source, facts.Requests)
	c.checkShape(&spec)
	if len(c.errs) > 0 {
		return nil, c.errs
	}

	r := &Rule{Spec: spec, Targets: c.targets(&spec), fields: map[string]*Expr{}}
	for _, pattern := range spec.Objects {
		r.objects = append(r.objects, parseObjectPattern(pattern))
	}
	available := availableBySource[spec.Source]
	c.compileConditions(r, available)
	c.compileForm(r, c.environment(available, r.fields))
	c.compileTexts(r, c.environment(available|inAlert, r.fields))
	for i, e := range spec.Exceptions {
		if path, message := CheckException(e); message != "" {
			c.fail(fmt.Sprintf("exceptions[%d]%s", i, path), "%s", message)
		}
	}
	if len(c.errs) > 0 {
		return nil, c.errs
	}

	r.used = c.used
	r.MatchHash = hash(Spec{Name: spec.Name, Match: spec.Match, When: spec.When, Fields: spec.Fields})
	r.StateHash = stateHash(spec)
	spec.Key = spec.FormerKey
	r.formerStateHash = stateHash(spec)
	return r, nil
}

// checkShape finds the mistakes that show without compiling an expression.
func (c *compiler) checkShape(spec *Spec) {
	if !ruleName.MatchString(spec.Name) {
		c.fail("name", "want a name of lower-case letters, digits and dashes, 63 at the most")
	}
	var sources []string
	for _, source := range slices.Sorted(maps.Keys(availableBySource)) {
		sources = append(sources, string(source))
	}
	c.requireOneOf("source", string(spec.Source), sources)
	if _, known := availableBySource[spec.Source]; !known {
		return
	}
	if spec.Source == facts.Requests && len(spec.Match) == 0 {
		c.fail("match", "missing: a rule on requests must say which")
	}
	if spec.Source != facts.Requests && spec.Source != facts.Deletions && len(spec.Match) > 0 {
		c.fail("match", "only for rules on requests and deletions")
	}
	if spec.Source != facts.Requests && len(spec.Fields) > 0 {
		c.fail("fields", "only for rules on requests")
	}
	if spec.Source != facts.Deletions && spec.Source != facts.Requests && spec.Routine {
		c.fail("routine", "only for rules on deletions, and on requests that write to workloads")
	}
	if spec.Source != facts.Requests && spec.Source != facts.Guard && spec.Finding {
		c.fail("finding", "only for rules on requests, or on the guard")
	}
	if spec.Source != facts.Deletions && len(spec.Objects) > 0 {
		c.fail("objects", "only for rules on deletions")
	}
	for i, pattern := range spec.Objects {
		if slashes := strings.Count(pattern, "/"); slashes < 1 || slashes > 2 || i >= maxListedObjects {
			c.fail(fmt.Sprintf("objects[%d]", i), "want up to %d patterns such as configmaps/kube-system/aws-auth or storageclasses/*", maxListedObjects)
		}
	}
	if spec.Window != nil && spec.Deadline != nil {
		c.fail("deadline", "a rule has a window or a deadline, not both")
	}
	if spec.Summary == "" {
		c.fail("summary", "missing")
	}
	if max(len(spec.Fields), len(spec.Details), len(spec.Next), len(spec.Key)) > maxParts {
		c.fail("", "more than %d fields, details, next steps or parts of the key", maxParts)
	}
}

// compileConditions compiles `when` and `fields`. In a rule on requests, these run in the match step.
func (c *compiler) compileConditions(r *Rule, available availability) {
	if r.Source == facts.Requests {
		available |= whileMatching
	}
	env := c.environment(available, nil)
	for i, source := range r.When {
		path := fmt.Sprintf("when[%d]", i)
		condition := c.expr(env, path, source, cel.BoolType)
		switch {
		case condition == nil:
		case r.Source == facts.Requests && !condition.needsEngine:
			r.matchConditions = append(r.matchConditions, condition)
		case r.Source == facts.Requests && condition.readsBodies:
			c.fail(path, "a namespace's labels and a request's harm are looked up after the request's bodies, path and groups have gone; test them in a condition of its own")
		default:
			r.engineConditions = append(r.engineConditions, condition)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Fields)) {
		if !plainWord.MatchString(name) || r.Fields[name] == "" {
			c.fail("fields."+name, "want a name of letters and digits, and an expression")
		}
		r.fields[name] = c.expr(env, "fields."+name, r.Fields[name], nil)
		if field := r.fields[name]; field != nil && field.needsEngine {
			c.fail("fields."+name, "a namespace's labels and a request's harm need no field: use them in the key or the texts directly")
		}
	}
	r.ReadsWritten = c.used["written"] || c.used["podSpec"] || c.used["containers"]
	r.ReadsRequest = c.used["request"] || r.ReadsWritten
	r.ReadsResponse = c.used["response"]
}

// compileForm compiles what decides when the rule fires: its key, and its window or deadline.
func (c *compiler) compileForm(r *Rule, env *environment) {
	key := r.Key
	if len(key) == 0 {
		key = []string{"event.user"}
	}
	for i, source := range key {
		r.key = append(r.key, c.expr(env, fmt.Sprintf("key[%d]", i), source, nil))
	}
	switch {
	case r.Window != nil:
		c.compileWindow(r, env)
	case r.Deadline != nil:
		c.compileDeadline(r, env)
	default:
		// A single event fires the rule, and more under its key within a minute join that alert.
		r.Thresholds = []Threshold{{Count: 1, Within: time.Minute}}
	}
}

func (c *compiler) compileWindow(r *Rule, env *environment) {
	c.checkThresholds(r.Window.Thresholds)
	r.Thresholds = slices.Clone(r.Window.Thresholds)
	slices.SortStableFunc(r.Thresholds, func(a, b Threshold) int { return cmp.Compare(a.Within, b.Within) })
	for i, source := range r.Window.AlsoUnder[:min(len(r.Window.AlsoUnder), maxParts)] {
		r.alsoUnder = append(r.alsoUnder, c.expr(env, fmt.Sprintf("window.alsoUnder[%d]", i), source, nil))
	}
	r.distinct = c.expr(env, "window.distinct", r.Window.Distinct, nil)
	r.weight = c.expr(env, "window.weight", r.Window.Weight, cel.IntType)
	r.atOnce = c.expr(env, "window.atOnce", r.Window.AtOnce, cel.BoolType)
}

// checkThresholds reports the first mistake in a window's thresholds.
func (c *compiler) checkThresholds(thresholds []Threshold) {
	if len(thresholds) == 0 || len(thresholds) > maxParts {
		c.fail("window.thresholds", "want from 1 to %d, such as {count: 10, within: 1m}", maxParts)
		return
	}
	for i, t := range thresholds {
		if t.Count < 1 || t.Count > MaxCount {
			c.fail(fmt.Sprintf("window.thresholds[%d].count", i), "want from 1 to %d", MaxCount)
			return
		}
		if t.Within < time.Second || t.Within > maxWithin {
			c.fail(fmt.Sprintf("window.thresholds[%d].within", i), "want from 1s to 24h")
			return
		}
	}
}

func (c *compiler) compileDeadline(r *Rule, env *environment) {
	deadline := r.Deadline
	if deadline.After <= 0 {
		c.fail("deadline.after", "missing")
	}
	if deadline.Open == "" {
		c.fail("deadline.open", "missing")
	}
	if deadline.Close == "" && !deadline.Renew && deadline.Lapse <= 0 {
		c.fail("deadline.close", "missing: without close or renew the alert would never end")
	}
	r.After, r.Lapse = record.Span(deadline.After), record.Span(max(deadline.Lapse, 0))
	r.open = c.expr(env, "deadline.open", deadline.Open, cel.BoolType)
	r.close = c.expr(env, "deadline.close", deadline.Close, cel.BoolType)
	r.since = c.expr(env, "deadline.since", deadline.Since, cel.TimestampType)
}

// compileTexts compiles what goes into the alert.
func (c *compiler) compileTexts(r *Rule, env *environment) {
	switch {
	case r.Severity == "":
		r.fixedSeverity = alert.Warning
	case plainWord.MatchString(r.Severity):
		c.requireOneOf("severity", r.Severity, []string{"critical", "info", "warning"})
		r.fixedSeverity = alert.Severity(r.Severity)
	default:
		r.severity = c.expr(env, "severity", r.Severity, cel.StringType)
	}
	r.Group = c.expr(env, "incident", r.Incident, nil)
	r.SummaryText = c.template(env, "summary", r.Summary)
	r.DetailTexts = map[string]Template{}
	for _, name := range slices.Sorted(maps.Keys(r.Details)) {
		r.DetailTexts[name] = c.template(env, "details."+name, r.Details[name])
	}
	for i, step := range r.Next {
		r.Steps = append(r.Steps, c.step(env, fmt.Sprintf("next[%d]", i), step))
	}
}

func (c *compiler) step(env *environment, path string, spec StepSpec) Step {
	if spec.Text == "" {
		c.fail(path+".text", "missing")
	}
	step := Step{
		First:   spec.First,
		When:    c.expr(env, path+".when", spec.When, cel.BoolType),
		Text:    c.template(env, path+".text", spec.Text),
		Command: c.template(env, path+".command", spec.Command),
	}
	if step.Command.quotesAValue() {
		c.fail(path+".command", "a {{ value }} is quoted for you; within quotes of your own it would not be safe")
	}
	return step
}

// stateHash covers what gives a rule's keys their meaning. Thresholds, conditions, texts and
// exceptions are left out, so they can change while windows and deadlines stay open.
func stateHash(spec Spec) uint64 {
	// Of the fields only the names count. They are put in When, as the hashes in checkpoints have them.
	meaning := Spec{Name: spec.Name, Source: spec.Source, Key: spec.Key, When: slices.Sorted(maps.Keys(spec.Fields))}
	if spec.Deadline != nil {
		meaning.Deadline = &DeadlineSpec{}
	} else if spec.Window != nil && (spec.Window.Distinct != "" || spec.Window.Weight != "") {
		meaning.Window = &WindowSpec{Distinct: spec.Window.Distinct, Weight: spec.Window.Weight}
	}
	return hash(meaning)
}

func hash(spec Spec) uint64 {
	data, _ := json.Marshal(spec) // A Spec holds nothing that JSON cannot.
	return record.Hash(0, string(data))
}
