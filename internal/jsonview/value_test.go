package jsonview

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-json/jsontext"
)

// decoded is what the standard library would make of a value.
func decoded(v Value) any {
	switch v.Kind() {
	case '{':
		object := map[string]any{}
		for name := range v.Members() {
			object[name] = decoded(v.At(name))
		}
		return object
	case '[':
		list := make([]any, 0, v.Len())
		for item := range v.Items() {
			list = append(list, decoded(item))
		}
		return list
	case '"':
		return v.Text()
	case 't', 'f':
		return v.IsTrue()
	case 'n':
		return nil
	}
	return json.Number(v.Raw())
}

func agreesWithTheLibrary(t *testing.T, text []byte) {
	v := Parse(text)
	if isValid := json.Valid(text); isValid != (v.Kind() != 0) {
		t.Fatalf("%q: the library says that valid is %v", text, isValid)
	} else if !isValid {
		return
	}
	var want any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&want); err != nil || !reflect.DeepEqual(decoded(v), want) {
		t.Fatalf("%q gives %#v, and not %#v (%v)", text, decoded(v), want, err)
	}
}

const everyForm = `{"a":[10,-0.5e3,true,false,null,[],{},[{"b":"\\"}]],"zoë":{"\u0063":"a long text with \"quotes\"","c":{"d":[[1],2]}},"e":0}`

func TestNoDamagedByteMakesItDifferFromTheLibrary(t *testing.T) {
	for i := range len(everyForm) + 1 {
		agreesWithTheLibrary(t, []byte(everyForm[:i]))
		agreesWithTheLibrary(t, []byte(everyForm[i:]))
		for _, b := range []byte("{}[],:\"\\ \n0-.eun\x1f\x7f\x80\xff") {
			agreesWithTheLibrary(t, slices.Insert([]byte(everyForm), i, b))
			agreesWithTheLibrary(t, slices.Replace([]byte(everyForm), i, min(i+1, len(everyForm)), b))
		}
	}
}

func TestDepthHidesNoField(t *testing.T) {
	deep := strings.Repeat("[", 9000) + strings.Repeat("]", 9000)
	if got := Parse([]byte(`{"padding":`+deep+`,"spec":{"replicas":3}}`)).At("spec", "replicas").Int(); got != 3 {
		t.Errorf("got %d replicas", got)
	}
}

func TestWhatIsMissingReadsAsEmpty(t *testing.T) {
	v := Parse([]byte(`{"list":[1],"text":"a"}`))
	for _, missing := range []Value{v.At("none", "deeper"), v.At("list", "0"), v.At("text", "a"), v.At("Text")} {
		if missing.IsSet() || missing.Text() != "" || missing.OptionalInt() != nil || missing.Len() != 0 || !missing.Time().IsZero() {
			t.Errorf("got %s", missing.Raw())
		}
	}
}

func FuzzItAgreesWithTheLibrary(f *testing.F) {
	f.Add([]byte(everyForm))
	f.Fuzz(agreesWithTheLibrary)
}

func TestItTakesTheDepthThatTheLibraryTakes(t *testing.T) {
	for _, innermost := range []string{"1", "[]", "{}"} {
		for depth := 9998; depth <= 10_001; depth++ {
			text := []byte(strings.Repeat("[", depth) + innermost + strings.Repeat("]", depth))
			if got, want := Parse(text).Kind() != 0, jsontext.Value(text).IsValid(); got != want {
				t.Errorf("%s at depth %d: valid is %v, want %v", innermost, depth, got, want)
			}
		}
	}
}
