package restore

import (
	"slices"

	"github.com/kubewitness/kubewitness/restore/diff"
)

// document is a JSON object of any kind. It has no Go type, because a manifest must keep the fields
// that this program has never heard of. Its methods treat a missing or mistyped member as empty.
type document map[string]any

// parseDocument keeps numbers as they were written. It gives an empty document for a body that is no
// JSON object, which no Change has.
func parseDocument(body []byte) document {
	if members := diff.Parse(body); members != nil {
		return members
	}
	return document{}
}

// child returns a member that is an object. If there is none, changes to the result are lost.
func (d document) child(name string) document {
	if child, ok := d[name].(map[string]any); ok {
		return child
	}
	return document{}
}

func (d document) text(name string) string {
	s, _ := d[name].(string)
	return s
}

// list returns the objects in a member that is an array.
func (d document) list(name string) []document {
	elements, _ := d[name].([]any)
	var list []document
	for _, element := range elements {
		if child, ok := element.(map[string]any); ok {
			list = append(list, child)
		}
	}
	return list
}

func (d document) remove(names ...string) {
	for _, name := range names {
		delete(d, name)
	}
}

// removeWithin removes members from an object that is a member, and that too if it is left empty.
func (d document) removeWithin(parent string, names ...string) {
	child := d.child(parent)
	child.remove(names...)
	if len(child) == 0 {
		delete(d, parent)
	}
}

// removeNamed removes elements from a member that is an array, and the array if it is left empty.
// An element's name is its member "name", or the element itself if it is a string.
func (d document) removeNamed(array string, unwanted func(name string) bool) {
	elements, _ := d[array].([]any)
	elements = slices.DeleteFunc(elements, func(element any) bool {
		name, _ := element.(string)
		if child, ok := element.(map[string]any); ok {
			name = document(child).text("name")
		}
		return unwanted(name)
	})
	d[array] = elements
	if len(elements) == 0 {
		delete(d, array)
	}
}
