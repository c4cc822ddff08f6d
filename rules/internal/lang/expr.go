package lang

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"

	"github.com/kubewitness/kubewitness/internal/text"
)

// maxQuotedSource is how much of an expression an error message quotes.
const maxQuotedSource = 80

// Expr is a compiled CEL expression. A nil Expr stands for one that the rule leaves out: it gives
// false, the empty string or zero.
type Expr struct {
	// Source is the expression as it was written, on one line.
	Source     string
	program    cel.Program
	resultType *cel.Type
	products   int // how many entries it needs in meter.products
	// readsBodies is set if it can run only in the match step, and needsEngine if it cannot run
	// there, because only the engine knows a namespace's labels and a request's harm.
	readsBodies, needsEngine bool
	// ReadsHarm is set if it reads one of the harm.* variables.
	ReadsHarm bool
}

// Bool evaluates a condition.
func (e *Expr) Bool(s *Scope) (bool, error) {
	value, err := evalAs[types.Bool](e, s)
	return bool(value), err
}

// Text evaluates an expression and writes its value for people.
func (e *Expr) Text(s *Scope) (string, error) {
	if e == nil {
		return "", nil
	}
	value, err := e.eval(s)
	if err != nil {
		return "", err
	}
	return show(value), nil
}

// evalAs evaluates an expression that must give a T. What it reads from a body has no type until it runs.
func evalAs[T ref.Val](e *Expr, s *Scope) (T, error) {
	var zero T
	if e == nil {
		return zero, nil
	}
	value, err := e.eval(s)
	if err != nil {
		return zero, err
	}
	result, ok := value.(T)
	if !ok {
		return zero, e.failure("gave a " + value.Type().TypeName())
	}
	return result, nil
}

// eval runs the expression within MaxSteps, or up to five times as many on large bodies, and within
// the scope's allowance if it has one.
func (e *Expr) eval(s *Scope) (ref.Val, error) {
	limit := MaxSteps
	if s.Bodies != nil {
		// Otherwise padding would make a rule fail on the object that it looks for.
		limit *= min(1+s.Bodies.size()/ordinarySize, 5)
	}
	if s.Allowance != nil {
		limit = min(limit, *s.Allowance)
	}
	s.meter.left = limit
	s.meter.products = slices.Grow(s.meter.products[:0], e.products)[:e.products]
	value, _, err := e.program.Eval(s)
	if s.Allowance != nil {
		*s.Allowance -= limit - s.meter.left
	}
	if err != nil {
		return nil, e.failure(e.reasonFor(err))
	}
	return value, nil
}

// reasonFor keeps the part of CEL's message that is safe to log. What follows the colon can quote a
// value from a body, so it stays only if it is a key that the expression itself names.
func (e *Expr) reasonFor(err error) string {
	if key, missing := strings.CutPrefix(err.Error(), "no such key: "); missing && strings.Contains(e.Source, key) {
		return err.Error()
	}
	reason, _, _ := strings.Cut(err.Error(), ":")
	return reason
}

func (e *Expr) failure(reason string) error {
	return fmt.Errorf("%s: %s", text.Cut(e.Source, maxQuotedSource), reason)
}
