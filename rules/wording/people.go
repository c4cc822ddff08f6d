package wording

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
)

// Person names a user, and first the person behind it if it is a shared account such as a cloud role:
// "alice (as kubernetes-admin)".
func Person(user string, extra map[string]string) string {
	return kube.PrincipalOf(user, "", extra).Name()
}

// Name is Person as a colleague would say it, which for a program is its label.
func Name(user string, extra map[string]string) string { return Label(Person(user, extra)) }

// Qualified adds to a name that it is only likely, if it is. No name is shown without this.
func Qualified(name string, certainty alert.Certainty) string {
	if certainty == alert.Likely {
		return name + " (likely)"
	}
	return name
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
