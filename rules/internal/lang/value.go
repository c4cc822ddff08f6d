package lang

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	// maxField is the length of the longest text that a field keeps.
	maxField = 256
	// maxListItems is how many items of one list are shown.
	maxListItems = 32
	// maxShownItems is how many items are shown in all, of lists within lists.
	maxShownItems = 1024
)

// show writes a value for people. A map is not shown, since it would be part of a body, and bodies
// are never kept.
func show(value ref.Val) string {
	itemsLeft := maxShownItems
	return showWithin(value, &itemsLeft)
}

func showWithin(value ref.Val, itemsLeft *int) string {
	switch value := value.(type) {
	case types.String:
		return string(value)
	case types.Duration:
		return text.Duration(value.Duration)
	case types.Timestamp:
		return value.UTC().Format(time.RFC3339)
	case types.Double:
		return strconv.FormatFloat(float64(value), 'f', -1, 64)
	case types.Null:
		return ""
	case *types.Optional:
		if !value.HasValue() {
			return ""
		}
		return showWithin(value.GetValue(), itemsLeft)
	case traits.Lister:
		var items []string
		for it := value.Iterator(); it.HasNext() == types.True && len(items) < maxListItems && *itemsLeft > 0; {
			*itemsLeft--
			items = append(items, showWithin(it.Next(), itemsLeft))
		}
		return strings.Join(items, ", ")
	}
	if converted, ok := value.ConvertToType(types.StringType).(types.String); ok {
		return string(converted)
	}
	return "{…}"
}

// toStored turns a field's value into what the journal keeps of it: a truth value, a whole number,
// or short text in which apparent passwords are masked.
func toStored(value ref.Val) record.Value {
	switch value := value.(type) {
	case types.Bool:
		return record.Value{Bool: new(bool(value))}
	case types.Int:
		return record.Value{Number: new(int64(value))}
	case types.Double: // Every number in a body is one.
		if f := float64(value); f == math.Trunc(f) && math.Abs(f) < 1<<53 {
			return record.Value{Number: new(int64(f))}
		}
	}
	// Masking sees more than will be kept, so that the cut cannot hide what marks a password as one.
	masked := text.Redact(text.Cut(show(value), 16*maxField))
	return record.Value{Text: text.Cut(masked, maxField)}
}

// fromStored gives a field's value back to an expression.
func fromStored(stored record.Value) ref.Val {
	switch {
	case stored.Number != nil:
		return types.Int(*stored.Number)
	case stored.Bool != nil:
		return types.Bool(*stored.Bool)
	}
	return types.String(stored.Text)
}

// storedType is the type that a field of type t has after toStored.
func storedType(t *cel.Type) *cel.Type {
	switch t.Kind() {
	case types.BoolKind, types.IntKind, types.DynKind:
		return t
	case types.DoubleKind:
		return cel.DynType // It is a number if it was whole, and text if not.
	}
	return cel.StringType
}
