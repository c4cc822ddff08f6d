package restore

import (
	"bytes"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/kubewitness/kubewitness/audit"
)

// A plan holds a snapshot of each object, and there can be a hundred thousand. So a body is held compressed,
// and its labels, annotations and conditions are read from that only when they are asked for.

// packedBody is a whole body, compressed. The zero value is none.
type packedBody struct {
	packed []byte
	// size is the body's own.
	size       int
	dictionary *s2.Dict
}

func (p *packedBody) body() []byte {
	if p.packed == nil {
		return nil
	}
	body, _ := p.dictionary.Decode(nil, p.packed) // We packed it.
	return body
}

var packing = sync.Pool{New: func() any { return new([]byte) }}

// pack compresses a change's body, if that is whole. Objects of one resource have most of their text in
// common, so the first serves as the dictionary for the rest.
func (s *Scope) pack(c *Change) {
	if c.Detail != Whole || c.Body == nil {
		return
	}
	dictionary, known := s.dictionaries.Load(c.Key.Resource)
	if !known {
		sample := append(bytes.Clone(c.Body[:min(len(c.Body), s2.MaxDictSize-s2.MinDictSize)]), make([]byte, s2.MinDictSize)...)
		dictionary, _ = s.dictionaries.LoadOrStore(c.Key.Resource, s2.MakeDict(sample, nil))
	}
	buffer := packing.Get().(*[]byte)
	defer packing.Put(buffer)
	c.whole = packedBody{size: len(c.Body), dictionary: dictionary.(*s2.Dict)}
	*buffer = c.whole.dictionary.Encode((*buffer)[:cap(*buffer)], c.Body)
	c.whole.packed, c.Body = bytes.Clone(*buffer), nil
}

// snapshot is an object at one time. It has no packed body if only its metadata or a part of it is known.
type snapshot struct {
	audit.Object
	packedBody
	time            time.Time
	apiVersion      string
	resourceVersion int64
}

// snapshot returns the object as the change left it, or nil if it has no body. A whole body must have been packed.
func (c *Change) snapshot() *snapshot {
	if c.parsed != nil || c.Body == nil && c.whole.packed == nil {
		return c.parsed
	}
	s := &snapshot{packedBody: c.whole, time: c.Time, apiVersion: c.APIVersion, resourceVersion: c.ResourceVersion}
	// The body was valid when the change was made.
	if s.packed == nil {
		s.Object, _ = audit.Body(c.Body).Object()
	} else {
		s.Object = audit.Body(s.body()).Outline()
	}
	s.Kind, c.parsed = c.Kind, s // The items of a list do not repeat their kind.
	return s
}

// inDetail gives the object with its labels, annotations and conditions.
func (s *snapshot) inDetail() audit.Object {
	if s.packed == nil {
		return s.Object
	}
	object, _ := audit.Body(s.body()).Object()
	return object
}

// labels keeps what it reads, since a selector may be tried on the object many times.
func (s *snapshot) labels() map[string]string {
	if s.Metadata.Labels == nil {
		s.Metadata.Labels = s.inDetail().Metadata.Labels
	}
	return s.Metadata.Labels
}

// controllerOwner returns the owner whose controller made the object, or nil.
func (s *snapshot) controllerOwner() *audit.Reference {
	for i, owner := range s.Metadata.OwnerReferences {
		if owner.Controller {
			return &s.Metadata.OwnerReferences[i]
		}
	}
	return nil
}
