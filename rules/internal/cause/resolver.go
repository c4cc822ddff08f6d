package cause

import (
	"cmp"
	"slices"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/topic"
)

const (
	maxSteps = 12
	// maxRivals bounds the rivals that are kept for showing. All of them are compared.
	maxRivals = 3
)

// Surroundings is what a Resolver needs from the other parts of the engine. Nothing in it may be nil.
type Surroundings struct {
	// NamespaceDeletion gives the deletion of the namespace in which a request took place, or nil. It also
	// says whether that deletion is still under way.
	NamespaceDeletion func(*record.Request) (_ *record.Candidate, underWay bool)
	// IsOwnScratch reports whether a program is removing something that it made a short while before.
	IsOwnScratch func(*record.Request, *record.Object) bool
	// ShutOutAt gives the first time that a node's kubelet was turned away, or nil if it is let in.
	ShutOutAt func(node string) *record.Request
	// Evict is told how many entries a limit pushed out of a table. The number may be zero.
	Evict func(table string, n int)
	News  *topic.News
}

// Resolver remembers one cluster's possible causes, and follows deletions back through them. It is for one goroutine.
type Resolver struct {
	around Surroundings
	now    record.Time

	candidates candidateTables
	claims     claims
	triggers   triggers
	programs   programs
	settings   settings
	// overflowedAt is when a limit last pushed out something that may have been a cause, or zero.
	overflowedAt record.Time

	// These spare work within one entry, in which a thousand pods may share one chain.
	resolved   map[*record.Candidate]*Answer
	extended   map[extension]*record.Chain
	spareLinks [maxSteps + 1][]link // for the search at each depth
	hasOwner   map[*record.Candidate]bool
	inReach    map[string][]*record.Candidate // by namespace
}

// extension is all that a controller's chain depends on, if it has no rivals.
type extension struct {
	link
	namespace string
}

// Answer is what is known of who is responsible for a deletion.
type Answer struct {
	// Chain is nil if the caller is responsible, and there is no more to say.
	Chain *record.Chain
	// Final is set if no request that is still on its way could give the caller a better cause.
	Final bool
	// Topics are those on which news may change the answer.
	Topics topic.List
	// Open is set if a program takes part, so that such news may come minutes later.
	Open bool
}

// link offers a request as the cause of a deletion.
type link struct {
	from     *record.Candidate
	evidence record.Evidence
	deed     record.Effect
	detail   string
	final    bool
}

func (l link) rank() rank { return kinds[l.evidence].rank }

// search is the work on one deletion. Finders add to its links and its topics.
type search struct {
	*record.Request
	object *record.Object
	Answer
	links []link
	// trustsFrom is the lowest rank that counts. It is raised where better evidence may have been pushed out.
	trustsFrom rank
}

// offer adds a link if there is a candidate, and reports whether there was.
func (s *search) offer(c *record.Candidate, evidence record.Evidence) bool {
	if c != nil {
		// An older request may be about an earlier object of that name, so a better one may still come.
		strength := kinds[evidence].rank
		final := strength == proof || strength > timing && c.Precedes(s.Request, soon)
		s.links = append(s.links, link{from: c, evidence: evidence, final: final})
	}
	return c != nil
}

func (s *search) offerAll(list []*record.Candidate, evidence record.Evidence) bool {
	for _, c := range list {
		s.offer(c, evidence)
	}
	return len(list) > 0
}

// Resolve says who is responsible for one request's deletion of one object.
func (r *Resolver) Resolve(request *record.Request, object *record.Object) Answer {
	return r.resolve(request, object, 0)
}

// find lets the finder for a deletion's caller offer its links. A person has none.
func (r *Resolver) find(s *search) {
	controller := s.Actor.Controller
	if followsClaim(s.Request, s.object) {
		r.findClaim(s)
	}
	switch {
	case controller == kube.NamespaceController:
		r.findNamespace(s)
	case controller == kube.GarbageCollector:
		r.findOwner(s)
	case controller == kube.PodGarbageCollector:
		r.findRemovedNode(s)
	case controller == kube.NodeController && s.Resource == "pods":
		r.findTaint(s)
	case s.Actor.User == kube.Apiserver && kube.Custom(s.Group):
		s.offer(latest(r.candidates.owners.at("", s.Resource), s.Request, anything), ofDefinition)
	case kube.ScalesPods(controller):
		r.findWorkloadChange(s)
	case s.Actor.IsProgram() && len(s.links) == 0 && !kube.IsPersonsScript(s.Actor.Principal(), s.Actor.Agent):
		r.findTrigger(s)
	}
}

func (r *Resolver) resolve(request *record.Request, object *record.Object, depth int) Answer {
	s := search{Request: request, object: object, links: r.spareLinks[depth][:0]}
	if r.overflowedAt != 0 && r.now-r.overflowedAt < ShortWork {
		s.trustsFrom = name
	}
	if depth < maxSteps {
		r.find(&s)
	}
	if s.Actor.Controller != "" && !slices.ContainsFunc(s.links, func(l link) bool { return l.rank() == proof }) {
		s.Topics.Add(requestsIn(s.Scope()), requestsIn(""))
	}
	r.spareLinks[depth] = s.links
	return r.choose(&s, depth)
}

// choose weighs the links that a search has found, and follows the best one back.
func (r *Resolver) choose(s *search, depth int) Answer {
	slices.SortFunc(s.links, bestFirst)
	if len(s.links) == 0 || s.links[0].rank() < s.trustsFrom {
		s.Chain = r.withoutCause(s, nil)
		return s.Answer
	}

	best, tied, rivals := s.links[0], []record.Step(nil), []record.Step(nil)
	before := r.behind(best.from, s, depth)
	parties := []string{partyOf(best, before.Chain)}
	for _, l := range s.links[1:] {
		party := partyOf(l, r.behind(l.from, s, depth).Chain)
		if slices.Contains(parties, party) || len(parties) > maxRivals {
			continue
		}
		if parties = append(parties, party); l.rank() == best.rank() {
			tied = append(tied, l.step())
		} else {
			rivals = append(rivals, l.step())
		}
	}
	if len(tied) > 0 {
		s.Chain = r.withoutCause(s, append(tied, best.step()))
		return s.Answer
	}
	s.Final = best.final && (before.Final || !isRelay(best.from.Request))
	s.Chain = r.extend(s, before.Chain, best, rivals)
	return s.Answer
}

// bestFirst orders links by rank, and then the latest first. No two compare equal.
func bestFirst(a, b link) int {
	x, y := a.from, b.from
	if a.evidence != b.evidence && a.rank() != b.rank() {
		return cmp.Compare(b.rank(), a.rank())
	}
	if order := cmp.Or(cmp.Compare(y.Request.Start, x.Request.Start), cmp.Compare(x.Request.ID, y.Request.ID)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(x.Object.Name, y.Object.Name), cmp.Compare(a.evidence, b.evidence))
}

// behind resolves a candidate, and adds its topics to those of the search that leads to it.
func (r *Resolver) behind(c *record.Candidate, s *search, depth int) *Answer {
	answer := r.resolved[c]
	if answer == nil {
		// The answer is noted before it is known, so that two objects which seem to own each other end the walk.
		answer = &Answer{}
		r.resolved[c] = answer
		switch stored, isOld := r.claims.storedChain(c, s.Request); {
		case isOld:
			answer.Chain, answer.Final = stored, true
		case c.Request.Verb != "create" && !c.Request.IsChange() || c.Request.Subresource == "eviction":
			*answer = r.resolve(c.Request, c.Object, depth+1)
		}
	}
	// A deletion with hundreds of rivals must not keep the topics of each.
	const maxTopics = 32
	if len(s.Topics) < maxTopics {
		s.Topics.Add(answer.Topics...)
	}
	s.Open = s.Open || answer.Open
	return answer
}

// partyOf gives the key of the party that a link leads to. Before is the chain of the link's request.
func partyOf(l link, before *record.Chain) string {
	switch {
	case l.deed == record.Failed:
		return faultKey(string(record.NodesFailed))
	case before != nil:
		return before.Key
	}
	return l.from.Request.Actor.Key()
}

// faultKey cannot be taken for a principal's in practice, since no authenticator gives a name in brackets.
func faultKey(name string) string { return "(" + name + ")" }

// isRelay reports whether a request is one by which a controller of Kubernetes only passed a deletion on.
func isRelay(r *record.Request) bool {
	return kube.Cascades(r.Actor.Controller) && r.Resource != "nodes" && r.Resource != "namespaces"
}

func (l link) step() record.Step {
	r, object := l.from.Request, l.from.Object
	if extra := object.Extra(); len(extra.Marks)+len(extra.Holds)+len(extra.Labels) > 0 {
		object = new(*object) // A chain outlives the tables, and must not keep these long lists.
		object.SetExtra(record.Extras{Finalizers: extra.Finalizers})
	}
	step := record.Step{Request: r, Name: object.Name, Object: object, Evidence: l.evidence, Effect: l.deed, Detail: l.detail}
	if r.Verb == "deletecollection" && r.Actor.Controller == "" {
		step.Name = "" // One request is one step, however many objects it took.
	}
	return step
}

// extend gives the chain of a deletion whose link has won. Before is the chain of the link's request.
func (r *Resolver) extend(s *search, before *record.Chain, l link, rivals []record.Step) *record.Chain {
	holdsData := s.Resource == claimsResource || s.Resource == volumesResource
	if before != nil && before.Fault != "" && len(before.Steps) == 0 && isRelay(l.from.Request) && !holdsData {
		return before // A cascade that has no cause is one fault, however deep it goes.
	}
	isPlain := len(rivals) == 0 && s.Actor.Controller != ""
	if known := r.extended[extension{l, s.Namespace}]; known != nil && isPlain {
		return known
	}
	chain, step := &record.Chain{Certain: true}, l.step()
	if before != nil {
		*chain = *before
	}
	step.Rivals = rivals
	chain.Key, chain.Steps = partyOf(l, before), append(slices.Clip(chain.Steps), step)
	// A namespace's deletion is sure to remove what is in it, whichever links lead there.
	chain.Certain = chain.Certain && l.rank() == proof || isSurelySwept(&chain.Steps[0], s.Request) ||
		s.Actor.Controller == "" && chain.Key == s.Actor.Key()
	if l.deed == record.Failed {
		chain.Fault = record.NodesFailed
	}
	if len(chain.Steps) == 1 {
		chain.Text = describe(&step)
		r.addNotes(chain, s)
	}
	if isPlain {
		r.extended[extension{l, s.Namespace}] = chain
	}
	return chain
}

func isSurelySwept(step *record.Step, effect *record.Request) bool {
	return step.Evidence == inItsNamespace && step.Name == effect.Namespace && effect.Actor.Controller != ""
}

var collectedWithoutCause = &record.Chain{Key: faultKey(string(record.CollectedWithoutCause)), Fault: record.CollectedWithoutCause}

// withoutCause gives the chain of a deletion for which no link has won. Tied are the links that tied, if any did.
func (r *Resolver) withoutCause(s *search, tied []record.Step) *record.Chain {
	switch controller := s.Actor.Controller; {
	case controller == kube.GarbageCollector && len(s.links) == 0 && s.trustsFrom == unranked:
		return collectedWithoutCause
	case controller == kube.NamespaceController:
		return &record.Chain{Key: faultKey(controller) + " in " + s.Namespace, Fault: record.CauseUnseen}
	case kube.Cascades(controller):
		return &record.Chain{Key: faultKey(controller), Fault: record.CauseUnseen, Tied: tied}
	}
	var revision string
	if s.Actor.IsProgram() {
		revision = r.programs.revision(s)
	}
	if revision == "" && tied == nil {
		return nil
	}
	return &record.Chain{Key: s.Actor.Key(), Certain: true, Revision: revision, Tied: tied}
}

func (r *Resolver) findNamespace(s *search) {
	if c, underWay := r.around.NamespaceDeletion(s.Request); s.offer(c, inItsNamespace) {
		// The garbage collector may have had a reason of its own, which is still on its way.
		s.links[len(s.links)-1].final = underWay && s.Actor.Controller == kube.NamespaceController
	}
}

// Advance starts on a new entry. Unless the clock has leapt, it forgets what is too old to matter.
func (r *Resolver) Advance(now record.Time, leapt bool) {
	r.now, r.overflowedAt = now, min(r.overflowedAt, now)
	r.resolved, r.extended = map[*record.Candidate]*Answer{}, map[extension]*record.Chain{}
	clear(r.spareLinks[:])
	r.hasOwner, r.inReach = map[*record.Candidate]bool{}, map[string][]*record.Candidate{}
	if !leapt {
		r.candidates.expire(int64(now))
		r.claims.deleted.Age(int64(now), int64(claimMemory))
		r.triggers.expire(now)
		r.programs.expire(int64(now))
		r.settings.expire(int64(now))
	}
}

// Remember keeps a request as a possible cause. Request is a copy of the record's that outlives it. All of
// an entry's records are remembered before any is resolved. It reports whether the request may explain a cascade.
func (r *Resolver) Remember(rec *record.Record, request *record.Request) bool {
	if rec.Outcome() == alert.Denied || kube.OwnsNothing(rec.Group) {
		return false
	}
	r.rememberForPrograms(rec, request)
	r.rememberClaim(rec, request)
	r.rememberSettings(rec, request)
	return r.rememberCandidate(rec, request)
}

// overflow takes in that a limit has pushed n possible causes out.
func (r *Resolver) overflow(n int) {
	if n > 0 {
		r.overflowedAt = r.now
		r.around.Evict("causes", n)
	}
}
