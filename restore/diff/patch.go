package diff

import (
	"strconv"
	"strings"

	"github.com/kubewitness/kubewitness/kube"
)

// InPatch lists the fields that a patch sets or removes, for a write whose object is not known from before.
// It gives nothing for a server-side apply, which sends the unchanged fields too.
func InPatch(resource kube.Resource, patch []byte) []Field {
	w := walker{resource: resource}
	switch patch := parse(patch).(type) {
	case map[string]any:
		if patch["kind"] == nil {
			w.merge(place{}, patch)
		}
	case []any:
		for _, operation := range patch {
			operation, _ := operation.(map[string]any)
			if pointer, _ := operation["path"].(string); strings.HasPrefix(pointer, "/") && operation["op"] != "test" {
				w.merge(placeOf(pointer), operation["value"])
			}
		}
	}
	return w.fields
}

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~").Replace

// placeOf reads a JSON pointer.
func placeOf(pointer string) (at place) {
	for _, token := range strings.Split(pointer, "/")[1:] {
		if _, err := strconv.Atoi(token); at.path != "" && (err == nil || token == "-") {
			at = at.element(token)
		} else {
			at = at.member(unescapePointer(token))
		}
	}
	return at
}

func (w *walker) merge(at place, value any) {
	members, _ := value.(map[string]any)
	list, _ := value.([]any)
	switch {
	case isNoise(w.resource, at.keys), at.path == "" && len(members) == 0:
	case members["$patch"] == "delete":
		w.add(at, nil, nil).FromUnknown = true
	case len(members) > 0 && len(at.keys) < maxDepth:
		for _, key := range keysOf(members, nil) {
			// Those with a dollar sign tell a strategic merge how to work, and an element's name only finds it.
			if !strings.HasPrefix(key, "$") && (key != "name" || !strings.HasSuffix(at.path, "["+nameOf(value)+"]")) {
				w.merge(at.member(key), members[key])
			}
		}
	case len(list) > 0 && namesIn(list) != nil:
		for _, element := range list {
			w.merge(at.element(nameOf(element)), element)
		}
	default:
		w.add(at, nil, value).FromUnknown = true
	}
}
