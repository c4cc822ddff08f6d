package history

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// ErrDamaged is the error for a block that does not decode.
var ErrDamaged = errors.New("damaged history block")

// AddBlockFrom is AddBlock for a block that may be in a segment.
func (s *Search) AddBlockFrom(from Origin, block []byte) error {
	if s.tally != nil {
		defer s.tally.settle(from)
	}
	return s.AddBlock(from.Cluster, block)
}

// AddBlock takes in a block's deletions that match. It decodes no more than it must to tell.
func (s *Search) AddBlock(cluster string, block []byte) error {
	b, err := openBlock(block)
	if err != nil || b.newest.Before(s.oldest) {
		return err
	}
	// Names stand in a block as they are, so one that lacks these bytes cannot match.
	q := &s.query
	lacksName := block[1]&flagUnknown == 0 && !bytes.Contains(block, []byte(q.Name))
	if lacksName || !bytes.Contains(block, []byte(q.Namespace)) {
		return nil
	}
	var objects []rules.Deleted
	revisedUntil := s.revisedUntil(b.newest)
	b.shared = s.spareTable
	defer func() { s.spareTable = b.shared }()
	for row := range b.rows {
		if q.Namespace != "" && !row.mentions(q.Namespace) || !s.wantsTime(row.time()) {
			continue
		}
		d := row.request.request(s.wantsResource, &b.reader)
		if d == nil {
			continue
		}
		if q.User != "" && row.time().After(revisedUntil) && !row.names(q.User, &b.reader) {
			continue
		}
		objects = objects[:0]
		for _, object := range row.objects {
			// This passes over most objects without making strings of them. Add looks more closely at the rest.
			inNamespace := q.Namespace == "" || q.Namespace == d.Namespace || q.Namespace == string(object.namespace) || q.Namespace == string(object.name)
			if inNamespace && (q.Name == "" || q.Name == string(object.name)) {
				objects = append(objects, rules.Deleted{Namespace: string(object.namespace), Name: string(object.name)})
			}
		}
		if len(row.objects) > 0 && len(objects) == 0 {
			continue
		}
		d.Time, d.AuditID, d.Objects = row.time(), string(row.auditID), objects
		d.Cause, d.Party, d.Finalizers = row.cause.cause(&b.reader), row.party.cause(&b.reader), row.finalizers.list(&b.reader)
		d.PartyExtra, d.Explanation, d.Revision, d.Retracted = row.party.extra, row.explanation.explanation(&b.reader), row.version/2, isRetraction(row.version)
		if b.err == nil {
			s.add(cluster, d, b.format < 3)
		}
	}
	return b.err
}

// revisedUntil gives a time after which no revision gives a row to the user asked for, in a block that ends at newest.
func (s *Search) revisedUntil(newest time.Time) time.Time {
	var until time.Time
	for _, gain := range s.gains {
		if !gain.From.After(newest) && gain.To.After(until) {
			until = gain.To
		}
	}
	return until
}

// blockReader is a block whose first fields have been read.
type blockReader struct {
	reader
	format byte
	newest time.Time
	shared table // It is set by rows, which reuses the memory of any that it finds here.
}

func openBlock(block []byte) (*blockReader, error) {
	if len(block) < 2 || block[0] == 0 {
		return nil, ErrDamaged
	}
	if block[0] > blockFormat {
		return nil, fmt.Errorf("history stored in format %d by a newer kubewitness; this one reads format %d", block[0], blockFormat)
	}
	b := &blockReader{reader: reader{data: block[2:]}, format: block[0]}
	b.newest = time.UnixMicro(b.signed())
	return b, b.err
}

// packedRow is a row that still points into its block.
type packedRow struct {
	micros                            int64
	request, cause, party, finalizers *sharedString
	explanation                       *sharedString
	version                           int
	auditID                           []byte
	objects                           []packedObject
}

type packedObject struct{ namespace, name []byte }

func (row *packedRow) time() time.Time { return time.UnixMicro(row.micros) }

// mentions reports whether the row could be about a namespace, without decoding its request. Nearly all rows are not.
func (row *packedRow) mentions(namespace string) bool {
	request := row.request
	if !request.searched {
		request.searched, request.hasNamespace = true, bytes.Contains(request.data, []byte(namespace))
	}
	for i := 0; i < len(row.objects) && !request.hasNamespace; i++ {
		if object := &row.objects[i]; namespace == string(object.namespace) || namespace == string(object.name) {
			return true
		}
	}
	return request.hasNamespace
}

// names reports whether a pattern matches the row's caller, its cause or its party. The row's request
// must have been decoded, and a block must always be asked about the same pattern.
func (row *packedRow) names(pattern string, r *reader) bool {
	row.cause.cause(r)
	row.party.cause(r)
	return row.request.names(pattern) || row.cause.names(pattern) || row.party.names(pattern)
}

// rows yields each row in the same packedRow. It stops at damage, which it leaves in b.err.
func (b *blockReader) rows(yield func(*packedRow) bool) {
	r := &b.reader
	shared := r.table(b.shared)
	b.shared = shared
	row := packedRow{party: &sharedString{}, finalizers: &sharedString{}, explanation: &sharedString{}}
	for r.more() {
		row.micros += r.signed()
		row.request, row.cause = shared.pick(r), shared.pick(r)
		if b.format >= 2 {
			row.party, row.finalizers = shared.pick(r), shared.pick(r)
		}
		if b.format >= 3 {
			row.explanation = shared.pick(r)
			row.version = int(r.unsigned())
		}
		row.auditID, row.objects = r.bytes(), row.objects[:0]
		for range r.count() {
			row.objects = append(row.objects, packedObject{shared.pick(r).data, r.bytes()})
		}
		if r.err != nil || !yield(&row) {
			return
		}
	}
}

// table holds a block's shared strings, each decoded when it is first needed.
type table []sharedString

type sharedString struct {
	data          []byte
	examined      bool
	asRequest     *rules.Deletion
	asCause       *alert.Cause
	extra         map[string]string // what follows the fields of asCause
	asList        []string
	asExplanation *incident.Explanation
	asText        string
	// isUser is whether the request or the cause is that of the user asked for, once compared is set.
	compared, isUser bool
	// hasNamespace is whether the request has the bytes of the namespace asked for, once searched is set.
	searched, hasNamespace bool
	// These are what an Outliner makes of a request, and of a cause once hasParty is set.
	hasParty   bool
	asParty    uint32
	asOutlined *outlinedRequest
}

// table reads the shared strings, into the memory of an old table if that has room.
func (r *reader) table(old table) table {
	count := r.count()
	shared := slices.Grow(old[:0], count)[:count]
	for i := range shared {
		shared[i] = sharedString{data: r.bytes()}
	}
	return shared
}

func (t table) pick(r *reader) *sharedString {
	if n := r.unsigned(); n < uint64(len(t)) {
		return &t[n]
	}
	r.fail()
	return &sharedString{}
}

// request is nil if it is for another resource.
func (s *sharedString) request(wanted func(group, resource string) bool, outer *reader) *rules.Deletion {
	if s.examined {
		return s.asRequest
	}
	s.examined = true
	r := reader{data: s.data}
	if wanted(string(r.bytes()), string(r.bytes())) {
		r.at, s.asRequest = 0, &rules.Deletion{}
		fields := requestFields(s.asRequest)
		r.fields(fields[:])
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
		fields := causeFields(s.asCause)
		r.fields(fields[:])
		s.extra = r.extra()
		if r.err != nil {
			outer.fail()
		}
	}
	return s.asCause
}

func (s *sharedString) names(pattern string) bool {
	if !s.compared {
		s.compared = true
		if request := s.asRequest; request != nil {
			s.isUser = MatchesUser(pattern, request.Actor.User, request.Actor.Impersonated, request.Actor.Extra)
		} else if cause := s.asCause; cause != nil {
			s.isUser = MatchesUser(pattern, cause.User, cause.Impersonated, s.extra)
		}
	}
	return s.isUser
}

func (s *sharedString) list(outer *reader) []string {
	if s.asList == nil && len(s.data) > 0 {
		r := reader{data: s.data}
		for r.more() {
			s.asList = append(s.asList, string(r.bytes()))
		}
		if r.err != nil {
			outer.fail()
		}
	}
	return s.asList
}
