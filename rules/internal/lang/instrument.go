package lang

import (
	"cmp"
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

// Neither name can be written in a rule, since CEL's identifiers cannot hold an @.
const (
	hookFunction  = "@hook"
	meterVariable = "@meter"
)

// A hook sees a value on its way from one part of an expression to the next, and may replace it.
type hook func(*meter, ref.Val) ref.Val

// instrumenter puts hooks into an expression's syntax tree. They count its steps, and put the keys
// of maps in order. For example,
//
//	request.data.exists(key, key.matches('^a+$'))
//
// gets three hooks. The one around `request.data` hands the loop the map's keys, sorted. The one on
// the loop's condition charges for each turn. The one around `key` charges for the match before it
// runs: the key's length times the pattern's.
type instrumenter struct {
	factory ast.ExprFactory
	lastID  int64
	hooks   map[int64]hook // by the ID of the call that stands for each in the tree
	// products counts the calls that need an entry in meter.products.
	products int
}

// instrument plans a program for a checked expression, whose tree it changes. The program must run
// in a Scope whose meter has room for the number of products that is returned.
func instrument(env *cel.Env, tree *ast.AST) (program cel.Program, products int, err error) {
	in := &instrumenter{factory: ast.NewExprFactory(), lastID: ast.MaxID(tree), hooks: map[int64]hook{}}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.ComprehensionKind:
			in.loop(e)
		case ast.CallKind:
			in.call(e)
		}
	}))
	program, err = env.PlanProgram(tree, cel.EvalOptions(cel.OptOptimize), cel.CustomDecoratorV2(in.decorate))
	return program, in.products, err
}

// wrap gives an expression that passes the value of e through a hook.
func (in *instrumenter) wrap(e ast.Expr, h hook) ast.Expr {
	in.lastID++
	in.hooks[in.lastID] = h
	return in.factory.NewCall(in.lastID, hookFunction, e)
}

// loop instruments what macros such as exists, map and filter expand to.
func (in *instrumenter) loop(e ast.Expr) {
	loop := e.AsComprehension()
	nodes := 0
	ast.PostOrderVisit(loop.LoopStep(), ast.NewExprVisitor(func(ast.Expr) { nodes++ }))
	chargeTurn := func(m *meter, condition ref.Val) ref.Val {
		m.spend(1 + nodes/nodesPerStep)
		return condition
	}
	e.SetKindCase(in.factory.NewComprehension(e.ID(), in.wrap(loop.IterRange(), sortedKeys), loop.IterVar(), loop.AccuVar(),
		loop.AccuInit(), in.wrap(loop.LoopCondition(), chargeTurn), loop.LoopStep(), loop.Result()))
}

// sortedKeys replaces a map that is about to be looped over by the sorted list of its keys. A loop
// is the only way in which an expression could see the order of a Go map.
func sortedKeys(m *meter, value ref.Val) ref.Val {
	mapper, isMap := value.(traits.Mapper)
	if !isMap {
		return value
	}
	m.spend(length(mapper))
	keys := make([]ref.Val, 0, length(mapper))
	for it := mapper.Iterator(); it.HasNext() == types.True; {
		keys = append(keys, it.Next())
	}
	slices.SortFunc(keys, compareKeys)
	return types.NewRefValList(types.DefaultTypeAdapter, keys)
}

// compareKeys orders keys by their type first, since a map that a rule builds may mix types.
func compareKeys(a, b ref.Val) int {
	if a.Type() != b.Type() {
		return cmp.Compare(a.Type().TypeName(), b.Type().TypeName())
	}
	if a, ok := a.(traits.Comparer); ok {
		order, _ := a.Compare(b).(types.Int)
		return int(order)
	}
	return cmp.Compare(types.Format(a), types.Format(b))
}

// call makes a call pay its price as its operands are evaluated, and so before it runs.
func (in *instrumenter) call(e ast.Expr) {
	call := e.AsCall()
	operands := slices.Clone(call.Args())
	if call.IsMemberFunction() {
		operands = slices.Insert(operands, 0, call.Target())
	}
	price := priceOf(call.FunctionName())
	if price.read == nil || price.freeWithLiteral && slices.ContainsFunc(operands, isLiteral) {
		return
	}
	for i, operand := range operands {
		// CEL prepares a literal pattern or list once, but only if it finds it bare. A literal
		// number may still stand for much work, as in lists.range(1000000).
		if !isLiteral(operand) || call.FunctionName() == "lists.range" {
			operands[i] = in.wrap(operand, func(m *meter, value ref.Val) ref.Val {
				price.read(m, value)
				return value
			})
		}
	}
	if price.multiplies {
		in.multiply(operands)
	}
	if call.IsMemberFunction() {
		e.SetKindCase(in.factory.NewMemberCall(e.ID(), call.FunctionName(), operands[0], operands[1:]...))
	} else {
		e.SetKindCase(in.factory.NewCall(e.ID(), call.FunctionName(), operands...))
	}
}

// multiply wraps a call's operands so that together they charge the product of their lengths.
// CEL evaluates them from left to right: the first starts the product, and the last pays it.
func (in *instrumenter) multiply(operands []ast.Expr) {
	ofLiterals := 1
	var computed []int // the indexes of the operands that are not literals
	for i, operand := range operands {
		switch {
		case !isLiteral(operand):
			computed = append(computed, i)
		case operand.Kind() == ast.ListKind:
			ofLiterals *= 1 + operand.AsList().Size()
		default:
			ofLiterals *= 1 + length(operand.AsLiteral())
		}
	}
	product := in.products
	in.products++
	for _, i := range computed {
		isFirst, isLast := i == computed[0], i == computed[len(computed)-1]
		operands[i] = in.wrap(operands[i], func(m *meter, value ref.Val) ref.Val {
			if isFirst {
				m.products[product] = ofLiterals
			}
			m.products[product] = min(m.products[product]*(1+length(value)), MaxSteps+1)
			if isLast {
				m.spend(m.products[product])
			}
			return value
		})
	}
}

// isLiteral reports whether e is a constant, or a list of constants.
func isLiteral(e ast.Expr) bool {
	if e.Kind() == ast.ListKind {
		return !slices.ContainsFunc(e.AsList().Elements(), func(item ast.Expr) bool { return !isLiteral(item) })
	}
	return e.Kind() == ast.LiteralKind
}

// decorate is called for each node of the program that CEL plans, and swaps in the hooks.
func (in *instrumenter) decorate(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	if call, ok := node.(interpreter.InterpretableCall); ok && call.Function() == hookFunction {
		return &hookNode{id: call.ID(), operand: call.Args()[0], hook: in.hooks[call.ID()]}, nil
	}
	return node, nil
}

// hookNode is a hook as a node of a planned program.
type hookNode struct {
	id      int64
	operand interpreter.InterpretableV2
	hook    hook
}

func (n *hookNode) ID() int64 { return n.id }

func (n *hookNode) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	m, _ := frame.ResolveName(meterVariable)
	return n.hook(m.(*meter), n.operand.Exec(frame))
}

func (n *hookNode) Eval(variables interpreter.Activation) ref.Val {
	return n.Exec(interpreter.AsFrame(variables))
}
