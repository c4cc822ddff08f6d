package lang

import (
	"reflect"
	"slices"
	"strconv"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"github.com/kubewitness/kubewitness/internal/jsonview"
)

// fromJSON gives a part of a body to an expression. Every number is a double.
func fromJSON(v jsonview.Value) ref.Val {
	switch v.Kind() {
	case '{':
		return &jsonObject{json: v}
	case '[':
		return types.NewRefValList(types.DefaultTypeAdapter, appendItems(nil, v))
	case '"':
		return types.String(v.Text())
	case 't', 'f':
		return types.Bool(v.IsTrue())
	case 'n':
		return types.NullValue
	}
	number, _ := strconv.ParseFloat(string(v.Raw()), 64) // One that is out of range gives infinity.
	return types.Double(number)
}

func appendItems(list []ref.Val, array jsonview.Value) []ref.Val {
	for item := range array.Items() {
		list = append(list, fromJSON(item))
	}
	return list
}

// jsonObject is a CEL map that reads only those of its members that an expression asks for, and each
// of them once. A rule looks at a few fields of an object that has hundreds.
type jsonObject struct {
	json    jsonview.Value
	members []jsonMember  // nil until one is asked for
	all     traits.Mapper // nil until an expression needs the whole
}

type jsonMember struct {
	name  string
	json  jsonview.Value
	value ref.Val // nil until it is asked for
}

func (m *jsonMember) read() ref.Val {
	if m.value == nil {
		m.value = fromJSON(m.json)
	}
	return m.value
}

func (o *jsonObject) list() []jsonMember {
	if o.members == nil {
		o.members = make([]jsonMember, 0, 8)
		for name, member := range o.json.Members() {
			o.members = append(o.members, jsonMember{name: name, json: member})
		}
	}
	return o.members
}

func (o *jsonObject) whole() traits.Mapper {
	if o.all == nil {
		all := map[ref.Val]ref.Val{}
		for i := range o.list() {
			all[types.String(o.members[i].name)] = o.members[i].read()
		}
		o.all = types.NewRefValMap(types.DefaultTypeAdapter, all)
	}
	return o.all
}

// Find takes a fixed time, as the count of an expression's steps assumes.
func (o *jsonObject) Find(key ref.Val) (ref.Val, bool) {
	const mostToSearch = 32
	name, isText := key.(types.String)
	if !isText || len(o.list()) > mostToSearch {
		return o.whole().Find(key)
	}
	for i := range slices.Backward(o.members) {
		if o.members[i].name == string(name) {
			return o.members[i].read(), true
		}
	}
	return nil, false
}

func (o *jsonObject) Contains(key ref.Val) ref.Val {
	_, found := o.Find(key)
	return types.Bool(found)
}

func (o *jsonObject) Get(key ref.Val) ref.Val     { return o.whole().Get(key) }
func (o *jsonObject) Iterator() traits.Iterator   { return o.whole().Iterator() }
func (o *jsonObject) Size() ref.Val               { return o.whole().Size() }
func (o *jsonObject) Equal(other ref.Val) ref.Val { return o.whole().Equal(other) }
func (o *jsonObject) ConvertToNative(t reflect.Type) (any, error) {
	return o.whole().ConvertToNative(t)
}
func (o *jsonObject) ConvertToType(t ref.Type) ref.Val { return o.whole().ConvertToType(t) }
func (o *jsonObject) Value() any                       { return o.whole().Value() }
func (o *jsonObject) IsZeroValue() bool                { return len(o.list()) == 0 }
func (o *jsonObject) Type() ref.Type                   { return types.MapType }
