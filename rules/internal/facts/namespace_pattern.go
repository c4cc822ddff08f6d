package facts

import (
	"slices"
	"strings"
	"unicode"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	maxCreatedNamespaces = 8192
	// newNamespaceAge is how long a namespace counts as newly made.
	newNamespaceAge = 3 * record.Day
)

func (f *Facts) rememberCreation(namespace string, t record.Time) {
	f.out.Evict("routine", f.routines.namespacesCreated.Put(namespace, t, maxCreatedNamespaces))
}

// namespacePattern gives a pattern for the namespaces that are like this one, so that routine
// carries over from one short-lived namespace to the next:
//
//	ci-4711            ci-*        Numbers and hashes stand for any.
//	preview-fix-login  preview-*   If it is newly made, it may be named after a branch.
//	shop-pr-7-fix      shop-pr-*   If it is newly made, the words before a number are kept.
//	shop-prod-2        shop-prod-2 A word such as "prod" makes it one of a kind.
func (f *Facts) namespacePattern(namespace string, t record.Time) string {
	created, known := f.routines.namespacesCreated.Get(namespace)
	return f.common.pattern(namespace, known && t-created < newNamespaceAge)
}

func patternOf(namespace string, isNew bool) string {
	firstWord, rest, hasDash := strings.Cut(namespace, "-")
	if !hasDash && !strings.ContainsFunc(namespace, unicode.IsDigit) {
		return namespace
	}
	if kube.SaysProduction(namespace) {
		return namespace
	}
	words := strings.Split(namespace, "-")
	for i, word := range words {
		words[i] = kube.WordPattern(word)
	}
	words = slices.CompactFunc(words, func(a, b string) bool { return a == "*" && b == "*" })

	if isNew && rest != "" && words[0] == firstWord {
		firstVarying := slices.IndexFunc(words, func(word string) bool { return strings.HasSuffix(word, "*") })
		return strings.Join(words[:max(firstVarying, 1)], "-") + "-*"
	}
	if len(words) == 1 && words[0] == "*" {
		return namespace // A pattern that matches everything says nothing.
	}
	return strings.Join(words, "-")
}
