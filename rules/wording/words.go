package wording

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/kubewitness/kubewitness/internal/text"
)

var english = message.NewPrinter(language.English)

// Number writes n with commas between its thousands.
func Number(n int) string { return english.Sprintf("%d", n) }

// Time writes a date and time in UTC, to the second. It is empty for the zero time.
func Time(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.DateTime)
}

// Capital makes the first letter a capital.
func Capital(s string) string {
	first, size := utf8.DecodeRuneInString(s)
	if size == 0 {
		return s
	}
	return string(unicode.ToUpper(first)) + s[size:]
}

// Spaced turns a key such as "endedBy" into "ended by".
func Spaced(key string) string {
	var b strings.Builder
	for _, r := range key {
		if unicode.IsUpper(r) {
			b.WriteByte(' ')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}

// Singular gives the word for one object of a resource. A custom resource keeps its group, because
// its name alone can mislead: "cluster.postgresql.cnpg.io".
func Singular(resource string) string {
	if plural, group, custom := strings.Cut(resource, "."); custom {
		return text.Singular(plural) + "." + group
	}
	return text.Singular(resource)
}

// Count writes "1 pod" or "1,200 pods".
func Count(n int, resource string) string {
	if n == 1 {
		return "1 " + Singular(resource)
	}
	return Number(n) + " " + resource
}

// Object writes "deployment web", or just "deployments" if no single one is named.
func Object(resource, name string) string {
	if name == "" {
		return resource
	}
	return Singular(resource) + " " + name
}

var pastTenses = map[string]string{
	"create": "created", "update": "updated", "patch": "patched", "scale": "scaled",
	"delete": "deleted", "deletecollection": "deleted", "evict": "evicted",
}

// Past gives the past tense of a request's verb. A verb that it does not know is left as it is.
func Past(verb string) string {
	if past, known := pastTenses[verb]; known {
		return past
	}
	return verb
}

// Request says what a request did: "deleted deployment web".
func Request(verb, resource, name string) string {
	return Past(verb) + " " + Object(resource, name)
}
