package wording

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/internal/text"
)

// personKeys are the keys of user.extra that can name the person behind a shared account, best first.
// EKS gives sessionName for an assumed role. Other authenticators give the rest.
var personKeys = []string{"email", "upn", "username", "sessionname"}

// Person names a user, and first the person behind it if it is a shared account such as a cloud role:
// "alice (as kubernetes-admin)".
func Person(user string, extra map[string]string) string {
	keys := slices.Sorted(maps.Keys(extra))
	for _, wanted := range personKeys {
		for _, key := range keys {
			if person := extra[key]; strings.EqualFold(shortKey(key), wanted) && person != "" && person != user {
				return fmt.Sprintf("%s (as %s)", person, shortRole(user, person))
			}
		}
	}
	return user
}

// shortRole keeps only the role of an AWS session's ARN, since the person has already been named.
func shortRole(user, person string) string {
	if _, role, assumed := strings.Cut(user, ":assumed-role/"); assumed && strings.HasPrefix(user, "arn:") {
		return strings.TrimSuffix(role, "/"+person)
	}
	return user
}

// shortKey drops the domain from a key such as "authentication.kubernetes.io/pod-name".
func shortKey(key string) string { return key[strings.LastIndexByte(key, '/')+1:] }

// credentialBytes is enough of a certificate's fingerprint or a token's ID to tell it from others.
const credentialBytes = 26

// Client tells all that is known of who sent a request: "alice as admin from 10.0.0.7 with kubectl/v1.34.3".
// With no user, it tells only the rest.
func Client(user, impersonated, address, agent string, extra map[string]string) string {
	s := user
	if impersonated != "" {
		s += " as " + impersonated
	}
	for _, key := range slices.Sorted(maps.Keys(extra)) {
		value := extra[key]
		if shortKey(key) == "credential-id" {
			value = text.Cut(value, credentialBytes)
		}
		s += fmt.Sprintf(" [%s %s]", shortKey(key), value)
	}
	if address != "" {
		s += " from " + address
	}
	if agent != "" {
		s += " with " + agent
	}
	return strings.TrimSpace(s)
}
