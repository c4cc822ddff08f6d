package history

import (
	"maps"
	"slices"
	"time"

	"github.com/bits-and-blooms/bloom/v3"

	"github.com/kubewitness/kubewitness/internal/text"
)

// Outline says enough about some blocks for a search to tell that it need not read them. It may lead
// a search to read blocks in vain, but never to miss a row.
//
// For example, an outline says that its blocks run from 12:00 to 12:20, that they hold pods and jobs,
// which a CI account deleted, and that the name mysql-0 is not in them. A search for pod/mysql-0,
// for secrets, for alice or for yesterday passes over them all. A chart takes their counts.
type Outline struct {
	Oldest, Newest time.Time
	Kinds          []Kind
	// Names holds every object's name, every namespace and every cluster.
	Names *bloom.BloomFilter
	// Users has all that a query's user can match. If that would be too long, AnyUser is set instead.
	Users   []string
	AnyUser bool
	Counts  Counts
}

// Kind is a resource that an outline's blocks have rows about.
type Kind struct {
	Group, Resource string
	// Unlisted marks a deletecollection with an unknown list, which any name may match.
	Unlisted bool
}

const (
	// falseNames is how often an outline seems to have a name that it lacks. This costs 11 bits a name.
	falseNames = 0.005
	// maxUserBytes bounds an outline's list of users.
	maxUserBytes = 32 << 10
)

// Outliner makes an Outline.
type Outliner struct {
	outline Outline
	names   [][]byte // These point into the blocks.
	kinds   map[Kind]bool
	users   map[string]bool
	counter *counter
}

// NewOutliner starts an outline of no blocks.
func NewOutliner() *Outliner {
	return &Outliner{kinds: map[Kind]bool{}, users: map[string]bool{}, counter: newCounter()}
}

// AddBlock takes in a block, which must not change until Outline has been called. Of a damaged block,
// it takes in the rows that a search would find.
func (d *Outliner) AddBlock(from Origin, block []byte) error {
	b, err := openBlock(block)
	if err != nil {
		return err
	}
	d.counter.addBlock(from, b, func(row *packedRow) {
		d.addTime(row.time)
		row.cause.cause(&b.reader)
		row.party.cause(&b.reader)
		if request := row.request.asRequest; len(row.objects) == 0 {
			d.kinds[Kind{request.Group, request.Resource, true}] = true
		}
		for _, object := range row.objects {
			d.names = append(d.names, object.name)
		}
	})
	// The rows have had their requests and causes decoded, and there are far fewer of those than rows.
	for i := range b.shared {
		d.addShared(&b.shared[i])
	}
	return b.err
}

func (d *Outliner) addTime(at time.Time) {
	if d.outline.Oldest.IsZero() || at.Before(d.outline.Oldest) {
		d.outline.Oldest = at
	}
	if at.After(d.outline.Newest) {
		d.outline.Newest = at
	}
}

func (d *Outliner) addShared(s *sharedString) {
	if request := s.asRequest; request != nil {
		d.kinds[Kind{Group: request.Group, Resource: request.Resource}] = true
		d.addUser(request.Actor.User, request.Actor.Impersonated, request.Actor.Extra)
	}
	if cause := s.asCause; cause != nil {
		d.addUser(cause.User, cause.Impersonated, s.extra)
	}
}

// addUser notes all that MatchesUser looks at.
func (d *Outliner) addUser(user, impersonated string, extra map[string]string) {
	d.users[user] = true
	if impersonated != "" {
		d.users[impersonated] = true
	}
	for _, value := range extra {
		d.users[value] = true
	}
}

// Outline describes the blocks that have been added.
func (d *Outliner) Outline() *Outline {
	outline := d.outline
	outline.Kinds, outline.Counts = slices.Collect(maps.Keys(d.kinds)), d.counter.counts()

	outline.Names = bloom.NewWithEstimates(uint(len(d.names)+len(d.counter.namespaces)+len(d.counter.groups)+1), falseNames)
	for _, name := range d.names {
		outline.Names.Add(name)
	}
	for namespace := range d.counter.namespaces {
		outline.Names.AddString(namespace)
	}
	for from := range d.counter.groups {
		outline.Names.AddString(from.Cluster)
	}

	userBytes := 0
	for user := range d.users {
		userBytes += len(user)
	}
	outline.AnyUser = userBytes > maxUserBytes
	if !outline.AnyUser {
		outline.Users = slices.Collect(maps.Keys(d.users))
	}
	return &outline
}

// Needs reports whether the blocks that an outline describes could change the search's answer.
func (s *Search) Needs(d *Outline) bool {
	q := &s.query
	switch {
	case d.Newest.Before(s.Oldest()),
		!q.Until.IsZero() && d.Oldest.After(q.Until),
		q.Cluster != "" && !d.Names.TestString(q.Cluster),
		q.Namespace != "" && !d.Names.TestString(q.Namespace),
		q.User != "" && !s.mayHaveUser(d):
		return false
	}
	hasName := q.Name == "" || d.Names.TestString(q.Name)
	return slices.ContainsFunc(d.Kinds, func(k Kind) bool { return (hasName || k.Unlisted) && s.wantsResource(k.Group, k.Resource) })
}

func (s *Search) mayHaveUser(d *Outline) bool {
	overlaps := func(p Period) bool { return !p.From.After(d.Newest) && !p.To.Before(d.Oldest) }
	matches := func(user string) bool { return text.Glob(s.query.User, user) }
	return d.AnyUser || slices.ContainsFunc(s.RevisedIn, overlaps) || slices.ContainsFunc(d.Users, matches)
}
