// Package diff says which fields of a Kubernetes object a write changed.
//
// It leaves out what nobody wrote on purpose: the status, the apiserver's own metadata, and the annotations
// in which tools keep their state (noise.go). A value may be a password, so each field also says whether its
// values are plainly harmless (harmless.go), and Hide removes all others.
package diff

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"

	"github.com/kubewitness/kubewitness/kube"
)

// Field is one field that a write changed.
type Field struct {
	// Path is such as spec.template.spec.containers[app].image. An element of a list goes by its name if it has one.
	Path string `json:"path"`
	// From and To are JSON values. A field that did not exist has null.
	From json.RawMessage `json:"from"`
	To   json.RawMessage `json:"to"`
	// FromUnknown means that only the request is known, so From is null whatever the field was.
	FromUnknown bool `json:"fromUnknown,omitempty"`
	// Hidden means that both values have been made null, since they could hold a password.
	Hidden bool `json:"hidden,omitempty"`

	harmless bool
}

// Hide removes the values of the fields that are not plainly harmless.
func Hide(fields []Field) {
	for i := range fields {
		if f := &fields[i]; !f.harmless {
			f.From, f.To, f.Hidden = nil, nil, true
		}
	}
}

// Between compares two versions of an object, as Parse gives them. The fields of the metadata come last.
func Between(resource kube.Resource, before, after map[string]any) []Field {
	w := walker{resource: resource}
	w.compare(place{}, before, after)
	return w.fields
}

// Parse reads a JSON object, and keeps its numbers as they were written. It gives nil for anything else.
func Parse(body []byte) map[string]any {
	object, _ := parse(body).(map[string]any)
	return object
}

func parse(body []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // It stays nil.
	return value
}

// maxDepth is the depth at which a value is compared as a whole, since a path grows with it.
const maxDepth = 32

// place is where a value is. keys are the members' names on the way there, without the elements of lists.
type place struct {
	path string
	keys []string
}

var isPlainKey = regexp.MustCompile(`^[\w-]+$`).MatchString

func (p place) member(key string) place {
	next := place{p.path + "." + key, append(slices.Clip(p.keys), key)}
	if !isPlainKey(key) {
		next.path = p.path + "[" + strconv.Quote(key) + "]"
	} else if p.path == "" {
		next.path = key
	}
	return next
}

func (p place) element(name string) place { return place{p.path + "[" + name + "]", p.keys} }

// walker gathers the fields of one write.
type walker struct {
	resource kube.Resource
	fields   []Field
}

func (w *walker) add(at place, from, to any) *Field {
	harmless := isHarmless(w.resource, at.keys, from) && isHarmless(w.resource, at.keys, to)
	w.fields = append(w.fields, Field{Path: at.path, From: encode(from), To: encode(to), harmless: harmless})
	return &w.fields[len(w.fields)-1]
}

func encode(value any) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // It came from JSON.
	return bytes.TrimSpace(out.Bytes())
}

func (w *walker) compare(at place, from, to any) {
	if isNoise(w.resource, at.keys) || reflect.DeepEqual(from, to) {
		return
	}
	fromMembers, fromIsObject := from.(map[string]any)
	toMembers, toIsObject := to.(map[string]any)
	fromList, _ := from.([]any)
	toList, _ := to.([]any)
	switch {
	case len(at.keys) >= maxDepth:
		w.add(at, from, to)
	case (fromIsObject || from == nil) && (toIsObject || to == nil) && len(fromMembers)+len(toMembers) > 0:
		for _, key := range keysOf(fromMembers, toMembers) {
			w.compare(at.member(key), fromMembers[key], toMembers[key])
		}
	case (fromList != nil || from == nil) && (toList != nil || to == nil) && areObjects(slices.Concat(fromList, toList)):
		w.compareLists(at, fromList, toList)
	default:
		w.add(at, from, to)
	}
}

func keysOf(a, b map[string]any) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	keys = slices.Compact(keys)
	if i := slices.Index(keys, "metadata"); i >= 0 {
		keys = append(slices.Delete(keys, i, i+1), "metadata")
	}
	return keys
}

func areObjects(list []any) bool {
	return len(list) > 0 && !slices.ContainsFunc(list, func(element any) bool {
		_, isObject := element.(map[string]any)
		return !isObject
	})
}

// compareLists compares lists of objects. An element that came or went is one field.
func (w *walker) compareLists(at place, from, to []any) {
	if isTaints(w.resource, at.keys) {
		from, to = slices.DeleteFunc(slices.Clone(from), IsConditionTaint), slices.DeleteFunc(slices.Clone(to), IsConditionTaint)
	}
	fromNames, toNames := namesIn(from), namesIn(to)
	if fromNames == nil || toNames == nil {
		w.compareByPosition(at, from, to)
		return
	}
	var oldOrder, newOrder []any
	for _, element := range from {
		if name := nameOf(element); toNames[name] == nil {
			w.add(at.element(name), element, nil)
		} else {
			oldOrder = append(oldOrder, name)
		}
	}
	for _, element := range to {
		if name := nameOf(element); fromNames[name] == nil {
			w.add(at.element(name), nil, element)
		} else {
			newOrder = append(newOrder, name)
			w.compare(at.element(name), fromNames[name], element)
		}
	}
	if !slices.Equal(oldOrder, newOrder) { // The order of init containers and of variables matters.
		w.add(at.element("*").member("name"), oldOrder, newOrder)
	}
}

func nameOf(element any) string {
	members, _ := element.(map[string]any)
	name, _ := members["name"].(string)
	return name
}

// namesIn gives a list's elements by name, or nil unless each has a name of its own.
func namesIn(list []any) map[string]any {
	names := make(map[string]any, len(list))
	for _, element := range list {
		name := nameOf(element)
		if name == "" || names[name] != nil {
			return nil
		}
		names[name] = element
	}
	return names
}

// compareByPosition first sets aside the ends that are the same, so that one new element does not change all after it.
func (w *walker) compareByPosition(at place, from, to []any) {
	for len(from) > 0 && len(to) > 0 && reflect.DeepEqual(from[len(from)-1], to[len(to)-1]) {
		from, to = from[:len(from)-1], to[:len(to)-1]
	}
	for i := range max(len(from), len(to)) {
		switch element := at.element(strconv.Itoa(i)); {
		case i >= len(from):
			w.add(element, nil, to[i])
		case i >= len(to):
			w.add(element, from[i], nil)
		default:
			w.compare(element, from[i], to[i])
		}
	}
}
