package cloudwatch

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/audit/policy"
)

// maxPattern is CloudWatch's limit on the length of a filter pattern.
const maxPattern = 1024

var (
	writeVerbs = []string{"create", "delete", "deletecollection", "patch", "update"}
	// rareVerbs leaves out the verb that renews leases.
	rareVerbs = []string{"create", "delete", "deletecollection", "patch"}
	// plainTerm is text that JSON does not escape, and that means itself in a quoted term.
	plainTerm = regexp.MustCompile(`^[A-Za-z0-9_.:@-]+$`)
)

// filterPattern gives a pattern that spares us most reads, which are the bulk of the log. It is
// empty if the rules need reads that no pattern can pick out.
//
// The pattern only lists words of which an event must hold one: the given verbs, and the
// resources or users whose reads a rule needs. That is the only safe kind. A JSON pattern would
// drop the events that CloudWatch has cut short, which are the largest deletions. A word that
// excludes would let a client hide a request by putting that word in an annotation.
func filterPattern(verbs []string, needs []policy.Need) string {
	terms := map[string]bool{}
	for _, verb := range verbs {
		terms[verb] = true
	}
	for _, need := range needs {
		onlyWrites := len(need.Verbs) > 0 && !slices.ContainsFunc(need.Verbs, func(verb string) bool { return !slices.Contains(writeVerbs, verb) })
		if onlyWrites {
			continue
		}
		words := wordsOf(need)
		if words == nil {
			return ""
		}
		for _, word := range words {
			terms[word] = true
		}
	}
	pattern := `?"` + strings.Join(slices.Sorted(maps.Keys(terms)), `" ?"`) + `"`
	if len(pattern) > maxPattern {
		return ""
	}
	return pattern
}

// wordsOf gives words of which every request under the need holds at least one, or nil if there are none.
func wordsOf(need policy.Need) []string {
	var resources []string
	for _, resource := range need.Resources {
		// "pods/exec" is not in an event as one word, and "exec" is the rarer half.
		resources = append(resources, path.Base(resource.Name))
	}
	for _, words := range [][]string{resources, need.Users, need.Groups} {
		if len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return !plainTerm.MatchString(word) }) {
			return words
		}
	}
	return nil
}
