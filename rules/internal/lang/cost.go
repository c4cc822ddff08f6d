package lang

import (
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

// This file says what an expression's work costs, and instrument.go makes expressions pay it.
//
// Cost is counted in steps, not in time, so that an expression fails on the same input on every
// machine and in every replay. One step is a short turn of a loop, one item of a list or a map that
// a function reads, or ten bytes of text that it reads.
//
// CEL has a cost limit of its own, which we do not use. Its bookkeeping grows with every turn of a
// loop and is searched at each one, so it makes loops quadratic. It also charges for a function
// only after the function has run, which is too late for a slow one.

const (
	// MaxSteps is the most that one expression may take.
	MaxSteps = 1_000_000

	bytesPerStep = 10
	// nodesPerStep is how many nodes of a loop's syntax tree cost one step at each turn.
	nodesPerStep = 8
)

// meter counts the steps of the expression that is running.
type meter struct {
	left int
	// products holds, for each call in the expression whose operands' lengths multiply, the product
	// of those that have been evaluated so far.
	products []int
}

// spend ends the evaluation if the expression cannot afford the steps. It does so as CEL's own
// limit does, by a panic that CEL turns into an error, because `||` could swallow an error value.
func (m *meter) spend(steps int) {
	if steps > m.left {
		m.left = 0
		panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded, Message: "took too many steps"})
	}
	m.left -= steps
}

// price says what a function costs, by the operands that it is given.
type price struct {
	// read charges for reading one operand. It is nil if that takes constant time.
	read func(*meter, ref.Val)
	// multiplies is set if the function may go through one operand for each part of another.
	multiplies bool
	// freeWithLiteral is set if the function reads no further than its shorter operand. With a
	// literal operand it then takes constant time.
	freeWithLiteral bool
}

// priceOf gives a function's price. A function that is not listed reads each operand once.
func priceOf(function string) price {
	switch function {
	case operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, operators.Conditional, operators.NotStrictlyFalse,
		operators.Index, operators.OptIndex, operators.OptSelect,
		"type", "dyn", "first", "last", "or", "orValue", "hasValue", "value", "optional.of", "optional.ofNonZeroValue":
		return price{}
	case operators.Add, "size":
		return price{read: (*meter).readText} // Joining or counting lists does not read their items.
	case operators.In:
		return price{read: (*meter).readUnlessMap}
	case operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals,
		"startsWith", "endsWith":
		return price{read: (*meter).readAll, freeWithLiteral: true}
	case "matches", "indexOf", "lastIndexOf", "replace", "join", "sets.contains", "sets.equivalent", "sets.intersects":
		return price{read: (*meter).readAll, multiplies: true}
	case "distinct":
		return price{read: (*meter).compareAllPairs}
	case "lists.range":
		return price{read: (*meter).makeItems}
	}
	return price{read: (*meter).readAll}
}

// readAll charges for a value and for everything inside it.
func (m *meter) readAll(value ref.Val) {
	switch value := value.(type) {
	case *types.Optional:
		if value.HasValue() {
			m.readAll(value.GetValue())
		}
	case traits.Mapper:
		m.spend(length(value))
		for keys := value.Iterator(); keys.HasNext() == types.True; {
			key := keys.Next()
			m.readText(key)
			m.readAll(value.Get(key))
		}
	case traits.Lister:
		m.spend(length(value))
		for items := value.Iterator(); items.HasNext() == types.True; {
			m.readAll(items.Next())
		}
	default:
		m.readText(value)
	}
}

func (m *meter) readText(value ref.Val) {
	switch value.(type) {
	case types.String, types.Bytes:
		m.spend(length(value))
	}
}

func (m *meter) readUnlessMap(value ref.Val) {
	if _, isMap := value.(traits.Mapper); !isMap {
		m.readAll(value)
	}
}

func (m *meter) compareAllPairs(list ref.Val) {
	m.readAll(list)
	m.spend(length(list) * length(list))
}

func (m *meter) makeItems(count ref.Val) {
	if count, ok := count.(types.Int); ok && count > 0 {
		m.spend(int(min(count, MaxSteps+1)))
	}
}

// length is the number of steps that it takes to go through a value without looking inside its items.
func length(value ref.Val) int {
	switch value := value.(type) {
	case types.String:
		return len(value) / bytesPerStep
	case types.Bytes:
		return len(value) / bytesPerStep
	case traits.Sizer:
		size, _ := value.Size().(types.Int)
		return int(size)
	}
	return 0
}
