package lang

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// This file holds the variables about parties and listed objects that take more than a line.

var noParty = &record.Chain{}

// party is the observation's chain, or an empty one.
func party(s *Scope) *record.Chain {
	if s.Chain == nil {
		return noParty
	}
	return s.Chain
}

// partyWho is the party in a sentence. After a fault it is the controller that acted.
func partyWho(s *Scope) string {
	if party(s).Fault != "" {
		return s.Request.Actor.Name()
	}
	return s.PartyActor().Name()
}

// partyObject is the name of the object on which the party acted.
func partyObject(s *Scope) string {
	if steps := party(s).Steps; len(steps) > 0 {
		return steps[0].Name
	}
	return s.Object.Name
}

// impersonationFlags is the one variable that a command takes as several words.
const impersonationFlags = "party.asFlags"

// partyAsFlags gives the flags that make kubectl act as the party. Without its groups, kubectl would
// miss most of what it may do.
func partyAsFlags(s *Scope, quote func(string) string) []string {
	actor := s.PartyActor()
	flags := []string{"--as=" + quote(actor.User)}
	for _, group := range actor.Groups {
		flags = append(flags, "--as-group="+quote(group))
	}
	return flags
}

// objectPattern is an entry of a rule's `objects`. Its namespace is empty for an object of the whole cluster.
type objectPattern struct{ resource, namespace, name string }

// parseObjectPattern reads "configmaps/kube-system/aws-auth" or "storageclasses/*".
func parseObjectPattern(pattern string) objectPattern {
	resource, rest, _ := strings.Cut(pattern, "/")
	if namespace, name, isNamespaced := strings.Cut(rest, "/"); isNamespaced {
		return objectPattern{resource, namespace, name}
	}
	return objectPattern{resource: resource, name: rest}
}

// isListed reports whether a deleted object is among the rule's objects.
func isListed(s *Scope) bool {
	return slices.ContainsFunc(s.rule.objects, func(p objectPattern) bool {
		return text.Glob(p.resource, s.Resource) && text.Glob(p.namespace, s.Request.Scope()) && text.Glob(p.name, s.Object.Name)
	})
}

// operands names the alert's first objects for kubectl, quoted for a shell: "statefulsets/db -n shop". One
// command has one namespace, and has to fit in a message. It is empty if the log names no object.
func operands(s *Scope) string {
	const maxBytes = 250
	var words []string
	namespace, size := "", 0
	for _, path := range s.Alert.Objects {
		o := parseObjectPattern(path)
		word := text.Shell(o.resource + "/" + o.name)
		if size == 0 || o.namespace == namespace && size+len(word) < maxBytes {
			words, namespace, size = append(words, word), o.namespace, size+len(word)+1
		}
	}
	if namespace != "" {
		words = append(words, "-n", text.Shell(namespace))
	}
	return strings.Join(words, " ")
}

// refusal is why the apiserver refused a request, in its own words.
func refusal(s *Scope) string {
	e := s.Bodies.Event
	if len(e.StatusCauses) > 0 && e.StatusCauses[0].Message != "" {
		return e.StatusCauses[0].Message
	}
	return e.StatusMessage
}

// partyVerb is the verb of the party's request. A server-side apply that made its object is a create.
func partyVerb(s *Scope) string {
	if origin := s.Origin(); origin.Code != http.StatusCreated {
		return origin.Verb
	}
	return "create"
}

// beforeParty is the last moment before the party's request, as `restore --at` takes it.
func beforeParty(s *Scope) string { return (s.Origin().Start - 1).UTC().Format(time.RFC3339Nano) }
