package decode

import (
	"slices"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
	"github.com/kubewitness/kubewitness/internal/jsonview"
)

// What is kept of a value that is too large to keep whole. docs/inputs.md states these limits.
const (
	maxKeptMember = 32 << 10 // A larger member is left out, or shrunk in turn if it is an object.
	maxKeptDepth  = 2
	// Past either of these the whole body is dropped, because a part of a list would be a wrong count.
	maxKeptItems = 250_000
	maxKeptList  = 64 << 20
	// Past this, a list's further items lose their labels and annotations, and the list stays.
	maxKeptListLabels = 32 << 20
)

// shrink returns a copy of the next value if that is no larger than maxWhole. Of a larger object it
// returns the small members, and of anything else nil. For example,
//
//	{"data":{"big":"…50 MB…","small":"a"},"metadata":{"name":"web"}}
//
// becomes
//
//	{"data":{"small":"a"},"metadata":{"name":"web"}}
//
// Each item of a list is cut down to the fields of audit.Object, so that the list keeps its count.
func shrink(walk *jsonwalk.Decoder, maxWhole int) (value []byte, whole bool, err error) {
	raw, err := walk.WholeUpTo(maxWhole)
	switch {
	case err != nil || len(raw) > maxWhole && raw[0] != '{':
		return nil, false, err
	case raw != nil:
		return slices.Clone(raw), true, nil
	case walk.Kind() != '{':
		return nil, false, walk.Skip()
	}
	var s shrinker
	if err := s.object(walk, 0); err != nil || s.overflowed {
		return nil, false, err
	}
	return s.out, false, nil
}

// shrinker writes the shrunk form of one object.
type shrinker struct {
	out        []byte
	listSize   int  // how much of out is a list's items, which have limits of their own
	isItem     bool // The object is itself an item of a list, so its "items" are nothing special.
	overflowed bool // The list is past its limits.
}

// object keeps the small members of the next value, which is depth levels into the body.
func (s *shrinker) object(walk *jsonwalk.Decoder, depth int) error {
	// Each level gets a quarter of the room of the level above it. One member, such as a
	// ConfigMap's data, then leaves room for the metadata after it.
	room := jsonwalk.MaxWhole >> (2 * depth)
	start := len(s.out) - s.listSize
	s.out = append(s.out, '{')
	err := walk.Members(func(name string) error {
		used := len(s.out) - s.listSize - start
		switch {
		case used+len(name) > room:
			return walk.Skip()
		case name == "items" && depth == 0 && !s.isItem && walk.Kind() == '[':
			s.out = jsonwalk.AppendName(s.out, name)
			return s.items(walk)
		}
		return s.member(walk, name, depth)
	})
	s.out = append(s.out, '}')
	return err
}

// member keeps the next value if it is small, and shrinks it if it is a large object.
func (s *shrinker) member(walk *jsonwalk.Decoder, name string, depth int) error {
	isObject := walk.Kind() == '{'
	raw, err := walk.Whole()
	if err != nil {
		return err
	}
	if raw != nil && len(raw) <= maxKeptMember {
		s.out = append(jsonwalk.AppendName(s.out, name), raw...)
		return nil
	}
	if raw != nil {
		walk = jsonwalk.Over(raw)
	}
	switch {
	case !isObject || depth == maxKeptDepth:
		return walk.Skip()
	case depth == 1 && (name == "labels" || name == "annotations"):
		s.out = jsonwalk.AppendName(s.out, name)
		return s.labels(walk)
	}
	s.out = jsonwalk.AppendName(s.out, name)
	return s.object(walk, depth+1)
}

// labels keeps of large labels or annotations what an audit.Object would.
func (s *shrinker) labels(walk *jsonwalk.Decoder) error {
	const trimAt = 4096 // entries; this bounds the memory
	labels := map[string]string{}
	err := walk.Members(func(key string) error {
		raw, err := walk.Whole()
		if err == nil && raw == nil {
			return walk.Skip()
		}
		const longestEscape = len(`\u0000`)
		if err == nil && raw[0] == '"' && len(key)+len(raw) <= longestEscape*audit.MaxLabelValue {
			labels[key] = string(jsonwalk.Unquote(raw))
		}
		if len(labels) >= trimAt {
			audit.LimitLabels(labels)
		}
		return err
	})
	s.out = appendLabels(s.out, labels)
	return err
}

// items keeps a summary of each item of the next value, an array.
func (s *shrinker) items(walk *jsonwalk.Decoder) error {
	start, count := len(s.out), 0
	s.out = append(s.out, '[')
	var summary itemSummary
	var room jsonview.Room
	add := func(item jsonview.Value) (length int) {
		if length = len(item.Raw()); length > 0 && !s.overflowed {
			s.out = summary.appendItem(s.out, item)
		}
		return length
	}
	err := walk.Items(jsonwalk.ItemReader{
		Begin: func() {
			count++
			if count > maxKeptItems || len(s.out)-summary.labelBytes > maxKeptList {
				s.overflowed = true
			}
			if s.overflowed {
				s.out = nil
			} else if count > 1 {
				s.out = append(s.out, ',')
			}
		},
		Quick: func(text []byte) int {
			if text[0] != '{' {
				return 0 // A number may go on beyond the text.
			}
			return add(room.First(text))
		},
		Try: func(item []byte) (bool, error) { return add(room.Parse(item)) > 0, nil },
		Exact: func(walk *jsonwalk.Decoder) error {
			item, err := shrinkItem(walk)
			if err == nil {
				add(room.Parse(item))
			}
			return err
		},
	})
	s.out = append(s.out, ']')
	s.listSize += len(s.out) - start
	return err
}

// shrinkItem returns the next value, or as much of it as its summary needs.
func shrinkItem(walk *jsonwalk.Decoder) ([]byte, error) {
	raw, err := walk.Whole()
	switch {
	case err != nil || raw != nil:
		return raw, err
	case walk.Kind() != '{':
		return []byte("{}"), walk.Skip()
	}
	s := shrinker{isItem: true}
	err = s.object(walk, 0)
	return s.out, err
}
