package history

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
)

// ErrDamaged is the error for a block that does not decode.
var ErrDamaged = errors.New("damaged history block")

// AddBlock takes in a block's deletions that match. It decodes no more than it must to tell.
func (s *Search) AddBlock(cluster string, block []byte) error {
	if len(block) < 2 || block[0] == 0 {
		return ErrDamaged
	} else if block[0] > blockFormat {
		return fmt.Errorf("history stored in format %d by a newer kubewitness; this one reads format %d", block[0], blockFormat)
	}
	q, r := &s.query, reader{data: block[2:]}
	if time.UnixMicro(r.signed()).Before(s.oldest) || !bytes.Contains(block, []byte(q.Namespace)) ||
		block[1]&flagUnknown == 0 && !bytes.Contains(block, []byte(q.Name)) {
		return r.err
	}
	shared := make(table, r.count())
	for i := range shared {
		shared[i].data = r.bytes()
	}
	var objects []rules.Deleted
	var absent sharedString
	for at := int64(0); len(r.data) > 0; {
		at += r.signed()
		request, cause, party, finalizers := shared.pick(&r), shared.pick(&r), &absent, &absent
		if block[0] >= 2 {
			party, finalizers = shared.pick(&r), shared.pick(&r)
		}
		auditID, count := r.bytes(), r.count()
		d := request.request(s, &r)
		wanted := d != nil && s.wantsTime(time.UnixMicro(at))
		objects = objects[:0]
		for range count {
			namespace, name := shared.pick(&r), r.bytes()
			if wanted && (q.Name == "" || q.Name == string(name)) &&
				(q.Namespace == "" || q.Namespace == d.Namespace || q.Namespace == string(namespace.data) || q.Namespace == string(name)) {
				objects = append(objects, rules.Deleted{Namespace: string(namespace.data), Name: string(name)})
			}
		}
		if wanted && (count == 0 || len(objects) > 0) {
			d.Time, d.AuditID, d.Objects, d.Cause = time.UnixMicro(at), string(auditID), objects, cause.cause(&r)
			d.Party, d.Finalizers = party.cause(&r), finalizers.list(&r)
			if r.err == nil {
				s.Add(cluster, *d)
			}
		}
	}
	return r.err
}

// table holds a block's shared strings, each decoded when it is first needed.
type table []sharedString

type sharedString struct {
	data      []byte
	examined  bool
	asRequest *rules.Deletion
	asCause   *alert.Cause
	asList    []string
}

func (t table) pick(r *reader) *sharedString {
	if n := r.unsigned(); n < uint64(len(t)) {
		return &t[n]
	}
	r.fail()
	return &sharedString{}
}

// request is nil if it is for another resource.
func (s *sharedString) request(search *Search, outer *reader) *rules.Deletion {
	if s.examined {
		return s.asRequest
	}
	s.examined = true
	r := reader{data: s.data}
	if search.wantsResource(string(r.bytes()), string(r.bytes())) {
		r.data, s.asRequest = s.data, &rules.Deletion{}
		for _, field := range requestFields(s.asRequest) {
			*field = string(r.bytes())
		}
		s.asRequest.Actor.Extra = r.extra()
	}
	if r.err != nil {
		outer.fail()
	}
	return s.asRequest
}

func (s *sharedString) cause(outer *reader) *alert.Cause {
	if s.asCause == nil && len(s.data) > 0 {
		r := reader{data: s.data}
		s.asCause = &alert.Cause{Time: time.UnixMicro(r.signed()).UTC()}
		for _, field := range causeFields(s.asCause) {
			*field = string(r.bytes())
		}
		if r.err != nil {
			outer.fail()
		}
	}
	return s.asCause
}

func (s *sharedString) list(outer *reader) []string {
	if s.asList == nil && len(s.data) > 0 {
		r := reader{data: s.data}
		for len(r.data) > 0 {
			s.asList = append(s.asList, string(r.bytes()))
		}
		if r.err != nil {
			outer.fail()
		}
	}
	return s.asList
}

// reader gives zeros once it has met damage.
type reader struct {
	data []byte
	err  error
}

func (r *reader) fail() { r.data, r.err = nil, ErrDamaged }

// extra reads keys and values up to the end.
func (r *reader) extra() map[string]string {
	if len(r.data) == 0 {
		return nil
	}
	extra := map[string]string{}
	for len(r.data) > 0 {
		key := string(r.bytes())
		extra[key] = string(r.bytes())
	}
	return extra
}

func (r *reader) unsigned() uint64 {
	value, n := binary.Uvarint(r.data)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.data = r.data[n:]
	return value
}

func (r *reader) signed() int64 {
	zigzag := r.unsigned()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// count is a number of things that each take a byte at least.
func (r *reader) count() int {
	n := r.unsigned()
	if n > uint64(len(r.data)) {
		r.fail()
		return 0
	}
	return int(n)
}

func (r *reader) bytes() []byte {
	n := r.count()
	value := r.data[:n]
	r.data = r.data[n:]
	return value
}
