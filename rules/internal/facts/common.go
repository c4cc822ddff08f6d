package facts

import (
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/topic"
)

const maxCommonParts = 512

// partTable holds up to maxCommonParts parts of one kind. A full table starts afresh, which costs only memory.
type partTable[Key comparable, Part any] map[Key]Part

func (t *partTable[Key, Part]) put(key Key, part Part) {
	if *t == nil || len(*t) >= maxCommonParts {
		*t = partTable[Key, Part]{}
	}
	(*t)[key] = part
}

// commonParts lets the records that are kept share what they have in common.
//
// Each journal entry is decoded into memory of its own. Without sharing, a thousand deletions by one
// client would keep a thousand copies of its name, its groups and the word "delete". A part is only ever
// swapped for an equal one, so nothing here can change a result, and nothing here is stored.
type commonParts struct {
	words      partTable[string, string]
	actors     partTable[uint64, *record.Actor]
	operations partTable[record.Operation, *record.Operation]
	harms      partTable[record.Harm, *record.Harm]
	// Deletions come in runs, so the last chain, cause and namespace pattern are enough.
	lastChain       *record.Chain
	lastCause       *cause.Cause
	lastTopics      topic.List
	lastExplained   explained
	lastExplanation *incident.Explanation
	lastPattern     knownPattern
}

// knownPattern is the question that patternOf was asked, with its answer.
type knownPattern struct {
	namespace string
	isNew     bool
	pattern   string
}

// share swaps the parts of a record for equal ones that are already in memory.
func (c *commonParts) share(r *record.Record) {
	c.shareRequest(&r.Request)
	for i := range r.Objects {
		o := &r.Objects[i]
		o.Node = c.word(o.Node)
		if o.Name == r.Name {
			o.Name = r.Name // The text is the same, but now one copy of it serves both.
		}
	}
}

func (c *commonParts) shareRequest(r *record.Request) {
	r.Actor, r.Operation, r.Namespace = c.actor(r.Actor), c.operation(r.Operation), c.word(r.Namespace)
}

func (c *commonParts) operation(o *record.Operation) *record.Operation {
	if known := c.operations[*o]; known != nil {
		return known
	}
	c.operations.put(*o, o)
	return o
}

func (c *commonParts) word(word string) string {
	if known, ok := c.words[word]; ok || word == "" {
		return known
	}
	c.words.put(word, word)
	return word
}

func (c *commonParts) actor(a *record.Actor) *record.Actor {
	key := record.Hash(a.ID, a.IP)
	if known := c.actors[key]; known != nil && isSameActor(known, a) {
		return known
	}
	a.Prepare()
	c.actors.put(key, a)
	return a
}

func isSameActor(a, b *record.Actor) bool {
	return a == b || a.ID == b.ID && a.User == b.User && a.Impersonated == b.Impersonated && a.Agent == b.Agent && a.IP == b.IP &&
		a.Controller == b.Controller && slices.Equal(a.Groups, b.Groups) && maps.Equal(a.Extra, b.Extra)
}

// pattern gives what patternOf would.
func (c *commonParts) pattern(namespace string, isNew bool) string {
	if last := c.lastPattern; last.namespace != namespace || last.isNew != isNew {
		c.lastPattern = knownPattern{namespace, isNew, c.word(patternOf(namespace, isNew))}
	}
	return c.lastPattern.pattern
}

// chainAndCause gives a chain that equals the one given, which may be nil, and the cause that it shows.
func (c *commonParts) chainAndCause(chain *record.Chain, r *record.Request, name string) (*record.Chain, *cause.Cause) {
	if chain == nil {
		return nil, nil
	}
	if chain != c.lastChain && chain.Hash() != c.lastChain.Hash() {
		c.lastChain = chain
	}
	found := cause.Of(c.lastChain, r, name)
	if found == nil {
		return c.lastChain, nil
	}
	if c.lastCause == nil || *found != *c.lastCause {
		c.lastCause = found
	}
	return c.lastChain, c.lastCause
}

// explanation gives what history keeps of why a deletion names its party, and of its harm.
func (c *commonParts) explanation(o *Observation) *incident.Explanation {
	if o.Chain == nil && o.Harm.Reason == "" {
		return nil
	}
	if about := (explained{o.Chain, o.Harm}); about != c.lastExplained {
		links, tied := cause.PublicLinks(o.Chain)
		c.lastExplained, c.lastExplanation = about, &incident.Explanation{Links: links, Tied: tied, Harmless: string(o.Harm.Harmless), Reason: o.Harm.Reason}
	}
	return c.lastExplanation
}

// explained is all that an explanation is made from.
type explained struct {
	chain *record.Chain
	harm  *record.Harm
}

func (c *commonParts) harm(h record.Harm) *record.Harm {
	known := c.harms[h]
	if known == nil {
		known = new(h)
		c.harms.put(h, known)
	}
	return known
}

func (c *commonParts) topics(list topic.List) topic.List {
	if !slices.Equal(list, c.lastTopics) {
		c.lastTopics = list
	}
	return c.lastTopics
}
