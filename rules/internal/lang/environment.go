package lang

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"

	"github.com/kubewitness/kubewitness/internal/text"
)

// maxExpression is the length of the longest expression.
const maxExpression = 8192

// baseEnv has the functions that every expression may call. A function that is added here and does
// more than read its operands once needs a price in cost.go.
var baseEnv = sync.OnceValues(func() (*cel.Env, error) {
	count := cel.BinaryBinding(func(n, plural ref.Val) ref.Val {
		return types.String(text.Count(int(n.(types.Int)), string(plural.(types.String))))
	})
	return cel.NewEnv(
		ext.Strings(), ext.Lists(), ext.Bindings(), ext.Sets(), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true),
		cel.ParserExpressionSizeLimit(maxExpression), cel.ExtendedValidations(),
		cel.Function("count", cel.Overload("count_int_string", []*cel.Type{cel.IntType, cel.StringType}, cel.StringType, count)),
	)
})

// envCache maps an availability to its *cel.Env. Making one is slow, and all rules share a few.
var envCache sync.Map

// envWith gives the CEL environment that declares the available variables.
func envWith(available availability) (*cel.Env, error) {
	if env, ok := envCache.Load(available); ok {
		return env.(*cel.Env), nil
	}
	base, err := baseEnv()
	if err != nil {
		return nil, err
	}
	var declarations []cel.EnvOption
	for _, name := range variableNames(available) {
		declarations = append(declarations, cel.Variable(name, variables[name].celType))
	}
	env, err := base.Extend(declarations...)
	if err != nil {
		return nil, err
	}
	envCache.Store(available, env)
	return env, nil
}

func variableNames(available availability) []string {
	var names []string
	for name, v := range variables {
		if v.available&available != 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// environment is what one part of a rule is compiled against.
type environment struct {
	cel *cel.Env // nil if it could not be made, which has been reported
	// names are its variables, to suggest one when a rule misspells it.
	names []string
}

// environment declares the available variables, and the rule's own fields as `fields.NAME`.
func (c *compiler) environment(available availability, fields map[string]*Expr) *environment {
	names := variableNames(available)
	var declarations []cel.EnvOption
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		celType := cel.StringType
		if field := fields[name]; field != nil {
			celType = storedType(field.resultType)
		}
		declarations = append(declarations, cel.Variable(fieldPrefix+name, celType))
		names = append(names, fieldPrefix+name)
	}
	slices.Sort(names)
	env, err := envWith(available)
	if err == nil && len(declarations) > 0 {
		env, err = env.Extend(declarations...)
	}
	if err != nil {
		c.fail("", "%v", err)
	}
	return &environment{cel: env, names: names}
}

// expr compiles the expression at path, which must give a value of type want unless that is nil.
// It gives nil for an empty source, and for a mistake, which it reports.
func (c *compiler) expr(env *environment, path, source string, want *cel.Type) *Expr {
	return c.exprAfter(env, path, "", source, want)
}

// exprAfter is expr for an expression that follows other text in its field, as in a template.
// That text is needed to give a mistake's line and column.
func (c *compiler) exprAfter(env *environment, path, before, source string, want *cel.Type) *Expr {
	if source == "" || env.cel == nil {
		return nil
	}
	checked, issues := env.cel.Compile(source)
	if issues.Err() != nil {
		c.errs = append(c.errs, env.locate(issues.Errors()[0], path, before, source))
		return nil
	}
	resultType := checked.OutputType()
	if want != nil && !resultType.IsExactType(want) && !resultType.IsExactType(cel.DynType) {
		c.fail(path, "gives %s; want %s", resultType, want)
		return nil
	}
	e := &Expr{Source: strings.Join(strings.Fields(source), " "), resultType: resultType}
	for _, reference := range checked.NativeRep().ReferenceMap() {
		c.used[reference.Name] = true
		if v := variables[reference.Name]; v != nil && v.available == whileMatching {
			e.readsBodies = true
		}
		e.ReadsHarm = e.ReadsHarm || strings.HasPrefix(reference.Name, "harm.")
		if reference.Name == "event.namespaceLabels" || reference.Name == "event.namespaceAnnotations" || e.ReadsHarm {
			e.needsEngine = true
		}
	}
	var err error
	e.program, e.products, err = instrument(env.cel, checked.NativeRep())
	if err != nil {
		c.fail(path, "%v", err)
		return nil
	}
	return e
}

// locate turns CEL's complaint about an expression into a mistake at a line and column of its field.
func (env *environment) locate(complaint *cel.Error, path, before, source string) *Error {
	line, column := max(complaint.Location.Line(), 1), max(complaint.Location.Column(), 0)
	var rest string // of the line, from the mistake on
	if lines := strings.Split(source, "\n"); line <= len(lines) {
		runes := []rune(lines[line-1])
		rest = string(runes[min(column, len(runes)):])
	}
	linesBefore := strings.Split(before, "\n")
	if line == 1 {
		column += len([]rune(linesBefore[len(linesBefore)-1]))
	}
	return &Error{Path: path, Line: line + len(linesBefore) - 1, Column: column + 1, Message: env.reword(complaint.Message, rest)}
}

var dottedName = regexp.MustCompile(`^(\w+)(\.\w+)?`)

// reword improves CEL's message about an unknown name. For `event.usr`, CEL says only that `event`
// is undeclared. The source from the mistake on has the whole name.
func (env *environment) reword(message, source string) string {
	parts := dottedName.FindStringSubmatch(source)
	if parts == nil || !strings.HasPrefix(message, "undeclared reference") || !strings.Contains(message, "'"+parts[1]+"'") {
		return message
	}
	name, prefix := parts[0], parts[1]
	if variables[name] != nil || variables[prefix] != nil {
		return name + " cannot be used here: see which sources and fields have it in docs/rule-language.md"
	}
	siblings := slices.DeleteFunc(slices.Clone(env.names), func(known string) bool { return !strings.HasPrefix(known, prefix+".") })
	if len(siblings) == 0 {
		return name + " is not known; text goes in quotes"
	}
	return name + " is not known; " + text.Choices(name, siblings)
}
